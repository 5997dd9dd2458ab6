package lock

import (
	"context"
	"errors"
	"hash/crc32"
)

// try waits for the backend, but never for a holder. The backend has one lease
// to answer in, and one more if its answer is that it cannot tell yet.
func (r request) try(ctx, parent context.Context) (h *Hold, err error) {
	c := r.client
	bounded, cancel := context.WithTimeout(ctx, c.TTL())
	defer cancel()
	if err = r.peek(bounded, Held(parent)); err == nil {
		w := r.enqueue(parent, true)
		select {
		case <-w.answered:
		case <-bounded.Done():
		}
		// It keeps its claim meanwhile. If it withdrew and claimed again just as the
		// pause ended, two tries could each take the other's claim for a holder.
		if w.paused() {
			bounded, cancel = context.WithTimeout(ctx, c.TTL())
			defer cancel()
		}
		h, err = w.await(bounded)
	}

	c.mu.Lock()
	defer c.mu.Unlock()
	c.busy.set(r.name, errors.Is(err, ErrBusy))
	switch { // our own time limit must not pass for the caller's
	case !errors.Is(err, context.DeadlineExceeded) || ctx.Err() != nil:
		return h, err
	case errors.Is(err, errPaused):
		return nil, errPaused
	}
	return nil, unavailable(c.failure)
}

// peek reads a queue that was busy last time, before any claim is made. Else a
// crowd that polls could keep a free lock busy with claims about to be withdrawn.
func (r request) peek(ctx context.Context, innermost *Hold) error {
	if !r.worthPeeking(innermost) {
		return nil
	}
	queue, err := r.client.queue(ctx, r.name)
	if standing, _ := judge(queue, r.shape); err == nil && standing == busy {
		return ErrBusy
	}
	return err
}

func (r request) worthPeeking(innermost *Hold) bool {
	c := r.client
	c.mu.Lock()
	defer c.mu.Unlock()
	if outer, err := r.underOwnHold(innermost); outer != nil || err != nil || !c.busy.has(r.name) {
		return false
	}
	return !c.inUse(r) // a line in use may know the answer itself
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
