package lock

import (
	"cmp"
	"context"
	"fmt"

	"github.com/ticketlock/ticketlock/lock/driver"
)

// Semaphore admits holders while their weights add up to no more than its
// capacity. A heavy request is not starved by light ones that come after it.
type Semaphore struct {
	base     request
	capacity int64
}

// Semaphore returns the semaphore of this name, with a capacity from 1 to
// 2^31-1. Clients may give different capacities, as in a rolling deploy: a
// request keeps to the smallest among its own and those of the claims before it.
func (c *Client) Semaphore(name string, capacity int64) *Semaphore {
	return &Semaphore{request{client: c, name: name}, capacity}
}

// With is [Mutex.With].
func (s *Semaphore) With(options ...HoldOption) *Semaphore {
	return &Semaphore{s.base.with(options), s.capacity}
}

// Do is [Mutex.Do] for weight out of the capacity.
func (s *Semaphore) Do(ctx context.Context, weight int64, work func(ctx context.Context) error) error {
	return s.request(weight).do(ctx, false, work)
}

// TryDo is [Mutex.TryDo] for weight out of the capacity.
func (s *Semaphore) TryDo(ctx context.Context, weight int64, work func(ctx context.Context) error) error {
	return s.request(weight).do(ctx, true, work)
}

// Acquire is [Mutex.Lock] for weight out of the capacity.
func (s *Semaphore) Acquire(ctx context.Context, weight int64) (*Hold, error) {
	return s.request(weight).lock(ctx)
}

// TryAcquire is [Mutex.TryLock] for weight out of the capacity.
func (s *Semaphore) TryAcquire(ctx context.Context, weight int64) (*Hold, error) {
	return s.request(weight).tryLock(ctx)
}

func (s *Semaphore) request(weight int64) request {
	r := s.base
	r.shape = driver.Shape{Kind: driver.Slots, Weight: weight, Capacity: s.capacity}
	r.invalid = cmp.Or(r.invalid, checkRange("capacity", s.capacity, driver.MaxCapacity), checkRange("weight", weight, s.capacity))
	return r
}

func checkRange(what string, n, most int64) error {
	if n < 1 || n > most {
		return fmt.Errorf("%w %s %d: it must be between 1 and %d", ErrInvalid, what, n, most)
	}
	return nil
}
