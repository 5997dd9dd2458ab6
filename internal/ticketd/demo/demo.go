// Package demo is what ticketd serve --demo adds: sample sales, and crowds of
// simulated buyers that sell them out.
package demo

import (
	"context"
	"errors"
	"reflect"
	"sync"

	"github.com/ticketlock/ticketlock/internal/ticketd/audit"
	"github.com/ticketlock/ticketlock/internal/ticketd/office"
	"github.com/ticketlock/ticketlock/internal/ticketd/sale"
)

// A Demo keeps the crowds of some sample sales. A nil Demo has no samples.
type Demo struct {
	office  *office.Office
	samples map[string]sale.Definition

	ctx     context.Context
	stop    context.CancelFunc
	running sync.WaitGroup

	mu     sync.Mutex
	crowds map[string]*crowd // the latest of each sale
}

// New returns a demo of the sales that have these names and definitions. It must be closed before its office.
func New(o *office.Office, samples map[string]sale.Definition) *Demo {
	d := &Demo{office: o, samples: map[string]sale.Definition{}, crowds: map[string]*crowd{}}
	d.ctx, d.stop = context.WithCancel(context.Background())
	for name, definition := range samples {
		d.samples[name], _ = definition.Normalize() // an invalid one matches no sale
	}
	return d
}

// Close stops every crowd, and waits for it.
func (d *Demo) Close() {
	d.mu.Lock()
	d.stop()
	d.mu.Unlock()
	d.running.Wait()
}

// isSample keeps crowds away from a real sale, even one with a sample's name.
func (d *Demo) isSample(s sale.Summary) bool {
	return d != nil && reflect.DeepEqual(d.samples[s.Name], s.Definition)
}

// An Auditor checks the ledger of a sale.
type Auditor func(ctx context.Context, name string) (*audit.Report, error)

// SendCrowd starts a crowd at a sample that is open, unless one is there
// already, or the last was sent with the same key. When the crowd has sold it out,
// it is audited.
func (d *Demo) SendCrowd(s sale.Summary, key string, auditor Auditor) error {
	if !d.isSample(s) {
		return sale.Refusal{Code: sale.Invalid, Detail: "a crowd can be sent only to a sample sale of ticketd serve --demo"}
	}
	if s.Status != sale.StatusOpen { // it would return the last crowd's tickets, and then buy none
		return sale.Refusal{Code: sale.Invalid, Detail: "the sale is " + string(s.Status) + ", so it takes no crowd"}
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	if last := d.crowds[s.Name]; d.ctx.Err() != nil || last != nil && (last.key == key || last.result.Load() == nil) {
		return nil
	}
	people := &crowd{office: d.office, sale: s, key: key}
	d.crowds[s.Name] = people
	d.running.Go(func() {
		var result Result
		if result.Err = people.run(d.ctx); result.Err == nil {
			result.Audit, result.Err = auditor(d.ctx, s.Name)
		}
		people.result.Store(&result)
	})
	return nil
}

// A Result is how a crowd ended: with an audit of the sold-out sale, or an error.
type Result struct {
	Audit *audit.Report
	Err   error
}

// describes reports whether the result is still true of the sale.
func (r *Result) describes(s sale.Summary) bool {
	if r.Err == nil {
		return !r.Audit.Clean() || r.Audit.Orders.Total() == int64(s.Orders)
	}
	refusal, _ := errors.AsType[sale.Refusal](r.Err)
	return refusal.Code != sale.Paused || s.Status == sale.StatusPaused
}

// A Report describes a sale's latest crowd. It is zero if there has been none, and
// has no Result once the sale has moved on from that.
type Report struct {
	Running         bool
	Served, Refused int
	Result
}

// Report returns nil for a sale that is no sample.
func (d *Demo) Report(s sale.Summary) *Report {
	if !d.isSample(s) {
		return nil
	}
	d.mu.Lock()
	people := d.crowds[s.Name]
	d.mu.Unlock()
	r := new(Report)
	if people == nil {
		return r
	}
	result := people.result.Load()
	r.Running, r.Served, r.Refused = result == nil, int(people.served.Load()), int(people.refused.Load())
	if result != nil && result.describes(s) {
		r.Result = *result
	}
	return r
}
