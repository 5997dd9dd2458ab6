package sale

import (
	"errors"
	"fmt"
	"slices"
)

// A Sale is the state of one sale: its [Inventory], and the orders that account
// for it. Until an entry defines it, it refuses everything but a Define with
// SaleNotFound.
type Sale struct {
	Inventory
	book

	journal   []change // what rollback undoes
	entrySize int      // of the last batch, as a guess at the next
}

// A change is an event that took effect, and what it overwrote.
type change struct {
	event
	inventory *Inventory // for an event of the sale as a whole
	before    order      // for an event of an order, as are the next two
	detail    *detail
	seats     int // the length of book.seats
}

// New returns a sale whose ledger is empty.
func New(name string, number int) *Sale {
	return &Sale{Inventory: Inventory{name: name, number: number, deadline: never}, book: newBook()}
}

// Apply adds the ledger's next entry. An entry that is malformed, or would sell
// what is not free, is an error and changes nothing.
func (s *Sale) Apply(entry []byte) error {
	d, previous := newDecoder(entry), s.stamp
	if d.err == nil && d.stamp < previous {
		return errors.New("the entry's stamp is before that of the previous one")
	}
	s.stamp = d.stamp
	var e event
	for index := 0; d.next(&e); index++ {
		if err := s.apply(&e); err != nil {
			d.fail(fmt.Errorf("event %d: %w", index, withoutRefusal(err)))
		}
	}
	if d.err != nil {
		s.rollback(0)
		s.stamp = previous
		return d.err
	}
	s.hasFormat1 = s.hasFormat1 || d.version == 1
	s.deadline = s.nextDeadline()
	s.truncateJournal(0)
	return nil
}

// withoutRefusal keeps only the text of a Refusal, which would blame whoever
// happens to read a bad entry.
func withoutRefusal(err error) error {
	if _, refused := errors.AsType[Refusal](err); refused {
		return errors.New(err.Error())
	}
	return err
}

// nextDeadline returns the next time at which a batch has work without a command.
func (s *Sale) nextDeadline() int64 {
	switch {
	case s.cancellation != "" && s.firstLive() != 0:
		return s.stamp
	case s.cancellation != "" || !s.Exists():
		return never
	}
	return min(s.deadlines.firstRank(), s.venue.nextRelease(s.stamp))
}

// apply carries out an event at s.stamp, or fails and changes nothing.
func (s *Sale) apply(e *event) error {
	if !s.Exists() && e.kind != defined {
		return errors.New("the sale is not defined")
	}
	c := change{event: *e, seats: len(s.seats)}
	var err error
	switch {
	case e.kind == placed:
		err = s.place(e)
	case e.concernsOrder():
		c.before, c.detail, err = s.advance(e)
	default:
		c.inventory = new(s.Inventory)
		err = s.amend(e)
	}
	if err == nil {
		s.journal = append(s.journal, c)
	}
	return err
}

// rollback undoes all but the first keep changes of the journal, latest first.
func (s *Sale) rollback(keep int) {
	for i := len(s.journal) - 1; i >= keep; i-- {
		switch c := &s.journal[i]; {
		case c.kind == placed:
			s.unplace(c)
		case c.concernsOrder():
			s.retreat(c)
		default:
			s.unamend(c)
		}
	}
	s.truncateJournal(keep)
}

func (s *Sale) truncateJournal(keep int) {
	clear(s.journal[keep:])
	// Thousands of quiet sales should not each keep a journal, nor a busy one its largest.
	if s.journal = s.journal[:keep]; keep == 0 && cap(s.journal) > min(s.Len()/16, batchEvents) {
		s.journal = nil
	}
}

// amend carries out an event of the sale as a whole.
func (s *Sale) amend(e *event) error {
	switch e.kind {
	case defined:
		return s.define(e)
	case paused, resumed:
		if s.paused == (e.kind == paused) {
			return errors.New("pause and resume do not alternate")
		}
		s.paused = !s.paused
	case blocked, unblocked:
		return s.flipBlocked(e)
	case clockReset:
		s.stamp -= e.term
		s.resets = append(s.resets, s.Len())
	case quotaReleased: // a quota goes by the stamp; the event only tells of it
		if !distinctBelow(e.list, len(s.venue.quotas)) {
			return errors.New("there is no such quota")
		}
	case saleCancelled:
		if s.cancellation != "" || e.text == "" {
			return errors.New("a sale is cancelled once, and for a reason")
		}
		s.cancellation = e.text
	case noChange, placed, served, confirmed, cancelled, expired, extended, refunded, retimed, moved, checkedIn, exchanged, replaced:
		return fmt.Errorf("event kind %d is not one of the whole sale", e.kind)
	}
	return nil
}

// unamend relies on amend to replace, not overwrite, whatever an Inventory
// points to. Blocked seats are the one exception.
func (s *Sale) unamend(c *change) {
	s.Inventory = *c.inventory
	if c.kind == blocked || c.kind == unblocked {
		s.venue.classes[c.class].flipBlocked(c.list)
	}
}

// define builds the new venue beside the old, which rollback may want back.
func (s *Sale) define(e *event) error {
	if int(e.order) != s.number {
		return fmt.Errorf("the definition is of sale %d, not %d", e.order, s.number)
	}
	next, err := newVenue(e.text)
	if err != nil {
		return err
	}
	if s.Exists() {
		if err := s.venue.admits(&next.Definition); err == nil {
			for i, old := range s.venue.classes {
				next.classes[i].inherit(old)
			}
		} else if s.Len() > 0 {
			return err
		} else {
			s.discarded = append(s.discarded, discardedVenue{s.stamp, s.venue.Classes})
		}
	}
	s.venue = next
	s.recountQuotas()
	return nil
}

func (s *Sale) flipBlocked(e *event) error {
	if int(e.class) >= len(s.venue.classes) {
		return fmt.Errorf("there is no class %d", e.class)
	}
	stock := s.venue.classes[e.class]
	already := func(seat uint32) bool { return stock.isBlocked(seat) == (e.kind == blocked) }
	if !stock.seated() || !distinctBelow(e.list, stock.capacity) || slices.ContainsFunc(e.list, already) {
		return errors.New("a seat does not exist, or is blocked or unblocked twice")
	}
	stock.flipBlocked(e.list)
	return nil
}

// Size estimates the bytes of memory that the sale takes.
func (s *Sale) Size() int {
	const empty, order, key, buyer, detail, indexed, waiter = 1024, 56, 56, 104, 208, 96, 24
	return empty + s.Inventory.Size() + order*s.Len() + key*len(s.keys) + buyer*s.buyers.len + 4*cap(s.seats) +
		detail*len(s.details) + indexed*(len(s.byPassenger)+len(s.byReference)+len(s.travelling)) +
		waiter*(s.waitlist.orders+s.deadlines.Len()) + s.textBytes
}
