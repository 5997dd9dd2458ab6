package audit

import (
	"bytes"
	"encoding/binary"
	"maps"
	"math"
	"slices"
)

// checkSnapshot compares a stored snapshot with the one that the entries so far
// imply. One of an unknown version is ignored, as replicas ignore it.
func (s *sale) checkSnapshot(stored []byte) {
	if len(stored) > 0 && stored[0] == 1 && s.terms != nil && !bytes.Equal(stored, s.snapshot()) {
		s.find(WrongSnapshot, "the sale's snapshot does not match its ledger; searches may show wrong counts until the sale next changes")
	}
}

func appendUints(b []byte, values ...int64) []byte {
	for _, v := range values {
		b = binary.AppendUvarint(b, uint64(v))
	}
	return b
}

func (s *sale) snapshot() []byte {
	b := appendUints([]byte{1}, s.stamp, s.nextDeadline(), int64(len(s.orders)), count(s.paused))
	for _, text := range [...]string{s.cancellation, s.terms.text} {
		b = append(appendUints(b, int64(len(text))), text...)
	}
	for _, c := range s.classes {
		b = c.appendSeats(s.appendTickets(b, c))
	}
	for _, q := range s.quotas {
		b = appendUints(b, q.taken)
	}
	return b
}

func (s *sale) nextDeadline() int64 {
	next := int64(math.MaxInt64)
	for i := range s.orders {
		if o := &s.orders[i]; o.state <= confirmed && s.cancellation != "" {
			return s.stamp
		} else if o.state <= held {
			next = min(next, o.deadline)
		}
	}
	for _, q := range s.quotas {
		if q.release > s.stamp && s.cancellation == "" {
			next = min(next, q.release)
		}
	}
	return next
}

func (s *sale) appendTickets(b []byte, c *class) []byte {
	onLeg := [...][]int64{held: make([]int64, len(c.taken)), confirmed: make([]int64, len(c.taken))}
	waiters := map[int64]int64{} // by from and to, in a byte each
	for i := range s.orders {
		switch o := &s.orders[i]; {
		case o.class != c || o.state > confirmed:
		case o.state == waiting:
			waiters[int64(o.from)<<8|int64(o.to)] += int64(o.quantity)
		default:
			addToLegs(onLeg[o.state], o, int64(o.quantity-o.refunds))
		}
	}
	for leg := range c.taken {
		b = appendUints(b, onLeg[held][leg], onLeg[confirmed][leg])
	}
	b = appendUints(b, int64(len(waiters)))
	for _, journey := range slices.Sorted(maps.Keys(waiters)) {
		b = appendUints(b, journey>>8, journey&0xff, waiters[journey])
	}
	return b
}

func (c *class) appendSeats(b []byte) []byte {
	word := func(seats []seat, has func(seat) bool) {
		var bits uint64
		for i, seat := range seats {
			bits |= uint64(count(has(seat))) << i
		}
		b = binary.BigEndian.AppendUint64(b, bits)
	}
	for seats := range slices.Chunk(c.seats, 64) {
		for leg := range c.taken {
			word(seats, func(s seat) bool { return !s.taken.has(leg) })
		}
	}
	for seats := range slices.Chunk(c.seats, 64) {
		word(seats, func(s seat) bool { return s.blocked })
	}
	return b
}
