package lock

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/ticketlock/ticketlock/lock/driver"
)

// Client is a program's connection to a backend. It is safe for concurrent use,
// and is fastest when the whole program shares one.
type Client struct {
	config
	backend driver.Backend
	note    []byte // says who we are in every claim

	life    context.Context // ends at Close
	end     context.CancelCauseFunc
	workers sync.WaitGroup
	closing func() error
	writers writerGates
	seats   *seats
	unfreed error // why the last lease's claims may remain; read once the workers are done

	// mu guards the fields below, and all lines, claims, holds and leases. No I/O
	// is done under it.
	mu      sync.Mutex
	lease   *lease // the latest, which may be lost
	lines   map[lineKey]*line
	terms   map[string]*claim // our claims that lead an election, by its name
	private uint64            // counts private lines
	failure error             // the backend's last failure, until it next succeeds
	busy    busyHints
}

// New opens a lease on the backend and keeps one open until Close. The context
// bounds only the opening. The client takes over the backend, and closes it
// even if New fails.
func New(ctx context.Context, backend driver.Backend, options ...Option) (*Client, error) {
	if backend == nil {
		return nil, fmt.Errorf("%w backend: it is nil", ErrInvalid)
	}
	config, err := newConfig(options)
	if err != nil {
		return nil, errors.Join(err, backend.Close())
	}
	if config.listOnly {
		backend = listOnly{backend}
	}
	c := &Client{
		config:  config,
		backend: backend,
		note:    owner{Label: config.label}.note(),
		seats:   newSeats(),
		lines:   make(map[lineKey]*line),
		terms:   make(map[string]*claim),
	}
	c.life, c.end = context.WithCancelCause(context.Background())
	c.closing = sync.OnceValue(c.close)
	if c.lazy {
		c.lease = c.noLease()
		c.workers.Go(func() { c.keepLeases(c.nextLease(timing{c.ttl})) })
		return c, nil
	}
	first, err := c.openLease(ctx)
	if err != nil {
		c.end(ErrClosed)
		return nil, errors.Join(openFailure(ctx, err), backend.Close())
	}
	c.workers.Go(func() { c.keepLeases(first) })
	return c, nil
}

func openFailure(ctx context.Context, err error) error {
	switch {
	case errors.Is(err, ErrRefused):
		return fmt.Errorf("open lease: %w", err)
	case ctx.Err() != nil:
		return fmt.Errorf("open lease: %w: %w", ended(ctx), unavailable(err))
	}
	return fmt.Errorf("open lease: %w", unavailable(err))
}

// Close fails all waiters with [ErrClosed], ends all holds with both ErrClosed
// and [ErrLost], and frees their locks at once: stop work under them first. If
// the backend does not confirm that, Close fails with [ErrUnavailable], and they
// are freed when the lease expires.
func (c *Client) Close() error { return c.closing() }

func (c *Client) close() error {
	c.mu.Lock()
	c.end(ErrClosed)
	c.failWaiters(ErrClosed)
	c.mu.Unlock()
	c.workers.Wait()
	return errors.Join(c.unfreed, c.backend.Close())
}

// TTL is the length of lease that the backend granted.
func (c *Client) TTL() time.Duration { return c.timing().ttl }

// RequestedTTL is the length of lease that the client asks for.
func (c *Client) RequestedTTL() time.Duration { return c.ttl }

// Margin is how long a holder has to stop: the time between the end of a hold's
// context for want of a renewal and the earliest grant to someone else.
func (c *Client) Margin() time.Duration { return c.timing().margin() }

// Err returns nil while the client has a lease and its last write or renewal
// succeeded, and otherwise the reason. It does no I/O.
func (c *Client) Err() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case c.life.Err() != nil:
		return ErrClosed
	case c.failure != nil || !c.lease.alive(time.Now()):
		return unavailable(c.failure)
	}
	return nil
}

func (c *Client) timing() timing {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.lease.timing
}

// keepLeases replaces each lease when it is lost, until Close.
func (c *Client) keepLeases(l *lease) {
	for ; l != nil; l = c.nextLease(l.timing) {
		l.keep()
		if c.life.Err() == nil {
			lost := l
			c.workers.Go(func() { _ = lost.retire() }) // its holders have been told
		} else if err := l.retire(); err != nil {
			c.unfreed = fmt.Errorf("close: locks stay held until their lease expires: %w", err)
		}
	}
}

// nextLease retries opening a lease until it has one, or returns nil at Close.
func (c *Client) nextLease(t timing) *lease {
	for pause := t.retryAfter(); sleep(c.life, pause/2+rand.N(pause/2)); pause = min(2*pause, t.renewEvery(), time.Second) {
		l, err := c.openLease(c.life)
		if err == nil {
			return l
		}
		c.report("cannot open a lease", err)
		if errors.Is(err, ErrRefused) {
			c.mu.Lock()
			c.failWaiters(err)
			c.mu.Unlock()
		}
	}
	return nil
}

// adopt makes l the lease of new claims, and lets those who waited for one go on.
func (c *Client) adopt(l *lease) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.lease, c.failure = l, nil
	for _, ln := range c.lines {
		ln.update()
	}
}

// failWaiters needs the client's mutex.
func (c *Client) failWaiters(err error) {
	for _, ln := range c.lines {
		ln.fail(err)
		ln.update()
	}
}

// report records how a background call went, and logs the first failure in a row.
func (c *Client) report(problem string, err error) {
	c.mu.Lock()
	first := err != nil && c.failure == nil && c.life.Err() == nil
	c.failure = err
	c.mu.Unlock()
	if first {
		c.log.Warn(problem, "error", err)
	}
}

// announceLoss logs and traces holds that have just been lost. The mutex must not be held.
func (c *Client) announceLoss(holds []*Hold) {
	for _, h := range holds {
		if isHostName(h.Name()) {
			continue
		}
		c.log.Warn("lock lost", "name", h.Name(), "token", h.token, "cause", h.lost)
		if c.trace != nil {
			c.trace.Lost(h.Name())
		}
	}
}
