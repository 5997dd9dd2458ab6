package audit

import "slices"

// A class is seated if it has seats, and otherwise counted.
type class struct {
	name  string
	seats []seat
	stock int64
	taken []int64 // by leg
}

type seat struct {
	taken   legSet
	blocked bool
}

type legSet [maxStops / 64]uint64

func legsOf(o *order) (set legSet) {
	for leg := o.from; leg < o.to; leg++ {
		set[leg/64] |= 1 << (leg % 64)
	}
	return set
}

func (a legSet) meets(b legSet) bool     { return a[0]&b[0]|a[1]&b[1] != 0 }
func (a legSet) with(b legSet) legSet    { return legSet{a[0] | b[0], a[1] | b[1]} }
func (a legSet) without(b legSet) legSet { return legSet{a[0] &^ b[0], a[1] &^ b[1]} }

func (s *sale) class(index int64) *class {
	if index >= int64(len(s.classes)) {
		s.find(NoSuchThing, "there is no class %d", index)
		return nil
	}
	return s.classes[index]
}

func (s *sale) seat(c *class, index int64) *seat {
	if index >= int64(len(c.seats)) {
		s.find(NoSuchThing, "class %q has no seat %d", c.name, index)
		return nil
	}
	return &c.seats[index]
}

func (s *sale) resize(c *class, spec classSpec) {
	c.seats = append(c.seats, make([]seat, spec.seats()-int64(len(c.seats)))...)
	c.stock = spec.Stock
	if most := slices.Max(c.taken); most > c.stock {
		s.find(Oversold, "the stock of class %q is set to %d while %d are taken", c.name, c.stock, most)
	}
}

func (s *sale) block(classIndex int64, seats []int64, blocked bool) {
	c := s.class(classIndex)
	if c == nil {
		return
	}
	if len(seats) == 0 {
		s.find(IllegalChange, "a block or unblock names no seat")
	}
	for _, index := range seats {
		switch seat := s.seat(c, index); {
		case seat == nil:
		case seat.blocked == blocked:
			s.find(IllegalChange, "seat %d of class %q is blocked or unblocked twice", index, c.name)
		case blocked && seat.taken != legSet{}:
			s.find(IllegalChange, "seat %d of class %q is blocked while a ticket has it", index, c.name)
		default:
			seat.blocked = blocked
		}
	}
}

// take gives an order its seats, or its share of the stock.
func (s *sale) take(sequence int64, seats []int64) {
	o := &s.orders[sequence-1]
	switch c := o.class; {
	case c == nil:
	case len(c.seats) == 0 && len(seats) == 0:
		s.takeCounted(sequence, o)
	case len(seats) != int(o.quantity):
		s.find(BrokenLimit, "order %d has %d tickets and %d seats", sequence, o.quantity, len(seats))
	default:
		for i, index := range seats {
			s.takeSeat(sequence, o, &s.ticketsOf(o)[i], index)
		}
	}
}

func (s *sale) takeCounted(sequence int64, o *order) {
	c := o.class
	for leg := o.from; leg < o.to; leg++ {
		if c.taken[leg] += int64(o.quantity); c.taken[leg] > c.stock {
			s.find(Oversold, "order %d brings class %q to %d tickets on leg %d, with a stock of %d", sequence, c.name, c.taken[leg], leg, c.stock)
		}
	}
	tickets := s.ticketsOf(o)
	for i := range tickets {
		tickets[i].taken = true
	}
}

func (s *sale) takeSeat(sequence int64, o *order, t *ticket, index int64) {
	legs := legsOf(o)
	switch seat := s.seat(o.class, index); {
	case seat == nil:
	case seat.taken.meets(legs):
		s.find(SeatSoldTwice, "order %d takes seat %d of class %q from stop %d to %d, while order %d has it",
			sequence, index, o.class.name, o.from, o.to, s.holder(o, index))
	default:
		if seat.blocked {
			s.find(BrokenLimit, "order %d takes seat %d of class %q, which is blocked", sequence, index, o.class.name)
		}
		seat.taken = seat.taken.with(legs)
		*t = ticket{seat: int32(index), taken: true}
	}
}

// holder finds the order that has a seat on some leg of o's journey. It is
// slow, so it does not look once findings are only being counted.
func (s *sale) holder(o *order, index int64) int {
	if s.Violations >= MaxFindings {
		return 0
	}
	return 1 + slices.IndexFunc(s.orders, func(other order) bool {
		return other.class == o.class && other.from < o.to && o.from < other.to &&
			slices.Contains(s.ticketsOf(&other), ticket{seat: int32(index), taken: true})
	})
}

// release returns whatever one ticket took, and frees its buyer's allowance.
func (s *sale) release(o *order, t *ticket) {
	if o.buyer != nil {
		o.buyer.tickets--
	}
	if !t.taken {
		return
	}
	t.taken = false
	if t.seat != noSeat {
		seat := &o.class.seats[t.seat]
		seat.taken = seat.taken.without(legsOf(o))
		return
	}
	for leg := o.from; leg < o.to; leg++ {
		o.class.taken[leg]--
	}
}
