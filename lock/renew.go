package lock

import (
	"context"
	"time"

	"github.com/ticketlock/ticketlock/lock/driver"
)

// renewRegularly moves the deadline on, and checks the claims, until the lease is lost.
func (l *lease) renewRegularly() {
	first := min(l.renewEvery(), l.remaining()-l.renewWithin()) // opening may have used up most of the lease
	for due := time.Now().Add(first); sleep(l.ctx, time.Until(due)); {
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

// reconcile compares our claims with the server's. It sweeps away those that
// landed after we gave up on them, and revokes those broken or removed by others.
func (l *lease) reconcile() {
	missing := l.joinedClaims() // before the listing, which must then have them all
	ctx, cancel := context.WithTimeout(l.ctx, l.renewWithin())
	defer cancel()
	stakes, err := l.remote.Claims(ctx)
	if err != nil {
		l.report("cannot list the lease's claims", err)
		return
	}
	for _, stake := range stakes {
		delete(missing, stake.ID)
		if stake.Broken {
			l.Broken(stake.ID)
		}
		l.sweep(stake)
	}
	for id := range missing {
		l.Revoked(id, errRemoved)
	}
}

// joinedClaims returns the ids of the claims that should be on the server.
func (l *lease) joinedClaims() map[string]struct{} {
	l.client.mu.Lock()
	defer l.client.mu.Unlock()
	ids := make(map[string]struct{}, len(l.claims))
	for id, cl := range l.claims {
		if cl.state == queued || cl.state == held || cl.state == draining {
			ids[id] = struct{}{}
		}
	}
	return ids
}

// sweep removes a claim that the server has and we do not, by way of a line with no waiters.
func (l *lease) sweep(stake driver.Stake) {
	l.client.mu.Lock()
	defer l.client.mu.Unlock()
	if l.claims[stake.ID] == nil && l.ctx.Err() == nil {
		stray := newClaim(l.client.lineFor(request{name: stake.Name, private: true}), l, stake.ID)
		stray.moveTo(joining)
		stray.leave()
	}
}
