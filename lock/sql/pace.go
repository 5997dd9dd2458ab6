package sql

import "time"

const (
	// Intervals between readings where only polling can find a change.
	minInterval, maxInterval = 500 * time.Microsecond, 100 * time.Millisecond
	// The same where a notification is expected, and polling is the fallback.
	minHintedInterval, maxHintedInterval = 250 * time.Millisecond, time.Second
)

// progress is how a lease's first claim has been moving up a queue.
type progress struct {
	place int
	moved time.Time
	step  time.Duration // what one place took, lately
}

// interval takes the number of claims now ahead, and returns how long to leave the
// queue alone: about half of the time that it will take to come second, and more
// the longer that nothing has moved.
func (p *progress) interval(now time.Time, place int, hinted bool) time.Duration {
	place = max(place, 1)
	if place < p.place {
		p.step = now.Sub(p.moved) / time.Duration(p.place-place)
	}
	if place != p.place {
		p.place, p.moved = place, now
	}
	least, most := minInterval, maxInterval
	if hinted {
		least, most = minHintedInterval, maxHintedInterval
	}
	guess := min(p.step/2, most)*time.Duration(place-1) + min(now.Sub(p.moved)/4, most)*time.Duration(place)
	return max(least, min(guess, most), leastInterval(place))
}

// leastInterval keeps a long queue, which costs more to read, from being read as often.
func leastInterval(claims int) time.Duration {
	return min(minInterval*time.Duration(claims), maxHintedInterval)
}
