package ladder

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/ticketlock/ticketlock/internal/lab/rig"
	"github.com/ticketlock/ticketlock/internal/lab/shop"
	"github.com/ticketlock/ticketlock/internal/testbed/cluster"
)

// servers are what all rungs share.
type servers struct {
	ticketlab string // the program that runs the shops
	cluster   *cluster.Cluster
	redis     *cluster.Redis
	zooKeeper *cluster.ZooKeeper
	addrs     shop.Servers
	inventory shop.Inventory // the caller closes its client
}

// startServers reports every missing program at once, before any rung has run.
func startServers(ctx context.Context, c *cluster.Cluster, ticketlab string) (*servers, error) {
	s := &servers{ticketlab: ticketlab, cluster: c}
	// Some designs open a connection for each buyer, all at once.
	zooKeeper := cluster.ZooKeeperOptions{Optimize: true, Config: []string{"clientPortListenBacklog=4096"}}
	var postgres *cluster.Postgres
	var errs [5]error
	var starts sync.WaitGroup
	starts.Go(func() { s.redis, errs[0] = c.Redis(ctx, cluster.RedisOptions{}) })
	starts.Go(func() { s.zooKeeper, errs[1] = c.ZooKeeper(ctx, zooKeeper) })
	starts.Go(func() { postgres, errs[2] = c.Postgres(ctx, cluster.PostgresOptions{}) })
	_, errs[3] = rig.FindAB()
	_, errs[4] = cluster.Find("nginx", "nginx")
	starts.Wait()
	if err := errors.Join(errs[:]...); err != nil {
		return nil, err
	}
	if err := postgres.Exec(ctx, shop.RowLockSchema); err != nil {
		return nil, err
	}
	s.addrs = shop.Servers{Redis: s.redis.Addr, ZooKeeper: s.zooKeeper.Addr(), Postgres: postgres.URL()}
	s.inventory.Redis = s.redis.Client()
	return s, nil
}

func (s *servers) stockShop(ctx context.Context, _ *rig.Fleet, sale string, stock int) error {
	return s.inventory.CreateSale(ctx, sale, stock)
}

// firedWatches is how many times ZooKeeper has told a client of a deleted node.
func firedWatches(ctx context.Context, s *servers) (int64, error) {
	return s.zooKeeper.Servers[0].Metric(ctx, "zk_sum_node_deleted_watch_count")
}

// failedPolls is how many times Redis has been asked for the lock, less the
// times that it has been released.
func failedPolls(ctx context.Context, s *servers) (int64, error) {
	info, err := s.inventory.Redis.InfoMap(ctx, "commandstats").Result()
	if err != nil {
		return 0, err
	}
	var asked, released int64
	_, errAsked := fmt.Sscanf(info["Commandstats"]["cmdstat_set"], "calls=%d", &asked)
	_, errReleased := fmt.Sscanf(info["Commandstats"]["cmdstat_del"], "calls=%d", &released)
	if err := errors.Join(errAsked, errReleased); err != nil {
		return 0, fmt.Errorf("read Redis's command counts: %w", err)
	}
	return asked - released, nil
}
