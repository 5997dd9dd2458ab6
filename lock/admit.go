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
	if mine.Kind == driver.Slots && slices.ContainsFunc(ahead, func(c driver.Claim) bool { return resized(c, mine) }) {
		return blockersInResize(ahead, mine)
	}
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

func resized(c driver.Claim, mine driver.Shape) bool {
	return c.Kind == mine.Kind && c.Capacity != mine.Capacity
}

// blockersInResize is the rule while a semaphore's clients give different
// capacities: the smallest counts, so that no holder's own limit is passed.
func blockersInResize(ahead []driver.Claim, mine driver.Shape) []driver.Claim {
	weight, capacity := mine.Weight, mine.Capacity
	for _, c := range ahead {
		weight, capacity = weight+c.Weight, min(capacity, c.Capacity)
		if c.Kind != driver.Slots || weight > capacity {
			return ahead
		}
	}
	return nil
}

// standing is where a claim stands behind the claims ahead of it.
type standing uint8

const (
	unblocked standing = iota // they leave room for it
	busy                      // claims that are known to be alive keep it out
	paused                    // the backend has yet to find out whether a holder keeps it out
)

// judge returns a claim's standing, and the claims whose change could alter it.
//
// Claims behind an unconfirmed one prove no holder: they may be only tries that
// wait as ours does. So only those before it can make a lock busy.
func judge(ahead []driver.Claim, mine driver.Shape) (standing, []driver.Claim) {
	waitFor := blockers(ahead, mine)
	if len(waitFor) == 0 {
		return unblocked, nil
	}
	i := slices.IndexFunc(ahead, func(c driver.Claim) bool { return c.Unconfirmed })
	if i < 0 || len(blockers(ahead[:i], mine)) > 0 {
		return busy, waitFor
	}
	if !slices.Contains(waitFor, ahead[i]) {
		waitFor = slices.Concat(ahead[i:i+1], waitFor)
	}
	return paused, waitFor
}

// agree fails if a member ahead waits at a barrier of another size.
func agree(ahead []driver.Claim, mine driver.Shape) error {
	for _, c := range ahead {
		if mine.Kind == driver.Member && resized(c, mine) {
			return disagreement(mine.Capacity, c.Capacity)
		}
	}
	return nil
}

func disagreement(ours, theirs int64) error {
	return fmt.Errorf("%w: %d here, %d elsewhere", ErrCapacity, ours, theirs)
}
