package sql

import (
	"context"
	"slices"
	"time"

	"github.com/ticketlock/ticketlock/lock/driver"
)

// poll reads everything that the lease waits for, in one query for all queues and one for all values.
func (l *lease) poll() {
	timer := time.NewTimer(0)
	defer timer.Stop()
	for l.life.Err() == nil {
		ripe, wait := l.watches.takeRipe(time.Now())
		l.pollEach(ripe, false, l.pollQueues)
		l.pollEach(ripe, true, l.pollValues)
		if wait > 0 {
			timer.Reset(wait)
			select {
			case <-timer.C:
			case <-l.watches.urgent:
			case <-l.life.Done():
			}
		}
	}
}

// pollEach passes a failure on to the sleepers, whose callers report it and try again.
func (l *lease) pollEach(ripe []reading, values bool, read func(context.Context, []reading) error) {
	ripe = slices.DeleteFunc(slices.Clone(ripe), func(r reading) bool { return r.value != values })
	for some := range slices.Chunk(ripe, driver.MaxGroup) {
		ctx, cancel := context.WithTimeout(l.life, l.patience())
		err := read(ctx, some)
		cancel()
		if err == nil {
			continue
		}
		for _, r := range some {
			l.watches.rest(r.watch, 0, maxPause)
			for _, s := range r.earlier {
				s.wake(err)
			}
		}
	}
}

func namesOf(readings []reading) []string {
	names := make([]string, len(readings))
	for i, r := range readings {
		names[i] = r.name
	}
	return names
}

func (l *lease) pollValues(ctx context.Context, readings []reading) error {
	versions, err := ask(ctx, l, func(ctx context.Context, s session) (map[string]int64, error) {
		return s.versions(ctx, namesOf(readings))
	})
	if err != nil {
		return err
	}
	for _, r := range readings {
		for _, s := range r.earlier {
			if s.version != versions[r.name] {
				s.wake(nil)
			}
		}
		l.watches.rest(r.watch, 0, r.progress.pause(time.Now(), 0, r.listening))
	}
	return nil
}

func (l *lease) pollQueues(ctx context.Context, readings []reading) error {
	entries, err := l.entries(ctx, withoutNotes, l.backend.dialect.named(namesOf(readings)...))
	if err != nil {
		return err
	}
	queues := make(map[string][]entry, len(readings))
	for _, e := range entries {
		queues[e.name] = append(queues[e.name], e)
	}
	for _, r := range readings {
		l.watches.rest(r.watch, len(queues[r.name]), l.review(r, queues[r.name]))
	}
	return nil
}

// review wakes the sleepers whose wait is over, and returns when to look again.
func (l *lease) review(r reading, queue []entry) time.Duration {
	present := make(map[driver.Claim]bool, len(queue))
	hasCandidate, firstExpiry := false, time.Hour
	for _, e := range queue {
		c := e.claim()
		present[c], hasCandidate = true, hasCandidate || c.Kind == driver.Candidate
		firstExpiry = min(firstExpiry, time.Duration(e.left)*time.Microsecond)
	}
	for _, s := range r.earlier {
		if len(s.claims) == 0 && hasCandidate || slices.ContainsFunc(s.claims, func(c driver.Claim) bool { return !present[c] }) {
			s.wake(nil)
		}
	}
	// The server notifies only for a lease that has a claim in the queue, and never of an expiry.
	place := slices.IndexFunc(queue, func(e entry) bool { return e.lease == l.id })
	return min(r.progress.pause(time.Now(), place, r.listening && place >= 0), max(firstExpiry, 0)+time.Millisecond)
}
