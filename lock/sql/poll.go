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
		due, wait := l.watches.takeDue(time.Now())
		l.pollEach(due, false, l.pollQueues)
		l.pollEach(due, true, l.pollValues)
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
func (l *lease) pollEach(due []reading, values bool, read func(context.Context, []reading) error) {
	due = slices.DeleteFunc(slices.Clone(due), func(r reading) bool { return r.value != values })
	for some := range slices.Chunk(due, driver.MaxGroup) {
		ctx, cancel := context.WithTimeout(l.life, l.callLimit())
		err := read(ctx, some)
		cancel()
		if err == nil {
			continue
		}
		for _, r := range some {
			l.watches.reschedule(r.watch, 0, maxInterval)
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
	var versions map[string]int64
	err := l.call(ctx, func(ctx context.Context, s *session) (err error) {
		versions, err = s.versions(ctx, namesOf(readings))
		return err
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
		l.watches.reschedule(r.watch, 0, r.progress.interval(time.Now(), 0, r.listening))
	}
	return nil
}

func (l *lease) pollQueues(ctx context.Context, readings []reading) error {
	var found listing
	err := l.call(ctx, func(ctx context.Context, s *session) (err error) {
		found, err = l.list(ctx, s, withoutNotes, s.named(namesOf(readings)...))
		return err
	})
	if err != nil {
		return err
	}
	queues := make(map[string][]entry, len(readings))
	for _, e := range found.entries {
		queues[e.name] = append(queues[e.name], e)
	}
	for _, r := range readings {
		queue := queues[r.name]
		r.wakeFinished(claimsOf(queue, found.paused))
		// The server notifies only for a lease that has a claim in the queue, and never of an expiry or a pause's end.
		place := slices.IndexFunc(queue, func(e entry) bool { return e.lease.id == l.id })
		interval := r.progress.interval(time.Now(), place, r.listening && place >= 0 && !found.paused)
		l.watches.reschedule(r.watch, len(queue), min(interval, found.recheck))
	}
	return nil
}

// wakeFinished wakes the sleepers whose wait is over.
func (r reading) wakeFinished(queue []driver.Claim) {
	present := make(map[driver.Claim]bool, len(queue))
	hasCandidate := false
	for _, c := range queue {
		present[c], hasCandidate = true, hasCandidate || c.Kind == driver.Candidate
	}
	for _, s := range r.earlier {
		if len(s.claims) == 0 && hasCandidate || slices.ContainsFunc(s.claims, func(c driver.Claim) bool { return !present[c] }) {
			s.wake(nil)
		}
	}
}
