package sale

import "slices"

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
	Exchanged State = "exchanged"
)

// A phase is a State in one byte. Those up to isConfirmed are live.
type phase uint8

const (
	isWaiting phase = iota
	isHeld
	isConfirmed
	isCancelled
	isExpired
	isRefunded
	isExchanged
)

var states = [...]State{Waiting, Held, Confirmed, Cancelled, Expired, Refunded, Exchanged}

func (p phase) state() State { return states[p] }
func (p phase) live() bool   { return p <= isConfirmed }

// An order has no pointers, so the garbage collector skips millions of them.
type order struct {
	created, deadline int64
	seats             int    // where its seats begin in book.seats, if it was issued any
	buyer             uint32 // 0 for none
	letters           letterSet
	demand
	returns       uint16 // tickets that were refunded or exchanged
	phase         phase
	issued        bool // it has, or had, tickets
	extended      bool
	detailed      bool // it is in book.details
	endedWithSale bool
}

// A detail is what only some orders have. It is replaced, never changed, so
// that undoing an event is putting the old one back.
type detail struct {
	waitsUntil int64 // the end of the wait as the buyer asked for it, if the sale closes sooner
	reference  string
	replaces   Number // the order that was exchanged for this one
	inherited  bool   // the passengers came from that order
	exchanges  []exchange

	lastReturned []uint32 // the tickets of the latest refund or exchange

	// These are nil, or have an element for each ticket.
	passengers []string
	returned   []bool
	scans      []scan
}

// An exchange records which tickets became another order.
type exchange struct {
	tickets []uint32
	into    Number
	digest  uint64
}

// A scan is a ticket's check-in, or zero.
type scan struct {
	at     int64
	digest uint64
}

var noDetail detail

func (d *detail) isReturned(ticket int) bool { return d.returned != nil && d.returned[ticket] }
func (d *detail) isUsed(ticket int) bool     { return d.scans != nil && d.scans[ticket].at != 0 }

// exchangeOf returns nil unless the ticket was exchanged.
func (d *detail) exchangeOf(ticket int) *exchange {
	for i := range d.exchanges {
		if _, found := slices.BinarySearch(d.exchanges[i].tickets, uint32(ticket)); found {
			return &d.exchanges[i]
		}
	}
	return nil
}

type buyer struct {
	name    string
	tickets int // waiting, held and confirmed
	orders  []uint32
}

type keyUse struct {
	digest uint64
	order  uint32
}

// A book holds a sale's orders, and the indexes that lead to them.
type book struct {
	orders  pile[order]
	seats   []uint32
	details map[uint32]*detail

	buyers      pile[buyer] // the first stands for no buyer
	buyerIDs    map[string]uint32
	keys        map[keyDigest]keyUse
	byPhase     [len(states)]orderSet
	byPassenger orderIndex
	byReference orderIndex
	travelling  map[string]legSet // the legs of each passenger's live tickets
	deadlines   queue
	waitlist    waitlist

	hasFormat1 bool // so a key may be stored with its quotes
	textBytes  int  // in buyers, references and passengers
}

func newBook() book {
	return book{
		details:     map[uint32]*detail{},
		buyers:      pile[buyer]{chunks: [][]buyer{{{}}}, len: 1},
		buyerIDs:    map[string]uint32{},
		keys:        map[keyDigest]keyUse{},
		byPassenger: orderIndex{},
		byReference: orderIndex{},
		travelling:  map[string]legSet{},
		deadlines:   queue{slots: new(slots)},
		waitlist:    waitlist{lines: map[demand]*line{}, slots: new(slots)},
	}
}

func (b *book) order(seq uint32) *order { return b.orders.at(seq - 1) }

// seatsOf returns a seat for each ticket, or nil if the order was issued none.
func (s *Sale) seatsOf(o *order) []uint32 {
	if !o.issued || !s.venue.classes[o.class].seated() {
		return nil
	}
	return s.seats[o.seats:][:o.quantity]
}

// detail is for reading only, and never nil.
func (b *book) detail(seq uint32) *detail {
	if !b.order(seq).detailed {
		return &noDetail
	}
	return b.details[seq]
}

// setDetail replaces an order's detail, and keeps the indexes of its contents.
func (b *book) setDetail(seq uint32, next *detail) {
	old := b.detail(seq)
	if old == next {
		return
	}
	if old.reference != next.reference || len(old.passengers) != len(next.passengers) {
		b.index(seq, old, -1)
		b.index(seq, next, +1)
	}
	if b.order(seq).detailed = next != &noDetail; next != &noDetail {
		b.details[seq] = next
	} else {
		delete(b.details, seq)
	}
}

func (b *book) index(seq uint32, d *detail, sign int) {
	if d.reference != "" {
		b.byReference.change(d.reference, seq, sign)
		b.textBytes += sign * len(d.reference)
	}
	for _, passenger := range d.passengers {
		b.byPassenger.change(passenger, seq, sign)
		b.textBytes += sign * len(passenger)
	}
}

// firstLive returns a waiting, held or confirmed order, or 0 if there is none.
func (b *book) firstLive() uint32 {
	for p := isWaiting; p.live(); p++ {
		if seq := b.byPhase[p].from(1, oldestFirst); seq != 0 {
			return seq
		}
	}
	return 0
}

// count adds an order to every total and index (sign +1), or takes it out of
// them (-1). Each change to an order happens between the two, so no transition
// needs bookkeeping of its own.
func (s *Sale) count(seq uint32, sign int) {
	o := s.order(seq)
	if s.byPhase[o.phase].change(seq, sign); !o.phase.live() {
		return
	}
	stock, d, tickets := s.venue.classes[o.class], s.detail(seq), sign*int(o.quantity-o.returns)
	s.buyers.at(o.buyer).tickets += tickets
	for i, passenger := range d.passengers {
		if !d.isReturned(i) {
			s.flipTravelling(passenger, o.journey)
		}
	}
	if o.phase != isConfirmed {
		s.deadlines.change(seq, o.deadline, sign)
	}
	if o.phase == isWaiting {
		s.waitlist.change(o.demand, seq, sign)
		stock.addWaiting(o.journey, tickets)
		return
	}
	s.venue.countInQuotas(o, tickets)
	stock.addTaken(o.journey, o.phase == isConfirmed, tickets)
	for i, seat := range s.seatsOf(o) {
		if !d.isReturned(i) {
			stock.flipSeat(seat, o.journey, o.phase == isConfirmed, sign)
		}
	}
}

func (b *book) flipTravelling(passenger string, j journey) {
	if legs := b.travelling[passenger].flipped(j); legs != (legSet{}) {
		b.travelling[passenger] = legs
	} else {
		delete(b.travelling, passenger)
	}
}

// A legSet has a bit for each leg.
type legSet [MaxStops / 64]uint64

func (set legSet) flipped(j journey) legSet {
	for leg := j.from; leg < j.to; leg++ {
		set[leg/64] ^= 1 << (leg % 64)
	}
	return set
}

// firstOf returns the first leg of j that is in the set.
func (set legSet) firstOf(j journey) (leg journey, found bool) {
	for i := j.from; i < j.to; i++ {
		if set[i/64]>>(i%64)&1 == 1 {
			return journey{i, i + 1}, true
		}
	}
	return journey{}, false
}
