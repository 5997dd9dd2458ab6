package lock

import (
	"container/list"
	"context"
	"errors"
	"fmt"
)

// waiter is a request that stands in a line. It contains the hold that it may be granted.
type waiter struct {
	hold     Hold
	try      bool
	line     *line         // nil if it was answered without one
	answered chan struct{} // closed when hold is granted or err is set
	delayed  chan struct{} // if set, gets a value from [line.reportDelay]

	// Guarded by the client's mutex, until it is answered.
	place     *list.Element // nil unless it is in the line
	err       error
	withdrawn *claim // the claim that a failed try has yet to take back
}

// newWaiter prepares a hold whose context derives from parent, and which lies within outer.
func (r request) newWaiter(parent context.Context, outer *Hold) *waiter {
	w := &waiter{answered: make(chan struct{})}
	h := &w.hold
	h.kind, h.outer, h.ctx.hold = r.shape.Kind, outer, h
	h.ctx.Context, h.ctx.cancel = context.WithCancelCause(parent)
	return w
}

func (w *waiter) answer(err error) {
	w.err = err
	close(w.answered)
}

// await blocks until the waiter is answered or ctx ends.
func (w *waiter) await(ctx context.Context) (*Hold, error) {
	select {
	case <-w.answered:
	case <-ctx.Done():
		w.giveUp(ended(ctx))
	}
	if w.err == nil {
		return &w.hold, nil
	}
	w.hold.ctx.cancel(nil)
	if w.withdrawn != nil { // the next caller must not find our claim in the way
		_ = w.withdrawn.awaitGone(ctx, nil) // it goes on leaving in any case
	}
	return nil, w.err
}

// paused reports whether the waiter is still in line, behind a pause of the backend.
func (w *waiter) paused() bool {
	if w.line == nil {
		return false
	}
	c := w.line.client
	c.mu.Lock()
	defer c.mu.Unlock()
	return w.place != nil && errors.Is(w.line.obstacle(), errPaused)
}

// obstacle returns what, other than a holder, keeps the line waiting. It needs the client's mutex.
func (ln *line) obstacle() error {
	switch c := ln.client; {
	case c.failure != nil || c.lease.ctx.Err() != nil:
		return unavailable(c.failure)
	case ln.pendingIs(paused):
		return errPaused
	}
	return nil
}

// giveUp answers a waiter that is no longer wanted. An answer that came first stands.
func (w *waiter) giveUp(cause error) {
	if w.line == nil {
		return
	}
	ln, c := w.line, w.line.client
	c.mu.Lock()
	defer c.mu.Unlock()
	if w.place == nil {
		return
	}
	if obstacle := ln.obstacle(); obstacle != nil {
		cause = fmt.Errorf("%w: %w", cause, obstacle)
	}
	ln.remove(w).answer(cause)
	ln.update()
}
