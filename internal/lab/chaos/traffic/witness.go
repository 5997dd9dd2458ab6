package traffic

import (
	"context"
	"time"

	"github.com/ticketlock/ticketlock/internal/lab/chaos/history"
	"github.com/ticketlock/ticketlock/internal/sleep"
	"github.com/ticketlock/ticketlock/lock"
)

const (
	glanceEvery = 15 * time.Millisecond
	// wakingGlances is how many times a holder must have slept and woken before
	// every timer that was due in its process has certainly been acted on. The
	// process runs one goroutine at a time, so this counts turns and not time,
	// and holds however slow the machine is.
	wakingGlances = 10
)

// A witness keeps the record of one hold.
type witness struct {
	journal *history.Journal
	hold    *lock.Hold
	record  history.Hold
	glances []history.Time // each found the context live
}

// watch looks at the hold until it is lost, d has passed or ctx ends.
func (w *witness) watch(ctx context.Context, d time.Duration) {
	for end := history.Now() + d; w.glance() && history.Now() < end && sleep.For(ctx, glanceEvery); {
		if len(w.glances)%wakingGlances == 0 {
			w.write()
		}
	}
	w.write()
}

// glance reads the clock first, so what it then finds was also true at that time.
func (w *witness) glance() (live bool) {
	now := history.Now()
	if w.record.Lost = w.hold.Context().Err() != nil; w.record.Lost {
		return false
	}
	w.saw(now, w.hold.Remaining() > 0)
	return true
}

// saw notes a live context, and whether the lease vouched for it.
func (w *witness) saw(now history.Time, leased bool) {
	w.record.Seen, w.glances = now, append(w.glances, now)
	if leased {
		w.record.Sure = now
	} else if awake := len(w.glances) - 1 - wakingGlances; awake >= 0 {
		w.record.Sure = max(w.record.Sure, w.glances[awake])
	}
}

func (w *witness) write() { w.journal.Record(history.Event{Hold: &w.record}) }
