package sql

import "time"

const (
	// Pauses between readings where only polling can find a change.
	minPause, maxPause = 500 * time.Microsecond, 100 * time.Millisecond
	// The same where a notification is expected, and polling is the fallback.
	minHintedPause, maxHintedPause = 250 * time.Millisecond, time.Second
)

// progress is how a lease's first claim has been moving up a queue.
type progress struct {
	place int
	moved time.Time
	step  time.Duration // what one place took, lately
}

// pause takes the number of claims now ahead, and returns how long to leave the
// queue alone: about half of the time that it will take to come second, and more
// the longer that nothing has moved.
func (p *progress) pause(now time.Time, place int, hinted bool) time.Duration {
	place = max(place, 1)
	if place < p.place {
		p.step = now.Sub(p.moved) / time.Duration(p.place-place)
	}
	if place != p.place {
		p.place, p.moved = place, now
	}
	least, most := minPause, maxPause
	if hinted {
		least, most = minHintedPause, maxHintedPause
	}
	guess := min(p.step/2, most)*time.Duration(place-1) + min(now.Sub(p.moved)/4, most)*time.Duration(place)
	return max(least, min(guess, most), breather(place))
}

// breather keeps a long queue, which costs more to read, from being read as often.
func breather(claims int) time.Duration {
	return min(minPause*time.Duration(claims), maxHintedPause)
}
