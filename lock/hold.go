package lock

import (
	"container/list"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/ticketlock/ticketlock/lock/driver"
)

// Hold is one grant of a lock. Any goroutine may use and unlock it.
type Hold struct {
	client  *Client
	name    string
	kind    driver.Kind
	outer   *Hold // the hold under whose context this one was requested
	ctx     holdContext
	end     context.CancelCauseFunc
	granted time.Time // set only for a trace

	// While it waits, guarded by the client's mutex.
	try       bool
	line      *line
	place     *list.Element
	answer    chan error
	withdrawn *claim // what a failed try has yet to take back

	// Once it is granted. Only the last four change, under the client's mutex.
	claim    *claim
	token    int64
	index    int // in claim.holds
	lost     error
	unlocked bool
	last     bool // its Unlock made the claim leave
}

func newHold(parent context.Context, r request, try bool) *Hold {
	h := &Hold{client: r.client, name: r.name, kind: r.shape.Kind, outer: Held(parent), try: try, answer: make(chan error, 1)}
	h.ctx.hold = h
	h.ctx.Context, h.end = context.WithCancelCause(parent)
	return h
}

// Held returns the innermost hold that ctx derives from, or nil.
func Held(ctx context.Context) *Hold {
	h, _ := ctx.Value(heldKey{}).(*Hold)
	return h
}

// Name is the name of the lock.
func (h *Hold) Name() string { return h.name }

// Context ends, with a cause that wraps [ErrLost], before anyone else can be
// granted the lock. It also ends at Unlock. It has the values of the context
// that the lock was requested with.
func (h *Hold) Context() context.Context { return &h.ctx }

// Token is above that of every earlier hold of this name that this one excludes.
// A store that refuses tokens older than the newest it has seen is safe even
// from a holder that was frozen. Tokens exceed 2^53: never pass one through a float.
func (h *Hold) Token() int64 { return h.token }

// Remaining is how long the hold is sure to last if its lease is never renewed
// again, unless it is broken. It is 0 once the hold has ended.
func (h *Hold) Remaining() time.Duration {
	if h.ctx.Err() != nil {
		return 0
	}
	return max(0, h.claim.lease.remaining(time.Now()))
}

// Unlock ends the hold's context and frees the lock. Calling it again does no harm.
//
// It fails with [ErrLost] if the hold ended earlier. It fails with
// [ErrUnavailable] if the backend does not confirm the release within half a
// lease or 5 s; the hold was good, and the client goes on trying to free the lock.
func (h *Hold) Unlock() error { return unlock(context.Background(), h) }

// unlock releases holds together, and waits for the server no longer than ctx lasts.
func unlock(ctx context.Context, holds ...*Hold) error {
	var leaving bool
	for _, h := range slices.Backward(holds) {
		leaving = h.release() || leaving
	}
	if leaving {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, holds[0].claim.lease.callWithin())
		defer cancel()
	}
	var errs []error
	for _, h := range holds {
		if err := h.outcome(ctx); err != nil {
			errs = append(errs, failed("unlock", h.name, err))
		}
	}
	return errors.Join(errs...)
}

// release does the local part of Unlock, once, and reports whether the server has to act too.
func (h *Hold) release() bool {
	c, cl := h.client, h.claim
	c.mu.Lock()
	if h.unlocked {
		defer c.mu.Unlock()
		return h.last
	}
	now := time.Now()
	overdue := h.lost == nil && !cl.lease.alive(now)
	if overdue {
		h.lost = errNotRenewed
	}
	h.end(h.lost) // before any successor is granted
	h.unlocked, h.last = true, cl.detach(h, now)
	c.mu.Unlock()

	if overdue {
		c.announce([]*Hold{h}, errNotRenewed)
	}
	if !h.granted.IsZero() {
		c.trace.Unlocked(h.name, now.Sub(h.granted))
	}
	return h.last
}

func (h *Hold) outcome(ctx context.Context) error {
	confirmed := !h.last || h.claim.awaitLeft(ctx)
	switch {
	case h.lost != nil:
		return h.lost
	case !confirmed:
		return fmt.Errorf("%w: the release is not confirmed yet", ErrUnavailable)
	}
	return nil
}

// awaitLeft reports whether the claim left before its lease or ctx ended.
func (cl *claim) awaitLeft(ctx context.Context) bool {
	select {
	case <-cl.left:
	case <-cl.lease.ctx.Done():
	case <-ctx.Done():
	}
	select {
	case <-cl.left:
		return true
	default:
		return false
	}
}

type heldKey struct{}

// holdContext looks at the clock whenever it is asked, so that a process that
// wakes from a pause cannot see a live context before the lease's timer fires.
type holdContext struct {
	context.Context
	hold *Hold
}

func (c *holdContext) refresh() {
	if h := c.hold; h.claim.lease.remaining(time.Now()) <= 0 {
		h.end(errNotRenewed)
	}
}

func (c *holdContext) Err() error {
	c.refresh()
	return c.Context.Err()
}

func (c *holdContext) Done() <-chan struct{} {
	c.refresh()
	return c.Context.Done()
}

func (c *holdContext) Value(key any) any {
	if key == (heldKey{}) {
		return c.hold
	}
	return c.Context.Value(key)
}
