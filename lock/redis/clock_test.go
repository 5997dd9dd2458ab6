package redis_test

import (
	"context"
	"errors"
	"strings"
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

func TestAClockStepDoesNotHideARestart(t *testing.T) {
	t.Parallel()
	server, clock := redisWithClock(t, "appendonly no")
	link := clustertest.Link(t, server.Addr)
	hold := take(t, open(t, server.URLAt(link.Addr)+"?max_ttl=3s"), "x")
	link.Refuse()
	ok(t, server.Restart(t.Context()))
	ok(t, clock.Shift(year))
	eventually(t, "a long uptime", func() bool { return !strings.Contains(do(t, server, "INFO server"), "uptime_in_days:0") })
	b := open(t, server.URL()+"?max_ttl=3s")
	succeeds(t, b, hold)
	ok(t, b.Close())

	for range 2 { // one restart makes one pause
		later := open(t, server.URL()+"?max_ttl=3s")
		claims, err := later.Inspect(t.Context(), "x")
		if ok(t, err); len(claims) > 0 {
			t.Fatalf("a later client finds %+v", claims)
		}
		ok(t, later.Close())
	}
}

func TestTokensRiseAfterTheClockGoesBackWhileNoClientIsOpen(t *testing.T) {
	t.Parallel()
	server, clock := redisWithClock(t)
	a := open(t, server.URL())
	before := take(t, a, "x").Token()
	ok(t, a.Close())
	ok(t, clock.Shift(-year))
	if after := take(t, open(t, server.URL()), "x").Token(); after <= before {
		t.Fatalf("token %d came after %d", after, before)
	}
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
