package bench

import (
	"context"

	clientv3 "go.etcd.io/etcd/client/v3"
	"go.etcd.io/etcd/client/v3/concurrency"
	"go.uber.org/zap"

	"github.com/ticketlock/ticketlock/internal/testbed/cluster"
)

func startEtcd(ctx context.Context, env Env, c crowd) (string, []Contender, error) {
	server, err := env.Cluster.Etcd(ctx, cluster.EtcdOptions{})
	if err != nil {
		return "", nil, err
	}
	peer, err := c.connect("etcd Mutex", func() (guard, func(), error) { return etcdMutexGuard(ctx, server.Addrs(), c.workers) })
	return server.URL() + ourRoot, []Contender{peer}, err
}

// etcdMutexGuard has a session for each worker, because the mutexes of one session do not exclude each other.
func etcdMutexGuard(ctx context.Context, addrs []string, workers int) (guard, func(), error) {
	client, err := clientv3.New(clientv3.Config{Endpoints: addrs, Context: ctx, Logger: zap.NewNop()})
	if err != nil {
		return nil, nil, err
	}
	closeIt := func() { _ = client.Close() }
	idle := make(chan *concurrency.Session, workers)
	for range workers {
		session, err := concurrency.NewSession(client)
		if err != nil {
			closeIt()
			return nil, nil, err
		}
		idle <- session
	}
	return func(ctx context.Context, name string, section func()) error {
		session := <-idle
		defer func() { idle <- session }()
		mutex := concurrency.NewMutex(session, name)
		if err := mutex.Lock(ctx); err != nil {
			return err
		}
		section()
		return mutex.Unlock(ctx)
	}, closeIt, nil
}
