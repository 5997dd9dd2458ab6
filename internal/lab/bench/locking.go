package bench

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/ticketlock/ticketlock/lock"
	"github.com/ticketlock/ticketlock/lock/dial"
)

// A lockServer is the server of a locking workload, and the peers that compete there.
type lockServer struct {
	about string
	stage string // see [Workload.Stage]
	// warmUp is how long the server needs to reach full speed on requests that only we send.
	warmUp time.Duration
	// start returns our URL for the server, and the peers.
	start func(context.Context, Env, crowd) (url string, peers []Contender, err error)
	// awaitTidy fails if names that were used once stay on the server. It may be nil.
	awaitTidy func(ctx context.Context, url string) error
}

func lockingWorkloads() []Workload {
	var (
		zk       = zooKeeperServer("ZooKeeper", 1, 0)
		etcd     = lockServer{about: "etcd", start: startEtcd}
		redis    = redisServer("Redis with a sync for each write")
		unsynced = redisServer("Redis that keeps nothing on disk", "appendonly no")
		postgres = lockServer{about: "PostgreSQL", start: startPostgres}

		lone    = crowd{clients: 1, workers: 1, names: oneName}
		apart   = crowd{clients: 8, workers: 1, names: oneName}
		working = crowd{clients: 8, workers: 1, names: oneName, section: time.Millisecond}
		packed  = crowd{clients: 4, workers: 16, names: oneName}
		spread  = crowd{clients: 4, workers: 16, names: nameEach}
		passing = crowd{clients: 4, workers: 16, names: newNames}
		hot     = crowd{clients: 4, workers: 16, names: hotNames}
	)
	return []Workload{
		zk.workload("zk/one-name", packed),
		zk.workload("zk/name-each", spread),
		zk.workload("zk/1x1", lone),
		zk.workload("zk/8x1", apart),
		zk.workload("zk/multi-3", crowd{clients: 1, workers: 1, names: oneName, together: 3}),
		zk.workload("zk/multi-100", crowd{clients: 1, workers: 1, names: oneName, together: 100}),
		zk.workload("zk/new-names", passing), // last, since the server goes on reaping what Curator leaves
		etcd.workload("etcd/one-name", packed),
		etcd.workload("etcd/name-each", spread),
		etcd.workload("etcd/1x1", lone),
		etcd.workload("etcd/8x1", apart),
		redis.workload("redis/one-name", packed),
		redis.workload("redis/name-each", spread),
		redis.workload("redis/1x1", lone),
		redis.workload("redis/8x1-1ms", working),
		postgres.workload("postgres/one-name", packed),
		postgres.workload("postgres/name-each", spread),
		postgres.workload("postgres/1x1", lone),
		postgres.workload("postgres/8x1-1ms", working),

		zk.workload("wide/zk-1ms", crowd{clients: 4, workers: 16, names: oneName, section: time.Millisecond}),
		zk.workload("wide/zk-50ms", crowd{clients: 4, workers: 4, names: oneName, section: 50 * time.Millisecond}),
		zk.workload("wide/zk-hot-names", hot),
		zooKeeperServer("ZooKeeper 2 ms away", 1, time.Millisecond).workload("wide/zk-delay", spread),
		zooKeeperServer("three ZooKeeper servers", 3, 0).workload("wide/zk-ensemble", spread),
		redis.workload("wide/redis-hot-names", hot),
		redis.workload("wide/redis-8x1", apart),
		unsynced.workload("wide/redis-unsynced-name-each", spread),
		unsynced.workload("wide/redis-unsynced-1x1", lone),
		postgres.workload("wide/postgres-hot-names", hot),
		postgres.workload("wide/postgres-8x1", apart),
	}
}

func (s lockServer) workload(name string, c crowd) Workload {
	return Workload{Name: name, About: fmt.Sprintf("%s; %s", s.about, c), Unit: "holds", Stage: s.stage, Start: func(ctx context.Context, env Env) ([]Contender, error) {
		url, peers, err := s.start(ctx, env, c)
		if err != nil {
			return peers, err
		}
		recipe := mutexGuard
		if c.together > 0 {
			recipe = func(locks *lock.Client) guard { return multiMutexGuard(locks, c.together) }
		}
		ours, err := ourContender(ctx, "ticketlock", url, c, recipe)
		ours.WarmUp = s.warmUp
		if round := ours.Round; c.names == newNames && s.awaitTidy != nil {
			ours.Round = func(ctx context.Context, d time.Duration) (Sample, error) {
				sample, err := round(ctx, d)
				return sample, errors.Join(err, s.awaitTidy(ctx, url))
			}
		}
		return append([]Contender{ours}, peers...), err
	}}
}

func mutexGuard(locks *lock.Client) guard {
	return func(ctx context.Context, name string, section func()) error {
		return locks.Mutex(name).Do(ctx, asWork(section))
	}
}

// multiMutexGuard locks n names that begin with the one given.
func multiMutexGuard(locks *lock.Client, n int) guard {
	return func(ctx context.Context, name string, section func()) error {
		names := make([]string, n)
		for i := range names {
			names[i] = name + "-" + strconv.Itoa(i)
		}
		return locks.MultiMutex(names...).Do(ctx, func(context.Context, *lock.MultiHold) error {
			section()
			return nil
		})
	}
}

func asWork(section func()) func(context.Context) error {
	return func(context.Context) error {
		section()
		return nil
	}
}

func ourContender(ctx context.Context, name, url string, c crowd, recipe func(*lock.Client) guard) (Contender, error) {
	return c.connect(name, func() (guard, func(), error) {
		locks, err := dial.Open(ctx, url)
		return recipe(locks), func() { _ = locks.Close() }, err
	})
}

// connect makes a contender of as many clients as the crowd has.
func (c crowd) connect(name string, open func() (g guard, closeIt func(), err error)) (Contender, error) {
	var guards []guard
	var closers []func()
	var err error
	for range c.clients {
		g, closeIt, failure := open()
		if err = errors.Join(err, failure); err == nil {
			guards, closers = append(guards, g), append(closers, closeIt)
		}
	}
	contender := c.contender(name, guards)
	contender.Close = func() {
		for _, closeIt := range closers {
			closeIt()
		}
	}
	return contender, err
}
