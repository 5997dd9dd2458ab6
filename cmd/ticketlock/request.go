package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/ticketlock/ticketlock/internal/sleep"
	"github.com/ticketlock/ticketlock/lock"
)

const (
	// answerWithin is the time that the backend gets to answer, however short the wait.
	answerWithin = 2 * time.Second
	// outageLeases is how many leases of outage a waiter with no limit of its own sits out.
	outageLeases = 2
	// firstLook spares an uncontended lock the cost of reading its queue.
	firstLook = 200 * time.Millisecond
	lookEvery = time.Second
	// reconnectWithin is the longest pause between attempts to connect.
	reconnectWithin = time.Second
)

var errSilence = fmt.Errorf("%w: no answer within %v", lock.ErrUnavailable, answerWithin)

// request is which lock to take, and how long to wait for it.
type request struct {
	name     string
	shared   bool
	write    bool
	slots    int64
	nonblock bool
	wait     seconds // zero is forever
	tireless bool    // sits out an outage of any length, from the start
	verbose  bool
	// unwanted, if set, is closed when nobody is left to use the lock. That ends the wait as -w does.
	unwanted <-chan struct{}

	deadline time.Time // when wait ends
}

// connect starts the wait, if it has a limit, and spends it on any outage: a
// server that is down, starting or out of connections. Otherwise it tries once.
func (r *request) connect(ctx context.Context, b *backend, options ...lock.Option) (*lock.Client, error) {
	if r.tireless {
		return b.open(ctx, append(options, lock.WithLazyOpen())...)
	}
	if r.wait == 0 || r.nonblock {
		return b.open(ctx, options...)
	}
	r.deadline = time.Now().Add(r.wait.duration())
	ctx, cancel := context.WithTimeout(ctx, max(r.wait.duration(), answerWithin))
	defer cancel()
	var outage error // the last failure that our own limit did not cause
	for pause := 100 * time.Millisecond; ; pause = min(2*pause, reconnectWithin) {
		locks, err := b.open(ctx, options...)
		if !errors.Is(err, lock.ErrUnavailable) {
			return locks, err
		}
		if outage == nil && r.verbose {
			notef("waiting for %q: %s", r.name, explain(err))
		}
		if outage == nil || ctx.Err() == nil {
			outage = err
		}
		if !sleep.For(ctx, pause/2+rand.N(pause/2)) || time.Now().After(r.deadline) {
			if signal, ok := errors.AsType[signalError](context.Cause(ctx)); ok {
				return nil, signal
			}
			return nil, outage
		}
	}
}

// acquire fails with [lock.ErrBusy] only for a holder, never for the backend's silence or pause.
func (r *request) acquire(ctx context.Context, locks *lock.Client) (*lock.Hold, error) {
	if r.nonblock {
		return r.try(ctx, locks)
	}
	hold, err := r.queue(ctx, locks)
	if !errors.Is(err, context.DeadlineExceeded) || errors.Is(err, lock.ErrUnavailable) {
		return hold, err
	}
	// The wait may have been shorter than a round trip, or an outage too young to be noticed.
	ctx, cancel := context.WithTimeoutCause(ctx, answerWithin, errSilence)
	defer cancel()
	return r.try(ctx, locks)
}

func (r *request) try(ctx context.Context, locks *lock.Client) (*lock.Hold, error) {
	switch {
	case r.shared:
		return locks.RWMutex(r.name).TryRLock(ctx)
	case r.write:
		return locks.RWMutex(r.name).TryLock(ctx)
	case r.slots > 0:
		return locks.Semaphore(r.name, r.slots).TryAcquire(ctx, 1)
	}
	return locks.Mutex(r.name).TryLock(ctx)
}

func (r *request) lock(ctx context.Context, locks *lock.Client) (*lock.Hold, error) {
	switch {
	case r.shared:
		return locks.RWMutex(r.name).RLock(ctx)
	case r.write:
		return locks.RWMutex(r.name).Lock(ctx)
	case r.slots > 0:
		return locks.Semaphore(r.name, r.slots).Acquire(ctx, 1)
	}
	return locks.Mutex(r.name).Lock(ctx)
}

func (r *request) queue(ctx context.Context, locks *lock.Client) (hold *lock.Hold, err error) {
	err = r.patiently(ctx, locks, func(ctx context.Context) error {
		hold, err = r.lock(ctx, locks)
		return err
	})
	return hold, err
}

// patiently gives wait a context that ends with -w, or without that after a long outage.
func (r *request) patiently(ctx context.Context, locks *lock.Client, wait func(context.Context) error) error {
	var watchers sync.WaitGroup
	defer watchers.Wait()
	ctx, giveUp := context.WithCancelCause(ctx)
	defer giveUp(nil)
	if r.verbose {
		watchers.Go(func() { r.narrate(ctx, locks) })
	}
	watchers.Go(func() {
		select {
		case <-r.unwanted:
			giveUp(context.DeadlineExceeded)
		case <-ctx.Done():
		}
	})
	switch {
	case r.wait > 0:
		bounded, cancel := context.WithDeadline(ctx, r.deadline)
		defer cancel()
		return wait(bounded)
	case !r.tireless:
		watchers.Go(func() { giveUp(awaitOutage(ctx, locks)) })
	}
	return wait(ctx)
}

// awaitOutage returns when the backend has been away for too long, so that cron jobs do not pile up behind a dead server.
func awaitOutage(ctx context.Context, locks *lock.Client) error {
	limit := outageLeases * locks.TTL()
	const looks = 20 // counted, not timed, so that a suspension does not pass for an outage
	for failures := 0; sleep.For(ctx, limit/looks); {
		if locks.Err() == nil {
			failures = 0
		} else if failures++; failures > looks {
			return exitError{exitUnavailable, fmt.Errorf("gave up after an outage of %v", limit)}
		}
	}
	return nil
}

// narrate says where we stand, whenever that changes.
func (r *request) narrate(ctx context.Context, locks *lock.Client) {
	var said string
	for wait := firstLook; sleep.For(ctx, wait); wait = lookEvery {
		if news := r.standing(ctx, locks); news != "" && news != said && ctx.Err() == nil {
			notef("waiting for %q: %s", r.name, news)
			said = news
		}
	}
}

func (r *request) standing(ctx context.Context, locks *lock.Client) string {
	if err := locks.Err(); err != nil {
		return lock.ErrUnavailable.Error()
	}
	q, err := inspect(ctx, locks, r.name)
	host, _ := os.Hostname() // claims have none either if this fails
	place := slices.IndexFunc(q.Waiters, func(c claim) bool { return c.PID == os.Getpid() && c.Host == host })
	if err != nil || place < 0 {
		return ""
	}
	if q.Holders[0].Kind == pauseKind {
		return q.heldBy()
	}
	return fmt.Sprintf("held by %s; number %d in the queue", q.heldBy(), place+1)
}

func (r *request) tellBusy(ctx context.Context, locks *lock.Client) {
	if !r.verbose {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, answerWithin)
	defer cancel()
	if q, err := inspect(ctx, locks, r.name); err == nil && len(q.Holders) > 0 {
		notef("%q is busy: held by %s", r.name, q.heldBy())
	} else {
		notef("%q is busy", r.name)
	}
}
