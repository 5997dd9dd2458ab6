package redis_test

import (
	"os"
	"strings"
	"testing"
	"time"

	goredis "github.com/redis/go-redis/v9"

	"github.com/ticketlock/ticketlock/internal/testbed/cluster"
	"github.com/ticketlock/ticketlock/internal/testbed/cluster/clustertest"
	"github.com/ticketlock/ticketlock/lock"
)

const (
	oldLease = "OLDOLDOLDOLDOLD2"
	oldTTL   = 3 * time.Second
)

// oldClient runs the scripts of the first release, unchanged, as that release did.
type oldClient struct {
	t      *testing.T
	client *goredis.Client
}

func openOld(t *testing.T, server *cluster.Redis) oldClient {
	t.Helper()
	old := oldClient{t, server.Client()}
	t.Cleanup(func() { ok(t, old.client.Close()) })
	old.run("open", oldTTL.Microseconds(), oldTTL.Microseconds(), true)
	return old
}

func (c oldClient) run(script string, args ...any) *goredis.Cmd {
	c.t.Helper()
	source := "#!lua flags=allow-oom\n"
	for _, name := range []string{"prelude", script} {
		text, err := os.ReadFile("testdata/format1/" + name + ".lua")
		ok(c.t, err)
		source += string(text)
	}
	const prefix = "ticketlock:v1:{locks}:"
	keys := []string{prefix + "server", prefix + "leases", prefix + "index", prefix + "marks"}
	cmd := c.client.Eval(c.t.Context(), source, keys, append([]any{oldLease}, args...)...)
	ok(c.t, cmd.Err())
	return cmd
}

func (c oldClient) join(name string) {
	c.t.Helper()
	c.run("commit", 1, 0, 0, name, oldLease+"00000000-0000-8000-8000-000000000001mutex\n")
}

// holds renews the lease, and reports whether its claim is first, with no pause.
func (c oldClient) holds(name string) bool {
	c.t.Helper()
	c.run("renew", oldTTL.Microseconds())
	reply, err := c.run("ahead", name).Slice()
	ok(c.t, err)
	return reply[0] == int64(0) && strings.Contains(reply[1].([]any)[0].(string), oldLease)
}

func TestTheFirstReleaseExcludesAndIsExcluded(t *testing.T) {
	t.Parallel()
	server := clustertest.Redis(t, cluster.RedisOptions{})
	client := open(t, server.URL()+"?max_ttl=3s", lock.WithTTL(time.Minute))
	hold := take(t, client, "x")
	old := openOld(t, server)
	if old.join("x"); old.holds("x") {
		t.Fatal("the old client holds beside the new one")
	}
	if ok(t, hold.Unlock()); !old.holds("x") {
		t.Fatal("the old client was not granted a free lock")
	}
	isBusy(t, client, "x")
	granted := queueFor(t, client, "x")
	old.run("close")
	ok(t, <-granted)

	_, err := client.Diagnose(t.Context()) // renews the lease
	if ok(t, err); do(t, server, "TTL ticketlock:v1:{locks}:index") != "-1" {
		t.Fatal("the keys still have the expiry that the old client gave them")
	}
	if ok(t, client.Close()); !isTidy(t, server) {
		t.Fatalf("they left %q", dump(t, server))
	}
}

func TestADeadClientOfTheFirstReleaseKeepsItsWholeLease(t *testing.T) {
	t.Parallel()
	server, clock := redisWithClock(t)
	start := time.Now()
	openOld(t, server).join("x")
	client := open(t, server.URL()+"?max_ttl=3s")
	ok(t, clock.Shift(year))
	if take(t, client, "x"); time.Since(start) < oldTTL {
		t.Fatalf("granted after %v, within the old holder's lease of %v", time.Since(start), oldTTL)
	}
}

func TestTheFirstReleaseKeepsOurPause(t *testing.T) {
	t.Parallel()
	server := clustertest.Redis(t, cluster.RedisOptions{Config: []string{"appendonly no"}})
	open(t, server.URL()+"?max_ttl=1h")
	old := openOld(t, server)
	if old.join("x"); old.holds("x") {
		t.Fatal("the old client holds during the pause")
	}
}
