package audit

import "slices"

// A class is seated if it has seats, and otherwise counted.
type class struct {
	name  string
	seats []seat
	stock int64

	// These go by leg.
	taken   []int64 // of a counted class
	vacant  []int64 // seats that are neither taken nor blocked
	waiting []int64 // tickets that waiting orders ask for

	quotas     []*quota
	waitedUpTo int64 // none of this many first orders waits in the class
}

func newClass(name string, legs int64) *class {
	return &class{name: name, taken: make([]int64, legs), vacant: make([]int64, legs), waiting: make([]int64, legs)}
}

// left counts the tickets that are free on a leg.
func (c *class) left(leg uint8) int64 {
	if len(c.seats) > 0 {
		return c.vacant[leg]
	}
	return c.stock - c.taken[leg]
}

type seat struct {
	taken   legSet
	blocked bool
}

func (s seat) vacantOn(legs legSet) bool { return !s.blocked && !s.taken.meets(legs) }

// setSeat is the only way in which a seat changes, so that the counts follow.
func (c *class) setSeat(index int64, next seat) {
	was := c.seats[index]
	c.seats[index] = next
	for leg := range c.vacant {
		c.vacant[leg] += count(!next.blocked && !next.taken.has(leg)) - count(!was.blocked && !was.taken.has(leg))
	}
	for _, q := range c.quotas {
		legs := legsBetween(q.from, q.to)
		q.seats += count(next.vacantOn(legs)) - count(was.vacantOn(legs))
	}
}

type legSet [maxStops / 64]uint64

func legsOf(o *order) legSet { return legsBetween(o.from, o.to) }

func legsBetween(from, to uint8) (set legSet) {
	for leg := from; leg < to; leg++ {
		set[leg/64] |= 1 << (leg % 64)
	}
	return set
}

func (a legSet) has(leg int) bool        { return a[leg/64]>>(leg%64)&1 == 1 }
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
	added := spec.seats() - int64(len(c.seats))
	c.seats = append(c.seats, make([]seat, added)...)
	for leg := range c.vacant {
		c.vacant[leg] += added
	}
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
		switch was := s.seat(c, index); {
		case was == nil:
		case was.blocked == blocked:
			s.find(IllegalChange, "seat %d of class %q is blocked or unblocked twice", index, c.name)
		case blocked && was.taken != legSet{} && s.version == 1:
			s.find(IllegalChange, "seat %d of class %q is blocked while a ticket has it", index, c.name)
		default:
			c.setSeat(index, seat{was.taken, blocked})
		}
	}
}

// take gives an order its seats, or its share of the stock.
func (s *sale) take(sequence int64, seats []int64, served bool) {
	o := &s.orders[sequence-1]
	c := o.class
	if c == nil {
		return
	}
	before, findings := c.forQuotas(), s.Violations
	switch {
	case len(c.seats) == 0 && len(seats) == 0:
		s.takeCounted(sequence, o)
	case len(seats) != int(o.quantity):
		s.find(BrokenLimit, "order %d has %d tickets and %d seats", sequence, o.quantity, len(seats))
	default:
		for i, index := range seats {
			s.takeSeat(sequence, o, &s.ticketsOf(o)[i], index)
		}
	}
	if s.Violations == findings {
		s.checkQuotas(sequence, o, before)
		s.checkWaiters(sequence, o, served)
	}
	s.checkHold(sequence, o)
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
		setTaken(o, &tickets[i], true)
	}
}

func (s *sale) takeSeat(sequence int64, o *order, t *ticket, index int64) {
	legs := legsOf(o)
	switch was := s.seat(o.class, index); {
	case was == nil:
	case was.taken.meets(legs):
		s.find(SeatSoldTwice, "order %d takes seat %d of class %q from stop %d to %d, while order %d has it",
			sequence, index, o.class.name, o.from, o.to, s.holder(o, index))
	default:
		if was.blocked {
			s.find(BrokenLimit, "order %d takes seat %d of class %q, which is blocked", sequence, index, o.class.name)
		}
		o.class.setSeat(index, seat{was.taken.with(legs), was.blocked})
		t.seat = int32(index)
		setTaken(o, t, true)
	}
}

func setTaken(o *order, t *ticket, taken bool) {
	t.taken = taken
	for _, q := range o.class.quotas {
		if q.coveredBy(o) {
			q.taken += count(taken) - count(!taken)
		}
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
			slices.ContainsFunc(s.ticketsOf(&other), func(t ticket) bool { return t.taken && t.seat == int32(index) })
	})
}

// putBack returns whatever one ticket took.
func putBack(o *order, t *ticket) {
	if !t.taken {
		return
	}
	if setTaken(o, t, false); t.seat == noSeat {
		addToLegs(o.class.taken, o, -1)
		return
	}
	was := o.class.seats[t.seat]
	o.class.setSeat(int64(t.seat), seat{was.taken.without(legsOf(o)), was.blocked})
}

func (s *sale) move(sequence int64, seats []int64) {
	o := s.subject(sequence, "move", held, confirmed)
	if o == nil || o.class == nil {
		return
	}
	if len(seats) != int(o.quantity) || len(o.class.seats) == 0 {
		s.find(BrokenLimit, "order %d has %d tickets and is moved to %d seats", sequence, o.quantity, len(seats))
		return
	}
	for i, index := range seats {
		switch t := &s.ticketsOf(o)[i]; {
		case int64(t.seat) == index:
		case !t.taken || !o.class.seats[t.seat].blocked:
			s.find(IllegalChange, "ticket %d of order %d is moved, but is not on a blocked seat", i+1, sequence)
		default:
			putBack(o, t)
			s.takeSeat(sequence, o, t, index)
		}
	}
}
