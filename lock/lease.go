package lock

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ticketlock/ticketlock/lock/driver"
)

// closeWithin bounds the goodbye to a server that may be gone.
const closeWithin = 2 * time.Second

// lease is the client's side of a [driver.Lease]. It is opened, kept until it is
// lost, and then retired. Once lost it stays lost, and the client opens another.
//
// The server keeps a lease for a TTL from the moment that Open or Renew vouches
// for. Our deadline is a margin earlier. No hold is granted after the deadline,
// and none outlasts it, so every hold ends before the server can free its claim.
type lease struct {
	timing
	client *Client
	remote driver.Lease

	ctx      context.Context // ends when the lease is lost
	end      context.CancelCauseFunc
	opened   time.Time
	deadline atomic.Int64 // as a duration since opened
	calls    atomic.Pointer[callLimit]
	workers  sync.WaitGroup
	vacant   chan struct{} // closed when the lease is lost and its last hold unlocked

	// Guarded by the client's mutex.
	ids       idSource
	claims    map[string]*claim
	holds     int
	outbox    outbox
	abandoned int // how many claims it had when it was lost
}

// openLease starts a lease and makes it the client's. If opening used up much of
// it, as when a backend first creates its tables, it is traded for a fresh one.
func (c *Client) openLease(ctx context.Context) (*lease, error) {
	ctx, cancel := context.WithTimeout(ctx, min(max(c.ttl, DefaultTTL), 3*DefaultTTL))
	defer cancel()
	l, err := c.newLease(ctx)
	if err == nil && time.Since(l.opened) > l.renewWithin() {
		l.end(errNotRenewed)
		_ = l.remote.Close(ctx) // it has no claims, and would expire anyway
		l, err = c.newLease(ctx)
	}
	if err != nil {
		return nil, err
	}
	l.workers.Go(l.commitGroups)
	l.workers.Go(l.renewRegularly)
	c.adopt(l)
	c.log.Debug("lease opened", "ttl", l.ttl)
	return l, nil
}

func (c *Client) newLease(ctx context.Context) (*lease, error) {
	l := &lease{
		client: c,
		opened: time.Now(), // the server's countdown cannot start earlier
		vacant: make(chan struct{}),
		ids:    newIDSource(),
		claims: make(map[string]*claim),
		outbox: outbox{ready: make(chan struct{}, 1)},
	}
	l.ctx, l.end = context.WithCancelCause(context.Background())
	remote, err := c.backend.Open(ctx, c.ttl, l)
	if err != nil {
		l.end(err)
		return nil, err
	}
	l.remote, l.ttl = remote, remote.TTL()
	l.extend(l.opened)
	return l, nil
}

// noLease stands in for a lease until the first is open. It is lost from the start.
func (c *Client) noLease() *lease {
	l := &lease{timing: timing{c.ttl}, client: c}
	l.ctx, l.end = context.WithCancelCause(context.Background())
	l.end(errNotRenewed)
	return l
}

// remaining is the time until the deadline.
func (l *lease) remaining() time.Duration {
	return time.Duration(l.deadline.Load()) - time.Since(l.opened)
}

// alive looks at the clock itself, because after a pause its caller may run before keep does.
func (l *lease) alive(now time.Time) bool {
	return now.Sub(l.opened) < time.Duration(l.deadline.Load()) && l.ctx.Err() == nil
}

func (l *lease) extend(since time.Time) {
	deadline := since.Sub(l.opened) + l.ttl - l.margin()
	l.deadline.Store(max(l.deadline.Load(), int64(deadline)))
}

// callLimit is the time limit of the round trips that began at about one moment.
type callLimit struct {
	began  time.Time
	ctx    context.Context
	cancel context.CancelFunc // never needed: ctx ends soon, and others may be using it
}

// callContext ends with the lease, or when a round trip that begins now has taken too
// long. Calls share one for a moment, which spares each of them a timer of its own.
func (l *lease) callContext() context.Context {
	limit := l.calls.Load()
	if limit == nil || time.Since(limit.began) > l.callWithin()/64 {
		limit = &callLimit{began: time.Now()}
		limit.ctx, limit.cancel = context.WithTimeout(l.ctx, l.callWithin())
		l.calls.Store(limit)
	}
	return limit.ctx
}

// keep returns when the lease is lost. It does no I/O, so no call that hangs can delay the loss.
func (l *lease) keep() {
	expiry := time.NewTimer(l.remaining())
	defer expiry.Stop()
	for {
		select {
		case <-l.ctx.Done():
			return
		case <-l.client.life.Done():
			l.lose(errClosed)
		case <-expiry.C:
			if left := l.remaining(); left > 0 {
				expiry.Reset(left)
			} else {
				l.lose(errNotRenewed)
			}
		}
	}
}

// Expired implements [driver.Owner].
func (l *lease) Expired() { l.lose(errExpired) }

// Broken implements [driver.Owner].
func (l *lease) Broken(id string) { l.Revoked(id, errBroken) }

// Revoked implements [driver.Owner].
func (l *lease) Revoked(id string, cause error) {
	var ended []*Hold
	l.client.mu.Lock()
	if cl := l.claims[id]; cl != nil {
		ended = cl.onRevoked(cause)
	}
	l.client.mu.Unlock()
	l.client.announceLoss(ended)
}

// lose ends the lease, and with it every claim and hold.
func (l *lease) lose(cause error) {
	var ended []*Hold
	l.client.mu.Lock()
	if l.ctx.Err() != nil {
		l.client.mu.Unlock()
		return
	}
	l.end(cause)
	l.abandoned = len(l.claims)
	for _, cl := range l.claims {
		ended = append(ended, cl.onLeaseLost(cause)...)
	}
	l.signalIfVacant()
	l.client.mu.Unlock()
	if !errors.Is(cause, ErrClosed) {
		l.client.log.Warn("lease lost", "cause", cause)
	}
	l.client.announceLoss(ended)
}

// signalIfVacant closes vacant at most once, since a lost lease gains no holds.
func (l *lease) signalIfVacant() {
	if l.holds == 0 && l.ctx.Err() != nil {
		close(l.vacant)
	}
}

// retire closes a lost lease. That frees its claims, so first their holders get
// the margin to stop in. It fails if claims may be left until the lease expires.
func (l *lease) retire() error {
	margin := time.NewTimer(l.margin())
	defer margin.Stop()
	select {
	case <-l.vacant:
	case <-margin.C:
	case <-l.client.life.Done():
	}
	ctx, cancel := context.WithTimeout(context.Background(), min(closeWithin, l.ttl))
	defer cancel()
	err := l.remote.Close(ctx)
	l.workers.Wait()
	if err == nil {
		return nil
	}
	l.client.log.Debug("lease left to expire", "error", err)
	l.client.mu.Lock()
	defer l.client.mu.Unlock()
	if l.abandoned == 0 || errors.Is(err, driver.ErrExpired) {
		return nil
	}
	return unavailable(err)
}

// report records how a background call went, unless the lease is past caring.
func (l *lease) report(problem string, err error) {
	if errors.Is(err, driver.ErrExpired) {
		l.Expired()
	} else if l.ctx.Err() == nil {
		l.client.report(problem, err)
	}
}
