// Package convoy sends the calls that wait at the same moment together, so that
// a thousand ledgers do not cost a thousand round trips and commits.
package convoy

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"
)

// maxGroup bounds how many calls travel together.
const maxGroup = 256

// ErrClosed is the result of a call after Close.
var ErrClosed = errors.New("the store is closed")

// A Call is one request in a group. Whoever sends the group sets its result.
type Call[Request, Answer any] struct {
	Request Request
	Answer  Answer
	Err     error

	ctx  context.Context
	done chan struct{}
}

// A Convoy has a few lanes. A call takes a free one at once, with no timer, and
// those that find none form the next group.
type Convoy[Request, Answer any] struct {
	send    func(context.Context, []*Call[Request, Answer])
	life    context.Context
	end     context.CancelFunc
	drivers sync.WaitGroup

	mu      sync.Mutex
	free    int // lanes
	waiting []*Call[Request, Answer]
}

// New returns a convoy that makes up to lanes calls of send at a time. The
// context of each ends when all of its callers have given up, or at Close.
func New[Request, Answer any](lanes int, send func(context.Context, []*Call[Request, Answer])) *Convoy[Request, Answer] {
	c := &Convoy[Request, Answer]{send: send, free: lanes}
	c.life, c.end = context.WithCancel(context.Background())
	return c
}

// Do blocks until a request that was sent after the call is answered, or ctx
// ends. In that case the request may still be in use, and may yet take effect.
func (c *Convoy[Request, Answer]) Do(ctx context.Context, request Request) (none Answer, err error) {
	call := &Call[Request, Answer]{Request: request, ctx: ctx, done: make(chan struct{})}
	if err := c.board(call); err != nil {
		return none, err
	}
	select {
	case <-call.done:
		return call.Answer, call.Err
	case <-ctx.Done():
		return none, ctx.Err()
	}
}

func (c *Convoy[Request, Answer]) board(call *Call[Request, Answer]) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.life.Err() != nil {
		return ErrClosed
	}
	c.waiting = append(c.waiting, call)
	if c.free > 0 {
		c.free--
		c.drivers.Go(c.drive)
	}
	return nil
}

func (c *Convoy[Request, Answer]) drive() {
	for group := c.take(); group != nil; group = c.take() {
		group = slices.DeleteFunc(group, func(call *Call[Request, Answer]) bool { return call.ctx.Err() != nil })
		if len(group) > 0 {
			c.dispatch(group)
		}
	}
}

// take returns the next group, or frees the lane and returns nil.
func (c *Convoy[Request, Answer]) take() (group []*Call[Request, Answer]) {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case len(c.waiting) == 0:
		c.free++
	case len(c.waiting) <= maxGroup:
		group, c.waiting = c.waiting, nil
	default:
		group, c.waiting = c.waiting[:maxGroup], c.waiting[maxGroup:]
	}
	return group
}

func (c *Convoy[Request, Answer]) dispatch(group []*Call[Request, Answer]) {
	ctx, cancel := withLastDeadline(c.life, group)
	defer cancel()
	// Until the first caller gives up, the others need no watching.
	defer context.AfterFunc(group[0].ctx, func() {
		for _, call := range group[1:] {
			select {
			case <-call.ctx.Done():
			case <-ctx.Done():
			}
		}
		cancel()
	})()
	c.send(ctx, group)
	for _, call := range group {
		close(call.done)
	}
}

// withLastDeadline is for clients such as go-redis, which heed only a deadline once they have sent a request.
func withLastDeadline[Request, Answer any](ctx context.Context, group []*Call[Request, Answer]) (context.Context, context.CancelFunc) {
	var last time.Time
	for _, call := range group {
		deadline, bounded := call.ctx.Deadline()
		if !bounded {
			return context.WithCancel(ctx)
		}
		if deadline.After(last) {
			last = deadline
		}
	}
	return context.WithDeadline(ctx, last)
}

// Close cuts short what is under way, and waits for it.
func (c *Convoy[Request, Answer]) Close() {
	c.mu.Lock()
	c.end()
	c.mu.Unlock()
	c.drivers.Wait()
}
