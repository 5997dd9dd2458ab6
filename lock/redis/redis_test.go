package redis_test

import (
	"slices"
	"strings"
	"testing"

	goredis "github.com/redis/go-redis/v9"

	"github.com/ticketlock/ticketlock/internal/testbed/cluster"
	"github.com/ticketlock/ticketlock/internal/testbed/cluster/clustertest"
	"github.com/ticketlock/ticketlock/lock/driver"
	"github.com/ticketlock/ticketlock/lock/driver/drivertest"
	"github.com/ticketlock/ticketlock/lock/redis"
)

func ok(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func fromURL(t testing.TB, url string) *redis.Backend {
	t.Helper()
	backend, err := redis.FromURL(url)
	ok(t, err)
	return backend
}

// residue counts the keys, fields and members on the servers that mention prefix.
func residue(servers ...*cluster.Redis) func(testing.TB, string) int {
	return func(t testing.TB, prefix string) (n int) {
		for _, server := range servers {
			n += strings.Count(dump(t, server), prefix)
		}
		return n
	}
}

func dump(t testing.TB, server *cluster.Redis) (all string) {
	t.Helper()
	client := server.Client()
	defer client.Close()
	keys, err := client.Keys(t.Context(), "*").Result()
	ok(t, err)
	for _, key := range keys { // each key is of one type, and answers the other command with an error
		ctx := t.Context()
		all += key + strings.Join(slices.Concat(client.HKeys(ctx, key).Val(), client.HVals(ctx, key).Val(), client.ZRange(ctx, key, 0, -1).Val(), []string{""}), " ")
	}
	return all
}

func sentinelURL(s *cluster.RedisSentinel) string {
	return "redis://" + s.Sentinel.Addr + "?master=" + s.Name
}

func TestSingleServerConforms(t *testing.T) {
	t.Parallel()
	server := clustertest.Redis(t, cluster.RedisOptions{})
	drivertest.Run(t, drivertest.Harness{
		Connect: func(t testing.TB, faulty bool) (driver.Backend, drivertest.Link) {
			if !faulty {
				return fromURL(t, server.URL()), nil
			}
			link := clustertest.Link(t, server.Addr)
			return fromURL(t, server.URLAt(link.Addr)), link
		},
		Residue: residue(server),
	})
}

func TestSentinelConforms(t *testing.T) {
	t.Parallel()
	group := clustertest.RedisSentinel(t, cluster.RedisOptions{})
	drivertest.RunQuick(t, drivertest.Harness{
		Connect: func(t testing.TB, _ bool) (driver.Backend, drivertest.Link) {
			return fromURL(t, sentinelURL(group)+"&max_ttl=1m"), nil
		},
		Residue: residue(group.Primary),
	})
}

func TestClusterConformsOnTheProgramsOwnClient(t *testing.T) {
	t.Parallel()
	group := clustertest.RedisCluster(t, cluster.RedisOptions{})
	client := goredis.NewClusterClient(&goredis.ClusterOptions{Addrs: group.Addrs()})
	defer client.Close()
	drivertest.RunQuick(t, drivertest.Harness{
		Connect: func(t testing.TB, _ bool) (driver.Backend, drivertest.Link) {
			backend, err := redis.New(client)
			ok(t, err)
			return backend, nil
		},
		Residue: residue(group.Nodes...),
	})
	ok(t, client.Ping(t.Context()).Err())
}
