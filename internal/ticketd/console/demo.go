package console

import (
	"context"
	"crypto/rand"
	"crypto/subtle"
	"net/http"
	"net/url"
	"reflect"
	"sync"

	"github.com/ticketlock/ticketlock/internal/ticketd/audit"
	"github.com/ticketlock/ticketlock/internal/ticketd/sale"
)

// A demo lets a newcomer in by a link, and keeps the crowds that they send.
type demo struct {
	pass    string // good for as long as the process runs
	samples map[string]sale.Definition

	ctx     context.Context
	stop    context.CancelFunc
	running sync.WaitGroup

	mu     sync.Mutex
	crowds map[string]*crowd // the latest of each sale
}

func newDemo(samples map[string]sale.Definition) *demo {
	d := &demo{pass: rand.Text(), samples: map[string]sale.Definition{}, crowds: map[string]*crowd{}}
	d.ctx, d.stop = context.WithCancel(context.Background())
	for name, definition := range samples {
		d.samples[name], _ = definition.Normalize() // an invalid one matches no sale
	}
	return d
}

func (d *demo) close() {
	d.mu.Lock()
	d.stop()
	d.mu.Unlock()
	d.running.Wait()
}

// Link returns a path that signs its visitor in and opens a sale. Only a demo has one.
func (c *Console) Link(sale string) string {
	return Root + "demo/" + c.demo.pass + "/" + url.PathEscape(sale)
}

func (c *Console) enterDemo(w http.ResponseWriter, r *http.Request) {
	if subtle.ConstantTimeCompare([]byte(r.PathValue("pass")), []byte(c.demo.pass)) != 1 {
		c.render(w, http.StatusUnauthorized, "sign-in", signInPage{Error: "That link is not the one that this run of ticketd printed."})
		return
	}
	c.admit(w, r, c.Keys.Keys().Admin[0], r.PathValue("sale"))
}

// isSample keeps crowds away from a real sale, even one with a sample's name. d may be nil.
func (d *demo) isSample(s sale.Summary) bool {
	return d != nil && reflect.DeepEqual(d.samples[s.Name], s.Definition)
}

// sendCrowd starts a crowd at a sample, unless one is there already.
func (c *Console) sendCrowd(ctx context.Context, name string) error {
	summary, err := c.Office.Summary(ctx, name)
	if err != nil {
		return err
	}
	d := c.demo
	if !d.isSample(summary) {
		return invalid("a crowd can be sent only to a sample sale of ticketd serve --demo")
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	if last := d.crowds[name]; d.ctx.Err() != nil || last != nil && last.ended.Load() == nil {
		return nil
	}
	people := &crowd{office: c.Office, sale: summary}
	d.crowds[name] = people
	d.running.Go(func() {
		var end ending
		err := people.run(d.ctx)
		if err == nil {
			end.Audit, err = c.audit(d.ctx, name)
		}
		if err != nil {
			end.Trouble = explain(err).Text
		}
		people.ended.Store(&end)
	})
	return nil
}

// An ending is what came of a crowd: an audit of the sold-out sale, or a trouble.
type ending struct {
	Audit   *audit.Report
	Trouble string
}

type crowdReport struct {
	Running         bool
	Served, Refused int
	ending
}

// report returns nil for a sale that takes no crowds.
func (d *demo) report(s sale.Summary) *crowdReport {
	if !d.isSample(s) {
		return nil
	}
	d.mu.Lock()
	people := d.crowds[s.Name]
	d.mu.Unlock()
	r := new(crowdReport)
	if people == nil {
		return r
	}
	end := people.ended.Load()
	r.Running, r.Served, r.Refused = end == nil, int(people.served.Load()), int(people.refused.Load())
	if end != nil {
		r.ending = *end
	}
	return r
}
