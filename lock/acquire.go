package lock

import (
	"context"
	"errors"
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
func (r request) acquire(ctx, parent context.Context, try bool) (*Hold, error) {
	if err := r.check(); err != nil {
		return nil, err
	}
	waiting, cancel := r.limit(ctx)
	defer cancel()
	return r.traced(ctx, func() (h *Hold, err error) {
		for waiting.Err() == nil {
			if try {
				h, err = r.try(waiting, parent)
			} else {
				h, err = r.enqueue(parent, false).await(waiting)
			}
			if err != nil || h.Remaining() > 0 || r.shape.Kind == driver.Member { // a member never claims twice
				return h, err
			}
			release(h) // it was lost before the caller even saw it
		}
		return nil, ended(waiting)
	})
}

func (r request) check() error {
	return failed("lock", r.name, errors.Join(CheckName(r.name), r.invalid))
}

// limit applies the limit on the wait, if there is one.
func (r request) limit(ctx context.Context) (context.Context, context.CancelFunc) {
	if r.waitLimit > 0 {
		return context.WithTimeout(ctx, r.waitLimit)
	}
	return ctx, func() {}
}

// traced reports a wait, and the start of its hold, to the client's trace and spans.
func (r request) traced(ctx context.Context, wait func() (*Hold, error)) (h *Hold, err error) {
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
	h, err = wait()
	return h, failed("lock", r.name, err)
}

// enqueue returns a waiter that stands in line, or has its answer already.
func (r request) enqueue(parent context.Context, try bool) *waiter {
	w := r.newWaiter(parent, Held(parent))
	w.try = try
	r.client.mu.Lock()
	r.enter(w, w.hold.outer)
	r.client.mu.Unlock()
	return w
}

// enter puts a waiter in its line, unless the client's state or the holds from
// innermost outward answer it. It needs the client's mutex.
func (r request) enter(w *waiter, innermost *Hold) {
	outer, err := r.underOwnHold(innermost)
	switch {
	case r.client.life.Err() != nil:
		w.answer(ErrClosed)
	case err != nil:
		w.answer(err)
	case outer != nil:
		outer.claim.attach(w, outer.token)
	default:
		w.line = r.client.lineFor(r)
		w.line.add(w)
		w.line.update()
	}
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
