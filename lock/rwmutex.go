package lock

import (
	"context"
	"fmt"

	"github.com/ticketlock/ticketlock/lock/driver"
)

// RWMutex is a lock for one writer or any number of readers. Readers that come
// after a waiting writer wait behind it, so writers do not starve; only, one that
// finds readers of its own client waiting enters with them.
//
// Do, Lock and TryLock take the write lock. Under a read hold of the same name
// they fail with [ErrUpgrade], since two readers that both upgraded would wait
// for each other. A read lock can be taken again under any hold of the same RWMutex.
type RWMutex struct {
	locker
	read request
}

// RWMutex returns the read/write lock of this name.
func (c *Client) RWMutex(name string) *RWMutex {
	read := c.request(name, driver.Reader)
	read.reentrant = true
	return &RWMutex{locker{c.request(name, driver.Writer)}, read}
}

// With is [Mutex.With].
func (m *RWMutex) With(options ...HoldOption) *RWMutex {
	return &RWMutex{locker{m.request.with(options)}, m.read.with(options)}
}

// RDo is Do for the read lock.
func (m *RWMutex) RDo(ctx context.Context, work func(ctx context.Context) error) error {
	return m.read.do(ctx, false, work)
}

// TryRDo is TryDo for the read lock.
func (m *RWMutex) TryRDo(ctx context.Context, work func(ctx context.Context) error) error {
	return m.read.do(ctx, true, work)
}

// RLock is Lock for the read lock.
func (m *RWMutex) RLock(ctx context.Context) (*Hold, error) { return m.read.lock(ctx) }

// TryRLock is TryLock for the read lock.
func (m *RWMutex) TryRLock(ctx context.Context) (*Hold, error) { return m.read.tryLock(ctx) }

// Downgrade turns a write hold of an [RWMutex] into a read hold, with no writer
// in between. The hold keeps its context and token. From the call on it is only
// a read hold, even if ctx ends before the backend confirms.
func (h *Hold) Downgrade(ctx context.Context) error {
	lowered, err := h.lower()
	if err == nil {
		err = h.awaitLowered(ctx, lowered)
	}
	return failed("downgrade", h.Name(), err)
}

func (h *Hold) awaitLowered(ctx context.Context, lowered <-chan struct{}) error {
	select {
	case <-lowered:
		return nil
	case <-h.Context().Done():
		return context.Cause(h.Context())
	case <-ctx.Done():
		return ended(ctx)
	}
}

func (h *Hold) lower() (<-chan struct{}, error) {
	c := h.client()
	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case h.lost != nil:
		return nil, h.lost
	case h.unlocked:
		return nil, fmt.Errorf("%w hold: it is unlocked", ErrInvalid)
	case h.kind != driver.Writer:
		return nil, fmt.Errorf("%w hold: it is not a write hold", ErrInvalid)
	}
	h.claim.onDowngraded()
	return h.claim.lowered, nil
}
