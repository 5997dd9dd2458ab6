package lock

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/ticketlock/ticketlock/lock/driver"
)

const maxMultiNames = 1000

// MultiMutex locks several mutexes as one. Every client waits for the names in the
// same order, so two of them cannot wait for each other. Lock and Do claim the
// names together, so while all are free they cost about as much as one.
type MultiMutex struct {
	base  request // all but the name
	names []string
}

// MultiMutex returns a lock on 1 to 1,000 mutexes. Order and repeats do not matter.
func (c *Client) MultiMutex(names ...string) *MultiMutex {
	return &MultiMutex{c.request("", driver.Mutex), slices.Compact(slices.Sorted(slices.Values(names)))}
}

// With is [Mutex.With]. A limit on the wait is for all the names together.
func (m *MultiMutex) With(options ...HoldOption) *MultiMutex {
	return &MultiMutex{m.base.with(options), m.names}
}

// Do is [Mutex.Do] for all the names.
func (m *MultiMutex) Do(ctx context.Context, work func(ctx context.Context, hold *MultiHold) error) error {
	return m.do(ctx, false, work)
}

// TryDo is [Mutex.TryDo] for all the names.
func (m *MultiMutex) TryDo(ctx context.Context, work func(ctx context.Context, hold *MultiHold) error) error {
	return m.do(ctx, true, work)
}

func (m *MultiMutex) do(ctx context.Context, try bool, work func(context.Context, *MultiHold) error) error {
	h, err := m.acquire(ctx, try)
	if err != nil {
		return err
	}
	ctx = withValues{ctx, context.WithoutCancel(h.Context())} // so that the work's spans nest in the hold's
	for _, one := range h.holds {
		ctx = one.derive(ctx)
	}
	return run(ctx, func(ctx context.Context) error { return work(ctx, h) }, h.Unlock)
}

// withValues is a context that looks for a value in another context first.
type withValues struct {
	context.Context
	values context.Context
}

func (c withValues) Value(key any) any {
	if value := c.values.Value(key); value != nil {
		return value
	}
	return c.Context.Value(key)
}

// Lock is [Mutex.Lock] for all the names. After a failure none is held.
func (m *MultiMutex) Lock(ctx context.Context) (*MultiHold, error) {
	return m.acquire(ctx, false)
}

// TryLock is [Mutex.TryLock] for all the names. After a failure none is held.
// It tries one name at a time, so that two tries cannot each turn the other away.
func (m *MultiMutex) TryLock(ctx context.Context) (*MultiHold, error) {
	return m.acquire(ctx, true)
}

func (m *MultiMutex) request(name string) request {
	r := m.base
	r.name = name
	return r
}

func (m *MultiMutex) check() error {
	for _, name := range m.names {
		if err := m.request(name).check(); err != nil {
			return err
		}
	}
	return checkRange("number of names", int64(len(m.names)), maxMultiNames)
}

func (m *MultiMutex) acquire(ctx context.Context, try bool) (*MultiHold, error) {
	if err := m.check(); err != nil {
		return nil, err
	}
	ctx, cancel := m.base.limit(ctx)
	defer cancel()
	for {
		holds, err := m.acquireEach(ctx, try)
		if err == nil {
			return &MultiHold{holds}, nil
		}
		lost := unlock(ctx, holds...)
		if !errors.Is(lost, ErrLost) || ctx.Err() != nil {
			return nil, err
		}
		// An early name was lost while we waited for a later one: start again.
	}
}

// acquireEach nests each hold's context in the one before, so the last ends if any
// does. After a failure it returns the holds that it has.
func (m *MultiMutex) acquireEach(ctx context.Context, try bool) ([]*Hold, error) {
	holds, parent := make([]*Hold, 0, len(m.names)), context.WithoutCancel(ctx)
	ahead := lookahead{mutex: m, reach: len(m.names)}
	defer ahead.withdraw(ctx)
	for i, name := range m.names {
		var h *Hold
		var err error
		if r := m.request(name); try {
			h, err = r.acquire(ctx, parent, true)
		} else {
			h, err = r.traced(ctx, func() (*Hold, error) { return ahead.take(ctx, parent, m.names[i:]) })
		}
		if err != nil {
			return holds, err
		}
		holds, parent = append(holds, h), h.Context()
		if parent.Err() != nil {
			return holds, failed("lock", name, ended(parent))
		}
	}
	return holds, nil
}

// MultiHold is one grant of a [MultiMutex].
type MultiHold struct{ holds []*Hold }

// Context ends when any of the locks is lost, or at Unlock: see [Hold.Context].
func (m *MultiHold) Context() context.Context { return m.holds[len(m.holds)-1].Context() }

// Token is the token for one of the names, or 0 for any other name.
func (m *MultiHold) Token(name string) int64 {
	i, found := slices.BinarySearchFunc(m.holds, name, func(h *Hold, name string) int { return strings.Compare(h.Name(), name) })
	if !found {
		return 0
	}
	return m.holds[i].token
}

// Unlock is [Hold.Unlock] for all the names at once.
func (m *MultiHold) Unlock() error { return unlock(context.Background(), m.holds...) }
