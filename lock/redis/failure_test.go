package redis_test

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"net"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/ticketlock/ticketlock/internal/testbed/cluster"
	"github.com/ticketlock/ticketlock/internal/testbed/cluster/clustertest"
	"github.com/ticketlock/ticketlock/lock"
	"github.com/ticketlock/ticketlock/lock/driver"
)

func patiently(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	t.Cleanup(cancel)
	return ctx
}

func open(t *testing.T, url string, options ...lock.Option) *lock.Client {
	t.Helper()
	client, err := lock.New(t.Context(), fromURL(t, url), options...)
	ok(t, err)
	t.Cleanup(func() {
		if err := client.Close(); !errors.Is(err, lock.ErrUnavailable) { // some tests leave it cut off
			ok(t, err)
		}
	})
	return client
}

func take(t *testing.T, client *lock.Client, name string) *lock.Hold {
	t.Helper()
	hold, err := client.Mutex(name).Lock(patiently(t))
	ok(t, err)
	return hold
}

func do(t *testing.T, server *cluster.Redis, command string) string {
	t.Helper()
	reply, err := server.Do(t.Context(), strings.Fields(command)...)
	ok(t, err)
	return reply
}

func eventually(t *testing.T, what string, met func() bool) {
	t.Helper()
	ok(t, cluster.Await(patiently(t), func(context.Context) error {
		if !met() {
			return errors.New("still waiting for " + what)
		}
		return nil
	}))
}

func isBusy(t *testing.T, client *lock.Client, name string) {
	t.Helper()
	if _, err := client.Mutex(name).TryLock(t.Context()); !errors.Is(err, lock.ErrBusy) {
		t.Fatalf("TryLock(%s) = %v, want ErrBusy", name, err)
	}
}

func isFree(t *testing.T, client *lock.Client, name string) {
	t.Helper()
	hold, err := client.Mutex(name).TryLock(t.Context())
	ok(t, err)
	ok(t, hold.Unlock())
}

// succeeds takes the lock of an old hold, which must be over by then.
func succeeds(t *testing.T, client *lock.Client, old *lock.Hold) {
	t.Helper()
	hold := take(t, client, old.Name())
	if cause := context.Cause(old.Context()); !errors.Is(cause, lock.ErrLost) {
		t.Fatalf("two holders: the old one's context has cause %v", cause)
	}
	if hold.Token() <= old.Token() {
		t.Fatalf("token %d came after %d", hold.Token(), old.Token())
	}
	ok(t, hold.Unlock())
}

func TestHoldsOutlastAScriptFlush(t *testing.T) {
	t.Parallel()
	server := clustertest.Redis(t, cluster.RedisOptions{})
	a, b := open(t, server.URL()), open(t, server.URL())
	for range 2 {
		do(t, server, "SCRIPT FLUSH")
		hold := take(t, a, "x")
		do(t, server, "SCRIPT FLUSH")
		isBusy(t, b, "x")
		do(t, server, "SCRIPT FLUSH")
		ok(t, hold.Unlock())
		isFree(t, b, "x")
	}
}

func TestLocksWorkOnAFullRedis(t *testing.T) {
	t.Parallel()
	server := clustertest.Redis(t, cluster.RedisOptions{})
	a := open(t, server.URL())
	hold := take(t, a, "x")
	do(t, server, "CONFIG SET maxmemory 1")
	do(t, server, "SCRIPT FLUSH")

	b := open(t, server.URL())
	isBusy(t, b, "x")
	_, err := a.Diagnose(t.Context()) // renews the lease
	ok(t, err)
	ok(t, hold.Unlock())
	isFree(t, b, "x")
	if err := a.Event("e").Set(t.Context()); !errors.Is(err, lock.ErrRefused) || !strings.Contains(err.Error(), "maxmemory") {
		t.Fatalf("Set = %v, want a refusal that names maxmemory", err)
	}
}

func TestDurableRestartLosesNothingAndPausesNothing(t *testing.T) {
	t.Parallel()
	server := clustertest.Redis(t, cluster.RedisOptions{})
	hold := take(t, open(t, server.URL(), lock.WithTTL(time.Minute)), "x")
	ok(t, server.Restart(t.Context()))

	b := open(t, server.URL())
	isBusy(t, b, "x")
	isFree(t, b, "y")
	ok(t, hold.Unlock())
	isFree(t, b, "x")
}

func TestDurableRestartOfAnIdleServerPausesNothing(t *testing.T) {
	t.Parallel()
	server := clustertest.Redis(t, cluster.RedisOptions{})
	ok(t, open(t, server.URL()).Close())
	ok(t, server.Restart(t.Context()))
	claims, err := open(t, server.URL()).Inspect(t.Context(), "x")
	if ok(t, err); len(claims) > 0 {
		t.Fatalf("claims = %+v, want no pause", claims)
	}
}

// The holder has the longer lease and is cut off, so only the pause protects it.
func TestForgetfulRestartNeverMakesTwoHolders(t *testing.T) {
	t.Parallel()
	for name, beforeTheHold := range map[string]string{"comes back empty": "PING", "comes back with leases but no claim": "SAVE"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			server := clustertest.Redis(t, cluster.RedisOptions{Config: []string{"appendonly no"}})
			link := clustertest.Link(t, server.Addr)
			a := open(t, server.URLAt(link.Addr)+"?max_ttl=4s", lock.WithTTL(time.Hour))
			b := open(t, server.URL()+"?max_ttl=4s", lock.WithTTL(2*time.Second))
			if a.TTL() != 4*time.Second {
				t.Fatalf("TTL = %v, want max_ttl", a.TTL())
			}
			ok(t, take(t, a, "x").Unlock())
			do(t, server, beforeTheHold)
			hold := take(t, a, "x")
			link.Refuse()
			ok(t, server.Restart(t.Context()))
			succeeds(t, b, hold)
		})
	}
}

func TestInspectExplainsThePause(t *testing.T) {
	t.Parallel()
	server := clustertest.Redis(t, cluster.RedisOptions{Config: []string{"appendfsync everysec"}})
	client := open(t, server.URL()+"?max_ttl=1h")
	claims, err := client.Inspect(t.Context(), "x")
	if ok(t, err); len(claims) != 1 || !strings.Contains(claims[0].Label, "restart") {
		t.Fatalf("claims = %+v, want one that tells of a restart", claims)
	}
}

func TestADeletedKeyNeverMakesTwoHolders(t *testing.T) {
	t.Parallel()
	server := clustertest.Redis(t, cluster.RedisOptions{})
	url := server.URL() + "?max_ttl=3s"
	a, b := open(t, url, lock.WithTTL(3*time.Second)), open(t, url)
	hold := take(t, a, "x")
	do(t, server, "DEL ticketlock:v1:{locks}:index")
	succeeds(t, b, hold)

	hold = take(t, a, "x") // now the keys go that a last Close removes
	do(t, server, "DEL ticketlock:v1:{locks}:index ticketlock:v1:{locks}:leases ticketlock:v1:{locks}:marks")
	succeeds(t, open(t, url), hold)
}

func TestAPauseOutlastsTheClientThatBeganIt(t *testing.T) {
	t.Parallel()
	server := clustertest.Redis(t, cluster.RedisOptions{})
	take(t, open(t, server.URL(), lock.WithTTL(time.Hour)), "x")
	do(t, server, "DEL ticketlock:v1:{locks}:index")
	ok(t, open(t, server.URL()).Close())
	if pause := do(t, server, "HGET ticketlock:v1:{locks}:server ttl:pause"); pause != fmt.Sprint(time.Hour.Microseconds()) {
		t.Fatalf("the pause is %s µs, and not the forgotten holder's lease of an hour", pause)
	}
}

func TestANewReplicaDisturbsNothing(t *testing.T) {
	t.Parallel()
	server := clustertest.Redis(t, cluster.RedisOptions{})
	client := open(t, server.URL(), lock.WithTTL(time.Minute))
	hold := take(t, client, "x")
	clustertest.RedisReplica(t, server)
	isFree(t, client, "y")
	ok(t, hold.Unlock())
}

func TestPromotionOfAStaleReplicaNeverMakesTwoHolders(t *testing.T) {
	t.Parallel()
	primary := clustertest.Redis(t, cluster.RedisOptions{})
	link := clustertest.Link(t, primary.Addr)
	replica, err := clustertest.New(t).RedisReplica(t.Context(), primary, link.Addr)
	ok(t, err)
	link.Refuse()
	hold := take(t, open(t, primary.URL()+"?max_ttl=3s"), "x")
	primary.Kill()
	do(t, replica, "REPLICAOF NO ONE")

	b := open(t, replica.URL()+"?max_ttl=3s")
	succeeds(t, b, hold)
	ok(t, b.Close())
	isFree(t, open(t, replica.URL()), "x") // one promotion makes one pause
}

// The restart wipes out the promotion's trace in the replication id.
func TestARestartDoesNotHideAPromotion(t *testing.T) {
	t.Parallel()
	primary := clustertest.Redis(t, cluster.RedisOptions{})
	a := open(t, primary.URL()+"?max_ttl=3s", lock.WithTTL(3*time.Second))
	link := clustertest.Link(t, primary.Addr)
	replica, err := clustertest.New(t).RedisReplica(t.Context(), primary, link.Addr)
	ok(t, err)
	take(t, a, "since-it-attached")
	eventually(t, "the replica's log", func() bool {
		return strings.Contains(dump(t, replica), "since-it-attached") && !strings.Contains(do(t, replica, "INFO persistence"), "aof_rewrite_in_progress:1")
	})
	link.Refuse()
	hold := take(t, a, "x")
	primary.Kill()
	do(t, replica, "REPLICAOF NO ONE")
	do(t, replica, "CONFIG REWRITE")
	ok(t, replica.Restart(t.Context()))
	succeeds(t, open(t, replica.URL()+"?max_ttl=3s"), hold)
}

func TestPromotionWaitsOutALeaseThatIsOlderThanTheReplica(t *testing.T) {
	t.Parallel()
	primary := clustertest.Redis(t, cluster.RedisOptions{})
	hold := take(t, open(t, primary.URL()+"?max_ttl=3s", lock.WithTTL(8*time.Second)), "x")
	replica := clustertest.RedisReplica(t, primary)
	primary.Kill()
	do(t, replica, "REPLICAOF NO ONE")
	succeeds(t, open(t, replica.URL()+"?max_ttl=3s"), hold)
}

// The old master stays up, and would go on renewing the old holder's lease.
func TestSentinelFailoverNeverMakesTwoHolders(t *testing.T) {
	t.Parallel()
	group := clustertest.RedisSentinel(t, cluster.RedisOptions{})
	url := sentinelURL(group) + "&max_ttl=4s"
	a := open(t, url)
	hold := take(t, a, "x")
	do(t, group.Sentinel, "SENTINEL FAILOVER "+group.Name)
	ok(t, group.AwaitFailover(patiently(t)))

	succeeds(t, open(t, url), hold)
	succeeds(t, a, hold)
}

func TestClusterKeepsANamespaceInOneSlot(t *testing.T) {
	t.Parallel()
	group := clustertest.RedisCluster(t, cluster.RedisOptions{})
	url := "redis://" + strings.Join(group.Addrs(), ",") + "?cluster=true"
	a, b, apart := open(t, url), open(t, url), open(t, url+"&namespace=other")
	for _, name := range []string{"{a}", "{}", "}{", "a{b}c{d}", "{"} {
		hold := take(t, a, name)
		isBusy(t, b, name)
		isFree(t, apart, name)
		ok(t, a.Event(name).Set(t.Context()))
		ok(t, b.Event(name).Wait(patiently(t)))
		ok(t, hold.Unlock())
	}
}

// isTidy reports whether only the server's record is left, without the fields of any lease, which have a colon.
func isTidy(t *testing.T, server *cluster.Redis) bool {
	t.Helper()
	return do(t, server, "DBSIZE") == "1" && !strings.Contains(do(t, server, "HKEYS ticketlock:v1:{locks}:server"), ":")
}

func TestOnlyTheServersRecordIsLeftAfterACloseOrACrash(t *testing.T) {
	t.Parallel()
	server := clustertest.Redis(t, cluster.RedisOptions{})
	closed := open(t, server.URL())
	take(t, closed, "x")
	if ok(t, closed.Close()); !isTidy(t, server) {
		t.Fatalf("Close left %q", dump(t, server))
	}

	link := clustertest.Link(t, server.Addr)
	take(t, open(t, server.URLAt(link.Addr), lock.WithTTL(2*time.Second)), "x")
	link.Refuse()
	eventually(t, "brief clients, which never want the lock, to clear up", func() bool {
		brief := open(t, server.URL())
		time.Sleep(200 * time.Millisecond) // its share of the watch on the dead lease
		ok(t, brief.Close())
		return isTidy(t, server)
	})
}

// With leases this long, only a message can wake a waiter in time.
func TestAReleaseWakesOnlyTheNextWaiterWhoNeedNotAsk(t *testing.T) {
	t.Parallel()
	const waiters = 8
	server := clustertest.Redis(t, cluster.RedisOptions{})
	holder := open(t, server.URL(), lock.WithTTL(time.Hour))
	hold := take(t, holder, "x")
	granted := make(chan error, waiters)
	for range waiters {
		client := open(t, server.URL(), lock.WithTTL(time.Hour))
		go func() {
			_, err := client.Mutex("x").Lock(t.Context())
			granted <- err
		}()
	}
	watched := regexp.MustCompile(`-[A-Z2-7]{16}\b`)
	eventually(t, "all to wait", func() bool { return len(watched.FindAllString(dump(t, server), -1)) == waiters })

	do(t, server, "CONFIG RESETSTAT")
	ok(t, hold.Unlock())
	ok(t, <-granted)
	stats := do(t, server, "INFO commandstats")
	if !strings.Contains(stats, "cmdstat_publish:calls=2,") || !strings.Contains(stats, "cmdstat_evalsha:calls=1,") {
		t.Fatalf("want only the release and its two messages, but the server has run:\n%s", stats)
	}
}

func TestAClaimThatComesFirstStillWaitsOutThePause(t *testing.T) {
	t.Parallel()
	server := clustertest.Redis(t, cluster.RedisOptions{Config: []string{"appendonly no"}})
	backend := fromURL(t, server.URL()+"?max_ttl=1h")
	defer backend.Close()
	l, err := backend.Open(t.Context(), time.Hour, nil)
	ok(t, err)
	defer l.Close(t.Context())
	commit := func(op driver.Op, id string) []driver.Claim {
		outcome := l.Commit(t.Context(), []driver.Change{{Op: op, Name: "x", ID: id, Shape: driver.Mutex.Shape()}})[0]
		ok(t, outcome.Err)
		return outcome.Ahead
	}
	const first, second = "00000000-0000-8000-8000-000000000001", "00000000-0000-8000-8000-000000000002"
	commit(driver.Join, first)
	ahead, woken := commit(driver.Join, second), make(chan error, 1)
	go func() { woken <- l.Await(t.Context(), "x", ahead) }()
	eventually(t, "the wait", func() bool { return do(t, server, "HLEN ticketlock:v1:{locks}:marks") == "2" })

	commit(driver.Leave, first)
	ok(t, <-woken)
	ahead, err = l.Ahead(t.Context(), "x", second)
	if ok(t, err); !slices.Equal(ahead, []driver.Claim{driver.PauseClaim()}) {
		t.Fatalf("ahead = %v, want the pause", ahead)
	}
}

func TestNamesListsMoreThanAPage(t *testing.T) {
	t.Parallel()
	client := open(t, clustertest.Redis(t, cluster.RedisOptions{}).URL(), lock.WithTTL(time.Minute))
	want := takeMany(t, client, "n%d", 2100)
	names, err := client.Names(t.Context(), "n")
	if ok(t, err); !slices.Equal(names, want) {
		t.Fatalf("listed %d names, want %d", len(names), len(want))
	}
}

// takeMany holds numbered names, and returns them sorted.
func takeMany(t *testing.T, client *lock.Client, format string, count int) []string {
	t.Helper()
	names, held := make([]string, count), make(chan error)
	for i := range names {
		names[i] = fmt.Sprintf(format, i)
		go func() {
			_, err := client.Mutex(names[i]).Lock(t.Context())
			held <- err
		}()
	}
	for range count {
		ok(t, <-held)
	}
	slices.Sort(names)
	return names
}

// The server has no index by lease, so it pages through everyone's claims for those of a client that crashed.
func TestACrashFreesOnlyItsOwnClaimsAmongMany(t *testing.T) {
	t.Parallel()
	server := clustertest.Redis(t, cluster.RedisOptions{})
	link := clustertest.Link(t, server.Addr)
	crashing, living := open(t, server.URLAt(link.Addr), lock.WithTTL(4*time.Second)), open(t, server.URL(), lock.WithTTL(time.Minute))
	kept := takeMany(t, living, "n%d/kept", 1100)
	takeMany(t, crashing, "n%d/lost", 1100)
	link.Refuse()

	ok(t, take(t, living, "n0/lost").Unlock())
	names, err := living.Names(t.Context(), "")
	if ok(t, err); !slices.Equal(names, kept) || strings.Contains(dump(t, server), "/lost") {
		t.Fatalf("%d names are held, want only the %d of the living client", len(names), len(kept))
	}
}

func TestACommitThatComesAgainLaterIsTurnedAway(t *testing.T) {
	t.Parallel()
	server := clustertest.Redis(t, cluster.RedisOptions{})
	link := clustertest.Link(t, server.Addr)
	client := open(t, server.URLAt(link.Addr), lock.WithTTL(time.Minute))
	ok(t, take(t, client, "warm").Unlock()) // loads the script
	joins := make(chan []byte, 1)
	link.LoseReply(func(request []byte) bool {
		if !bytes.Contains(request, []byte("echo")) {
			return false
		}
		joins <- bytes.Clone(request)
		return true
	})
	ok(t, take(t, client, "echo").Unlock())

	direct, err := net.Dial("tcp", server.Addr)
	ok(t, err)
	defer direct.Close()
	_, err = direct.Write(<-joins)
	ok(t, err)
	reply, err := bufio.NewReader(direct).ReadString('\n')
	if ok(t, err); !strings.HasPrefix(reply, "-STALE") || strings.Contains(dump(t, server), "echo") {
		t.Fatalf("the server answered %q, and has %q", reply, dump(t, server))
	}
}

func TestAClaimInDoubtIsFreedAfterARefusal(t *testing.T) {
	t.Parallel()
	server := clustertest.Redis(t, cluster.RedisOptions{})
	do(t, server, "ACL SETUSER app on >secret ~* &* +@all")
	link := clustertest.Link(t, server.Addr)
	client := open(t, "redis://app:secret@"+link.Addr, lock.WithTTL(8*time.Second))
	kept := take(t, client, "kept")

	do(t, server, "ACL SETUSER app off") // turns away new connections only
	lost := link.LoseReply(func(request []byte) bool { return bytes.Contains(request, []byte("doubted")) })
	ctx, cancel := context.WithCancel(t.Context())
	var waiter sync.WaitGroup
	waiter.Go(func() {
		for ctx.Err() == nil { // a try that needs a new connection is refused before it is sent
			_, _ = client.Mutex("doubted").Lock(ctx)
		}
	})
	<-lost
	eventually(t, "a refusal", func() bool { return strings.Contains(do(t, server, "INFO errorstats"), "WRONGPASS") })
	cancel()
	waiter.Wait()
	do(t, server, "ACL SETUSER app on")

	take(t, open(t, server.URL()), "doubted")
	ok(t, context.Cause(kept.Context()))
}
