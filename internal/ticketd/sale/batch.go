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

// A procedure is a Command that may take several events, each of which depends
// on the last. Its plan says nothing, and only a batch can answer it.
type procedure interface {
	Command
	// carryOut records the events, or else none and returns a Refusal.
	carryOut(b *Batch) (Outcome, error)
}

// An Outcome is the answer to a Command that was not refused.
type Outcome struct {
	Order     Order      // as the command left it, if it concerns one
	Orders    []Order    // of a Joint, as in a JointOutcome
	Reseating *Reseating // of a Withdraw
	Changed   bool       // false if the command had been carried out before
	Created   bool       // it was the sale's first definition
}

// Screen answers a command that would change nothing: one that is refused, or
// was carried out before. For any other it returns false, and only a Batch can
// answer.
func (s *Sale) Screen(c Command, now time.Time) (out Outcome, answered bool, err error) {
	if s.Due(now) {
		return Outcome{}, false, nil
	}
	e, err := s.plan(c, s.stampAt(now))
	if _, isProcedure := c.(procedure); err != nil || e.kind != noChange || isProcedure {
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
	sale     *Sale
	now      int64 // by the caller's clock, which may be behind the sale's stamp
	previous int64 // the stamp of the last entry
	entry    []byte
	freed    []vacancy // not yet offered to the waitlist
}

// Begin opens a batch, and does in it what is due: it releases quotas, and ends
// the orders whose time has come. Until End, the sale shows changes that are not
// durable, so nobody else may look at it.
func (s *Sale) Begin(now time.Time) *Batch {
	b := &Batch{sale: s, now: now.UnixMilli(), previous: s.stamp}
	s.stamp = s.stampAt(now)
	b.entry = appendHeader(make([]byte, 0, 64+s.entrySize), s.stamp)
	if s.deadline <= s.stamp {
		b.releaseQuotas()
		b.endDueOrders()
		b.serveWaiters()
	}
	return b
}

// Full reports that further commands must go into another batch. A batch is
// full from the start if a great deal is due.
func (b *Batch) Full() bool {
	return len(b.sale.journal) >= batchEvents || len(b.entry) >= batchBytes
}

// Decide carries out a command, or returns a Refusal. Neither answer is true
// until the batch's entry is durable. The batch must not be Full.
func (b *Batch) Decide(c Command) (Outcome, error) {
	s, existed := b.sale, b.sale.Exists()
	e, err := s.plan(c, s.stamp)
	if err != nil {
		return Outcome{}, err
	}
	if p, ok := c.(procedure); ok {
		defer b.followUp()
		return p.carryOut(b)
	}
	if e.kind == placed && !e.waits && e.list == nil {
		e.list = s.supplyFor(e.class, e.journey).choose(e.demand, e.letters)
	}
	if e.kind != noChange {
		b.record(&e)
		if e.kind == defined {
			b.fitDeadlines()
		}
		b.followUp()
	}
	out := s.outcome(&e)
	out.Created = !existed
	return out, nil
}

// followUp ends the orders that a command has made due, and offers whatever it
// freed to the waitlist, before any other buyer.
func (b *Batch) followUp() {
	b.endDueOrders()
	b.serveWaiters()
}

func (b *Batch) record(e *event) {
	if err := b.sale.apply(e); err != nil {
		panic(fmt.Sprintf("sale: decided on an event that replay would refuse: %v", err))
	}
	b.entry = e.appendTo(b.entry)
	b.noteFreed(e)
}

// A savepoint is a moment in a batch, to which it can go back.
type savepoint struct{ changes, bytes int }

func (b *Batch) save() savepoint { return savepoint{len(b.sale.journal), len(b.entry)} }

func (b *Batch) backTo(p savepoint) {
	b.sale.rollback(p.changes)
	b.entry, b.freed = b.entry[:p.bytes], nil
}

// End puts the sale back as it was before Begin. It returns the entry to
// append, or nil if nothing changed, and the sale's Deadline once that entry is
// applied.
func (b *Batch) End() (entry []byte, deadline time.Time) {
	s := b.sale
	if len(s.journal) > 0 {
		entry = b.entry
	}
	deadline, s.entrySize = deadlineAt(s.nextDeadline()), min(len(b.entry), 64<<10)
	s.rollback(0)
	s.stamp = b.previous
	return entry, deadline
}
