package sale

import (
	"iter"
	"math/bits"
	"slices"
)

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
		if all &= set; all == 0 {
			break
		}
	}
	return all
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

// A seatSet has a bit for each seat of a class.
type seatSet []uint64

func (s seatSet) has(seat uint32) bool { return s[seat/64]>>(seat%64)&1 == 1 }
func (s seatSet) flip(seat uint32)     { s[seat/64] ^= 1 << (seat % 64) }

// countIn counts the members from first up to, but not including, end.
func (s seatSet) countIn(first, end int) (count int) {
	for first < end {
		span := min(64-first%64, end-first)
		count += bits.OnesCount64(s[first/64] >> (first % 64) << (64 - span))
		first += span
	}
	return count
}

// from returns the first member at or after seat, or the set's size in bits.
func (s seatSet) from(seat int) int {
	for ; seat < len(s)*64; seat += 64 - seat%64 {
		if rest := s[seat/64] >> (seat % 64); rest != 0 {
			return seat + bits.TrailingZeros64(rest)
		}
	}
	return len(s) * 64
}

// A seatRange includes both ends.
type seatRange struct{ first, last uint32 }

var allSeats = seatRange{0, MaxSeats}

// rangeOf returns allSeats for an order without seats.
func rangeOf(seats []uint32) seatRange {
	if len(seats) == 0 {
		return allSeats
	}
	return seatRange{slices.Min(seats), slices.Max(seats)}
}
