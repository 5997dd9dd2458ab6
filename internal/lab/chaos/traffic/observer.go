package traffic

import (
	"context"
	"time"

	"github.com/ticketlock/ticketlock/internal/lab/chaos/history"
	"github.com/ticketlock/ticketlock/internal/sleep"
	"github.com/ticketlock/ticketlock/lock"
)

const (
	lookEvery = 15 * time.Millisecond
	// wakingLooks is how many times a holder must have slept and woken before
	// every timer that was due in its process has certainly been acted on. The
	// process runs one goroutine at a time, so this counts turns and not time,
	// and holds however slow the machine is.
	wakingLooks = 10
)

// An observer keeps the record of one hold.
type observer struct {
	journal *history.Journal
	hold    *lock.Hold
	record  history.Hold
	looks   []history.Time // each found the context live
}

// watch looks at the hold until it is lost, d has passed or ctx ends.
func (o *observer) watch(ctx context.Context, d time.Duration) {
	for end := history.Now() + d; o.look() && history.Now() < end && sleep.For(ctx, lookEvery); {
		if len(o.looks)%wakingLooks == 0 {
			o.write()
		}
	}
	o.write()
}

// look reads the clock first, so what it then finds was also true at that time.
func (o *observer) look() (live bool) {
	now := history.Now()
	if o.record.Lost = o.hold.Context().Err() != nil; o.record.Lost {
		return false
	}
	o.saw(now, o.hold.Remaining() > 0)
	return true
}

// saw notes a live context, and whether the lease vouched for it.
func (o *observer) saw(now history.Time, leased bool) {
	o.record.Seen, o.looks = now, append(o.looks, now)
	if leased {
		o.record.Sure = now
	} else if awake := len(o.looks) - 1 - wakingLooks; awake >= 0 {
		o.record.Sure = max(o.record.Sure, o.looks[awake])
	}
}

func (o *observer) write() { o.journal.Record(history.Event{Hold: &o.record}) }
