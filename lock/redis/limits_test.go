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

// With I/O threads Redis 8 replies before it syncs, and so can forget a grant.
func TestAPowerCutUnderIOThreadsNeverMakesTwoHolders(t *testing.T) {
	t.Parallel()
	server := clustertest.Redis(t, cluster.RedisOptions{Config: []string{"io-threads 4"}})
	disk, err := clustertest.New(t).RedisDisk(t.Context(), server)
	clustertest.Check(t, err)
	link := clustertest.Link(t, server.Addr)
	a := open(t, server.URLAt(link.Addr)+"?max_ttl=4s", lock.WithTTL(4*time.Second))
	ok(t, take(t, a, "first").Unlock()) // sits out any pause
	const syncTime = 100 * time.Millisecond
	ok(t, disk.SlowSyncs(syncTime))
	var hold *lock.Hold
	for i := range 10 { // stop at a grant that came before its sync
		time.Sleep(syncTime) // for the last sync to end
		start := time.Now()
		if hold = take(t, a, fmt.Sprint("x", i)); time.Since(start) < syncTime {
			break
		}
	}
	link.Refuse()
	ok(t, disk.CutPower())
	ok(t, server.Restart(t.Context()))
	b := open(t, server.URL()+"?max_ttl=4s")
	succeeds(t, b, hold)

	d, err := b.Diagnose(t.Context())
	if ok(t, err); strings.Contains(fmt.Sprint(d.Findings), "io-threads") != strings.Contains(do(t, server, "INFO server"), "redis_version:8.") {
		t.Fatalf("findings = %v, want io-threads on Redis 8 only", d.Findings)
	}
}
