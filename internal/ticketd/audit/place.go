package audit

// Flags of a place event.
const (
	hasKey = 1 << iota
	waits
	together // the last of format 1
	hasPatience
	hasReference
	hasPassengers
)

const maxQuantity = 1000

type placement struct {
	sequence, class, from, to, quantity, term int64
	flags                                     byte
	buyer, key                                []byte
	seats                                     []int64
	passengers                                []string
}

func (s *sale) readPlacement(p *payload) placement {
	e := placement{sequence: p.uint(), flags: p.byte(), class: p.uint(), from: p.uint(), to: p.uint(), quantity: p.uint(), term: p.uint()}
	if e.flags >= hasPassengers<<1 || e.flags >= together<<1 && s.version == 1 {
		p.fail("it has an order with unknown flags %#x", e.flags)
	}
	p.uint() // preferred letters
	e.buyer = p.string()
	if e.flags&hasKey != 0 {
		e.key = p.bytes(16)
		p.bytes(8) // fingerprint
	}
	e.seats = s.readList(p)
	if e.flags&hasPatience != 0 {
		p.uint()
	}
	if e.flags&hasReference != 0 {
		p.string()
	}
	if e.flags&hasPassengers != 0 {
		e.passengers = p.strings()
	}
	return e
}

func (s *sale) place(p *payload) {
	e := s.readPlacement(p)
	if p.err != nil {
		return
	}
	sequence := int64(len(s.orders)) + 1
	s.checkIdentity(sequence, e)
	o := s.newOrder(sequence, e)
	s.checkOpen(sequence, &o)
	s.checkLimits(sequence, &o)
	s.board(sequence, &o, e.passengers)
	s.orders = append(s.orders, o)
	switch {
	case o.state == held:
		s.take(sequence, e.seats, false)
	case len(e.seats) > 0:
		s.find(IllegalChange, "order %d has seats while it waits", sequence)
	}
	if o.state == waiting && o.class != nil {
		addToLegs(o.class.waiting, &o, int64(o.quantity))
	}
}

func (s *sale) checkIdentity(sequence int64, e placement) {
	if e.sequence < sequence {
		s.find(RepeatedNumber, "the next order is %d, but the sequence %d is used again, and with it the ids of its tickets", sequence, e.sequence)
	} else if e.sequence > sequence {
		s.find(NoSuchThing, "the next order is %d, but the sequence jumps to %d", sequence, e.sequence)
	}
	if e.key == nil {
		return
	}
	if first, used := s.keys[[16]byte(e.key)]; used {
		s.find(RepeatedKey, "order %d has the idempotency key of order %d", sequence, first)
	} else {
		s.keys[[16]byte(e.key)] = sequence
	}
}

func (s *sale) checkOpen(sequence int64, o *order) {
	switch stops := s.terms.Stops; {
	case s.paused || s.cancellation != "":
		s.find(WrongTime, "order %d is placed while the sale is paused or cancelled", sequence)
	case s.stamp < s.terms.opens:
		s.find(WrongTime, "order %d is placed before the sale opens", sequence)
	case s.stamp >= s.terms.closesFrom(o.from):
		s.find(WrongTime, "order %d is placed after its journey has closed", sequence)
	case len(stops) > 1 && (stops[o.from].NoPickup || stops[o.to].NoDropOff):
		s.find(BrokenLimit, "order %d begins or ends where nobody may get on or off", sequence)
	}
}

// newOrder leaves out whatever part of e is impossible, so that later events
// can still be checked.
func (s *sale) newOrder(sequence int64, e placement) order {
	o := order{state: held, class: s.class(e.class), buyer: s.buyer(e.buyer), placed: s.stamp, deadline: s.stamp + e.term, first: len(s.tickets)}
	if e.flags&waits != 0 {
		o.state = waiting
	}
	if e.from < e.to && e.to <= s.terms.legs() {
		o.from, o.to = uint8(e.from), uint8(e.to)
	} else {
		s.find(NoSuchThing, "order %d runs from stop %d to stop %d", sequence, e.from, e.to)
	}
	if e.quantity >= 1 && e.quantity <= maxQuantity {
		o.quantity = uint16(e.quantity)
	} else {
		s.find(BrokenLimit, "order %d has %d tickets", sequence, e.quantity)
	}
	for range o.quantity {
		s.tickets = append(s.tickets, ticket{seat: noSeat})
	}
	if o.buyer != nil {
		o.buyer.tickets += int64(o.quantity)
	}
	return o
}

func (s *sale) buyer(name []byte) *buyer {
	b := s.buyers[string(name)]
	if b == nil && len(name) > 0 {
		b = &buyer{name: string(name)}
		s.buyers[b.name] = b
	}
	return b
}

func (s *sale) checkLimits(sequence int64, o *order) {
	if limit := s.terms.MaxPerOrder; limit > 0 && int64(o.quantity) > limit {
		s.find(BrokenLimit, "order %d has %d tickets, and max_per_order is %d", sequence, o.quantity, limit)
	}
	switch limit := s.terms.MaxPerBuyer; {
	case limit == 0:
	case o.buyer == nil:
		s.find(BrokenLimit, "order %d names no buyer, and max_per_buyer is %d", sequence, limit)
	case o.buyer.tickets > limit:
		s.find(BrokenLimit, "order %d brings its buyer to %d tickets, and max_per_buyer is %d", sequence, o.buyer.tickets, limit)
	}
}
