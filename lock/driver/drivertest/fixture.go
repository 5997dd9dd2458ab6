package drivertest

import (
	"context"
	"crypto/rand"
	"errors"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/ticketlock/ticketlock/lock"
	"github.com/ticketlock/ticketlock/lock/driver"
)

// fixture is one check's view of the harness.
type fixture struct {
	testing.TB
	Harness
	ctx  context.Context
	name string // a name, and a prefix for more, that no other check uses
}

func newFixture(tb testing.TB, h Harness) *fixture {
	tb.Helper()
	return &fixture{TB: tb, Harness: h, ctx: tb.Context(), name: "t" + rand.Text()[:12]}
}

func (f *fixture) open(backend driver.Backend, options ...lock.Option) *lock.Client {
	f.Helper()
	c, err := lock.New(f.ctx, backend, append([]lock.Option{lock.WithTTL(longTTL)}, options...)...)
	f.ok(err)
	f.Cleanup(func() {
		if err := c.Close(); err != nil && !errors.Is(err, lock.ErrUnavailable) { // its link may have failed
			f.Errorf("close: %v", err)
		}
	})
	return c
}

func (f *fixture) backend() driver.Backend {
	backend, _ := f.Connect(f.TB, false)
	return backend
}

func (f *fixture) client(options ...lock.Option) *lock.Client {
	f.Helper()
	return f.open(f.backend(), options...)
}

// faultyClient has a short lease, and a link that can fail.
func (f *fixture) faultyClient(options ...lock.Option) (*lock.Client, Link) {
	f.Helper()
	backend, link := f.Connect(f.TB, true)
	c := f.open(backend, append(options, lock.WithTTL(shortTTL))...)
	f.Cleanup(func() { _ = link.Heal() }) // only so that Close is quick
	return c, link
}

// failures counts the changes that a backend reported as failed, by [driver.Op].
type failures [driver.Lower + 1]atomic.Int64

// watchedClient has a link that can fail, and a lease that outlasts two calls that time out.
func (f *fixture) watchedClient() (*lock.Client, Link, *failures) {
	f.Helper()
	backend, link := f.Connect(f.TB, true)
	failed := new(failures)
	c := f.open(onCommit(backend, func(ctx context.Context, l driver.Lease, changes []driver.Change) []driver.Outcome {
		outcomes := l.Commit(ctx, changes)
		for i, outcome := range outcomes {
			if outcome.Err != nil {
				failed[changes[i].Op].Add(1)
			}
		}
		return outcomes
	}))
	f.Cleanup(func() { _ = link.Heal() })
	return c, link, failed
}

func (f *fixture) ok(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

func (f *fixture) fails(err, want error) {
	f.Helper()
	if !errors.Is(err, want) {
		f.Fatalf("error = %v, want %v", err, want)
	}
}

// refused checks that an attempt to lock failed for the given reason.
func (f *fixture) refused(take taker, want error) {
	f.Helper()
	_, err := take(f.within(patience))
	f.fails(err, want)
}

func (f *fixture) within(d time.Duration) context.Context {
	ctx, cancel := context.WithTimeout(f.ctx, d)
	f.Cleanup(cancel)
	return ctx
}

// taker is a method such as Lock or TryRLock.
type taker func(context.Context) (*lock.Hold, error)

func slots(acquire func(context.Context, int64) (*lock.Hold, error), weight int64) taker {
	return func(ctx context.Context) (*lock.Hold, error) { return acquire(ctx, weight) }
}

func (f *fixture) take(take taker) *lock.Hold {
	f.Helper()
	h, err := take(f.within(patience))
	f.ok(err)
	return h
}

// pending is a call that runs in the background.
type pending struct {
	f    *fixture
	done chan struct{}
	hold *lock.Hold
	err  error
}

func (f *fixture) start(call func(context.Context) error) *pending {
	return f.ask(func(ctx context.Context) (*lock.Hold, error) { return nil, call(ctx) })
}

func (f *fixture) ask(take taker) *pending {
	p := &pending{f: f, done: make(chan struct{})}
	go func() {
		defer close(p.done)
		p.hold, p.err = take(f.ctx)
	}()
	f.Cleanup(func() { <-p.done })
	return p
}

// queue is ask that returns once the request has its place in the queue of f.name.
func (f *fixture) queue(observer *lock.Client, take taker) *pending {
	f.Helper()
	before := len(f.claims(observer))
	p := f.ask(take)
	f.awaitClaims(observer, before+1)
	return p
}

func (p *pending) result() error {
	p.f.Helper()
	p.f.await("the call to return", p.done)
	return p.err
}

func (p *pending) granted() *lock.Hold {
	p.f.Helper()
	p.f.ok(p.result())
	return p.hold
}

func (p *pending) waits() {
	p.f.Helper()
	select {
	case <-p.done:
		p.f.Fatalf("the call returned (error: %v), but should wait", p.err)
	case <-time.After(glance):
	}
}

func (f *fixture) await(what string, done <-chan struct{}) {
	f.Helper()
	select {
	case <-done:
	case <-time.After(patience):
		f.Fatalf("timed out waiting for %s", what)
	}
}

func (f *fixture) awaitLoss(h *lock.Hold) {
	f.Helper()
	f.await("the hold's context to end", h.Context().Done())
	f.fails(context.Cause(h.Context()), lock.ErrLost)
}

func (f *fixture) eventually(what string, met func() bool) {
	f.Helper()
	for start, pause := time.Now(), time.Millisecond; !met(); pause = min(2*pause, 100*time.Millisecond) {
		if time.Since(start) > patience {
			f.Fatalf("timed out waiting for %s", what)
		}
		time.Sleep(pause)
	}
}

func (f *fixture) claims(observer *lock.Client) []lock.Claim {
	f.Helper()
	claims, err := observer.Inspect(f.ctx, f.name)
	f.ok(err)
	return claims
}

func (f *fixture) awaitClaims(observer *lock.Client, n int) {
	f.Helper()
	f.eventually("the queue to reach its length", func() bool { return len(f.claims(observer)) == n })
}

// crowd runs n copies of work, and fails the check if any fails or they stall.
func (f *fixture) crowd(n int, work func(ctx context.Context, i int) error) {
	f.Helper()
	ctx, cancel := context.WithCancelCause(f.within(3*patience + time.Duration(manyNames())*time.Millisecond))
	defer cancel(nil)
	var all sync.WaitGroup
	for i := range n {
		all.Go(func() {
			if err := work(ctx, i); err != nil {
				cancel(err)
			}
		})
	}
	all.Wait()
	f.ok(context.Cause(ctx))
}
