package lock

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ticketlock/ticketlock/lock/driver"
)

var (
	errNotRenewed = fmt.Errorf("%w: its lease was not renewed in time", ErrLost)
	errExpired    = fmt.Errorf("%w: the server ended its lease", ErrLost)
	errBroken     = fmt.Errorf("%w: it was broken", ErrLost)
	errRemoved    = fmt.Errorf("%w: its claim was removed from the server", ErrLost)
	errInDoubt    = fmt.Errorf("%w: the backend failed while it was joining", ErrLost)
	errClosed     = fmt.Errorf("%w: %w", ErrLost, ErrClosed)
)

// closeWithin bounds the goodbye to a server that may be gone.
const closeWithin = 2 * time.Second

// lease is the client's side of a [driver.Lease]. Once lost it stays lost.
type lease struct {
	timing
	client *Client
	remote driver.Lease

	ctx      context.Context // ends when the lease is lost
	end      context.CancelCauseFunc
	opened   time.Time
	deadline atomic.Int64 // when holds must end, as a duration since opened
	workers  sync.WaitGroup
	vacant   chan struct{} // closed when the lease is lost and its last hold unlocked

	// Guarded by the client's mutex.
	ids    idSource
	claims map[string]*claim
	holds  int
	outbox outbox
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

// remaining is the time until holds must end. Grants look at the clock
// themselves, because after a pause they may run before the timer does.
func (l *lease) remaining(now time.Time) time.Duration {
	return time.Duration(l.deadline.Load()) - now.Sub(l.opened)
}

func (l *lease) alive(now time.Time) bool { return l.remaining(now) > 0 && l.ctx.Err() == nil }

func (l *lease) extend(since time.Time) {
	deadline := since.Sub(l.opened) + l.ttl - l.margin()
	l.deadline.Store(max(l.deadline.Load(), int64(deadline)))
}

// keep returns when the lease is lost. It does no I/O itself, so no call that hangs can delay the loss.
func (l *lease) keep() {
	l.workers.Go(l.renewRegularly)
	expiry := time.NewTimer(l.remaining(time.Now()))
	defer expiry.Stop()
	for {
		select {
		case <-l.ctx.Done():
			return
		case <-l.client.life.Done():
			l.lose(errClosed)
		case <-expiry.C:
			if left := l.remaining(time.Now()); left > 0 {
				expiry.Reset(left)
			} else {
				l.lose(errNotRenewed)
			}
		}
	}
}

func (l *lease) renewRegularly() {
	for due := time.Now().Add(l.renewEvery()); sleep(l.ctx, time.Until(due)); {
		err := l.renew()
		l.report("cannot renew the lease", err)
		if err != nil {
			due = time.Now().Add(l.retryAfter())
			continue
		}
		due = time.Now().Add(l.renewEvery())
		l.reconcile()
	}
}

func (l *lease) renew() error {
	ctx, cancel := context.WithTimeout(l.ctx, l.renewWithin())
	defer cancel()
	since, err := l.remote.Renew(ctx)
	if err == nil && l.alive(time.Now()) { // a reply that comes too late revives nothing
		l.extend(since)
	}
	return err
}

// report passes on how a call went, unless the lease is past caring.
func (l *lease) report(problem string, err error) {
	if errors.Is(err, driver.ErrExpired) {
		l.Expired()
	} else if l.ctx.Err() == nil {
		l.client.report(problem, err)
	}
}

// reconcile compares our claims with the server's. It sweeps away those that
// landed after we gave up on them, and revokes those broken or removed by others.
func (l *lease) reconcile() {
	expected := l.confirmedClaims()
	ctx, cancel := context.WithTimeout(l.ctx, l.renewWithin())
	defer cancel()
	stakes, err := l.remote.Claims(ctx)
	if err != nil {
		l.report("cannot list the lease's claims", err)
		return
	}
	for _, stake := range stakes {
		delete(expected, stake.ID)
		if stake.Broken {
			l.Broken(stake.ID)
		}
		l.sweep(stake)
	}
	for id := range expected {
		l.revoke(id, errRemoved)
	}
}

func (l *lease) confirmedClaims() map[string]struct{} {
	l.client.mu.Lock()
	defer l.client.mu.Unlock()
	ids := make(map[string]struct{}, len(l.claims))
	for id, cl := range l.claims {
		if cl.state == queued || cl.state == held {
			ids[id] = struct{}{}
		}
	}
	return ids
}

func (l *lease) sweep(stake driver.Stake) {
	l.client.mu.Lock()
	defer l.client.mu.Unlock()
	if l.claims[stake.ID] == nil {
		stray := l.newClaim(stake.Name, stake.ID)
		stray.state = joining
		stray.leave()
	}
}

// Expired implements [driver.Owner].
func (l *lease) Expired() { l.lose(errExpired) }

// Broken implements [driver.Owner].
func (l *lease) Broken(id string) { l.revoke(id, errBroken) }

// Revoked implements [driver.Owner].
func (l *lease) Revoked(id string, cause error) { l.revoke(id, fmt.Errorf("%w: %w", ErrLost, cause)) }

func (l *lease) revoke(id string, cause error) {
	var lost []*Hold
	l.client.mu.Lock()
	if cl := l.claims[id]; cl != nil && l.ctx.Err() == nil {
		lost = cl.revoke(cause)
	}
	l.client.mu.Unlock()
	l.client.announce(lost, cause)
}

// lose ends every hold. Waiters stay in their lines, to claim again on the next lease.
func (l *lease) lose(cause error) {
	var lost []*Hold
	l.client.mu.Lock()
	if l.ctx.Err() != nil {
		l.client.mu.Unlock()
		return
	}
	l.end(cause)
	for _, cl := range l.claims {
		lost = append(lost, cl.endHolds(cause)...)
		cl.quitLine()
	}
	l.noteVacancy()
	l.client.mu.Unlock()
	if !errors.Is(cause, ErrClosed) {
		l.client.log.Warn("lease lost", "cause", cause)
	}
	l.client.announce(lost, cause)
}

func (c *Client) announce(lost []*Hold, cause error) {
	for _, h := range lost {
		c.log.Warn("lock lost", "name", h.name, "token", h.token, "cause", cause)
		if c.trace != nil {
			c.trace.Lost(h.name)
		}
	}
}

// noteVacancy closes vacant at most once, since a lost lease gains no holds.
func (l *lease) noteVacancy() {
	if l.holds == 0 && l.ctx.Err() != nil {
		close(l.vacant)
	}
}

// retire closes a lost lease, which frees its claims: so first the holders get their margin to stop in.
func (l *lease) retire() {
	margin := time.NewTimer(l.margin())
	defer margin.Stop()
	select {
	case <-l.vacant:
	case <-margin.C:
	case <-l.client.life.Done():
	}
	ctx, cancel := context.WithTimeout(context.Background(), min(closeWithin, l.ttl))
	defer cancel()
	if err := l.remote.Close(ctx); err != nil {
		l.client.log.Debug("lease left to expire", "error", err)
	}
	l.workers.Wait()
}
