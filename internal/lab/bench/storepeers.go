package bench

import (
	"context"
	"crypto/rand"
	"math"
	mathrand "math/rand/v2"
	"time"

	"github.com/go-redsync/redsync/v4"
	"github.com/go-redsync/redsync/v4/redis/goredis/v9"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/redis/go-redis/v9"

	"github.com/ticketlock/ticketlock/internal/testbed/cluster"
)

func redisServer(about string, config ...string) lockServer {
	return lockServer{about: about, start: func(ctx context.Context, env Env, c crowd) (string, []Contender, error) {
		server, err := env.Cluster.Redis(ctx, cluster.RedisOptions{Config: config})
		if err != nil {
			return "", nil, err
		}
		peer, err := c.connect("redsync", func() (guard, func(), error) {
			client := redis.NewClient(&redis.Options{Addr: server.Addr, PoolSize: c.workers})
			return redsyncGuard(redsync.New(goredis.NewPool(client))), func() { _ = client.Close() }, nil
		})
		return server.URL(), []Contender{peer}, err
	}}
}

// redsyncGuard keeps redsync's own pause between tries, but never gives up.
func redsyncGuard(locks *redsync.Redsync) guard {
	return func(ctx context.Context, name string, section func()) error {
		mutex := locks.NewMutex(name, redsync.WithTries(math.MaxInt))
		if err := mutex.LockContext(ctx); err != nil {
			return err
		}
		section()
		_, err := mutex.UnlockContext(ctx)
		return err
	}
}

// The plain lease row: one statement takes it, and one frees it.
const (
	createLeaseRows = `CREATE TABLE lease_rows (name text PRIMARY KEY, owner text NOT NULL, expires timestamptz NOT NULL)`
	takeLeaseRow    = `INSERT INTO lease_rows VALUES ($1, $2, now() + interval '10 s') ON CONFLICT (name)
		DO UPDATE SET owner = excluded.owner, expires = excluded.expires WHERE lease_rows.expires < now()`
	freeLeaseRow = `DELETE FROM lease_rows WHERE name = $1 AND owner = $2`
)

func startPostgres(ctx context.Context, env Env, c crowd) (string, []Contender, error) {
	server, err := env.Cluster.Postgres(ctx, cluster.PostgresOptions{Settings: []string{"max_connections=200"}})
	if err == nil {
		err = server.Exec(ctx, createLeaseRows)
	}
	if err != nil {
		return "", nil, err
	}
	peer, err := c.connect("lease row", func() (guard, func(), error) {
		config, err := pgxpool.ParseConfig(server.URL())
		if err != nil {
			return nil, nil, err
		}
		config.MaxConns = int32(c.workers)
		pool, err := pgxpool.NewWithConfig(ctx, config)
		return leaseRowGuard(pool), pool.Close, err
	})
	return server.URL(), []Contender{peer}, err
}

// leaseRowGuard polls as seldom as redsync does, which leaves the database to the holder.
func leaseRowGuard(pool *pgxpool.Pool) guard {
	return func(ctx context.Context, name string, section func()) error {
		owner := rand.Text()
		for {
			taken, err := pool.Exec(ctx, takeLeaseRow, name, owner)
			if err != nil {
				return err
			}
			if taken.RowsAffected() == 1 {
				break
			}
			time.Sleep(50*time.Millisecond + mathrand.N(200*time.Millisecond))
		}
		section()
		_, err := pool.Exec(ctx, freeLeaseRow, name, owner)
		return err
	}
}
