package sql

import (
	"context"
	"slices"
	"time"

	"github.com/ticketlock/ticketlock/internal/sleep"
	"github.com/ticketlock/ticketlock/lock/driver"
)

// observeLapsed times, and returns, the leases that have lapsed by the database's clock.
func (l *lease) observeLapsed(ctx context.Context, s *session) ([]leaseRow, error) {
	lapsed, err := s.leaseRows(ctx, "expires <= "+s.now)
	l.observe(lapsed...)
	return lapsed, err
}

// tidy removes the rows of crashed clients, and returns the lapsed leases that it
// is still timing. No lock waits for it: whoever reads a queue times the leases in
// it, and passes over claims that have none.
func (l *lease) tidy(ctx context.Context, s *session) (lapsed []leaseRow, err error) {
	if err := l.endDeadLeases(ctx, s); err != nil {
		return nil, err
	}
	if lapsed, err = l.observeLapsed(ctx, s); err != nil {
		return nil, err
	}
	dead, err := column[leaseID](ctx, s,
		"SELECT lease FROM (SELECT DISTINCT lease FROM ticketlock_claims) c WHERE lease NOT IN (SELECT id FROM ticketlock_leases)")
	for i := 0; i < len(dead) && err == nil; i++ {
		err = s.removeClaims(ctx, dead[i])
	}
	return lapsed, err
}

func (s *session) removeClaims(ctx context.Context, lease leaseID) error {
	stakes, err := s.stakes(ctx, lease)
	if err != nil {
		return err
	}
	for some := range slices.Chunk(stakes, driver.MaxGroup) {
		var g group
		for _, stake := range some {
			g.add(driver.Change{Op: driver.Leave, Name: stake.Name, ID: stake.ID})
		}
		if _, err := s.commit(ctx, lease, &g); err != nil {
			return err
		}
	}
	return nil
}

// tidyRegularly also notices changes to the server's settings and replicas.
func (l *lease) tidyRegularly() {
	for sleep.For(l.life, min(max(3*l.ttl, time.Second), time.Minute)) {
		ctx, cancel := context.WithTimeout(l.life, l.callLimit())
		_ = l.call(ctx, func(ctx context.Context, s *session) error { // the next round goes on from here
			if _, err := l.tidy(ctx, s); err != nil {
				return err
			}
			return l.checkServer(ctx, s)
		})
		cancel()
	}
}
