package redis_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/ticketlock/ticketlock/internal/testbed/cluster"
	"github.com/ticketlock/ticketlock/internal/testbed/cluster/clustertest"
	"github.com/ticketlock/ticketlock/lock"
)

// queueFor starts to wait for a lock, and returns once the wait has reached the server.
func queueFor(t *testing.T, client *lock.Client, name string) <-chan error {
	t.Helper()
	granted := make(chan error, 1)
	go func() { granted <- client.Mutex(name).Do(patiently(t), context.Cause) }()
	eventually(t, "a second claim", func() bool {
		claims, err := client.Inspect(t.Context(), name)
		return err == nil && len(claims) == 2
	})
	return granted
}

func TestAServerOutOfConnectionsIsAnOutageAndOneConnectionIsEnough(t *testing.T) {
	t.Parallel()
	server := clustertest.Redis(t, cluster.RedisOptions{Password: secret})
	admin := server.Client()
	defer admin.Close()
	hold := take(t, open(t, server.URL(), lock.WithTTL(time.Hour)), "x")
	eventually(t, "the holder's two connections beside ours", func() bool {
		return strings.Count(admin.ClientList(t.Context()).Val(), "\n") == 3
	})

	ok(t, admin.ConfigSet(t.Context(), "maxclients", "3").Err())
	_, err := fromURL(t, server.URL()).Open(t.Context(), time.Minute, nil)
	if err == nil || errors.Is(err, lock.ErrRefused) || !strings.Contains(err.Error(), "maxclients") {
		t.Fatalf("Open = %v, want an outage that names maxclients", err)
	}

	ok(t, admin.ConfigSet(t.Context(), "maxclients", "4").Err())
	waiter := open(t, server.URL(), lock.WithTTL(time.Hour))
	granted := queueFor(t, waiter, "x")
	takeMany(t, waiter, "n%d", 20)
	_, err = waiter.Diagnose(t.Context()) // renews the lease
	ok(t, err)
	ok(t, hold.Unlock())
	ok(t, <-granted)
}

func TestTheSubscriptionGivesUpAClientsOnlyConnection(t *testing.T) {
	t.Parallel()
	server := clustertest.Redis(t, cluster.RedisOptions{Password: secret})
	admin := server.Client()
	defer admin.Close()
	client := open(t, server.URL(), lock.WithTTL(time.Hour))
	ok(t, admin.ConfigSet(t.Context(), "maxclients", "2").Err()) // ours and the subscription
	ok(t, admin.ClientKillByFilter(t.Context(), "TYPE", "normal").Err())
	ok(t, take(t, client, "x").Unlock())
}

func TestRenewalsTakeNoConnectionOfTheirOwn(t *testing.T) {
	t.Parallel()
	server := clustertest.Redis(t, cluster.RedisOptions{})
	_, err := open(t, server.URL(), lock.WithTTL(time.Hour)).Diagnose(t.Context()) // renews the lease
	ok(t, err)
	eventually(t, "two connections beside ours", func() bool { return strings.Count(do(t, server, "CLIENT LIST"), "\n") == 3 })
}

// Redis 8.8 refuses SUBSCRIBE when it is full.
func TestAWaiterIsWokenOnAFullRedis(t *testing.T) {
	t.Parallel()
	server := clustertest.Redis(t, cluster.RedisOptions{})
	do(t, server, "CONFIG SET maxmemory 1")
	hold := take(t, open(t, server.URL(), lock.WithTTL(time.Hour)), "x")
	granted := queueFor(t, open(t, server.URL(), lock.WithTTL(time.Hour)), "x")
	ok(t, hold.Unlock())
	ok(t, <-granted)
}

func TestAVolatilePolicyEvictsNoLock(t *testing.T) {
	t.Parallel()
	server := clustertest.Redis(t, cluster.RedisOptions{Config: []string{"maxmemory-policy volatile-lru"}})
	hold := take(t, open(t, server.URL(), lock.WithTTL(time.Minute)), "x")
	do(t, server, "SET cached 1 EX 3600")
	do(t, server, "CONFIG SET maxmemory 1")
	eventually(t, "an eviction", func() bool { return do(t, server, "EXISTS cached") == "0" })
	isBusy(t, open(t, server.URL()), "x")
	ok(t, hold.Unlock())
}

// The next renewal is a quarter of an hour away, so only the new connection can tell.
func TestARestartWithWeakerSettingsIsNoticed(t *testing.T) {
	t.Parallel()
	for weak, strong := range map[string]string{"appendfsync everysec": "appendfsync always", "maxmemory-policy allkeys-lru": "maxmemory-policy noeviction"} {
		t.Run(weak, func(t *testing.T) {
			t.Parallel()
			server := clustertest.Redis(t, cluster.RedisOptions{Config: []string{weak}})
			do(t, server, "CONFIG SET "+strong)
			hold := take(t, open(t, server.URL(), lock.WithTTL(time.Hour)), "x")
			ok(t, server.Restart(t.Context()))
			eventually(t, "the hold to be lost", func() bool { return errors.Is(context.Cause(hold.Context()), lock.ErrLost) })
		})
	}
}

// With I/O threads Redis 8 can reply before it syncs. Redis 7 and Valkey cannot.
func TestIOThreadsMakeRedis8AServerThatCanForget(t *testing.T) {
	t.Parallel()
	server := clustertest.Redis(t, cluster.RedisOptions{Config: []string{"io-threads 2"}})
	forgets := strings.Contains(do(t, server, "INFO server"), "redis_version:8.")
	client := open(t, server.URL()+"?max_ttl=1m", lock.WithTTL(time.Hour))
	d, err := client.Diagnose(t.Context())
	ok(t, err)
	pauses, err := client.Inspect(t.Context(), "x")
	ok(t, err)
	if (d.TTL == time.Minute) != forgets || (len(pauses) == 1) != forgets || strings.Contains(fmt.Sprint(d.Findings), "io-threads") != forgets {
		t.Fatalf("diagnosis = %+v and claims = %+v; want a short lease, a finding and a pause on Redis 8 only", d, pauses)
	}
}
