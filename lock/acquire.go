package lock

import (
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"time"

	"github.com/ticketlock/ticketlock/lock/driver"
)

// request is what a recipe asks for. Recipes differ in little else.
type request struct {
	client    *Client
	name      string
	shape     driver.Shape
	note      []byte // instead of the client's
	private   bool   // needs a claim of its own
	reentrant bool   // may enter a hold that the context carries
	invalid   error  // what is wrong with the recipe's arguments
}

func (r request) lock(ctx context.Context) (*Hold, error) {
	return r.acquire(ctx, context.WithoutCancel(ctx), false)
}

func (r request) tryLock(ctx context.Context) (*Hold, error) {
	return r.acquire(ctx, context.WithoutCancel(ctx), true)
}

func (r request) do(ctx context.Context, work func(context.Context) error) error {
	h, err := r.acquire(ctx, ctx, false)
	if err != nil {
		return err
	}
	return run(h.Context(), work, h.Unlock)
}

// run does work and unlocks, even after a panic. A release that is merely
// unconfirmed is not reported: the work was protected, and must not look failed.
func run(ctx context.Context, work func(context.Context) error, unlock func() error) (err error) {
	defer func() {
		if lost := unlock(); errors.Is(lost, ErrLost) {
			err = errors.Join(lost, err)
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
	for {
		if ctx.Err() != nil {
			return nil, failed("lock", r.name, ended(ctx))
		}
		h = newHold(parent, r, try)
		if err = r.obtain(ctx, h); err != nil {
			h.end(nil)
			return nil, failed("lock", r.name, err)
		}
		if !errors.Is(context.Cause(h.Context()), ErrLost) || parent.Err() != nil || r.shape.Kind == driver.Member {
			return h, nil
		}
		h.release() // lost before the caller even saw it
	}
}

func (r request) obtain(ctx context.Context, h *Hold) error {
	if h.try {
		return r.try(ctx, h)
	}
	if err := r.enter(h); err != nil {
		return err
	}
	return h.wait(ctx)
}

func (r request) enter(h *Hold) error {
	c := r.client
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.life.Err() != nil {
		return ErrClosed
	}
	outer, err := r.underOwnHold(h.outer)
	switch {
	case err != nil:
		return err
	case outer != nil:
		outer.claim.attach(h, outer.token)
	default:
		c.lineFor(r).enter(h)
	}
	return nil
}

// underOwnHold looks among the holds that a context carries for one to enter,
// and fails if they would keep the request waiting forever.
func (r request) underOwnHold(innermost *Hold) (*Hold, error) {
	var own []driver.Claim
	for h := innermost; h != nil; h = h.outer {
		if h.client != r.client || h.name != r.name || h.unlocked {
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
	if err := agree(own, r.shape); err != nil {
		return nil, err
	}
	if len(blockers(own, r.shape)) > 0 {
		return nil, ErrAlreadyHeld
	}
	return nil, nil
}

// wait returns the line's answer. An answer that races the end of ctx wins.
func (h *Hold) wait(ctx context.Context) error {
	select {
	case err := <-h.answer:
		return err
	case <-ctx.Done():
	}
	cause := ended(ctx)
	c := h.client
	c.mu.Lock()
	defer c.mu.Unlock()
	ln := h.line
	if ln == nil {
		return <-h.answer
	}
	ln.remove(h)
	ln.settle()
	if c.failure != nil || c.lease.ctx.Err() != nil {
		return fmt.Errorf("%w: %w", cause, unavailable(c.failure))
	}
	return cause
}

// try waits for the backend's answer, for at most a lease, but never for a holder.
func (r request) try(ctx context.Context, h *Hold) error {
	c := r.client
	bounded, cancel := context.WithTimeout(ctx, c.TTL())
	defer cancel()
	err := r.peek(bounded, h)
	if err == nil {
		err = r.enter(h)
	}
	if err == nil {
		err = h.wait(bounded)
	}
	if cl := h.withdrawn; cl != nil { // the next caller must not find our claim in the way
		cl.awaitLeft(bounded)
	}

	c.mu.Lock()
	defer c.mu.Unlock()
	c.busy.set(r.name, errors.Is(err, ErrBusy))
	if errors.Is(err, context.DeadlineExceeded) && ctx.Err() == nil {
		return unavailable(c.failure)
	}
	return err
}

// peek reads a queue that was busy last time, before any claim is made. Else a
// crowd that polls could keep a free lock busy with claims about to be withdrawn.
func (r request) peek(ctx context.Context, h *Hold) error {
	if !r.worthPeeking(h) {
		return nil
	}
	queue, err := r.client.queue(ctx, r.name)
	if err == nil {
		err = agree(queue, r.shape)
	}
	if err == nil && len(blockers(queue, r.shape)) > 0 {
		return ErrBusy
	}
	return err
}

func (r request) worthPeeking(h *Hold) bool {
	c := r.client
	c.mu.Lock()
	defer c.mu.Unlock()
	if outer, err := r.underOwnHold(h.outer); outer != nil || err != nil {
		return false
	}
	return c.busy.has(r.name) && c.lines[lineKey{name: r.name, shape: r.shape}] == nil
}

// busyHints remembers, in fixed space, names on which a try lately failed. A wrong hint costs one read.
type busyHints [256]uint32

func (b *busyHints) slot(name string) (slot *uint32, mark uint32) {
	sum := crc32.ChecksumIEEE([]byte(name))
	return &b[sum%uint32(len(b))], sum | 1
}

func (b *busyHints) has(name string) bool {
	slot, mark := b.slot(name)
	return *slot == mark
}

func (b *busyHints) set(name string, busy bool) {
	if slot, mark := b.slot(name); busy {
		*slot = mark
	} else if *slot == mark {
		*slot = 0
	}
}
