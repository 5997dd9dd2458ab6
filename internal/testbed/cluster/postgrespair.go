package cluster

import (
	"context"
	"fmt"
	"slices"
	"strings"
)

// PostgresPairOptions describes a [PostgresPair].
type PostgresPairOptions struct {
	Synchronous bool     // the primary's commits wait for the standby
	Settings    []string // for both servers
}

// A PostgresPair is a PostgreSQL primary and a standby that streams from it.
// The fields keep their names after a promotion.
type PostgresPair struct {
	Primary, Standby *Postgres

	replication *Link
}

// PostgresPair starts both servers and waits until the standby is streaming.
func (c *Cluster) PostgresPair(ctx context.Context, opts PostgresPairOptions) (pair *PostgresPair, err error) {
	pair = new(PostgresPair)
	primary := slices.Clone(opts.Settings)
	if opts.Synchronous {
		primary = append(primary, "synchronous_standby_names=*")
	}
	if pair.Primary, err = c.Postgres(ctx, PostgresOptions{Settings: primary}); err != nil {
		return nil, err
	}
	if pair.replication, err = c.Link(pair.Primary.Addr); err != nil {
		return nil, err
	}
	standby := append([]string{
		"primary_conninfo=" + (&Postgres{Addr: pair.replication.Addr}).URL(),
		"wal_retrieve_retry_interval=100ms",
	}, opts.Settings...)
	if pair.Standby, err = c.copyPostgres(ctx, pair.Primary, standby); err != nil {
		return nil, err
	}
	return pair, pair.AwaitStandby(ctx)
}

// URL lists both servers, and leads to the database "postgres" of the first
// that accepts writes.
func (p *PostgresPair) URL() string { return p.BothHosts(p.Primary.URL()) }

// BothHosts turns the URL of a database on the primary into one like
// [PostgresPair.URL].
func (p *PostgresPair) BothHosts(primaryURL string) string {
	return strings.Replace(primaryURL, p.Primary.Addr, p.Primary.Addr+","+p.Standby.Addr, 1) + "&target_session_attrs=read-write"
}

// Cut stops replication. The standby gets nothing that is written afterwards,
// and a synchronous primary's commits wait.
func (p *PostgresPair) Cut() { p.replication.Refuse() }

// Heal undoes Cut, and then does as [PostgresPair.AwaitStandby].
func (p *PostgresPair) Heal(ctx context.Context) error {
	if err := p.replication.Heal(); err != nil {
		return err
	}
	return p.AwaitStandby(ctx)
}

// AwaitStandby waits until the standby has applied all that the primary has
// flushed so far.
func (p *PostgresPair) AwaitStandby(ctx context.Context) error {
	position, err := p.Primary.Query(ctx, "SELECT pg_current_wal_flush_lsn()")
	if err != nil {
		return err
	}
	return p.Primary.awaitTrue(ctx, "SELECT count(*) > 0 FROM pg_stat_replication WHERE state = 'streaming' AND replay_lsn >= '"+position+"'")
}

// Promote makes the standby a primary, with no standby of its own. It leaves
// the old primary running: for a failover, call [PostgresPair.Failover].
func (p *PostgresPair) Promote(ctx context.Context) error {
	if err := p.Standby.Exec(ctx, "SELECT pg_promote(wait => false)"); err != nil {
		return fmt.Errorf("promote the standby: %w", err)
	}
	return p.Standby.awaitTrue(ctx, "SELECT NOT pg_is_in_recovery()")
}

// Failover crashes the primary and promotes the standby.
func (p *PostgresPair) Failover(ctx context.Context) error {
	p.Primary.close()
	return p.Promote(ctx)
}
