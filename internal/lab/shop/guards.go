package shop

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	mathrand "math/rand/v2"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/redis/go-redis/v9"

	"github.com/ticketlock/ticketlock/lock"
	"github.com/ticketlock/ticketlock/lock/dial"
)

// Lease is how long the lock of a silent [Mutex] or [FencedMutex] replica
// lasts: the least that a stock ZooKeeper grants.
const Lease = 4 * time.Second

// longSession keeps an ephemeral node through any stall that a thousand buyers cause.
const longSession = 30 * time.Second

// RowLockSchema prepares PostgreSQL for [RowLock].
const RowLockSchema = "CREATE TABLE shop_lock (id int PRIMARY KEY); INSERT INTO shop_lock VALUES (1)"

func newGuard(ctx context.Context, design Design, servers Servers) (guard, error) {
	switch design {
	case NoLock:
		return func(_ context.Context, _ string, work func(int64) error) error { return work(0) }, nil
	case LocalMutex:
		return localMutex(), nil
	case RowLock:
		return rowLock(ctx, servers.Postgres)
	case SetNX:
		return setNX(servers.Redis), nil
	case Herd:
		return ownConnection(servers.ZooKeeper, longSession, ephemeralHerd), nil
	case PersistentHerd:
		return ownConnection(servers.ZooKeeper, Lease, persistentHerd), nil
	case Queue:
		return ownConnection(servers.ZooKeeper, longSession, queue), nil
	case Mutex, FencedMutex:
		return sharedMutex(ctx, servers.ZooKeeper)
	default:
		return nil, errors.New("there is no such design")
	}
}

func localMutex() guard {
	var mu sync.Mutex
	return func(_ context.Context, _ string, work func(int64) error) error {
		mu.Lock()
		defer mu.Unlock()
		return work(0)
	}
}

func rowLock(ctx context.Context, url string) (guard, error) {
	pool, err := pgxpool.New(ctx, url)
	return func(ctx context.Context, _ string, work func(int64) error) error {
		return pgx.BeginFunc(ctx, pool, func(tx pgx.Tx) error {
			if _, err := tx.Exec(ctx, "SELECT FROM shop_lock FOR UPDATE"); err != nil {
				return err
			}
			return work(0)
		})
	}, err
}

// setNX is the lock of the Redis manual: set a key if it is absent, try again
// after a random pause, and delete it only if it is still ours.
func setNX(addr string) guard {
	const meanPause = 100 * time.Millisecond
	release := redis.NewScript(`if redis.call("GET", KEYS[1]) == ARGV[1] then redis.call("DEL", KEYS[1]) end return 0`)
	// The holder has connections of its own, so it never queues behind the waiters.
	waiters, holder := redis.NewClient(&redis.Options{Addr: addr}), redis.NewClient(&redis.Options{Addr: addr})
	return func(ctx context.Context, sale string, work func(int64) error) error {
		key, id := keyPrefix+sale+":lock", rand.Text()
		for {
			won, err := waiters.SetNX(ctx, key, id, 30*time.Second).Result()
			if err != nil {
				return err
			}
			if won {
				return errors.Join(work(0), release.Run(ctx, holder, []string{key}, id).Err())
			}
			time.Sleep(mathrand.N(2 * meanPause))
		}
	}
}

func sharedMutex(ctx context.Context, addr string) (guard, error) {
	locks, err := dial.Open(ctx, fmt.Sprintf("zk://%s?ttl=%s", addr, Lease))
	return func(ctx context.Context, sale string, work func(int64) error) error {
		return locks.Mutex(sale).Do(ctx, func(ctx context.Context) error { return work(lock.Held(ctx).Token()) })
	}, err
}
