package clustertest

import (
	"context"
	"sync"
	"testing"
	"time"

	"github.com/ticketlock/ticketlock/internal/testbed/cluster"
)

// SharedTick is the tick of [SharedZooKeeper], which grants leases from twice
// this up to a minute.
const SharedTick = 100 * time.Millisecond

// shared maps a key to the function that starts its server once. It is global
// because a test binary is its scope. The cluster's reaper clears up at exit.
var shared sync.Map

type sharedServer[Server any] struct {
	cluster *cluster.Cluster // kept so that its ports stay reserved
	server  Server
}

// Shared returns what start returned the first time that key was asked for.
// Each running process has a goroutine in [os/exec.Cmd.Wait], which a leak
// check must ignore.
func Shared[Server any](t testing.TB, key string, start func(context.Context, *cluster.Cluster) (Server, error)) Server {
	t.Helper()
	once, _ := shared.LoadOrStore(key, sync.OnceValues(func() (s sharedServer[Server], err error) {
		if s.cluster, err = cluster.New(); err == nil {
			s.server, err = start(context.Background(), s.cluster)
		}
		return s, err
	}))
	get, ok := once.(func() (sharedServer[Server], error))
	if !ok {
		t.Fatalf("the key %q is shared by servers of two types", key)
	}
	s, err := get()
	Check(t, err)
	return s.server
}

// SharedZooKeeper returns the test binary's one-server ZooKeeper.
func SharedZooKeeper(t testing.TB) *cluster.ZooKeeper {
	t.Helper()
	return Shared(t, "zookeeper", func(ctx context.Context, c *cluster.Cluster) (*cluster.ZooKeeper, error) {
		return c.ZooKeeper(ctx, cluster.ZooKeeperOptions{Tick: SharedTick, Config: []string{"maxSessionTimeout=60000"}})
	})
}

// SharedRedis returns the test binary's Redis, which has 1,024 databases.
func SharedRedis(t testing.TB) *cluster.Redis {
	t.Helper()
	return Shared(t, "redis", func(ctx context.Context, c *cluster.Cluster) (*cluster.Redis, error) {
		return c.Redis(ctx, cluster.RedisOptions{Config: []string{"databases 1024"}})
	})
}

// SharedPostgres returns the test binary's PostgreSQL. See [Database].
func SharedPostgres(t testing.TB) *cluster.Postgres {
	t.Helper()
	return Shared(t, "postgres", func(ctx context.Context, c *cluster.Cluster) (*cluster.Postgres, error) {
		return c.Postgres(ctx, cluster.PostgresOptions{})
	})
}

// SharedMariaDB returns the test binary's MariaDB. See [Database].
func SharedMariaDB(t testing.TB) *cluster.MariaDB {
	t.Helper()
	return Shared(t, "mariadb", func(ctx context.Context, c *cluster.Cluster) (*cluster.MariaDB, error) {
		return c.MariaDB(ctx, cluster.MariaDBOptions{})
	})
}

// Build compiles a main package such as "cmd/ticketd", once for the test
// binary, and returns the program's path.
func Build(t testing.TB, pkg string) string {
	t.Helper()
	return Shared(t, "go "+pkg, func(ctx context.Context, c *cluster.Cluster) (string, error) {
		return c.Build(ctx, pkg)
	})
}

// Java compiles a class against Apache Curator, once for the test binary. Run
// it with [Start].
func Java(t testing.TB, class, source string) *cluster.Java {
	t.Helper()
	return Shared(t, "java "+class, func(ctx context.Context, c *cluster.Cluster) (*cluster.Java, error) {
		return c.Java(ctx, class, source)
	})
}
