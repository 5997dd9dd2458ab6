package sale

import (
	"iter"
	"math/bits"
	"slices"
)

// A journey takes the legs from up to, but not including, to.
type journey struct{ from, to uint8 }

func (j journey) overlaps(other journey) bool { return j.from < other.to && other.from < j.to }

// A stock is what is taken of one class, leg by leg.
type stock struct {
	name       string
	capacity   int
	held, sold []int // tickets on each leg
	waiting    int   // tickets that waiting orders ask for
	blocked    int

	// The rest is empty for a counted class.
	layout       *layout
	free, paid   grid
	blockedSeats grid // has one leg
}

func newStock(class Class, legs int) (*stock, error) {
	s := &stock{name: class.Name, held: make([]int, legs), sold: make([]int, legs)}
	if len(class.Cars) == 0 {
		if class.Stock != nil {
			s.capacity = *class.Stock
		}
		return s, nil
	}
	var err error
	if s.layout, err = newLayout(class.Cars); err != nil {
		return nil, err
	}
	s.capacity = len(s.layout.places)
	s.free, s.paid, s.blockedSeats = newGrid(s.capacity, legs), newGrid(s.capacity, legs), newGrid(s.capacity, 1)
	for seat := range uint32(s.capacity) {
		s.free.flip(seat, s.whole())
	}
	return s, nil
}

// inherit copies what is taken from old, whose seats are the first of s.
func (s *stock) inherit(old *stock) {
	copy(s.held, old.held)
	copy(s.sold, old.sold)
	s.waiting, s.blocked = old.waiting, old.blocked
	if !s.seated() {
		return
	}
	copy(s.free.words, old.free.words)
	copy(s.paid.words, old.paid.words)
	copy(s.blockedSeats.words, old.blockedSeats.words)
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

// available counts the tickets that could be sold for j, up to limit.
func (s *stock) available(j journey, limit int) int {
	limit = min(limit, s.capacity-s.blocked-s.committed(j))
	if !s.seated() || j.to-j.from == 1 {
		return limit
	}
	count := 0
	for word := 0; word < s.free.width && count < limit; word++ {
		count += bits.OnesCount64(s.free.throughout(word, j))
	}
	return min(count, limit)
}

// allFree reports whether seats exist, differ, and are free throughout j.
func (s *stock) allFree(seats []uint32, j journey) bool {
	return s.seated() && distinctBelow(seats, s.capacity) &&
		!slices.ContainsFunc(seats, func(seat uint32) bool { return !s.free.has(seat, j) })
}

func (s *stock) isBlocked(seat uint32) bool { return s.blockedSeats.has(seat, journey{0, 1}) }

// flipBlocked blocks free seats, and frees blocked ones.
func (s *stock) flipBlocked(seats []uint32) {
	for _, seat := range seats {
		if s.isBlocked(seat) {
			s.blocked--
		} else {
			s.blocked++
		}
		s.blockedSeats.flip(seat, journey{0, 1})
		s.free.flip(seat, s.whole())
	}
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

// A grid has a bit for each seat on each leg. A word covers 64 seats on one
// leg, and the words of those seats on all legs lie together, so a journey is
// checked for 64 seats at a time.
type grid struct {
	words []uint64
	legs  int
	width int // words on each leg
}

func newGrid(seats, legs int) grid {
	width := (seats + 63) / 64
	return grid{words: make([]uint64, width*legs), legs: legs, width: width}
}

func (g *grid) clone() grid { return grid{slices.Clone(g.words), g.legs, g.width} }

func (g *grid) byLeg(word int) []uint64 { return g.words[word*g.legs:][:g.legs] }

func (g *grid) throughout(word int, j journey) uint64 {
	all := ^uint64(0)
	for _, set := range g.byLeg(word)[j.from:j.to] {
		all &= set
	}
	return all
}

// along returns a bit for each seat that is set throughout j, for reading only.
func (g *grid) along(j journey) []uint64 {
	if g.legs == 1 {
		return g.words
	}
	words := make([]uint64, g.width)
	for word := range words {
		words[word] = g.throughout(word, j)
	}
	return words
}

func (g *grid) has(seat uint32, j journey) bool {
	return g.throughout(int(seat/64), j)>>(seat%64)&1 == 1
}

func (g *grid) flip(seat uint32, j journey) {
	legs := g.byLeg(int(seat / 64))
	for leg := j.from; leg < j.to; leg++ {
		legs[leg] ^= 1 << (seat % 64)
	}
}

// ones yields the positions of the bits that are set, lowest first.
func ones(set uint64) iter.Seq[int] {
	return func(yield func(int) bool) {
		for set != 0 && yield(bits.TrailingZeros64(set)) {
			set &= set - 1
		}
	}
}
