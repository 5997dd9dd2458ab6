package drivertest

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"sync/atomic"

	"github.com/ticketlock/ticketlock/lock"
)

func sharingChecks() []check {
	return []check{
		{"ReaderEntersBetweenWriters", readerEntersBetweenWriters},
		{"ReadersShareButDoNotPassAWriter", readersShareButDoNotPassAWriter},
		{"ReaderWaitsForAMutex", readerWaitsForAMutex},
		{"DowngradeKeepsAWriterOut", downgradeKeepsAWriterOut},
		{"ReadersAndWritersNeverMeet", readersAndWritersNeverMeet},
		{"SemaphoreAdmitsByWeightInOrder", semaphoreAdmitsByWeightInOrder},
		{"SemaphoreNeverOverfills", semaphoreNeverOverfills},
	}
}

func readerEntersBetweenWriters(f *fixture) {
	c := f.client()
	first := f.take(c.RWMutex(f.name).Lock)
	reader := f.queue(c, f.client().RWMutex(f.name).RLock)
	second := f.queue(c, f.client().RWMutex(f.name).Lock)
	f.ok(first.Unlock())
	h := reader.granted()
	second.waits()
	f.ok(h.Unlock())
	second.granted()
}

func readersShareButDoNotPassAWriter(f *fixture) {
	a, b, c := f.client(), f.client(), f.client()
	first, second := f.take(a.RWMutex(f.name).RLock), f.take(b.RWMutex(f.name).TryRLock)
	_, err := a.RWMutex(f.name).Lock(first.Context())
	f.fails(err, lock.ErrUpgrade)

	writer := f.queue(c, c.RWMutex(f.name).Lock)
	f.refused(a.RWMutex(f.name).TryRLock, lock.ErrBusy)
	late := f.queue(c, a.RWMutex(f.name).RLock)
	f.ok(a.RWMutex(f.name).RDo(first.Context(), context.Cause)) // a reader may enter again

	f.ok(second.Unlock())
	writer.waits()
	f.ok(first.Unlock())
	h := writer.granted()
	late.waits()
	f.ok(h.Unlock())
	late.granted()
}

func readerWaitsForAMutex(f *fixture) {
	a, b := f.client(), f.client()
	h := f.take(a.Mutex(f.name).Lock)
	reader := f.queue(b, b.RWMutex(f.name).RLock)
	reader.waits()
	f.ok(h.Unlock())
	reader.granted()
	f.refused(a.Mutex(f.name).TryLock, lock.ErrBusy)
}

func downgradeKeepsAWriterOut(f *fixture) {
	a, b := f.client(), f.client()
	h := f.take(a.RWMutex(f.name).Lock)
	reader := f.queue(a, b.RWMutex(f.name).RLock)
	writer, local := f.queue(a, b.RWMutex(f.name).Lock), f.ask(a.RWMutex(f.name).Lock)
	local.waits()

	f.ok(h.Downgrade(f.ctx))
	f.ok(reader.granted().Unlock())
	writer.waits()
	local.waits()
	f.ok(h.Context().Err())
	if first := f.claims(b)[0]; first.Kind != "read" || first.Token != h.Token() {
		f.Fatalf("first claim = %+v, want a reader with token %d", first, h.Token())
	}
	f.ok(h.Unlock())
	f.ok(writer.granted().Unlock())
	local.granted()
}

// gauge catches holders whose weights add up to more than its capacity.
type gauge struct {
	capacity int64
	load     atomic.Int64
}

func (g *gauge) carry(weight int64) func(context.Context) error {
	return func(context.Context) error {
		defer g.load.Add(-weight)
		if load := g.load.Add(weight); load > g.capacity {
			return fmt.Errorf("holders weigh %d, and the capacity is %d", load, g.capacity)
		}
		runtime.Gosched()
		return nil
	}
}

func readersAndWritersNeverMeet(f *fixture) {
	clients := []*lock.Client{f.client(), f.client()}
	g := gauge{capacity: 100}
	downgrade := func(ctx context.Context) error {
		return errors.Join(g.carry(100)(ctx), lock.Held(ctx).Downgrade(ctx), g.carry(1)(ctx))
	}
	f.crowd(12, func(ctx context.Context, i int) error {
		m := clients[i%2].RWMutex(f.name)
		return repeat(10, func() error {
			switch i / 2 {
			case 0:
				return m.Do(ctx, g.carry(100))
			case 1:
				return m.Do(ctx, downgrade)
			}
			return m.RDo(ctx, g.carry(1))
		})
	})
}

func semaphoreAdmitsByWeightInOrder(f *fixture) {
	c := f.client()
	a, b := c.Semaphore(f.name, 4), f.client().Semaphore(f.name, 4)
	first := f.take(slots(a.Acquire, 1))
	f.take(slots(b.Acquire, 1))
	f.take(slots(a.TryAcquire, 1))
	f.awaitClaims(c, 3)

	heavy := f.queue(c, slots(b.Acquire, 2))
	f.refused(slots(a.TryAcquire, 1), lock.ErrBusy) // it would fit, but starve the heavy one
	heavy.waits()
	f.ok(first.Unlock()) // not the heavy one's predecessor
	heavy.granted()
}

func semaphoreNeverOverfills(f *fixture) {
	clients := []*lock.Client{f.client(), f.client()}
	g := gauge{capacity: 5}
	f.crowd(12, func(ctx context.Context, i int) error {
		weight := int64(1 + i%3)
		return repeat(10, func() error { return clients[i%2].Semaphore(f.name, 5).Do(ctx, weight, g.carry(weight)) })
	})
}
