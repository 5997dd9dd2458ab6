package fence_test

import (
	"context"
	"strings"
	"testing"

	"github.com/redis/go-redis/v9"

	"github.com/ticketlock/ticketlock/internal/testbed/cluster"
	"github.com/ticketlock/ticketlock/internal/testbed/cluster/clustertest"
	"github.com/ticketlock/ticketlock/lock/fence"
)

func eachRedis(t *testing.T, test func(*testing.T, *fence.Redis)) {
	run := func(t *testing.T, client redis.UniversalClient) {
		defer client.Close()
		want(t, client.FlushAll(t.Context()).Err(), nil)
		test(t, fence.NewRedis(client))
	}
	t.Run("Single", func(t *testing.T) { run(t, clustertest.SharedRedis(t).Client()) })
	t.Run("Cluster", func(t *testing.T) {
		group := clustertest.Shared(t, "cluster", func(ctx context.Context, c *cluster.Cluster) (*cluster.RedisCluster, error) {
			return c.RedisCluster(ctx, cluster.RedisOptions{})
		})
		run(t, redis.NewClusterClient(&redis.ClusterOptions{Addrs: group.Addrs()}))
	})
}

func wantInt(t *testing.T, cmd *redis.Cmd, n int64) {
	t.Helper()
	if got, err := cmd.Int64(); got != n || err != nil {
		t.Fatalf("reply = %d, %v; want %d", got, err, n)
	}
}

func TestRedisRefusesOnlyOlderTokens(t *testing.T) {
	eachRedis(t, func(t *testing.T, guard *fence.Redis) {
		tokens := risingTokens()
		for _, key := range []string{"stock", "{stock}", "a{b}c", "a{b", "{{x}}", "余票"} {
			for i := 1; i < len(tokens); i++ {
				wantInt(t, guard.Do(t.Context(), tokens[i], "INCR", key), int64(2*i-1))
				want(t, guard.Do(t.Context(), tokens[i-1], "INCR", key).Err(), fence.ErrStale)
				wantInt(t, guard.Do(t.Context(), tokens[i], "INCR", key), int64(2*i))
			}
		}
		if guard.Do(t.Context(), 0, "INCR", "new").Err() == nil {
			t.Fatal("the token 0 was accepted")
		}
	})
}

func TestGuardedReadShutsTheOldHolderOut(t *testing.T) {
	eachRedis(t, func(t *testing.T, guard *fence.Redis) {
		want(t, guard.Do(t.Context(), 2, "GET", "read").Err(), redis.Nil)
		want(t, guard.Do(t.Context(), 1, "SET", "read", 5).Err(), fence.ErrStale)
	})
}

func TestLargeCountersAreExact(t *testing.T) {
	eachRedis(t, func(t *testing.T, guard *fence.Redis) {
		wantInt(t, guard.Do(t.Context(), 1, "INCRBY", "counter", int64(1<<53+1)), 1<<53+1)
		wantInt(t, guard.Do(t.Context(), 1, "hincrby", "counters", "a", int64(-1<<60-1)), -1<<60-1)
	})
}

func TestScriptIsGuardedOnEveryKey(t *testing.T) {
	eachRedis(t, func(t *testing.T, guard *fence.Redis) {
		move := guard.Script(`
			redis.call('DECRBY', KEYS[1], ARGV[#ARGV])
			return redis.call('INCRBY', KEYS[#KEYS], ARGV[1]) -- the new total`)
		keys := []string{"{g1}:stock", "{g1}:sold"}
		wantInt(t, move.Run(t.Context(), 1, keys, 3), 3)
		wantInt(t, guard.Do(t.Context(), 5, "GET", keys[1]), 3)

		err := move.Run(t.Context(), 4, keys, 3).Err()
		if want(t, err, fence.ErrStale); !strings.Contains(err.Error(), `"{g1}:sold"`) || !strings.Contains(err.Error(), "4 is older than 5") {
			t.Errorf("error = %v", err)
		}
		wantInt(t, guard.Do(t.Context(), 1, "GET", keys[0]), -3)
		if guard.Script(`return 1`).Run(t.Context(), 1, nil).Err() == nil {
			t.Fatal("a script with nothing to guard ran")
		}
	})
}
