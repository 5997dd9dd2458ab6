package lock

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ticketlock/ticketlock/lock/driver"
)

// Hold is one grant of a lock. Any goroutine may use and unlock it.
type Hold struct {
	// Fixed by the time that the caller has the hold.
	claim   *claim
	token   int64
	kind    driver.Kind
	outer   *Hold       // the hold under whose context this one was requested
	granted time.Time   // set only for a trace
	endSpan func(error) // set only with spans
	ctx     holdContext // ends with the hold
	scoped  bool        // ctx is the one that Do gives to its work, so it also ends with Do's

	// A scoped hold gets a context of its own only if someone asks, since few do.
	unscope  sync.Once
	unscoped context.Context

	over    atomic.Bool // it is lost or unlocked
	overdue atomic.Bool // its context has seen the deadline pass, which a late renewal must not undo

	// Guarded by the client's mutex.
	index    int            // in claim.holds
	derived  []*holdContext // further contexts that end with it
	lost     error
	unlocked bool
	last     bool // its Unlock has to wait for the claim to leave
}

func (h *Hold) client() *Client { return h.claim.lease.client }

// Held returns the innermost hold that ctx derives from, or nil.
func Held(ctx context.Context) *Hold {
	h, _ := ctx.Value(heldKey{}).(*Hold)
	return h
}

// WithoutHolds returns a context that ends with ctx, but carries none of its
// holds. Give it to a goroutine that must queue for a lock that its parent holds,
// and not enter it or fail with [ErrAlreadyHeld]. If the goroutine is to outlast
// that hold, pass the result through [context.WithoutCancel].
func WithoutHolds(ctx context.Context) context.Context {
	return context.WithValue(ctx, heldKey{}, (*Hold)(nil))
}

// Name is the name of the lock.
func (h *Hold) Name() string { return h.claim.line.name }

// Context ends, with a cause that wraps [ErrLost], before anyone else can be
// granted the lock. It also ends at Unlock. It has the values of the context
// that the lock was requested with, but does not end with it: work in Do that
// has been asked to stop can finish under Held(ctx).Context().
func (h *Hold) Context() context.Context {
	if !h.scoped {
		return &h.ctx
	}
	h.unscope.Do(func() { h.unscoped = h.derive(context.WithoutCancel(&h.ctx)) })
	return h.unscoped
}

// Token is above that of every earlier hold of this name that this one excludes.
// A store that refuses tokens older than the newest it has seen is safe even
// from a holder that was frozen. Tokens exceed 2^53: never pass one through a float.
func (h *Hold) Token() int64 { return h.token }

// Remaining is how long the hold is sure to last if its lease is never renewed
// again, unless it is broken. It is 0 once the hold is lost or unlocked.
func (h *Hold) Remaining() time.Duration {
	if h.over.Load() || h.overdue.Load() {
		return 0
	}
	return max(0, h.claim.lease.remaining())
}

// Grace is how long others are sure to be kept out, unless the hold is unlocked.
// After a loss it is the time left to stop in: up to a lease after a break, up
// to the margin for want of a renewal, and otherwise none.
func (h *Hold) Grace() time.Duration {
	cl, l := h.claim, h.claim.lease
	l.client.mu.Lock()
	defer l.client.mu.Unlock()
	if cause := context.Cause(l.ctx); h.unlocked || cl.void || cause != nil && !errors.Is(cause, errNotRenewed) {
		return 0
	}
	grace := l.remaining() + l.margin()
	if cl.eviction != nil {
		grace = min(grace, time.Until(cl.evictAt))
	}
	return max(0, grace)
}

// Unlock ends the hold's context and frees the lock. Calling it again does no harm.
//
// It fails with [ErrLost] if the hold ended earlier. It fails with
// [ErrUnavailable] if the backend does not confirm the release within half a
// lease or 5 s, or with [ErrRefused] if it refuses the release for that long.
// The hold was then good, and the client goes on trying to free the lock.
func (h *Hold) Unlock() error { return unlock(context.Background(), h) }

// unlock releases holds together, and waits for the server no longer than ctx lasts.
func unlock(ctx context.Context, holds ...*Hold) error {
	var tooLate <-chan struct{}
	if release(holds...) {
		tooLate = holds[len(holds)-1].claim.lease.callContext().Done()
	}
	var errs []error
	for _, h := range holds {
		var err error
		if h.last {
			err = h.claim.awaitGone(ctx, tooLate)
		}
		if h.lost != nil {
			err = h.lost
		}
		if err != nil {
			errs = append(errs, failed("unlock", h.Name(), err))
		}
	}
	return errors.Join(errs...)
}

// release does the local part of Unlock, once for each hold, and reports whether the
// server has to act too. The holds are of one client, and leave in one commit if they fit.
func release(holds ...*Hold) (leaving bool) {
	if len(holds) == 0 {
		return false
	}
	var overdue []*Hold
	c, released := holds[0].client(), make([]*Hold, 0, len(holds))
	c.mu.Lock()
	now := time.Now()
	for _, h := range slices.Backward(holds) {
		if !h.unlocked {
			if h.lost == nil && (h.overdue.Load() || !h.claim.lease.alive(now)) {
				h.lost, overdue = errNotRenewed, append(overdue, h)
			}
			h.end() // before any successor is granted
			h.unlocked, h.last = true, h.claim.onUnlocked(h, now)
			released = append(released, h)
		}
		leaving = leaving || h.last
	}
	c.mu.Unlock()

	c.announceLoss(overdue)
	for _, h := range released {
		if !h.granted.IsZero() {
			c.trace.Unlocked(h.Name(), now.Sub(h.granted))
		}
		if h.endSpan != nil {
			h.endSpan(h.lost)
		}
	}
	return leaving
}

// end ends the hold's contexts, with h.lost as their cause. It needs the client's mutex.
func (h *Hold) end() {
	h.over.Store(true)
	h.ctx.cancel(h.lost)
	for _, ctx := range h.derived {
		ctx.cancel(h.lost)
	}
}

// derive returns a context that carries the hold, and ends with it or with parent.
func (h *Hold) derive(parent context.Context) context.Context {
	ctx := &holdContext{hold: h}
	ctx.Context, ctx.cancel = context.WithCancelCause(parent)
	c := h.client()
	c.mu.Lock()
	defer c.mu.Unlock()
	if h.derived = append(h.derived, ctx); h.over.Load() {
		ctx.cancel(h.lost)
	}
	return ctx
}

type heldKey struct{}

// holdContext looks at the clock whenever it is asked, so that a process that
// wakes from a pause cannot see a live context before the lease's timer fires.
type holdContext struct {
	context.Context
	cancel context.CancelCauseFunc
	hold   *Hold
}

func (c *holdContext) endIfOverdue() {
	if c.hold.claim.lease.remaining() <= 0 {
		c.hold.overdue.Store(true)
		c.cancel(errNotRenewed)
	}
}

func (c *holdContext) Err() error {
	c.endIfOverdue()
	return c.Context.Err()
}

func (c *holdContext) Done() <-chan struct{} {
	c.endIfOverdue()
	return c.Context.Done()
}

func (c *holdContext) Value(key any) any {
	if key == (heldKey{}) {
		return c.hold
	}
	return c.Context.Value(key)
}
