package lock

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/ticketlock/ticketlock/lock/driver"
)

// question is a call to the backend that is safe to repeat.
type question[T any] func(ctx context.Context, remote driver.Lease) (T, error)

// ask makes a call of one round trip or a few. See [persist].
func ask[T any](ctx context.Context, c *Client, q question[T]) (T, error) {
	return persist(ctx, c, c.timing().callWithin(), q)
}

// tell is [ask] for a call that returns only an error.
func tell(ctx context.Context, c *Client, call func(context.Context, driver.Lease) error) error {
	_, err := ask(ctx, c, func(ctx context.Context, remote driver.Lease) (struct{}, error) {
		return struct{}{}, call(ctx, remote)
	})
	return err
}

// persist repeats a call, each time within limit, across failures and leases.
// It gives up with ErrUnavailable when a lease's length has passed.
func persist[T any](ctx context.Context, c *Client, limit time.Duration, q question[T]) (answer T, err error) {
	t, start := c.timing(), time.Now()
	for {
		answer, err = attempt(ctx, c, limit, q)
		switch {
		case err == nil, errors.Is(err, ErrRefused), errors.Is(err, driver.ErrConflict):
			return answer, err
		case c.life.Err() != nil:
			return answer, ErrClosed
		case ctx.Err() != nil:
			return answer, ended(ctx)
		case time.Since(start) >= t.ttl:
			return answer, unavailable(err)
		case !sleep(ctx, t.retryAfter()):
			return answer, fmt.Errorf("%w: %w", ended(ctx), unavailable(err))
		}
	}
}

func attempt[T any](ctx context.Context, c *Client, limit time.Duration, q question[T]) (answer T, err error) {
	if err := ctx.Err(); err != nil {
		return answer, err
	}
	c.mu.Lock()
	l, failure := c.lease, c.failure
	c.mu.Unlock()
	if l.ctx.Err() != nil {
		return answer, errors.Join(errors.New("no lease"), failure)
	}

	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	defer context.AfterFunc(l.ctx, cancel)()
	if answer, err = q(ctx, l.remote); errors.Is(err, driver.ErrExpired) {
		l.Expired()
	}
	return answer, err
}

// await makes a blocking call. Its caller must look again whenever it returns
// nil, which it also does after a failure, and at least once a lease.
func await(ctx context.Context, c *Client, block func(context.Context, driver.Lease) error) error {
	t := c.timing()
	_, err := attempt(ctx, c, t.ttl, func(ctx context.Context, remote driver.Lease) (struct{}, error) {
		return struct{}{}, block(ctx, remote)
	})
	switch {
	case errors.Is(err, ErrRefused):
		return err
	case err != nil && !sleep(ctx, t.retryAfter()):
		return ended(ctx)
	}
	return nil
}

// outlast repeats a read through any outage, for a caller that is waiting anyway.
func outlast[T any](ctx context.Context, read func(context.Context) (T, error)) (T, error) {
	for {
		answer, err := read(ctx)
		if !errors.Is(err, ErrUnavailable) || ctx.Err() != nil {
			return answer, err
		}
	}
}
