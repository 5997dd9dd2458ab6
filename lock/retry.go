package lock

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/ticketlock/ticketlock/lock/driver"
)

// call is a request to the backend that is safe to repeat, even under another lease.
type call func(ctx context.Context, remote driver.Lease) error

// retry repeats a call of a round trip or a few until the backend answers it.
// It gives up with ErrUnavailable when a lease's length has passed.
func (c *Client) retry(ctx context.Context, f call) error {
	return c.retryWithin(ctx, c.timing().callWithin(), f)
}

// retryWithin is retry with another limit on each call.
func (c *Client) retryWithin(ctx context.Context, limit time.Duration, f call) error {
	t, start := c.timing(), time.Now()
	for {
		err := c.callOnce(ctx, limit, f)
		switch {
		case err == nil, errors.Is(err, ErrRefused), errors.Is(err, driver.ErrConflict):
			return err
		case c.life.Err() != nil:
			return ErrClosed
		case ctx.Err() != nil:
			return ended(ctx)
		case time.Since(start) >= t.ttl:
			return unavailable(err)
		case !sleep(ctx, t.retryAfter()):
			return fmt.Errorf("%w: %w", ended(ctx), unavailable(err))
		}
	}
}

// follow tracks something on the server through any outage. It calls read, which
// returns a call that blocks until there is news, or nil when it is done. It reads
// again after that call, whether it succeeded or not, and at least once a lease.
func (c *Client) follow(ctx context.Context, read func() (awaitNews call, err error)) error {
	for {
		awaitNews, err := read()
		if errors.Is(err, ErrUnavailable) && ctx.Err() == nil {
			continue
		}
		if err != nil || awaitNews == nil {
			return err
		}
		t := c.timing()
		switch err := c.callOnce(ctx, t.ttl, awaitNews); {
		case errors.Is(err, ErrRefused):
			return err
		case err != nil && !sleep(ctx, t.retryAfter()):
			return ended(ctx)
		}
	}
}

// callOnce makes a call under the current lease, for no longer than limit or that lease lasts.
func (c *Client) callOnce(ctx context.Context, limit time.Duration, f call) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	c.mu.Lock()
	l, failure := c.lease, c.failure
	c.mu.Unlock()
	if l.ctx.Err() != nil {
		return errors.Join(errors.New("no lease"), failure)
	}

	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	defer context.AfterFunc(l.ctx, cancel)()
	err := f(ctx, l.remote)
	if errors.Is(err, driver.ErrExpired) {
		l.Expired()
	}
	return err
}

// sleep reports whether the whole time passed before the context ended.
func sleep(ctx context.Context, d time.Duration) bool {
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-timer.C:
		return ctx.Err() == nil
	case <-ctx.Done():
		return false
	}
}
