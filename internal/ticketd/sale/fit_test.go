package sale

import (
	"math/rand/v2"
	"slices"
	"testing"
)

// A crowd is random demand for a 576-seat train with 16 stops.
type crowd struct {
	name       string
	travellers int
	longest    int // legs in a journey
	cancelling int // percent
}

// takings count the legs sold, and the travellers who were refused although
// each leg of their journey had some seat free.
type takings struct{ legs, stranded int }

func (k *takings) sell(t testing.TB, demand crowd, seed uint64, choose func(*stock, journey) []Seat) {
	c, r := open(t, train(16, "ABC|DF", slices.Repeat([]int{72}, 8)...)), rand.New(rand.NewPCG(seed, 0))
	seats := c.venue.classes[0]
	cancelAt := map[int][]Number{}
	for turn := 0; turn < demand.travellers; {
		ends := r.Perm(16)[:2]
		j := journey{uint8(slices.Min(ends)), uint8(slices.Max(ends))}
		if int(j.to-j.from) > demand.longest {
			continue
		}
		cancels, when := r.IntN(100) < demand.cancelling, turn+1+r.IntN(500)
		out, err := c.try(&Purchase{From: stopName(int(j.from)), To: stopName(int(j.to)), Seats: choose(seats, j)})
		if err == nil && cancels {
			cancelAt[when] = append(cancelAt[when], numberOf(out.Order))
		} else if err != nil && seats.committed(j) < seats.capacity {
			k.stranded++
		}
		for _, n := range cancelAt[turn] {
			c.must(Cancel{n})
		}
		turn++
	}
	for _, tickets := range seats.held {
		k.legs += tickets
	}
}

func bestFit(*stock, journey) []Seat { return nil }

func firstFit(s *stock, j journey) []Seat {
	for seat := range uint32(s.capacity) {
		if s.free.has(seat, j) {
			return []Seat{s.layout.name(seat)}
		}
	}
	return nil
}

func TestBestFitStrandsFewerTravellersThanFirstFit(t *testing.T) {
	for _, demand := range []crowd{
		{"any journey", 2000, 15, 0},
		{"any journey, some cancel", 2000, 15, 25},
		{"short journeys", 3000, 6, 0},
		{"short journeys, some cancel", 3000, 6, 25},
	} {
		var best, first takings
		for seed := range uint64(4) {
			best.sell(t, demand, seed, bestFit)
			first.sell(t, demand, seed, firstFit)
		}
		t.Logf("%s: best fit %+v, first fit %+v", demand.name, best, first)
		if best.stranded >= first.stranded || best.legs < first.legs {
			t.Errorf("%s: best fit is no better", demand.name)
		}
	}
}
