package lock

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/ticketlock/ticketlock/lock/driver"
)

// fits is the rule as first stated: the weights up to and including mine fit
// every capacity, and only the claims of a semaphore may differ in theirs.
func fits(ahead []driver.Claim, mine driver.Shape) bool {
	load, least := mine.Weight, mine.Capacity
	for _, c := range ahead {
		if c.Capacity != mine.Capacity && (c.Kind != driver.Slots || mine.Kind != driver.Slots) {
			return false
		}
		load, least = load+c.Weight, min(least, c.Capacity)
	}
	return load <= least
}

func TestBlockersAreEnoughToWatch(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	slots := func(weight int64) driver.Shape { return driver.Shape{Kind: driver.Slots, Weight: weight, Capacity: 5} }
	mixes := [][]driver.Shape{
		{slots(1), slots(1), slots(2), slots(5)},
		{driver.Reader.Shape(), driver.Reader.Shape(), driver.Writer.Shape()},
		{slots(1), slots(2), {Kind: driver.Slots, Weight: 1, Capacity: 3}, {Kind: driver.Slots, Weight: 1, Capacity: 9}, driver.Mutex.Shape()},
		{driver.Reader.Shape(), driver.Mutex.Shape(), slots(1)},
	}
	for range 20_000 {
		mix := mixes[random.IntN(len(mixes))]
		mine, ahead := mix[random.IntN(len(mix))], make([]driver.Claim, random.IntN(8))
		for i := range ahead {
			ahead[i].Shape = mix[random.IntN(len(mix))]
		}
		// Blockers that alone keep the claim out cannot be outwaited by any other claim leaving.
		waitFor := blockers(ahead, mine)
		if fits(ahead, mine) != (len(waitFor) == 0) || len(waitFor) > 0 && fits(waitFor, mine) {
			t.Fatalf("%v behind %v waits for %v", mine, ahead, waitFor)
		}
		if mine.Weight == mine.Capacity && !slices.Equal(waitFor, ahead[max(0, len(ahead)-1):]) {
			t.Fatalf("%v behind %v waits for %v, not for its predecessor", mine, ahead, waitFor)
		}
	}
}
