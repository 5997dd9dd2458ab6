package sql

import (
	"testing"
	"time"
)

// follow polls a queue in which a place takes step, until ours is first. It returns the readings and the time lost.
func follow(place int, step time.Duration, hinted bool) (readings int, late time.Duration) {
	var start time.Time
	p := progress{moved: start}
	for elapsed := time.Duration(0); ; readings++ {
		ahead := place - int(elapsed/step)
		if ahead <= 0 {
			return readings, elapsed - time.Duration(place)*step
		}
		elapsed += p.interval(start.Add(elapsed), ahead, hinted)
	}
}

func TestPollingIsPromptAndSparing(t *testing.T) {
	for _, c := range []struct {
		place    int
		step     time.Duration
		hinted   bool
		readings int
		late     time.Duration
	}{
		{1, 2 * time.Millisecond, false, 5, time.Millisecond},
		{40, 2 * time.Millisecond, false, 12, time.Millisecond},
		{1000, time.Millisecond, false, 20, time.Millisecond},
		{1, 50 * time.Millisecond, false, 25, 13 * time.Millisecond},
		{1, time.Minute, false, 630, maxInterval},
		{1, time.Minute, true, 75, maxHintedInterval},
	} {
		if readings, late := follow(c.place, c.step, c.hinted); readings > c.readings || late > c.late {
			t.Errorf("%+v: got %d readings, and was %v late", c, readings, late)
		}
	}
}
