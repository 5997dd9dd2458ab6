package lock

import (
	"context"
	"errors"
	"time"

	"github.com/ticketlock/ticketlock/lock/driver"
)

// startWatching follows a queued claim until it is admitted or withdrawn. It needs the client's mutex.
func (cl *claim) startWatching(waitFor []driver.Claim) {
	ctx, cancel := context.WithCancel(cl.lease.ctx)
	cl.unwatch = cancel
	cl.lease.workers.Go(func() {
		defer cancel()
		for ctx.Err() == nil {
			var err error
			if waitFor, err = cl.look(ctx, waitFor); err != nil && ctx.Err() == nil {
				cl.lookFailed(err)
				sleep(ctx, cl.lease.retryAfter())
			}
		}
	})
}

// look waits for a change, reads the queue, and returns what to wait for next.
// Reading again, rather than reasoning from the change, proves that our own claim still stands.
func (cl *claim) look(ctx context.Context, waitFor []driver.Claim) ([]driver.Claim, error) {
	l := cl.lease
	if !l.alive(time.Now()) { // nothing can be admitted any more
		l.lose(errNotRenewed)
		return nil, nil
	}
	if len(waitFor) > 0 {
		if err := l.remote.Await(ctx, cl.name, waitFor); err != nil {
			return nil, err
		}
	}
	bounded, cancel := context.WithTimeout(ctx, l.callWithin())
	defer cancel()
	ahead, err := l.remote.Ahead(bounded, cl.name, cl.id)
	if err != nil {
		return nil, err
	}

	l.client.mu.Lock()
	defer l.client.mu.Unlock()
	if !cl.waiting() {
		return nil, nil
	}
	return cl.judge(ahead), nil
}

func (cl *claim) waiting() bool { return cl.state == queued && cl.line != nil }

func (cl *claim) lookFailed(err error) {
	l := cl.lease
	switch {
	case errors.Is(err, driver.ErrGone):
		l.revoke(cl.id, errRemoved)
	case errors.Is(err, ErrRefused):
		l.client.mu.Lock()
		defer l.client.mu.Unlock()
		if cl.waiting() {
			cl.line.fail(err)
		}
	default:
		l.report("cannot watch a queue", err)
	}
}
