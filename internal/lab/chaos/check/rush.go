package check

import (
	"net/http"
	"slices"
	"time"

	"github.com/ticketlock/ticketlock/internal/lab/chaos/history"
)

const (
	longestWait = time.Second
	// stall is how late a beat must be for the machine to explain an error. A
	// replica waits far longer for its store before it gives up.
	stall = 500 * time.Millisecond
)

// rush checks that the buyers at sound replicas got their tickets, and soon.
func (v *Verdict) rush(r history.Rush) {
	for _, c := range r.Calls {
		if c.Replica == r.Victim || c.Answered < r.Struck {
			continue
		}
		waited := quickTime(r.Beats, c.Sent, c.Answered)
		v.RushWait = max(v.RushWait, waited)
		stalled := slices.ContainsFunc(r.Beats, func(b history.Beat) bool { return b.Began < c.Answered && !b.Within(stall) })
		switch {
		case waited > longestWait:
			v.add(BuyerWaited, "a buyer at %s waited %v on a quick machine, from %d", c.Replica, waited, c.Sent)
			return
		case c.Status != http.StatusCreated && c.Answered < r.Ended && !stalled:
			v.add(BuyerFailed, "%s answered %d %s, at %d", c.Replica, c.Status, c.Code, c.Answered)
			return
		}
	}
}

// quickTime adds up the pauses of the quick beats between two moments, so it
// stands still while the machine is slow.
func quickTime(beats []history.Beat, from, until history.Time) (sum time.Duration) {
	for _, b := range beats {
		if b.Quick() && from <= b.Began && b.Ended <= until {
			sum += history.BeatPause
		}
	}
	return sum
}
