package sql

import (
	"context"
	"sync"
	"time"

	"github.com/ticketlock/ticketlock/internal/sleep"
)

// connections shares one kept connection among all of a lease's calls and its
// listener. A call that finds it busy may also ask the pool for a spare, and takes
// whichever comes first. So a full server or an exhausted pool only slows the lease.
type connections struct {
	backend *Backend
	// patience is how long a call waits before it asks for a spare, and how long a
	// statement may run on after its caller has gone: cutting it off costs the connection.
	patience time.Duration

	kept      chan *session // has the kept session while it is idle, or nil if there is none yet
	wantSpare chan struct{} // to lendSpares
	spare     chan *session // from lendSpares

	mu        sync.Mutex
	waiting   int                // calls that wait for a session
	interrupt context.CancelFunc // makes the listener give the kept session back
}

func newConnections(b *Backend, patience time.Duration) *connections {
	c := &connections{
		backend: b, patience: patience, interrupt: func() {},
		kept: make(chan *session, 1), wantSpare: make(chan struct{}), spare: make(chan *session),
	}
	c.kept <- nil
	return c
}

// run runs op on the kept session or a spare. It returns soon after ctx ends.
func (c *connections) run(ctx context.Context, op operation) error {
	s, isKept, err := c.take(ctx)
	if err != nil {
		return err
	}
	running, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer cancel()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(c.patience, cancel) })()
	if isKept {
		return c.runOnKept(ctx, s, func(s *session) error { return op(running, s) })
	}
	defer s.close()
	return op(running, s)
}

func (c *connections) take(ctx context.Context) (s *session, isKept bool, err error) {
	if err := ctx.Err(); err != nil {
		return nil, false, err
	}
	select {
	case s := <-c.kept:
		return s, true, nil
	default:
	}
	delay := c.patience
	if c.addWaiting(1) > 2 {
		delay = 0 // one connection cannot keep up
	}
	defer c.addWaiting(-1)
	overdue := time.NewTimer(delay)
	defer overdue.Stop()
	var ask chan struct{} // nil, and so never ready, until the call is overdue
	for {
		select {
		case s := <-c.kept:
			return s, true, nil
		case s := <-c.spare:
			return s, false, nil
		case <-overdue.C:
			ask = c.wantSpare
		case ask <- struct{}{}:
		case <-ctx.Done():
			return nil, false, ctx.Err()
		}
	}
}

func (c *connections) addWaiting(n int) int {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.waiting += n; c.waiting > 0 {
		c.interrupt()
	}
	return c.waiting
}

// recall makes the listener give the kept session back, if it has it.
func (c *connections) recall() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.interrupt()
}

// runOnKept takes what was received from c.kept, connects if that is nil, and puts it back afterwards.
func (c *connections) runOnKept(ctx context.Context, s *session, use func(*session) error) (err error) {
	defer func() { c.kept <- s }()
	if s == nil {
		if s, err = c.backend.connect(ctx); err != nil {
			return err
		}
		s.kept = true
	}
	if err = use(s); s.failed {
		s.close()
		s = nil
	}
	return err
}

// whileIdle runs op on the kept session, with a context that ends when a call wants it.
func (c *connections) whileIdle(ctx context.Context, op operation) error {
	select {
	case s := <-c.kept:
		idle, cancel := context.WithCancel(ctx)
		defer cancel()
		c.mu.Lock()
		c.interrupt = cancel
		c.mu.Unlock()
		c.addWaiting(0) // a call may be waiting already
		return c.runOnKept(ctx, s, func(s *session) error { return op(idle, s) })
	case <-ctx.Done():
		return ctx.Err()
	}
}

// lendSpares gets connections from the pool for the calls that ask, one at a
// time, until ctx ends. It gives each attempt the time limit.
func (c *connections) lendSpares(ctx context.Context, limit time.Duration) {
	for {
		select {
		case <-c.wantSpare:
		case <-ctx.Done():
			return
		}
		attempt, cancel := context.WithTimeout(ctx, limit)
		s, err := c.backend.connect(attempt)
		cancel()
		if err != nil {
			sleep.For(ctx, 4*c.patience) // the server may be full
			continue
		}
		select {
		case c.spare <- s:
		default:
			s.close() // the call has had the kept session meanwhile
		}
	}
}

// close waits for the kept session and gives it up. Later calls wait until their context ends.
func (c *connections) close() {
	if s := <-c.kept; s != nil {
		s.close()
	}
}
