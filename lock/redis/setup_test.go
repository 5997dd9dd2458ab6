package redis_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"strings"
	"testing"

	goredis "github.com/redis/go-redis/v9"

	"github.com/ticketlock/ticketlock/internal/testbed/cluster"
	"github.com/ticketlock/ticketlock/internal/testbed/cluster/clustertest"
	"github.com/ticketlock/ticketlock/lock"
	"github.com/ticketlock/ticketlock/lock/redis"
)

const secret = "hunter2"

func isRefused(t *testing.T, url, naming string) {
	t.Helper()
	_, err := lock.New(t.Context(), fromURL(t, url))
	if !errors.Is(err, lock.ErrRefused) || !strings.Contains(err.Error(), naming) || strings.Contains(err.Error(), secret) {
		t.Errorf("error = %v, want a refusal that names %q and no password", err, naming)
	}
}

func TestTLSAndPassword(t *testing.T) {
	t.Parallel()
	server := clustertest.Redis(t, cluster.RedisOptions{TLS: true, Password: secret})
	trust := "?tls_ca=" + server.Certificate.CertFile
	isFree(t, open(t, server.URL()+trust), "x")
	isRefused(t, server.URL(), "certificate")
	isRefused(t, "rediss://"+server.Addr+trust, "NOAUTH")
	isRefused(t, "rediss://:"+secret+"x@"+server.Addr+trust, "WRONGPASS")
}

func TestPermissions(t *testing.T) {
	t.Parallel()
	server := clustertest.Redis(t, cluster.RedisOptions{})
	url := "redis://app:" + secret + "@" + server.Addr
	do(t, server, "ACL SETUSER app on >"+secret+" ~ticketlock:* +@all -@dangerous")
	isRefused(t, url, "INFO")
	do(t, server, "ACL SETUSER app +info +config|get")
	isRefused(t, url, "channel")
	do(t, server, "ACL SETUSER app &ticketlock:*")
	isFree(t, open(t, url), "x")
}

func TestAnEvictingServerIsRefused(t *testing.T) {
	t.Parallel()
	server := clustertest.Redis(t, cluster.RedisOptions{})
	for _, policy := range []string{"allkeys-lru", "allkeys-random"} {
		do(t, server, "CONFIG SET maxmemory-policy "+policy)
		isRefused(t, server.URL(), "maxmemory-policy is "+policy)
	}
}

func TestDiagnoseNamesEachWeaknessAndItsRemedy(t *testing.T) {
	t.Parallel()
	server := clustertest.Redis(t, cluster.RedisOptions{})
	client := open(t, server.URL())
	finds := func(count int, words ...string) {
		t.Helper()
		d, err := client.Diagnose(t.Context())
		if ok(t, err); len(d.Findings) != count {
			t.Fatalf("findings = %v, want %d", d.Findings, count)
		}
		for _, word := range words {
			if !strings.Contains(fmt.Sprint(d.Findings), word) {
				t.Errorf("findings = %v, want %q", d.Findings, word)
			}
		}
	}
	finds(0)
	do(t, server, "CONFIG SET appendfsync everysec")
	finds(1, "appendfsync is everysec", "must be always")
	do(t, server, "CONFIG SET maxmemory-policy allkeys-lfu")
	finds(2, "allkeys-lfu", "noeviction")
	clustertest.RedisReplica(t, server)
	finds(3, "asynchronous", "tokens")
}

func TestABusyPoolOfTheProgramsClientHoldsUpNothing(t *testing.T) {
	t.Parallel()
	server := clustertest.Redis(t, cluster.RedisOptions{})
	client := goredis.NewClient(&goredis.Options{Addr: server.Addr, DB: 3, PoolSize: 1})
	defer client.Close()
	only := client.Conn()
	ok(t, only.Ping(t.Context()).Err())

	backend, err := redis.New(client)
	ok(t, err)
	locks, err := lock.New(t.Context(), backend)
	ok(t, err)
	take(t, locks, "x")
	isBusy(t, open(t, server.URL()+"/3"), "x")
	ok(t, locks.Close())
	ok(t, only.Close())
	ok(t, client.Ping(t.Context()).Err())
}

func TestBadInputIsNamedAndThePasswordHidden(t *testing.T) {
	for tail, want := range map[string]string{
		"@h?max_ttl=10":                "max_ttl",
		"@h?max_ttl=-1s":               "max_ttl",
		"@h?max_ttl=1s&max_ttl=2s":     "max_ttl",
		"@h?namespace=":                "namespace",
		"@h?namespace={a}":             "namespace",
		"@h?colour=red":                "colour",
		"?" + secret + "@h":            "password",
		"?max_ttl=" + secret + "@h/0":  "password",
		"@h?sentinel_password=%" + "z": "malformed",
	} {
		_, err := redis.FromURL("redis://:" + secret + tail)
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), secret) {
			t.Errorf("%s: error = %v, want one about %s", tail, err, want)
		}
	}
	for _, client := range []goredis.UniversalClient{nil, (*goredis.Client)(nil), new(goredis.Ring)} {
		if _, err := redis.New(client); err == nil {
			t.Errorf("New accepted a %T", client)
		}
	}
}

func ExampleNew() {
	client := goredis.NewClient(&goredis.Options{Addr: "127.0.0.1:6379"})
	backend, err := redis.New(client)
	if err != nil {
		log.Fatal(err)
	}
	ctx := context.Background()
	locks, err := lock.New(ctx, backend)
	if err != nil {
		log.Fatal(err)
	}
	defer locks.Close()

	err = locks.Mutex("reports/daily").Do(ctx, func(ctx context.Context) error {
		return client.Incr(ctx, "reports:made").Err()
	})
	fmt.Println(err)
}
