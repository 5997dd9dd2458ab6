// Package clustertest gives a test a real server in one line.
//
// A server belongs to the test that asked for it, which may break it. A Shared
// one starts once for the whole test binary: keep to names of your own there,
// and inject faults through a [Link].
//
// A test whose server is not installed is skipped, or fails if the variable
// named by [RequireEnv] is set.
package clustertest

import (
	"context"
	"errors"
	"os"
	"testing"

	"github.com/ticketlock/ticketlock/internal/testbed/cluster"
)

// RequireEnv names the variable with which `make test` forbids skipping.
const RequireEnv = "TICKETLOCK_REQUIRE_SERVERS"

// Check ends the test if err is not nil: with a skip if err says that a server
// is missing and skipping is allowed, and otherwise with a failure.
func Check(t testing.TB, err error) {
	t.Helper()
	if _, missing := errors.AsType[*cluster.MissingError](err); missing && os.Getenv(RequireEnv) == "" {
		t.Skip(err)
	}
	if err != nil {
		t.Fatal(err)
	}
}

// New returns an empty cluster that is closed when the test ends.
func New(t testing.TB) *cluster.Cluster {
	t.Helper()
	c, err := cluster.New()
	Check(t, err)
	t.Cleanup(c.Close)
	return c
}

func start[Options, Server any](t testing.TB, method func(*cluster.Cluster, context.Context, Options) (Server, error), opts Options) Server {
	t.Helper()
	server, err := method(New(t), t.Context(), opts)
	Check(t, err)
	return server
}

// ZooKeeper starts one server or an ensemble.
func ZooKeeper(t testing.TB, opts cluster.ZooKeeperOptions) *cluster.ZooKeeper {
	t.Helper()
	return start(t, (*cluster.Cluster).ZooKeeper, opts)
}

// Redis starts one Redis server.
func Redis(t testing.TB, opts cluster.RedisOptions) *cluster.Redis {
	t.Helper()
	return start(t, (*cluster.Cluster).Redis, opts)
}

// RedisReplica starts a replica of primary.
func RedisReplica(t testing.TB, primary *cluster.Redis) *cluster.Redis {
	t.Helper()
	replica, err := New(t).RedisReplica(t.Context(), primary, primary.Addr)
	Check(t, err)
	return replica
}

// RedisSentinel starts a primary, a replica and a Sentinel.
func RedisSentinel(t testing.TB, opts cluster.RedisOptions) *cluster.RedisSentinel {
	t.Helper()
	return start(t, (*cluster.Cluster).RedisSentinel, opts)
}

// RedisCluster starts a Redis Cluster of three nodes.
func RedisCluster(t testing.TB, opts cluster.RedisOptions) *cluster.RedisCluster {
	t.Helper()
	return start(t, (*cluster.Cluster).RedisCluster, opts)
}

// Postgres starts a PostgreSQL server.
func Postgres(t testing.TB, opts cluster.PostgresOptions) *cluster.Postgres {
	t.Helper()
	return start(t, (*cluster.Cluster).Postgres, opts)
}

// PgBouncer starts a pooler in transaction mode in front of server.
func PgBouncer(t testing.TB, server *cluster.Postgres) *cluster.Postgres {
	t.Helper()
	pooler, err := New(t).PgBouncer(t.Context(), server)
	Check(t, err)
	return pooler
}

// MariaDB starts a MariaDB server.
func MariaDB(t testing.TB, opts cluster.MariaDBOptions) *cluster.MariaDB {
	t.Helper()
	return start(t, (*cluster.Cluster).MariaDB, opts)
}

// Nginx starts nginx with deploy/nginx.conf in front of upstreams.
func Nginx(t testing.TB, upstreams ...string) *cluster.Nginx {
	t.Helper()
	return start(t, (*cluster.Cluster).Nginx, cluster.NginxOptions{Upstreams: upstreams})
}

// Start runs a command until the test ends.
func Start(t testing.TB, command cluster.Command) *cluster.Process {
	t.Helper()
	return start(t, (*cluster.Cluster).Start, command)
}

// Link starts a fault proxy to target.
func Link(t testing.TB, target string) *cluster.Link {
	t.Helper()
	link, err := New(t).Link(target)
	Check(t, err)
	return link
}

// Database creates an empty database on a [cluster.Postgres] or a
// [cluster.MariaDB], and returns its URL.
func Database(t testing.TB, server interface {
	NewDatabase(context.Context) (string, error)
},
) string {
	t.Helper()
	url, err := server.NewDatabase(t.Context())
	Check(t, err)
	return url
}

// Find returns the path of a program that comes in a Debian package.
func Find(t testing.TB, program, debianPackage string) string {
	t.Helper()
	path, err := cluster.Find(program, debianPackage)
	Check(t, err)
	return path
}
