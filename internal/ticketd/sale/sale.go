package sale

import (
	"errors"
	"fmt"
	"slices"
	"time"
)

// A Sale is the state of one sale. Until an entry defines it, it refuses
// everything but a Define with SaleNotFound.
type Sale struct {
	name   string
	number int
	venue  *venue
	stamp  int64
	paused bool
	book

	journal   []change // what rollback undoes
	entrySize int      // of the last batch, as a guess at the next
}

// A change is an event that took effect, and what it overwrote.
type change struct {
	event
	before   order
	previous uint32 // the buyer's latest order until this one
	venue    *venue
}

// New returns a sale whose ledger is empty.
func New(name string, number int) *Sale {
	return &Sale{name: name, number: number, book: newBook()}
}

// Apply adds the ledger's next entry. An entry that is malformed, or would sell
// what is not free, is an error and changes nothing.
func (s *Sale) Apply(entry []byte) error {
	d := newDecoder(entry)
	if d.err == nil && d.stamp < s.stamp {
		return errors.New("the entry's stamp is before that of the previous one")
	}
	var e event
	for index := 0; d.next(&e); index++ {
		if err := s.apply(&e, d.stamp); err != nil {
			d.fail(fmt.Errorf("event %d: %s", index, err.Error())) // not wrapped: a Refusal would blame the reader
		}
	}
	if d.err != nil {
		s.rollback()
		return d.err
	}
	s.stamp = d.stamp
	s.clearJournal()
	return nil
}

// Deadline returns when the next hold or wait runs out, or zero if none will.
func (s *Sale) Deadline() time.Time {
	if s.deadlines.Len() == 0 {
		return time.Time{}
	}
	return instant(s.deadlines.first().rank)
}

func (s *Sale) due(stamp int64) bool {
	return s.deadlines.Len() > 0 && s.deadlines.first().rank <= stamp
}

// stampAt never goes back, even if the clock does.
func (s *Sale) stampAt(now time.Time) int64 { return max(s.stamp, now.UnixMilli()) }

// Exists reports whether the sale has been defined.
func (s *Sale) Exists() bool { return s.venue != nil }

// Len returns the number of orders that were ever placed.
func (s *Sale) Len() int { return s.orders.len }

func (s *Sale) apply(e *event, stamp int64) error {
	c := change{event: *e, venue: s.venue}
	var err error
	switch {
	case e.kind == defined:
		err = s.define(e)
	case s.venue == nil:
		err = errors.New("the sale is not defined")
	case e.kind == paused || e.kind == resumed:
		err = s.flipPaused(e.kind == paused)
	case e.kind == blocked || e.kind == unblocked:
		err = s.flipBlocked(e)
	case e.kind == placed:
		c.previous, err = s.place(e, stamp)
	default:
		c.before, err = s.advance(e, stamp)
	}
	if err == nil {
		s.journal = append(s.journal, c)
	}
	return err
}

// rollback undoes the events since the last entry, latest first.
func (s *Sale) rollback() {
	for i := range slices.Backward(s.journal) {
		switch c := &s.journal[i]; c.kind {
		case defined:
			s.venue = c.venue
		case paused, resumed:
			s.paused = !s.paused
		case blocked, unblocked:
			s.venue.classes[c.class].flipBlocked(c.list)
		case placed:
			s.unplace(c)
		default:
			s.retreat(c)
		}
	}
	s.clearJournal()
}

func (s *Sale) clearJournal() {
	clear(s.journal)
	if s.journal = s.journal[:0]; cap(s.journal) > 4096 {
		s.journal = nil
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
	if s.venue != nil {
		if err := s.venue.admits(&next.Definition); err == nil {
			for i, old := range s.venue.classes {
				next.classes[i].inherit(old)
			}
		} else if s.Len() > 0 {
			return err
		}
	}
	s.venue = next
	return nil
}

func (s *Sale) flipPaused(pause bool) error {
	if s.paused == pause {
		return errors.New("pause and resume do not alternate")
	}
	s.paused = pause
	return nil
}

func (s *Sale) flipBlocked(e *event) error {
	if int(e.class) >= len(s.venue.classes) {
		return fmt.Errorf("there is no class %d", e.class)
	}
	stock := s.venue.classes[e.class]
	if e.kind == blocked && !stock.allFree(e.list, stock.whole()) {
		return errors.New("a seat to block is not free")
	}
	if e.kind == unblocked && (!stock.seated() || !distinctBelow(e.list, stock.capacity) ||
		slices.ContainsFunc(e.list, func(seat uint32) bool { return !stock.isBlocked(seat) })) {
		return errors.New("a seat to unblock is not blocked")
	}
	stock.flipBlocked(e.list)
	return nil
}
