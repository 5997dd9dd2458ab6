package redis_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/ticketlock/ticketlock/internal/testbed/cluster"
	"github.com/ticketlock/ticketlock/internal/testbed/cluster/clustertest"
	"github.com/ticketlock/ticketlock/lock"
)

const year = 365 * 24 * time.Hour

func redisWithClock(t *testing.T, config ...string) (*cluster.Redis, *cluster.RedisClock) {
	t.Helper()
	server := clustertest.Redis(t, cluster.RedisOptions{Config: config})
	clock, err := clustertest.New(t).RedisClock(t.Context(), server)
	clustertest.Check(t, err)
	return server, clock
}

func TestAClockStepEndsNoLiveLease(t *testing.T) {
	t.Parallel()
	server, clock := redisWithClock(t)
	a := open(t, server.URL(), lock.WithTTL(4*time.Second))
	hold := take(t, a, "x")
	for _, ahead := range []time.Duration{time.Minute, year, 0} {
		ok(t, clock.Shift(ahead))
		isBusy(t, open(t, server.URL()), "x")
		isFree(t, a, "y")
	}
	ok(t, hold.Unlock())
}

func TestACutOffHolderGetsItsWholeLeaseAndNoMoreWhateverTheClockDoes(t *testing.T) {
	t.Parallel()
	for name, ahead := range map[string]time.Duration{"forward": year, "back": -year} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			server, clock := redisWithClock(t)
			link := clustertest.Link(t, server.Addr)
			hold := take(t, open(t, server.URLAt(link.Addr), lock.WithTTL(3*time.Second)), "x")
			link.Refuse()
			ok(t, clock.Shift(ahead))
			succeeds(t, open(t, server.URL(), lock.WithTTL(2*time.Second)), hold)
		})
	}
}

func TestAClockStepDoesNotShortenThePause(t *testing.T) {
	t.Parallel()
	server, clock := redisWithClock(t, "appendonly no")
	link := clustertest.Link(t, server.Addr)
	hold := take(t, open(t, server.URLAt(link.Addr)+"?max_ttl=3s"), "x")
	link.Refuse()
	ok(t, server.Restart(t.Context()))
	b := open(t, server.URL()+"?max_ttl=3s")
	ok(t, clock.Shift(year))
	succeeds(t, b, hold)
}

// No client waits for as long as the dead lease, so each must go on from the last.
func TestImpatientClientsOutlastADeadHolder(t *testing.T) {
	t.Parallel()
	server, clock := redisWithClock(t)
	link := clustertest.Link(t, server.Addr)
	dead := take(t, open(t, server.URLAt(link.Addr), lock.WithTTL(3*time.Second)), "x")
	link.Refuse()
	ok(t, clock.Shift(year))
	eventually(t, "a grant", func() bool {
		client := open(t, server.URL())
		ctx, cancel := context.WithTimeout(t.Context(), 500*time.Millisecond)
		defer cancel()
		_, err := client.Mutex("x").Lock(ctx)
		if err == nil && !errors.Is(context.Cause(dead.Context()), lock.ErrLost) {
			t.Error("two holders")
		}
		ok(t, client.Close())
		return err == nil
	})
}
