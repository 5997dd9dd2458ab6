package drivertest

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/ticketlock/ticketlock/lock"
	"github.com/ticketlock/ticketlock/lock/driver"
)

func mutexChecks() []check {
	return []check{
		{"MutexExcludesAndTokensRise", mutexExcludesAndTokensRise},
		{"ClientsAreServedInOrder", clientsAreServedInOrder},
		{"TryLockNeverWaits", tryLockNeverWaits},
		{"AThousandGoroutinesShareOneClaim", aThousandGoroutinesShareOneClaim},
		{"CancellingAtAnyInstantLeavesNothing", cancellingAtAnyInstantLeavesNothing},
		{"CloseFreesLocksAndFailsWaiters", closeFreesLocksAndFailsWaiters},
		{"ReentrancyTravelsInTheContext", reentrancyTravelsInTheContext},
		{"SeveralNamesNeverDeadlock", severalNamesNeverDeadlock},
		{"EveryNameIsItsOwnLock", everyNameIsItsOwnLock},
	}
}

// room catches two holders at once, and a token that does not rise.
type room struct{ inside, token, visits atomic.Int64 }

func (r *room) visit(ctx context.Context) error { return r.visitWith(lock.Held(ctx).Token()) }

func (r *room) visitWith(token int64) error {
	defer r.inside.Add(-1)
	if r.inside.Add(1) != 1 {
		return errors.New("two holders at once")
	}
	if last := r.token.Swap(token); token <= last {
		return fmt.Errorf("token %d came after %d", token, last)
	}
	r.visits.Add(1)
	runtime.Gosched()
	return nil
}

func repeat(n int, work func() error) error {
	for range n {
		if err := work(); err != nil {
			return err
		}
	}
	return nil
}

func mutexExcludesAndTokensRise(f *fixture) {
	clients := []*lock.Client{f.client(), f.client(), f.client(lock.WithStrictOrder())}
	var r room
	f.crowd(12, func(ctx context.Context, i int) error {
		return repeat(15, func() error { return clients[i%3].Mutex(f.name).Do(ctx, r.visit) })
	})
	f.awaitClaims(clients[0], 0)
}

func clientsAreServedInOrder(f *fixture) {
	first, strict := f.client(), f.client(lock.WithStrictOrder())
	h := f.take(first.Mutex(f.name).Lock)
	var line []*pending
	for _, c := range []*lock.Client{strict, f.client(), strict, f.client()} {
		line = append(line, f.queue(first, c.Mutex(f.name).Lock))
	}
	for _, next := range line {
		next.waits()
		f.ok(h.Unlock())
		h = next.granted()
	}
}

func tryLockNeverWaits(f *fixture) {
	a, b := f.client(), f.client()
	h := f.take(a.Mutex(f.name).TryLock)
	for _, c := range []*lock.Client{a, b, b} {
		f.refused(c.Mutex(f.name).TryLock, lock.ErrBusy)
	}
	if claims := f.claims(a); len(claims) != 1 {
		f.Fatalf("%d claims after failed tries, want 1", len(claims))
	}
	f.ok(h.Unlock())
	f.ok(h.Unlock())
	f.take(b.Mutex(f.name).TryLock)
	f.ok(h.Unlock()) // it must not free its successor's lock
	f.refused(a.Mutex(f.name).TryLock, lock.ErrBusy)
}

func aThousandGoroutinesShareOneClaim(f *fixture) {
	var writes atomic.Int64
	c := f.open(onCommit(f.backend(), func(ctx context.Context, l driver.Lease, changes []driver.Change) []driver.Outcome {
		writes.Add(int64(len(changes)))
		return l.Commit(ctx, changes)
	}))
	var r room
	f.crowd(1000, func(ctx context.Context, i int) error {
		return c.Mutex(f.name).Do(ctx, func(ctx context.Context) error {
			if i%250 == 0 {
				if claims, err := c.Inspect(ctx, f.name); err != nil || len(claims) != 1 {
					return errors.Join(err, fmt.Errorf("%d claims for one client", len(claims)))
				}
			}
			return r.visit(ctx)
		})
	})
	if writes.Load() > 2*r.visits.Load() { // a lone goroutine makes two a hold
		f.Fatalf("%d writes for %d holds", writes.Load(), r.visits.Load())
	}
}

func cancellingAtAnyInstantLeavesNothing(f *fixture) {
	a, b := f.client(), f.client()
	var r room
	start := time.Now()
	f.ok(repeat(5, func() error { return a.Mutex(f.name).Do(f.ctx, r.visit) }))
	span := time.Since(start) / 2 // of a few acquisitions

	const steps = 100
	for step := range steps {
		f.crowd(2, func(ctx context.Context, i int) error {
			if i == 0 {
				return a.Mutex(f.name).Do(ctx, r.visit)
			}
			ctx, cancel := context.WithTimeout(ctx, span*time.Duration(step)/steps)
			defer cancel()
			if err := b.Mutex(f.name).Do(ctx, r.visit); !errors.Is(err, context.DeadlineExceeded) {
				return err
			}
			return nil
		})
	}
	f.awaitClaims(a, 0)
}

func closeFreesLocksAndFailsWaiters(f *fixture) {
	a, b := f.client(), f.client()
	h := f.take(a.Mutex(f.name).Lock)
	other, own := f.queue(b, b.Mutex(f.name).Lock), f.ask(a.Mutex(f.name).Lock)
	own.waits()
	f.ok(a.Close())
	f.fails(context.Cause(h.Context()), lock.ErrLost)
	f.fails(own.result(), lock.ErrClosed)
	other.granted()
	f.fails(h.Unlock(), lock.ErrLost)
	f.refused(a.Mutex(f.name).Lock, lock.ErrClosed)
}

func reentrancyTravelsInTheContext(f *fixture) {
	a, b := f.client(), f.client()
	m := a.ReentrantMutex(f.name)
	outer := f.take(m.Lock)
	f.refused(m.TryLock, lock.ErrBusy) // under another context
	_, err := a.Mutex(f.name).Lock(outer.Context())
	f.fails(err, lock.ErrAlreadyHeld)
	inner, err := m.Lock(outer.Context())
	if f.ok(err); inner.Token() != outer.Token() {
		f.Fatalf("inner token = %d, want %d", inner.Token(), outer.Token())
	}

	waiting := f.queue(b, b.Mutex(f.name).Lock)
	f.ok(outer.Unlock())
	waiting.waits()
	f.ok(inner.Context().Err())
	f.ok(inner.Unlock())
	waiting.granted()
}

func severalNamesNeverDeadlock(f *fixture) {
	clients := []*lock.Client{f.client(), f.client()}
	names := []string{f.name + "/a", f.name + "/b", f.name + "/c"}
	var rooms [3]room
	f.crowd(6, func(ctx context.Context, i int) error {
		from, to := i%3, (i+1+i/3)%3 // every ordered pair
		return repeat(8, func() error {
			return clients[i%2].MultiMutex(names[from], names[to]).Do(ctx, func(_ context.Context, h *lock.MultiHold) error {
				return errors.Join(rooms[from].visitWith(h.Token(names[from])), rooms[to].visitWith(h.Token(names[to])))
			})
		})
	})

	f.take(clients[0].Mutex(names[2]).Lock)
	_, err := clients[1].MultiMutex(names...).TryLock(f.ctx)
	f.fails(err, lock.ErrBusy)
	f.take(clients[0].Mutex(names[0]).TryLock) // the failed try kept nothing
}

func everyNameIsItsOwnLock(f *fixture) {
	a, b := f.client(), f.client()
	names := []string{f.name, f.name + "x"}
	for _, tail := range []string{
		"a", "A", "a ", "a/0", "0000000001", "é", "e\u0301", "订单/广州南", "𠮷", "🎫", "🎟", "\uFFFD", "\uE000",
		"{}", "{a}", "}{", "%", "%25", "_", "*", `\`, `'";--`, "a:b", "...", "zookeeper",
		"_c_0f8fad5b-d9cb-469f-a165-70867728950e-lock-0000000000", strings.Repeat("长", 160),
	} {
		names = append(names, f.name+"/"+tail)
	}
	for _, name := range slices.Backward(names) {
		f.take(a.Mutex(name).TryLock)
	}
	for _, name := range names {
		f.refused(b.Mutex(name).TryLock, lock.ErrBusy)
	}
	slices.Sort(names)
	for _, tail := range []string{"", "/", "/a", "/%", "/_", "/*", "/{", "/订", "/𠮷", "/nothing/"} {
		got, err := b.Names(f.ctx, f.name+tail)
		want := slices.DeleteFunc(slices.Clone(names), func(name string) bool { return !strings.HasPrefix(name, f.name+tail) })
		if f.ok(err); !slices.Equal(got, want) {
			f.Fatalf("names under %q = %q, want %q", tail, got, want)
		}
	}
}
