package sql

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/ticketlock/ticketlock/internal/sleep"
	"github.com/ticketlock/ticketlock/lock/driver"
)

// reap deletes those of the leases that have still run out once their rows are locked.
func (s session) reap(ctx context.Context, leases []int64) error {
	slices.Sort(leases)
	for some := range slices.Chunk(slices.Compact(leases), driver.MaxGroup) {
		ids := list(some, func(id int64) string { return strconv.FormatInt(id, 10) })
		if _, err := s.write(ctx, fmt.Sprintf("DELETE FROM ticketlock_leases WHERE id IN (%s) AND expires <= %s", ids, s.now)); err != nil {
			return err
		}
	}
	return nil
}

// tidy removes the rows of crashed clients. No lock waits for it: whoever reads
// a queue reaps the leases in it, and passes over claims that have none.
func (s session) tidy(ctx context.Context) error {
	lapsed, err := column[int64](ctx, s, "SELECT id FROM ticketlock_leases WHERE expires <= "+s.now)
	if err != nil {
		return err
	}
	if err := s.reap(ctx, lapsed); err != nil {
		return err
	}
	dead, err := column[int64](ctx, s,
		"SELECT lease FROM (SELECT DISTINCT lease FROM ticketlock_claims) c WHERE lease NOT IN (SELECT id FROM ticketlock_leases)")
	for i := 0; i < len(dead) && err == nil; i++ {
		err = s.removeClaims(ctx, dead[i])
	}
	return err
}

func (s session) removeClaims(ctx context.Context, lease int64) error {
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

func (l *lease) tidyRegularly() {
	for sleep.For(l.life, min(max(3*l.ttl, time.Second), time.Minute)) {
		ctx, cancel := context.WithTimeout(l.life, l.patience())
		_ = l.call(ctx, func(ctx context.Context, s session) error { return s.tidy(ctx) }) // the next round goes on from here
		cancel()
	}
}
