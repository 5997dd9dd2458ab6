package lock

import (
	"context"

	"github.com/ticketlock/ticketlock/lock/driver"
)

// Mutex is a lock with one holder at a time. It is only a handle: it costs
// nothing to make, and all mutexes of one name are the same lock.
type Mutex struct{ locker }

// Mutex returns the mutex of this name. Locking it under the context of its own
// hold fails with [ErrAlreadyHeld] instead of waiting forever.
func (c *Client) Mutex(name string) *Mutex {
	return &Mutex{locker{c.request(name, driver.Mutex)}}
}

// With returns a handle on the same lock whose holds have these options.
func (m *Mutex) With(options ...HoldOption) *Mutex { return &Mutex{locker{m.request.with(options)}} }

// ReentrantMutex is a [Mutex] that its holder can lock again. Goroutines have no
// identity, so the holder is whoever passes a context derived from the hold's.
type ReentrantMutex struct{ locker }

// ReentrantMutex returns the mutex of this name, in the form that can be entered
// again. An inner hold has the token of the outer one, and the lock is free when
// all of them are unlocked.
func (c *Client) ReentrantMutex(name string) *ReentrantMutex {
	r := c.request(name, driver.Mutex)
	r.reentrant = true
	return &ReentrantMutex{locker{r}}
}

// With is [Mutex.With].
func (m *ReentrantMutex) With(options ...HoldOption) *ReentrantMutex {
	return &ReentrantMutex{locker{m.request.with(options)}}
}

func (c *Client) request(name string, kind driver.Kind) request {
	return request{client: c, name: name, shape: kind.Shape()}
}

// locker has the four ways to take a lock.
type locker struct{ request request }

// Do waits for the lock, calls work, and unlocks, even if work panics. The
// context given to work ends when ctx does or the lock is lost, and carries the
// hold: see [Held]. If the lock was lost, Do returns an error that wraps
// [ErrLost], even if work returned nil. It also reports a release that the
// backend refuses, as [Hold.Unlock] does.
func (l *locker) Do(ctx context.Context, work func(ctx context.Context) error) error {
	return l.request.do(ctx, false, work)
}

// TryDo is Do that fails as TryLock does, without calling work.
func (l *locker) TryDo(ctx context.Context, work func(ctx context.Context) error) error {
	return l.request.do(ctx, true, work)
}

// Lock blocks until the lock is granted or ctx ends, and waits out any outage
// of the backend. The context bounds only the waiting, not the hold. After a
// failure nothing is held, and the client withdraws its claim by itself.
func (l *locker) Lock(ctx context.Context) (*Hold, error) { return l.request.lock(ctx) }

// TryLock is Lock that fails with [ErrBusy] rather than wait for someone else,
// and with [ErrUnavailable] rather than wait more than a lease for the backend.
// A backend that pauses after a restart, or has yet to confirm that a lease is
// dead, does not make a lock busy: TryLock gives it two leases.
func (l *locker) TryLock(ctx context.Context) (*Hold, error) { return l.request.tryLock(ctx) }
