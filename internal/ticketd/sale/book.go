package sale

import (
	"errors"
	"fmt"
	"slices"
)

// A State is where an order stands.
type State string

// The states of an order.
const (
	Waiting   State = "waiting"
	Held      State = "held"
	Confirmed State = "confirmed"
	Cancelled State = "cancelled"
	Expired   State = "expired"
	Refunded  State = "refunded"
)

// A phase is a State in one byte.
type phase uint8

const (
	isWaiting phase = iota
	isHeld
	isConfirmed
	isCancelled
	isExpired
	isRefunded
)

func (p phase) state() State {
	return [...]State{Waiting, Held, Confirmed, Cancelled, Expired, Refunded}[p]
}

// An order has no pointers, so the garbage collector skips millions of them.
type order struct {
	created, deadline int64
	tickets           int    // the index of its first ticket
	buyer             uint32 // 0 for none
	next              uint32 // the buyer's next order
	letters           letterSet
	demand
	refunds  uint16
	phase    phase
	issued   bool // it has, or had, tickets
	extended bool
}

// A ticket is a seat's index, or 0 in a counted class, and the flag below.
type ticket uint32

const ticketRefunded ticket = 1 << 31

func (t ticket) seat() uint32   { return uint32(t &^ ticketRefunded) }
func (t ticket) refunded() bool { return t&ticketRefunded != 0 }

type buyer struct {
	name        string
	tickets     int // waiting, held and confirmed
	first, last uint32
}

type keyUse struct {
	fingerprint uint64
	order       uint32
}

// A book holds a sale's orders, and the indexes that lead to them.
type book struct {
	orders    pile[order]
	tickets   []ticket
	buyers    pile[buyer] // the first stands for no buyer
	buyerIDs  map[string]uint32
	keys      map[keyDigest]keyUse
	deadlines queue
	waitlist  waitlist
}

func newBook() book {
	return book{
		buyers:    pile[buyer]{chunks: [][]buyer{{{}}}, len: 1},
		buyerIDs:  map[string]uint32{},
		keys:      map[keyDigest]keyUse{},
		deadlines: queue{slots: new(slots)},
		waitlist:  waitlist{lines: map[demand]*line{}, slots: new(slots)},
	}
}

func (b *book) order(seq uint32) *order     { return b.orders.at(seq - 1) }
func (b *book) ticketsOf(o *order) []ticket { return b.tickets[o.tickets:][:o.quantity] }

// place adds an order, and returns its buyer's previous one.
func (s *Sale) place(e *event, stamp int64) (previous uint32, err error) {
	if err := s.checkPlaced(e); err != nil {
		return 0, fmt.Errorf("order %d: %w", e.order, err)
	}
	o := order{created: stamp, deadline: stamp + e.term, tickets: len(s.tickets), letters: e.letters, demand: e.demand}
	s.tickets = append(s.tickets, make([]ticket, e.quantity)...)
	if !e.waits {
		s.issue(&o, e.list)
	}
	if e.text != "" {
		o.buyer, previous = s.enrol(e.text, e.order)
	}
	if e.keyed {
		s.keys[e.key] = keyUse{e.fingerprint, e.order}
	}
	s.orders.push(o)
	s.count(e.order, +1)
	return previous, nil
}

func (s *Sale) checkPlaced(e *event) error {
	switch {
	case int(e.order) != s.orders.len+1:
		return errors.New("out of sequence")
	case int(e.class) >= len(s.venue.classes) || e.from >= e.to || int(e.to) > s.venue.legs() || e.quantity == 0:
		return errors.New("no such class, journey or quantity")
	case e.keyed && s.keys[e.key].order != 0:
		return errors.New("its key is that of an earlier order")
	case e.waits && len(e.list) > 0:
		return errors.New("it waits, yet has seats")
	case e.waits:
		return nil
	}
	return s.checkFree(e.demand, e.list)
}

func (s *Sale) checkFree(d demand, seats []uint32) error {
	stock, quantity := s.venue.classes[d.class], int(d.quantity)
	if stock.seated() && len(seats) == quantity && stock.allFree(seats, d.journey) ||
		!stock.seated() && len(seats) == 0 && stock.available(d.journey, quantity) == quantity {
		return nil
	}
	return errors.New("its tickets are not free")
}

func (b *book) issue(o *order, seats []uint32) {
	o.phase, o.issued = isHeld, true
	for i, seat := range seats {
		b.ticketsOf(o)[i] = ticket(seat)
	}
}

func (b *book) enrol(name string, seq uint32) (id, previous uint32) {
	if id = b.buyerIDs[name]; id == 0 {
		id = uint32(b.buyers.len)
		b.buyerIDs[name] = id
		b.buyers.push(buyer{name: name, first: seq, last: seq})
		return id, 0
	}
	previous, b.buyers.at(id).last = b.buyers.at(id).last, seq
	b.order(previous).next = seq
	return id, previous
}

func (s *Sale) unplace(c *change) {
	s.count(c.order, -1)
	o := s.order(c.order)
	if c.previous != 0 {
		s.buyers.at(o.buyer).last, s.order(c.previous).next = c.previous, 0
	} else if o.buyer != 0 {
		delete(s.buyerIDs, c.text)
		s.buyers.pop()
	}
	if c.keyed {
		delete(s.keys, c.key)
	}
	s.tickets = s.tickets[:o.tickets]
	s.orders.pop()
}

// advance moves an order on, and returns it as it was.
func (s *Sale) advance(e *event, stamp int64) (order, error) {
	if e.order == 0 || int(e.order) > s.orders.len {
		return order{}, fmt.Errorf("there is no order %d", e.order)
	}
	o := s.order(e.order)
	if err := s.checkAdvance(e, o); err != nil {
		return order{}, fmt.Errorf("order %d: %w", e.order, err)
	}
	before := *o
	s.count(e.order, -1)
	switch e.kind {
	case served:
		s.issue(o, e.list)
		o.deadline = stamp + e.term
	case extended:
		o.deadline, o.extended = stamp+e.term, true
	case confirmed:
		o.phase = isConfirmed
	case cancelled:
		o.phase = isCancelled
	case expired:
		o.phase = isExpired
	default:
		s.flipRefunded(o, e.list)
		if o.refunds += uint16(len(e.list)); o.refunds == o.quantity {
			o.phase = isRefunded
		}
	}
	s.count(e.order, +1)
	return before, nil
}

func (s *Sale) checkAdvance(e *event, o *order) error {
	switch {
	case e.kind == served && o.phase == isWaiting:
		return s.checkFree(o.demand, e.list)
	case (e.kind == extended || e.kind == confirmed) && o.phase == isHeld,
		(e.kind == cancelled || e.kind == expired) && o.phase <= isHeld:
		return nil
	case e.kind == refunded && o.phase == isConfirmed:
		if !distinctBelow(e.list, int(o.quantity)) || slices.ContainsFunc(e.list, func(i uint32) bool { return s.ticketsOf(o)[i].refunded() }) {
			return errors.New("it has no such ticket to refund")
		}
		return nil
	}
	return fmt.Errorf("it is %s, so event kind %d cannot follow", o.phase.state(), e.kind)
}

func (s *Sale) retreat(c *change) {
	s.count(c.order, -1)
	o := s.order(c.order)
	if c.kind == refunded {
		s.flipRefunded(o, c.list)
	}
	*o = c.before
	s.count(c.order, +1)
}

func (b *book) flipRefunded(o *order, indexes []uint32) {
	for _, i := range indexes {
		b.ticketsOf(o)[i] ^= ticketRefunded
	}
}

// count adds an order to every total and index (sign +1), or takes it out of
// them (-1). Each change to an order happens between the two, so no transition
// needs bookkeeping of its own.
func (s *Sale) count(seq uint32, sign int) {
	o := s.order(seq)
	if o.phase > isConfirmed {
		return
	}
	stock, tickets := s.venue.classes[o.class], sign*int(o.quantity-o.refunds)
	s.buyers.at(o.buyer).tickets += tickets
	if o.phase != isConfirmed {
		if sign > 0 {
			s.deadlines.add(seq, o.deadline)
		} else {
			s.deadlines.remove(seq)
		}
	}
	if o.phase != isWaiting {
		s.occupy(stock, o, tickets)
		return
	}
	if stock.waiting += tickets; sign > 0 {
		s.waitlist.add(o.demand, seq)
	} else {
		s.waitlist.remove(o.demand, seq)
	}
}

func (b *book) occupy(stock *stock, o *order, tickets int) {
	totals := stock.held
	if o.phase == isConfirmed {
		totals = stock.sold
	}
	for leg := o.from; leg < o.to; leg++ {
		totals[leg] += tickets
	}
	if !stock.seated() {
		return
	}
	for _, t := range b.ticketsOf(o) {
		if t.refunded() {
			continue
		}
		if stock.free.flip(t.seat(), o.journey); o.phase == isConfirmed {
			stock.paid.flip(t.seat(), o.journey)
		}
	}
}
