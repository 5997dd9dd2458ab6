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

// choose returns the seats for a demand that has no shortage. It keeps the
// party close before all else, then prefers the letters, then leaves the
// shortest gaps beside the journey, which saves whole seats for long ones.
func (s supply) choose(d demand, letters letterSet) []uint32 {
	if !s.seated() {
		return nil
	}
	u := usher{stock: s.stock, journey: d.journey, party: int(d.quantity), vacant: s.seats()}
	best := u.search(0, u.closestFree())
	enough := best.closeness
	if d.together {
		enough = s.layout.together(u.party)
	} else if enough < sameRow { // those who ask for A and F accept the seats between them
		enough = sameRow
	}
	if letters != 0 && (enough > sameRow || letters.len() >= u.party) {
		if preferred := u.search(letters, enough); preferred.closeness <= enough {
			return u.collect(letters, preferred.first)
		}
	}
	return u.collect(0, best.first)
}

// An usher finds seats for one party.
type usher struct {
	*stock
	journey journey
	party   int
	vacant  seatSet
}

// closestFree bounds how close the party can sit, so that a search of a large
// venue with only scattered seats left can stop early.
func (u *usher) closestFree() closeness {
	together := u.layout.together(u.party)
	switch {
	case u.party <= u.layout.widest[sameBench] && u.mayShareBench():
		return sameBench
	case u.layout.fitsTogether(u.vacant, 0, u.party):
		return together
	}
	return together + 1
}

// mayShareBench looks for a run of vacant seats on one bench, 64 seats at a time.
func (u *usher) mayShareBench() bool {
	run := uint(min(u.party, 64))
	for word, free := range u.vacant {
		var next uint64
		if word+1 < len(u.vacant) {
			next = u.vacant[word+1]
		}
		starts := free
		for shift := uint(1); shift < run && starts != 0; shift++ {
			starts &= free>>shift | next<<(64-shift)
		}
		for bit := range ones(starts) {
			if places := u.layout.places[word*64+bit:]; places[0].bench == places[run-1].bench {
				return true
			}
		}
	}
	return false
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
func (u *usher) search(letters letterSet, enough closeness) window {
	type candidate struct {
		seat  uint32
		slack uint8
	}
	var (
		best            = window{closeness: anywhere + 1}
		ring            = make([]candidate, u.party)
		partial         = u.journey != u.whole()
		slacks          [64]uint8
		next, seen, sum int
		reach           = math.MaxInt // a window that spans more seats is no closer than best
	)
	for word, free := range u.vacant {
		if letters != 0 {
			free = u.lettered(word, letters)
		}
		if partial && free != 0 {
			slacks = u.slacks(word, free, u.journey)
		}
		for ; free != 0; free &= free - 1 {
			bit := bits.TrailingZeros64(free) % 64
			seat := uint32(word*64 + bit)
			sum += int(slacks[bit]) - int(ring[next].slack)
			ring[next] = candidate{seat, slacks[bit]}
			if next++; next == len(ring) {
				next = 0
			}
			first := ring[next].seat
			if seen++; seen < len(ring) || sum >= best.slack && int(seat-first) >= reach {
				continue
			}
			c := max(enough, u.layout.closeness(first, seat, u.party))
			if c > best.closeness || c == best.closeness && sum >= best.slack {
				continue
			}
			if best, reach = (window{first, c, sum}), 0; c > enough {
				reach = u.layout.widest[c-1]
			} else if sum == 0 {
				return best
			}
		}
	}
	return best
}

// lettered returns those of a word's vacant seats that have one of the letters,
// or all if there are no letters.
func (u *usher) lettered(word int, letters letterSet) uint64 {
	free := u.vacant[word]
	if letters != 0 {
		for bit := range ones(free) {
			if letters>>u.layout.places[word*64+bit].letter&1 == 0 {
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
func (u *usher) collect(letters letterSet, first uint32) []uint32 {
	seats := make([]uint32, 0, u.party)
	for word := int(first / 64); len(seats) < u.party; word++ {
		for bit := range ones(u.lettered(word, letters)) {
			if seat := uint32(word*64 + bit); seat >= first && len(seats) < u.party {
				seats = append(seats, seat)
			}
		}
	}
	return seats
}
