package sale

import (
	"fmt"
	"time"
)

// These bound the size of an entry, and how long a batch keeps readers out.
const (
	batchEvents = 4096
	batchBytes  = 1 << 20
)

// A Command asks for a change to a sale.
type Command interface {
	// plan returns the event that carries the command out, which is of kind
	// noChange if that is done already. It does not change the sale.
	plan(s *Sale, stamp int64) (event, error)
}

// An Outcome is the answer to a Command that was not refused.
type Outcome struct {
	Order   Order // as the command left it, if it concerns one
	Changed bool  // false if the command had been carried out before
	Created bool  // it was the sale's first definition
}

// Screen answers a command that would change nothing: one that is refused, or
// was carried out before. For any other it returns false, and only a Batch can
// answer.
func (s *Sale) Screen(c Command, now time.Time) (out Outcome, answered bool, err error) {
	stamp := s.stampAt(now)
	if s.due(stamp) {
		return Outcome{}, false, nil
	}
	e, err := s.plan(c, stamp)
	if err != nil || e.kind != noChange {
		return Outcome{}, err != nil, err
	}
	return s.outcome(&e), true, nil
}

func (s *Sale) plan(c Command, stamp int64) (event, error) {
	if _, defines := c.(Define); !defines && !s.Exists() {
		return event{}, NotFound(s.name)
	}
	return c.plan(s, stamp)
}

// NotFound is the Refusal for a sale that does not exist.
func NotFound(name string) error {
	return refuse(SaleNotFound, "", "there is no sale %.80q", name)
}

func (s *Sale) outcome(e *event) Outcome {
	out := Outcome{Changed: e.kind != noChange}
	if e.kind != defined && e.order != 0 {
		out.Order = s.view(e.order)
	}
	return out
}

// A Batch decides commands one after another, each seeing the effects of those
// before it, and gathers the results into one entry.
type Batch struct {
	sale  *Sale
	stamp int64
	entry []byte
}

// Begin opens a batch, and expires in it what is due. Until End, the sale shows
// changes that are not durable, so nobody else may look at it.
func (s *Sale) Begin(now time.Time) *Batch {
	b := &Batch{sale: s, stamp: s.stampAt(now)}
	b.entry = appendHeader(make([]byte, 0, 64+s.entrySize), b.stamp)
	freed := false
	for s.due(b.stamp) && !b.Full() {
		seq := s.deadlines.first().id
		freed = freed || s.order(seq).phase == isHeld
		b.record(&event{kind: expired, order: seq})
	}
	if freed {
		b.serveWaiters(anyDemand)
	}
	return b
}

// Full reports that further commands must go into another batch. A batch is
// full from the start if there is a great deal to expire.
func (b *Batch) Full() bool {
	return len(b.sale.journal) >= batchEvents || len(b.entry) >= batchBytes
}

// Decide carries out a command, or returns a Refusal. Neither answer is true
// until the batch's entry is durable. The batch must not be Full.
func (b *Batch) Decide(c Command) (Outcome, error) {
	s, existed := b.sale, b.sale.Exists()
	e, err := s.plan(c, b.stamp)
	if err != nil {
		return Outcome{}, err
	}
	if e.kind == placed && !e.waits && e.list == nil {
		e.list = s.venue.classes[e.class].choose(e.demand, e.letters)
	}
	if e.kind != noChange {
		b.record(&e)
		b.passOn(&e)
	}
	out := s.outcome(&e)
	out.Created = !existed
	return out, nil
}

// passOn offers whatever e freed to the waitlist, before any other buyer.
func (b *Batch) passOn(e *event) {
	switch e.kind {
	case cancelled, refunded:
		if o := b.sale.order(e.order); o.issued {
			b.serveWaiters(func(d demand) bool { return d.class == o.class && d.overlaps(o.journey) })
		}
	case defined, resumed, unblocked:
		b.serveWaiters(anyDemand)
	default:
	}
}

func (b *Batch) record(e *event) {
	if err := b.sale.apply(e, b.stamp); err != nil {
		panic(fmt.Sprintf("sale: decided on an event that replay would refuse: %v", err))
	}
	b.entry = e.appendTo(b.entry)
}

// End puts the sale back as it was before Begin. It returns the entry to
// append, or nil if nothing changed, and the sale's Deadline once that entry is
// applied.
func (b *Batch) End() (entry []byte, deadline time.Time) {
	if len(b.sale.journal) > 0 {
		entry = b.entry
	}
	deadline, b.sale.entrySize = b.sale.Deadline(), min(len(b.entry), 64<<10)
	b.sale.rollback()
	return entry, deadline
}
