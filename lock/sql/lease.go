package sql

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ticketlock/ticketlock/lock/driver"
	"github.com/ticketlock/ticketlock/lock/internal/expiry"
)

// lease is a row of ticketlock_leases. It can be renewed, and its claims count,
// until that row is deleted. The row's lock decides between a deletion and a
// renewal in flight, so both cannot succeed.
type lease struct {
	backend     *Backend
	id          leaseID
	ttl         time.Duration
	connections *connections
	watches     *watches
	others      expiry.Tracker[leaseID] // the leases that we have seen
	server      atomic.Pointer[server]  // as last checked

	life    context.Context // ends at Close
	end     context.CancelFunc
	closed  atomic.Bool
	workers sync.WaitGroup

	mu       sync.Mutex
	renewed  time.Time // what Renew last returned
	verified leaseID   // the latest [history.Pause] since which Claims has answered
}

func newLease(b *Backend, ttl time.Duration) *lease {
	l := &lease{backend: b, ttl: ttl, watches: newWatches(), renewed: time.Now()}
	l.connections = newConnections(b, min(ttl/20, 250*time.Millisecond))
	l.life, l.end = context.WithCancel(context.Background())
	return l
}

func (l *lease) open(ctx context.Context) error {
	if err := l.connections.run(ctx, l.register); err != nil {
		return err
	}
	l.workers.Go(func() { l.connections.lendSpares(l.life, l.callLimit()) })
	l.workers.Go(l.poll)
	l.workers.Go(l.listen)
	l.workers.Go(l.tidyRegularly)
	return nil
}

// register makes sure that locks can work on the server, and inserts the lease's row.
func (l *lease) register(ctx context.Context, s *session) error {
	if err := s.checkSettings(ctx); err != nil {
		return err
	}
	if err := s.ensureSchema(ctx); err != nil {
		return err
	}
	if err := s.checkRelease(ctx); err != nil {
		return err
	}
	if err := l.checkHistory(ctx, s); err != nil {
		return err
	}
	known := l.server.Load()
	if known.Replicated || known.Forgetful {
		l.ttl = min(l.ttl, l.backend.maxTTL)
	}
	l.verified = known.Pause
	_, err := l.observeLapsed(ctx, s) // so that short-lived clients also help to end them
	if err == nil {
		l.id, err = s.insertLease(ctx, l.ttl)
	}
	return err
}

func (l *lease) TTL() time.Duration { return l.ttl }

// Renew does not prolong holds after a failover until Claims has answered, since
// the new primary may have the lease without its claims.
func (l *lease) Renew(ctx context.Context) (time.Time, error) {
	sent := time.Now()
	if err := l.run(ctx, l.renew); err != nil {
		return time.Time{}, err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.verified == l.server.Load().Pause {
		l.renewed = sent
	}
	return l.renewed, nil
}

func (l *lease) renew(ctx context.Context, s *session) error {
	for {
		known := l.server.Load()
		// Every renewal changes expires, whatever the clock does and however late it lands.
		renewed, err := s.write(ctx, "UPDATE ticketlock_leases SET expires = GREATEST(expires + 1, %s + %d) WHERE id = %d AND %s",
			s.now, l.ttl.Microseconds()+1, l.id, s.isServer(known))
		if renewed || err != nil {
			return err
		}
		if err := l.checkServer(ctx, s); err != nil {
			return err
		}
		if l.server.Load().instance == known.instance {
			return driver.ErrExpired
		}
	}
}

// run runs op on one of the lease's connections, and cuts it short if the lease is closed.
func (l *lease) run(ctx context.Context, op operation) error {
	if l.life.Err() != nil {
		return driver.ErrExpired
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(l.life, cancel)()
	return l.connections.run(ctx, func(ctx context.Context, s *session) error {
		// A restart can make such a server forget, and only a new connection shows that there may have been one.
		if !s.checked && l.server.Load().Forgetful {
			if err := l.checkHistory(ctx, s); err != nil {
				return err
			}
		}
		return op(ctx, s)
	})
}

// call is run for everything but renewals and groups of changes, which must not queue behind a crowd.
func (l *lease) call(ctx context.Context, op operation) error {
	return l.backend.limited(ctx, func() error { return l.run(ctx, op) })
}

// read is call for a query whose answer someone will act on. That answer may show a
// commit that the synchronous standby lacks, if the wait for it was cancelled. So
// read then commits a write of its own, which the standby gets after all earlier ones.
func (l *lease) read(ctx context.Context, op operation) error {
	return l.call(ctx, func(ctx context.Context, s *session) error {
		if err := op(ctx, s); err != nil || !l.server.Load().synchronous {
			return err
		}
		written, err := s.write(ctx, "UPDATE ticketlock_leases SET expires = expires WHERE id = %d", l.id)
		if err == nil && !written {
			return driver.ErrExpired
		}
		return err
	})
}

// callLimit bounds a call that the lease makes for itself.
func (l *lease) callLimit() time.Duration { return min(max(l.ttl/2, time.Second), 5*time.Second) }

func (l *lease) Claims(ctx context.Context) (stakes []driver.Stake, err error) {
	known := l.server.Load()
	err = l.call(ctx, func(ctx context.Context, s *session) error {
		stakes, err = s.stakes(ctx, l.id)
		return err
	})
	if err == nil {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.verified = known.Pause
	}
	return stakes, err
}

func (s *session) stakes(ctx context.Context, lease leaseID) ([]driver.Stake, error) {
	query := fmt.Sprintf("SELECT name, id, broken FROM ticketlock_claims WHERE lease = %d", lease)
	return collect(ctx, s, query, func(c *driver.Stake) []any { return []any{&c.Name, &c.ID, &c.Broken} })
}

func (l *lease) Close(ctx context.Context) error {
	if l.closed.Swap(true) {
		return nil
	}
	l.end()
	defer l.stop()
	return l.connections.run(ctx, func(ctx context.Context, s *session) error {
		if _, err := s.write(ctx, "DELETE FROM ticketlock_leases WHERE id = %d", l.id); err != nil {
			return err
		}
		if err := s.removeClaims(ctx, l.id); err != nil {
			return err
		}
		lapsed, err := l.tidy(ctx, s) // where every client is short-lived, nobody else would
		if err != nil {
			return err
		}
		return l.saveCountdowns(ctx, s, lapsed)
	})
}

func (l *lease) stop() {
	l.end()
	l.workers.Wait()
	l.connections.close()
}
