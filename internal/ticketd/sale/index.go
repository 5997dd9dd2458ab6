package sale

import (
	"iter"
	"math/bits"
	"slices"
)

// A direction is the step from one order's sequence to the next one's.
type direction int

const (
	oldestFirst direction = +1
	newestFirst direction = -1
)

// An orderSet has a bit for each order, so a search passes 64 of them at a time.
type orderSet struct {
	words  []uint64
	lowest int // no earlier word has a bit set
	len    int
}

// change adds seq (sign +1), which is not in the set, or removes it (-1).
func (s *orderSet) change(seq uint32, sign int) {
	word := int(seq / 64)
	if missing := word + 1 - len(s.words); missing > 0 {
		s.words = append(s.words, make([]uint64, missing)...)
	}
	s.words[word] ^= 1 << (seq % 64)
	if s.len += sign; sign > 0 && (s.len == 1 || word < s.lowest) {
		s.lowest = word
	}
}

// from returns the first member at or beyond seq, or 0.
func (s *orderSet) from(seq int, dir direction) uint32 {
	if dir == oldestFirst {
		seq = max(seq, s.lowest*64)
	} else {
		seq = min(seq, len(s.words)*64-1)
	}
	for s.len > 0 && seq >= s.lowest*64 && seq < len(s.words)*64 {
		word, bit := s.words[seq/64], seq%64
		switch {
		case dir == oldestFirst && word>>bit != 0:
			return uint32(seq + bits.TrailingZeros64(word>>bit))
		case dir == oldestFirst:
			seq += 64 - bit
		case word<<(63-bit) != 0:
			return uint32(seq - bits.LeadingZeros64(word<<(63-bit)))
		default:
			seq -= bit + 1
		}
	}
	return 0
}

// all yields the members, oldest first. The loop may change the order that it is at.
func (s *orderSet) all() iter.Seq[uint32] {
	return func(yield func(uint32) bool) {
		for seq := s.from(1, oldestFirst); seq != 0 && yield(seq); {
			seq = s.from(int(seq)+1, oldestFirst)
		}
	}
}

// An orderList is sequences in ascending order.
type orderList []uint32

// from returns the first member at or beyond seq, or 0.
func (l orderList) from(seq int, dir direction) uint32 {
	i, found := slices.BinarySearch(l, uint32(seq))
	if dir == newestFirst && !found {
		i--
	}
	if i < 0 || i >= len(l) {
		return 0
	}
	return l[i]
}

// An orderIndex leads from a name to the orders that have it.
type orderIndex map[string]orderList

// change adds seq under a name (sign +1), or removes it (-1).
func (x orderIndex) change(name string, seq uint32, sign int) {
	list := x[name]
	switch i, _ := slices.BinarySearch(list, seq); {
	case sign > 0:
		x[name] = slices.Insert(list, i, seq)
	case len(list) > 1:
		x[name] = slices.Delete(list, i, i+1)
	default:
		delete(x, name)
	}
}
