package drivertest

import (
	"context"
	"slices"
	"sync/atomic"

	"github.com/ticketlock/ticketlock/lock"
	"github.com/ticketlock/ticketlock/lock/driver"
)

func jobChecks() []check {
	return []check{
		{"OnceRunsOnceForEachKey", onceRunsOnceForEachKey},
		{"LeaderPublishesAndShowsItsHost", leaderPublishesAndShowsItsHost},
		{"SemaphoreKeepsToTheSmallestCapacity", semaphoreKeepsToTheSmallestCapacity},
		{"RecordsAreListed", recordsAreListed},
	}
}

func onceRunsOnceForEachKey(f *fixture) {
	var runs atomic.Int64
	count := func(context.Context) error { runs.Add(1); return nil }
	clients := []*lock.Client{f.client(), f.client(), f.client()}
	f.crowd(len(clients), func(ctx context.Context, i int) error {
		for _, key := range []string{"monday", "tuesday"} {
			if _, err := clients[i].Mutex(f.name).Once(ctx, key, count); err != nil {
				return err
			}
		}
		return clients[i].Close()
	})
	later := f.client()
	if ran, err := later.Mutex(f.name).Once(f.ctx, "monday", count); ran || err != nil || runs.Load() != 2 {
		f.Fatalf("%d runs for two keys; a later client got %v, %v", runs.Load(), ran, err)
	}
	f.ok(later.DeleteRecord(f.ctx, f.name))
	f.eventually("the record to go", func() bool { return f.Residue(f.TB, f.name) == 0 })
}

func leaderPublishesAndShowsItsHost(f *fixture) {
	e, observer := f.client().Election(f.name), f.client()
	term := f.take(campaign(e, "a"))
	var seen atomic.Value
	f.start(func(ctx context.Context) error {
		for leader := range observer.Election(f.name).Observe(ctx) {
			seen.Store(leader)
		}
		return nil
	})
	observed := func(want lock.Leader) {
		f.Helper()
		f.eventually("the observer to see "+want.Value, func() bool { return seen.Load() == want })
	}
	observed(lock.Leader{ID: "a", Token: term.Token()})
	for _, value := range []string{"starting", "ready"} {
		f.ok(e.Publish(f.ctx, value))
		observed(lock.Leader{ID: "a", Token: term.Token(), Value: value})
	}
	f.eventually("the leader's host to show", func() bool { return f.claims(observer)[0].PID != 0 })

	f.ok(term.Unlock())
	f.fails(e.Publish(f.ctx, "late"), lock.ErrLost)
	observed(lock.Leader{ID: "b", Token: f.take(campaign(e, "b")).Token()})
}

func semaphoreKeepsToTheSmallestCapacity(f *fixture) {
	c := f.client()
	small, large := c.Semaphore(f.name, 2), f.client().Semaphore(f.name, 3)
	first := f.take(slots(small.Acquire, 1))
	f.take(slots(large.TryAcquire, 1))
	third := f.queue(c, slots(large.Acquire, 2))
	third.waits()
	f.ok(first.Unlock())
	third.granted()
	f.refused(slots(small.TryAcquire, 1), lock.ErrBusy)
}

func recordsAreListed(f *fixture) {
	var lists bool
	f.open(tampered{f.backend(), func(l driver.Lease) driver.Lease {
		_, lists = l.(driver.ValueLister)
		return l
	}})
	if !lists {
		f.Skip("the backend is no driver.ValueLister")
	}
	c, reader := f.client(), f.client(lock.WithListOnly())
	prefix := f.name + `/[*\_%`
	event, latch := prefix+"事", prefix+"/l"
	f.ok(c.Event(event).Set(f.ctx))
	f.ok(c.Event(f.name + "/other").Set(f.ctx))
	f.ok(c.Latch(latch, 3).CountDown(f.ctx))
	for _, client := range []*lock.Client{c, reader} {
		if names, err := client.Records(f.ctx, prefix); !slices.Equal(names, []string{latch, event}) {
			f.Fatalf("Records = %q, %v", names, err)
		}
	}
	if r, err := reader.Record(f.ctx, latch); r != (lock.Record{Recipe: "latch", Count: 3, Remaining: 2}) {
		f.Fatalf("Record = %+v, %v", r, err)
	}
}
