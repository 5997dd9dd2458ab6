package sale

import (
	"maps"
	"math/bits"
	"slices"
)

// A journey takes the legs from up to, but not including, to.
type journey struct{ from, to uint8 }

func (j journey) overlaps(other journey) bool { return j.from < other.to && other.from < j.to }
func (j journey) covers(other journey) bool   { return j.from <= other.from && other.to <= j.to }

// A stock is what is taken of one class, leg by leg.
type stock struct {
	name       string
	capacity   int
	held, sold []int           // tickets on each leg
	stranded   []int           // those of them whose seat is blocked
	waiting    int             // tickets that waiting orders ask for
	waiters    map[journey]int // the same, by journey
	blocked    int

	// The rest is empty for a counted class.
	layout       *layout
	free         grid // no ticket has the seat, though it may be blocked
	paid         grid
	blockedSeats seatSet
}

func newStock(class Class, legs int) (*stock, error) {
	s := &stock{name: class.Name, held: make([]int, legs), sold: make([]int, legs), stranded: make([]int, legs)}
	if len(class.Cars) == 0 {
		if class.Stock != nil {
			s.capacity = *class.Stock
		}
		return s, nil
	}
	var err error
	if s.layout, err = sharedLayout(class.Cars); err != nil {
		return nil, err
	}
	s.capacity = len(s.layout.places)
	s.free, s.paid = newGrid(s.capacity, legs), newGrid(s.capacity, legs)
	s.blockedSeats = make(seatSet, s.free.width)
	for word := range s.free.width {
		seats := ^uint64(0) >> max(64*(word+1)-s.capacity, 0)
		for leg := range legs {
			s.free.byLeg(word)[leg] = seats
		}
	}
	return s, nil
}

// inherit copies what is taken from old, whose seats are the first of s.
func (s *stock) inherit(old *stock) {
	copy(s.held, old.held)
	copy(s.sold, old.sold)
	copy(s.stranded, old.stranded)
	s.waiting, s.waiters, s.blocked = old.waiting, maps.Clone(old.waiters), old.blocked
	if !s.seated() {
		return
	}
	copy(s.free.words, old.free.words)
	copy(s.paid.words, old.paid.words)
	copy(s.blockedSeats, old.blockedSeats)
	// The copy cleared the new seats that share a word with old ones.
	for seat := old.capacity; seat < s.capacity && seat%64 != 0; seat++ {
		s.free.flip(uint32(seat), s.whole())
	}
}

func (s *stock) seated() bool   { return s.layout != nil }
func (s *stock) whole() journey { return journey{0, uint8(len(s.held))} }

// committed returns the most tickets that are taken on any leg of j.
func (s *stock) committed(j journey) int {
	most := 0
	for leg := j.from; leg < j.to; leg++ {
		most = max(most, s.held[leg]+s.sold[leg])
	}
	return most
}

// left counts the tickets that are neither taken nor blocked on a leg.
func (s *stock) left(leg uint8) int {
	return s.capacity - s.blocked - (s.held[leg] + s.sold[leg] - s.stranded[leg])
}

// available counts the tickets that are free throughout j, up to limit.
func (s *stock) available(j journey, limit int) int {
	for leg := j.from; leg < j.to; leg++ {
		limit = min(limit, s.left(leg))
	}
	if !s.seated() || j.to-j.from == 1 {
		return limit
	}
	count := 0
	for word := 0; word < s.free.width && count < limit; word++ {
		count += bits.OnesCount64(s.vacantWord(word, j))
	}
	return min(count, limit)
}

// vacantWord has a bit for each of 64 seats that is not blocked, and free throughout j.
func (s *stock) vacantWord(word int, j journey) uint64 {
	return s.free.throughout(word, j) &^ s.blockedSeats[word]
}

// vacant is for reading only.
func (s *stock) vacant(j journey) seatSet {
	if s.free.legs == 1 && s.blocked == 0 {
		return s.free.words
	}
	seats := make(seatSet, s.free.width)
	for word := range seats {
		seats[word] = s.vacantWord(word, j)
	}
	return seats
}

func (s *stock) isVacant(seat uint32, j journey) bool {
	return s.free.has(seat, j) && !s.isBlocked(seat)
}
func (s *stock) isBlocked(seat uint32) bool { return s.blockedSeats.has(seat) }

// allFree reports whether seats exist, differ, and are vacant throughout j.
func (s *stock) allFree(seats []uint32, j journey) bool {
	return s.seated() && distinctBelow(seats, s.capacity) &&
		!slices.ContainsFunc(seats, func(seat uint32) bool { return !s.isVacant(seat, j) })
}

// addTaken counts tickets, or with a negative number takes them off the count.
func (s *stock) addTaken(j journey, paid bool, tickets int) {
	if paid {
		addToLegs(s.sold, j, tickets)
	} else {
		addToLegs(s.held, j, tickets)
	}
}

func (s *stock) addWaiting(j journey, tickets int) {
	s.waiting, s.waiters = s.waiting+tickets, addTickets(s.waiters, j, tickets)
}

// flipSeat takes a seat for a journey (sign +1), or gives it back (-1).
func (s *stock) flipSeat(seat uint32, j journey, paid bool, sign int) {
	if s.free.flip(seat, j); paid {
		s.paid.flip(seat, j)
	}
	if s.isBlocked(seat) {
		addToLegs(s.stranded, j, sign)
	}
}

// flipBlocked blocks seats that are not blocked, and unblocks those that are.
func (s *stock) flipBlocked(seats []uint32) {
	for _, seat := range seats {
		sign := +1
		if s.isBlocked(seat) {
			sign = -1
		}
		s.blocked += sign
		s.blockedSeats.flip(seat)
		for leg, free := range s.free.byLeg(int(seat / 64)) {
			if free>>(seat%64)&1 == 0 {
				s.stranded[leg] += sign
			}
		}
	}
}

func addToLegs(totals []int, j journey, n int) {
	for leg := j.from; leg < j.to; leg++ {
		totals[leg] += n
	}
}

// addTickets keeps no zero in byJourney, which may be nil.
func addTickets(byJourney map[journey]int, j journey, tickets int) map[journey]int {
	if byJourney == nil {
		byJourney = map[journey]int{}
	}
	if byJourney[j] += tickets; byJourney[j] == 0 {
		delete(byJourney, j)
	}
	return byJourney
}

func distinctBelow(list []uint32, limit int) bool {
	if !slices.IsSorted(list) {
		list = slices.Clone(list)
		slices.Sort(list)
	}
	for i, item := range list {
		if int64(item) >= int64(limit) || i > 0 && item == list[i-1] {
			return false
		}
	}
	return true
}
