package sale

import (
	"math/bits"
	"slices"
)

// A demand is all that decides whether an order can be served.
type demand struct {
	class uint16
	journey
	quantity uint16
	together bool
}

// A supply is a class's tickets for one journey, less those that are kept from it.
type supply struct {
	*stock
	journey journey
	kept    []reserve
}

// A reserve keeps tickets on a stretch of the line for somebody else: for a
// quota, or for waiters who come first.
type reserve struct {
	journey
	seats  int // keep up to this many seats that are vacant throughout the stretch
	perLeg int // leave this many tickets on each of its legs
}

// supplyFor returns what a new buyer may have.
func (in *Inventory) supplyFor(class uint16, j journey) supply {
	if !in.venue.WaitersFirst {
		return in.supply(class, j, nil)
	}
	return in.supply(class, j, in.venue.classes[class].waiters)
}

// supply keeps tickets for the quotas, and for the waiters that are ahead.
func (in *Inventory) supply(class uint16, j journey, ahead map[journey]int) supply {
	s := supply{stock: in.venue.classes[class], journey: j}
	for stretch, tickets := range ahead {
		if stretch.overlaps(j) {
			s.kept = append(s.kept, reserve{stretch, MaxSeats, tickets})
		}
	}
	for _, q := range in.venue.quotas {
		left := q.keep - q.taken
		switch {
		case q.class != class || in.stamp >= q.release || left <= 0 || !j.overlaps(q.journey) || j.covers(q.journey):
		case s.seated():
			s.kept = append(s.kept, reserve{journey: q.journey, seats: left})
		default:
			s.kept = append(s.kept, reserve{journey: q.journey, perLeg: s.available(q.journey, left)})
		}
	}
	return s
}

// count returns how many tickets may be had, up to limit.
func (s supply) count(limit int) int {
	if limit = s.available(s.journey, limit); len(s.kept) == 0 || limit == 0 {
		return limit
	}
	if limit = s.countByLeg(limit); !s.seated() || limit == 0 {
		return limit
	}
	return min(limit, s.seats().countIn(0, s.capacity))
}

// countByLeg lowers limit until it leaves on each leg what the reserves keep there.
func (s supply) countByLeg(limit int) int {
	var kept [MaxStops]int
	for _, r := range s.kept {
		addToLegs(kept[:], r.journey, r.perLeg)
	}
	for leg := s.journey.from; leg < s.journey.to; leg++ {
		limit = min(limit, s.left(leg)-kept[leg])
	}
	return max(limit, 0)
}

// seats returns those that may be had, for reading only.
func (s supply) seats() seatSet {
	if len(s.kept) == 0 {
		return s.vacant(s.journey)
	}
	return s.withoutKept(slices.Clone(s.vacant(s.journey)))
}

// withoutKept takes out of wanted the seats that the reserves need. They take
// others where they can, and from the rear.
func (s supply) withoutKept(wanted seatSet) seatSet {
	var earlier []reservedSeats
	for _, r := range s.kept {
		if r.seats == 0 {
			continue
		}
		candidates := slices.Clone(s.vacant(r.journey))
		if r.seats < s.capacity { // a reserve of all seats has no choice to make, and does not crowd a quota out
			for _, other := range earlier {
				if other.overlaps(r.journey) {
					candidates.remove(other.seats)
				}
			}
			candidates = candidates.pick(r.seats, wanted)
			earlier = append(earlier, reservedSeats{r.journey, candidates})
		}
		wanted.remove(candidates)
	}
	return wanted
}

type reservedSeats struct {
	journey
	seats seatSet
}

func (s seatSet) remove(other seatSet) {
	for word := range s {
		s[word] &^= other[word]
	}
}

// pick returns up to n members, the last first, and from avoid only if it must.
func (s seatSet) pick(n int, avoid seatSet) seatSet {
	picked := make(seatSet, len(s))
	for _, side := range [...]uint64{^uint64(0), 0} { // outside avoid, then inside
		for word := len(s) - 1; word >= 0 && n > 0; word-- {
			seats := s[word] & (avoid[word] ^ side)
			for bits.OnesCount64(seats) > n {
				seats &= seats - 1
			}
			picked[word] |= seats
			n -= bits.OnesCount64(seats)
		}
	}
	return picked
}

// shortage says why d cannot be served now, or returns nil.
func (s supply) shortage(d demand) error {
	party := int(d.quantity)
	switch {
	case s.count(party) < party && len(s.kept) > 0 && s.available(s.journey, party) == party:
		return errKept
	case s.count(party) < party:
		return Refusal{Code: SoldOut, Detail: "not enough tickets are left"}
	case d.together && s.seated() && !s.layout.fitsTogether(s.seats(), 0, party):
		return Refusal{Code: NotTogether, Detail: "enough seats are left, but not together"}
	}
	return nil
}

var errKept = Refusal{Code: SoldOut, Detail: "the tickets that are left are kept for longer journeys, or for those who wait"}

// permits reports whether these very seats, which are vacant, may be had.
func (s supply) permits(seats []uint32) bool {
	if len(s.kept) == 0 {
		return true
	}
	wanted := make(seatSet, s.free.width)
	for _, seat := range seats {
		wanted.flip(seat)
	}
	return s.countByLeg(len(seats)) == len(seats) && s.withoutKept(wanted).countIn(0, s.capacity) == len(seats)
}

// mayServe is false if d certainly cannot be served with the help of a seat in
// freed. It looks only around those seats, which on a large sale is far quicker
// than asking for a shortage.
func (s *stock) mayServe(d demand, freed seatRange) bool {
	party := int(d.quantity)
	if !d.together || !s.seated() {
		return s.available(d.journey, party) == party
	}
	reach := party + s.layout.widest[sameRow]
	first, last := max(int(freed.first)-reach, 0)/64, min(int(freed.last)+reach, s.capacity-1)/64
	nearby := make(seatSet, last+1-first)
	for i := range nearby {
		nearby[i] = s.vacantWord(first+i, d.journey)
	}
	return s.layout.fitsTogether(nearby, first*64, party)
}
