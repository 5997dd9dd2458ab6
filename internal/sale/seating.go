package sale

import (
	"math"
	"math/bits"
)

// A letterSet has bit 0 for A, and so on to Z.
type letterSet uint32

const allLetters letterSet = 1<<26 - 1

func parseLetters(text string) (letterSet, bool) {
	var set letterSet
	for _, letter := range []byte(text) {
		if letter < 'A' || letter > 'Z' {
			return 0, false
		}
		set |= 1 << (letter - 'A')
	}
	return set, true
}

func (s letterSet) len() int { return bits.OnesCount32(uint32(s)) }

// A demand is all that decides whether an order can be served.
type demand struct {
	class uint16
	journey
	quantity uint16
	together bool
}

// shortage says why d cannot be served now, or returns nil.
func (s *stock) shortage(d demand) error {
	party := int(d.quantity)
	if s.available(d.journey, party) < party {
		return Refusal{Code: SoldOut, Detail: "not enough tickets are left"}
	}
	if d.together && s.seated() {
		// A party too large for any row is together if it shares a car.
		need := min(max(sameRow, s.layout.closest(party)), sameCar)
		if s.search(d, 0, need).closeness > need {
			return Refusal{Code: NotTogether, Detail: "enough seats are left, but not together"}
		}
	}
	return nil
}

// choose returns the seats for a demand that has no shortage. It keeps the
// party close before all else, then prefers the letters, then leaves the
// shortest gaps beside the journey, which saves whole seats for long ones.
func (s *stock) choose(d demand, letters letterSet) []uint32 {
	if !s.seated() {
		return nil
	}
	party := int(d.quantity)
	best := s.search(d, 0, s.closestFree(d))
	// Those who ask for A and F accept the aisle between them.
	enough := max(best.closeness, sameRow)
	if letters != 0 && (enough > sameRow || letters.len() >= party) {
		if preferred := s.search(d, letters, enough); preferred.closeness <= enough {
			return s.collect(d, letters, preferred.first)
		}
	}
	return s.collect(d, 0, best.first)
}

// closestFree bounds how close a party can sit, so that a search of a large
// venue with only scattered seats left can stop early.
func (s *stock) closestFree(d demand) closeness {
	if closest := s.layout.closest(int(d.quantity)); closest != sideBySide {
		return closest
	}
	for word, next := 0, s.free.throughout(0, d.journey); word < s.free.width; word++ {
		free := next
		if next = 0; word+1 < s.free.width {
			next = s.free.throughout(word+1, d.journey)
		}
		starts := free
		for shift := 1; shift < min(int(d.quantity), 64) && starts != 0; shift++ {
			starts &= free>>shift | next<<(64-shift)
		}
		for bit := range ones(starts) {
			first := uint32(word*64 + bit)
			if last := first + uint32(min(d.quantity, 64)) - 1; s.layout.places[first].bench == s.layout.places[last].bench {
				return sideBySide
			}
		}
	}
	return sameRow
}

// A window is a party's worth of successive free seats. Seats are numbered row
// by row and car by car, so if any choice shares a row or a car, a window does.
type window struct {
	first     uint32
	closeness closeness // worse than anywhere if there is no window
	slack     int
}

// search returns the closest window, and among those the one with the least
// slack. Windows that are close enough count as equally close.
func (s *stock) search(d demand, letters letterSet, enough closeness) window {
	type candidate struct {
		seat  uint32
		slack uint8
	}
	var (
		party           = int(d.quantity)
		best            = window{closeness: anywhere + 1, slack: math.MaxInt}
		ring            = make([]candidate, party)
		slacks          [64]uint8
		next, seen, sum int
	)
	for word := range s.free.width {
		free := s.candidates(word, d.journey, letters)
		if free != 0 && d.journey != s.whole() {
			slacks = s.slacks(word, free, d.journey)
		}
		for bit := range ones(free) {
			seat := uint32(word*64 + bit)
			sum += int(slacks[bit]) - int(ring[next].slack)
			ring[next] = candidate{seat, slacks[bit]}
			if next++; next == party {
				next = 0
			}
			if seen++; seen < party || best.closeness == enough && sum >= best.slack {
				continue
			}
			first := ring[next].seat
			c := max(enough, s.layout.closeness(first, seat, party))
			if c < best.closeness || c == best.closeness && sum < best.slack {
				if best = (window{first, c, sum}); c == enough && sum == 0 {
					return best
				}
			}
		}
	}
	return best
}

// candidates returns those of a word's seats that are free throughout j and,
// if there are letters, have one of them.
func (s *stock) candidates(word int, j journey, letters letterSet) uint64 {
	free := s.free.throughout(word, j)
	if letters != 0 {
		for bit := range ones(free) {
			if letters>>s.layout.places[word*64+bit].letter&1 == 0 {
				free &^= 1 << bit
			}
		}
	}
	return free
}

// slacks counts, for each of a word's given seats, the free legs that adjoin j.
func (s *stock) slacks(word int, seats uint64, j journey) (slacks [64]uint8) {
	legs := s.free.byLeg(word)
	for _, side := range [...]struct{ leg, step int }{{int(j.from) - 1, -1}, {int(j.to), 1}} {
		for open, gap := seats, uint8(0); open != 0; gap++ {
			var still uint64
			if side.leg >= 0 && side.leg < len(legs) {
				still = open & legs[side.leg]
			}
			for bit := range ones(open &^ still) {
				slacks[bit] += gap
			}
			open, side.leg = still, side.leg+side.step
		}
	}
	return slacks
}

// collect lists the seats of the window that begins at first.
func (s *stock) collect(d demand, letters letterSet, first uint32) []uint32 {
	seats := make([]uint32, 0, d.quantity)
	for word := int(first / 64); len(seats) < int(d.quantity); word++ {
		for bit := range ones(s.candidates(word, d.journey, letters)) {
			if seat := uint32(word*64 + bit); seat >= first && len(seats) < int(d.quantity) {
				seats = append(seats, seat)
			}
		}
	}
	return seats
}
