package chaos

import (
	"context"
	"errors"
	"time"

	"github.com/ticketlock/ticketlock/internal/lab/chaos/faults"
	"github.com/ticketlock/ticketlock/internal/lab/chaos/history"
	"github.com/ticketlock/ticketlock/internal/sleep"
	"github.com/ticketlock/ticketlock/internal/testbed/cluster"
)

// endWithStaleFailover has the episode end with the promotion of a standby that
// lacks acknowledged writes. Of the replicas, one restarts and the others run on.
//
// cutOff lets the standby catch up, and then stops its replication.
func (e *episode) endWithStaleFailover(cutOff, promote func(context.Context) error) {
	e.spareServers = true
	e.endings = []faults.Fault{ending("stale-failover", func(ctx context.Context) error {
		from := history.Now()
		if err := cutOff(ctx); err != nil {
			return err
		}
		sleep.For(ctx, e.lease) // until every lease is over, as far as the standby knows
		failOver := func(ctx context.Context) error {
			e.strandLocker()
			return promote(ctx)
		}
		if e.crowd == nil {
			return failOver(ctx)
		}
		return e.loseEntries(ctx, from, e.replicas[:1], failOver)
	}, func(ctx context.Context) error {
		if err := e.rejoinLocker(ctx); err != nil || e.crowd == nil {
			return err
		}
		return e.acceptLoss(ctx)
	})}
}

// strandLocker leaves the first locker on the old primary's side of a failover.
// It hears nothing more, and so keeps its locks for the rest of a lease that the
// new primary may not know.
func (e *episode) strandLocker() { e.targets.Routes[0].Break((*cluster.Link).BlackHole) }

func (e *episode) rejoinLocker(ctx context.Context) error { return e.targets.Routes[0].Heal(ctx) }

func (e *episode) deployRedisWithStandby(ctx context.Context) error {
	primary, err := e.storeInRedis(ctx)
	if err != nil {
		return err
	}
	replication, err := e.cluster.Link(primary.Addr)
	if err != nil {
		return err
	}
	standby, err := e.cluster.RedisReplica(ctx, primary, replication.Addr)
	e.lock = e.withShortPause(e.store)
	e.endWithStaleFailover(func(ctx context.Context) error {
		defer replication.Refuse()
		if _, err := primary.Do(ctx, "SET", "replicated", "yes"); err != nil {
			return err
		}
		return cluster.Await(ctx, func(ctx context.Context) error {
			_, err := standby.Do(ctx, "GET", "replicated")
			return err
		})
	}, func(ctx context.Context) error {
		primary.Kill()
		_, promotion := standby.Do(ctx, "REPLICAOF", "NO", "ONE")
		_, move := standby.Do(ctx, "CONFIG", "SET", "port", cluster.Port(primary.Addr))
		return errors.Join(promotion, move)
	})
	return err
}

func (e *episode) deployMySQLWithReplica(ctx context.Context) error {
	primary, err := e.cluster.MariaDB(ctx, cluster.MariaDBOptions{Flags: []string{"--log-bin=log", "--sync-binlog=1"}})
	if err != nil {
		return err
	}
	standby, err := e.cluster.MariaDB(ctx, cluster.MariaDBOptions{})
	if err != nil {
		return err
	}
	e.addMariaDB(primary)
	e.lock = e.withShortPause(service{primary.URL(), []string{primary.Addr}})
	e.endWithStaleFailover(func(ctx context.Context) error {
		if err := primary.Exec(ctx, "CREATE TABLE replicated (n INT)"); err != nil {
			return err
		}
		err := cluster.Await(ctx, func(ctx context.Context) error { return standby.Exec(ctx, "SELECT * FROM replicated") })
		return errors.Join(err, standby.Exec(ctx, "STOP REPLICA"), standby.Exec(ctx, "RESET REPLICA ALL"))
	}, func(context.Context) error {
		primary.Kill()
		e.targets.Servers = nil
		e.addMariaDB(standby)
		for _, route := range e.targets.Routes {
			route.Links[0].Retarget(standby.Addr)
		}
		return nil
	})
	return standby.Follow(ctx, primary)
}

// startPostgresPair makes a pair the lock server and the store. Clients know
// both addresses, and use whichever server takes writes.
func (e *episode) startPostgresPair(ctx context.Context, opts cluster.PostgresPairOptions) (*cluster.PostgresPair, error) {
	pair, err := e.cluster.PostgresPair(ctx, opts)
	if err != nil {
		return nil, err
	}
	e.addPostgres(pair.Primary)
	e.store = service{pair.URL(), []string{pair.Primary.Addr, pair.Standby.Addr}}
	e.lock = e.withShortPause(e.store)
	return pair, nil
}

func (e *episode) failOver(ctx context.Context, pair *cluster.PostgresPair) error {
	e.targets.Servers = nil
	e.addPostgres(pair.Standby)
	return pair.Failover(ctx)
}

func (e *episode) deployPostgresWithStandby(ctx context.Context) error {
	pair, err := e.startPostgresPair(ctx, cluster.PostgresPairOptions{})
	e.endWithStaleFailover(func(ctx context.Context) error {
		defer pair.Cut()
		return pair.AwaitStandby(ctx)
	}, func(ctx context.Context) error { return e.failOver(ctx, pair) })
	return err
}

// deployPostgresWithSynchronousStandby has the episode end with a failover that
// must lose nothing, and needs no operator.
//
// While the standby is cut off, commits wait for it. A wait that is cancelled
// leaves its commit visible on the primary alone. First the clients' own timeouts
// get their chance to cancel one. Then the server cancels every wait, as
// statement_timeout does some.
func (e *episode) deployPostgresWithSynchronousStandby(ctx context.Context) error {
	const clientTimeouts = 6 * time.Second // with time for buyers to repeat their requests
	pair, err := e.startPostgresPair(ctx, cluster.PostgresPairOptions{Synchronous: true})
	if err != nil {
		return err
	}
	e.spareServers = true
	e.endings = []faults.Fault{ending("sync-failover", func(ctx context.Context) error {
		pair.Cut()
		sleep.For(ctx, clientTimeouts)
		for end := time.Now().Add(2 * e.lease); time.Now().Before(end) && sleep.For(ctx, 50*time.Millisecond); {
			if err := pair.Primary.Exec(ctx, "SELECT pg_cancel_backend(pid) FROM pg_stat_activity WHERE wait_event = 'SyncRep'"); err != nil {
				return err
			}
		}
		e.strandLocker()
		return e.failOver(ctx, pair)
	}, e.rejoinLocker)}

	// With their lock elsewhere, replicas get as far as an append while commits wait.
	r, err := e.cluster.Redis(ctx, cluster.RedisOptions{})
	if err == nil {
		e.saleLock = service{r.URL(), []string{r.Addr}}
	}
	return err
}
