package lock

import (
	"fmt"
	"slices"

	"github.com/ticketlock/ticketlock/lock/driver"
)

// blockers is the one rule of every recipe: a claim is admitted when the weights
// up to and including its own fit the capacity. Waiters count as well as holders,
// so readers cannot starve a writer.
//
// It returns nothing if the claim is admitted. Otherwise it returns the fewest
// claims of which one must go before that can change: for a mutex, its predecessor.
func blockers(ahead []driver.Claim, mine driver.Shape) []driver.Claim {
	room := mine.Capacity - mine.Weight
	for i, c := range slices.Backward(ahead) {
		if c.Capacity != mine.Capacity || c.Weight > room {
			return ahead[i : i+1]
		}
	}
	for i, c := range slices.Backward(ahead) {
		if room -= c.Weight; room < 0 {
			return ahead[i:]
		}
	}
	return nil
}

// agree fails if a claim ahead is of the same recipe but another size.
func agree(ahead []driver.Claim, mine driver.Shape) error {
	for _, c := range ahead {
		if c.Kind == mine.Kind && c.Capacity != mine.Capacity {
			return disagreement(mine.Capacity, c.Capacity)
		}
	}
	return nil
}

func disagreement(ours, theirs int64) error {
	return fmt.Errorf("%w: %d here, %d elsewhere", ErrCapacity, ours, theirs)
}
