package lock

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/ticketlock/ticketlock/lock/driver"
)

// request is what a recipe asks for. Recipes differ in little else.
//
// A request becomes a waiter in a [line], the line makes a [claim], and the claim
// grants a [Hold] once the server's queue admits it.
type request struct {
	client    *Client
	name      string
	shape     driver.Shape
	note      []byte        // instead of the client's
	waitLimit time.Duration // zero for none
	private   bool          // needs a claim of its own
	reentrant bool          // may enter a hold that the context carries
	invalid   error         // what is wrong with the recipe's arguments
}

func (r request) lock(ctx context.Context) (*Hold, error) {
	return r.acquire(ctx, context.WithoutCancel(ctx), false)
}

func (r request) tryLock(ctx context.Context) (*Hold, error) {
	return r.acquire(ctx, context.WithoutCancel(ctx), true)
}

func (r request) do(ctx context.Context, try bool, work func(context.Context) error) error {
	h, err := r.acquire(ctx, ctx, try)
	if err != nil {
		return err
	}
	return h.do(work)
}

// do gives work the context of a hold that was requested with the caller's as its parent.
func (h *Hold) do(work func(context.Context) error) error {
	h.scoped = true
	return run(&h.ctx, work, h.Unlock)
}

// run does work and unlocks, even after a panic. A release that is merely
// unconfirmed is not reported: the work was protected, and must not look failed.
// One that is refused is, since the lock may stay held for good.
func run(ctx context.Context, work func(context.Context) error, unlock func() error) (err error) {
	defer func() {
		if failure := unlock(); errors.Is(failure, ErrLost) || errors.Is(failure, ErrRefused) {
			err = errors.Join(failure, err)
		}
	}()
	return work(ctx)
}

// acquire waits while ctx lasts, for a hold whose context derives from parent.
func (r request) acquire(ctx, parent context.Context, try bool) (h *Hold, err error) {
	if err = errors.Join(CheckName(r.name), r.invalid); err != nil {
		return nil, failed("lock", r.name, err)
	}
	if trace := r.client.trace; trace != nil {
		trace.Waiting(r.name)
		defer func(start time.Time) {
			if h != nil {
				h.granted = time.Now()
			}
			trace.Waited(r.name, time.Since(start), err)
		}(time.Now())
	}
	if start := r.client.spans; start != nil {
		_, endWait := start(ctx, "wait", r.name)
		defer func() {
			if endWait(err); err == nil {
				h.ctx.Context, h.endSpan = start(h.ctx.Context, "hold", r.name)
			}
		}()
	}
	if r.waitLimit > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, r.waitLimit)
		defer cancel()
	}
	for ctx.Err() == nil {
		if try {
			h, err = r.try(ctx, parent)
		} else {
			h, err = r.wait(ctx, parent, false)
		}
		if err != nil || h.Remaining() > 0 || r.shape.Kind == driver.Member { // a member never claims twice
			return h, failed("lock", r.name, err)
		}
		h.release() // it was lost before the caller even saw it
	}
	return nil, failed("lock", r.name, ended(ctx))
}

// wait stands in line until the request is answered or ctx ends.
func (r request) wait(ctx, parent context.Context, try bool) (*Hold, error) {
	w := &waiter{try: try, answered: make(chan struct{})}
	w.hold.prepare(parent, r.shape.Kind)
	ln := r.enter(w)
	select {
	case <-w.answered:
	case <-ctx.Done():
		r.client.giveUp(ln, w, ended(ctx))
	}
	if w.err == nil {
		return &w.hold, nil
	}
	w.hold.ctx.cancel(nil)
	if w.withdrawn != nil { // the next caller must not find our claim in the way
		_ = w.withdrawn.awaitGone(ctx) // it goes on leaving in any case
	}
	return nil, w.err
}

// enter returns the line that it put the waiter in, or nil if it could answer without one.
func (r request) enter(w *waiter) *line {
	c := r.client
	c.mu.Lock()
	defer c.mu.Unlock()
	outer, err := r.underOwnHold(w.hold.outer)
	switch {
	case c.life.Err() != nil:
		w.answer(ErrClosed)
	case err != nil:
		w.answer(err)
	case outer != nil:
		outer.claim.attach(w, outer.token)
	default:
		ln := c.lineFor(r)
		ln.add(w)
		ln.update()
		return ln
	}
	return nil
}

// giveUp answers a waiter whose context has ended. An answer that came first stands.
func (c *Client) giveUp(ln *line, w *waiter, cause error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case w.place == nil:
		return
	case c.failure != nil || c.lease.ctx.Err() != nil:
		cause = fmt.Errorf("%w: %w", cause, unavailable(c.failure))
	case ln.pendingIs(paused):
		cause = fmt.Errorf("%w: %w", cause, errPaused)
	}
	ln.remove(w).answer(cause)
	ln.update()
}

// underOwnHold looks among the holds that a context carries for one to enter,
// and fails if they would keep the request waiting forever. It needs the client's mutex.
func (r request) underOwnHold(innermost *Hold) (*Hold, error) {
	var own []driver.Claim
	for h := innermost; h != nil; h = h.outer {
		if h.client() != r.client || h.Name() != r.name || h.unlocked {
			continue
		}
		switch kind := h.claim.shape.Kind; {
		case h.lost != nil:
			return nil, h.lost
		case !h.claim.lease.alive(time.Now()):
			return nil, errNotRenewed
		case r.reentrant && (kind == r.shape.Kind || kind == driver.Writer && r.shape.Kind == driver.Reader):
			return h, nil
		case kind == driver.Reader && r.shape.Kind == driver.Writer:
			return nil, ErrUpgrade
		}
		own = append(own, driver.Claim{Shape: h.claim.shape})
	}
	if len(blockers(own, r.shape)) > 0 {
		return nil, ErrAlreadyHeld
	}
	return nil, nil
}
