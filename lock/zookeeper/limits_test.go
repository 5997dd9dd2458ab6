package zookeeper

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/ticketlock/ticketlock/internal/testbed/cluster"
	"github.com/ticketlock/ticketlock/internal/testbed/cluster/clustertest"
	"github.com/ticketlock/ticketlock/lock"
	"github.com/ticketlock/ticketlock/lock/driver"
)

type deafOwner struct{}

func (deafOwner) Expired()              {}
func (deafOwner) Broken(string)         {}
func (deafOwner) Revoked(string, error) {}

func sharedAddr(t testing.TB) string { return clustertest.SharedZooKeeper(t).Addr() }

// bareLease has no client on top, so the test decides what is sent, and when.
func bareLease(t testing.TB, b *Backend) driver.Lease {
	t.Helper()
	l, err := b.Open(t.Context(), time.Minute, deafOwner{})
	check(t, err)
	t.Cleanup(func() { _ = l.Close(context.Background()) })
	return l
}

func join(name string) driver.Change {
	id := fmt.Sprintf("%08x-0000-8000-8000-%012x", rand.Uint32(), rand.Uint64()>>16)
	return driver.Change{Op: driver.Join, Name: name, ID: id, Shape: driver.Mutex.Shape()}
}

func joins(prefix string, n int) []driver.Change {
	changes := make([]driver.Change, n)
	for i := range changes {
		changes[i] = join(fmt.Sprint(prefix, i))
	}
	return changes
}

// fill commits up to the first failure, and returns it with the number of changes before it.
func fill(t *testing.T, l driver.Lease, changes []driver.Change) (n int, err error) {
	for group := range slices.Chunk(changes, driver.MaxGroup) {
		for _, outcome := range l.Commit(t.Context(), group) {
			if outcome.Err != nil {
				return n, outcome.Err
			}
			n++
		}
	}
	return n, nil
}

func fullSession(t *testing.T, z *cluster.ZooKeeper) {
	for prefix, least := range map[string]int{"orders/10": 8000, strings.Repeat("long", 125): 1500} {
		l := bareLease(t, backend(t, z.URL()))
		n, err := fill(t, l, joins(prefix, 28_000))
		if n < least || !errors.Is(err, driver.ErrRefused) || !strings.Contains(err.Error(), "several clients") {
			t.Fatalf("after %d claims: %v", n, err)
		}
		own, err := l.(*lease).ownNodes(t.Context())
		check(t, err)
		logged := 0
		for _, path := range own {
			logged += 4 + len(path)
		}
		if len(own) != n || logged >= 1<<20 {
			t.Fatalf("%d claims have %d nodes, which take %d bytes", n, len(own), logged)
		}

		if least < 8000 { // the server logs all of the paths, as when a session expires
			check(t, l.(*lease).session.Close(t.Context()))
		}
		// There is no time to delete them one by one, so it is the session's end that must free them.
		err = l.Close(within(t, 400*time.Millisecond))
		names, failure := bareLease(t, backend(t, z.URL())).Names(t.Context(), prefix)
		if check(t, failure); err == nil && len(names) > 0 {
			t.Errorf("Close returned nil, and left %d names held", len(names))
		}
	}
}

func idleHoldsCostNothing(t *testing.T, z *cluster.ZooKeeper) {
	var requests requestCounter
	b, err := New(Config{Servers: z.Addrs(), Dial: requests.dial})
	check(t, err)
	l := bareLease(t, b)
	_, err = fill(t, l, joins("idle", 1000))
	check(t, err)
	renew := func() {
		_, err := l.Renew(t.Context())
		stakes, failure := l.Claims(t.Context())
		if check(t, errors.Join(err, failure)); len(stakes) != 1000 {
			t.Fatalf("%d claims, want 1000", len(stakes))
		}
	}
	eventually(t, "a watch on each node and each parent", func() bool {
		return metric(t, z.Servers[0], "zk_watch_count") >= 2000
	})
	renew()
	before := requests.Load()
	for range 10 {
		renew()
	}
	if n := requests.Load() - before; n > 10+1 {
		t.Errorf("%d requests for 10 renewals, want one each and at most a ping", n)
	}
}

func quotaRefuses(t *testing.T, z *cluster.ZooKeeper) {
	raw := plainConn(t, z.Addr())
	for _, node := range [][2]string{
		{"/small", ""},
		{"/zookeeper/quota/small", ""},
		{"/zookeeper/quota/small/zookeeper_limits", "count=-1,bytes=-1=;byteHardLimit=-1;countHardLimit=4"},
		{"/zookeeper/quota/small/zookeeper_stats", "count=0,bytes=0"},
	} {
		_, err := raw.Create(node[0], []byte(node[1]), zk.FlagPersistent, zk.WorldACL(zk.PermAll))
		check(t, err)
	}
	c := client(t, backend(t, z.URL()+"/small"))
	take(t, c.Mutex("fits").Lock)
	if _, err := c.Mutex("over").Lock(within(t, time.Minute)); !errors.Is(err, lock.ErrRefused) || !strings.Contains(err.Error(), "quota") {
		t.Errorf("error = %v, want a refusal that names the quota", err)
	}
	refused(t, z.URL()+"/small", "quota")
}

func TestLocalSessionIsRefused(t *testing.T) {
	t.Parallel()
	z := clustertest.ZooKeeper(t, cluster.ZooKeeperOptions{Servers: 2, Config: []string{"localSessionsEnabled=true"}})
	for _, addr := range z.Addrs() {
		refused(t, "zk://"+addr, "localSessionsUpgradingEnabled")
	}
}

func TestCommitAndCloseObeyTheirContexts(t *testing.T) {
	link := clustertest.Link(t, sharedAddr(t))
	l, observer := bareLease(t, backend(t, "zk://"+link.Addr)), sharedClient(t)
	check(t, l.Commit(t.Context(), joins("obey", 1))[0].Err)

	link.DropReplies()
	ctx, cancel := context.WithCancel(t.Context())
	outcome := make(chan error)
	go func() { outcome <- l.Commit(ctx, joins("obey", 1))[0].Err }()
	awaitClaims(t, observer, "obey0", 2)
	cancel()
	if err := <-outcome; !errors.Is(err, context.Canceled) {
		t.Errorf("Commit = %v, want it cancelled", err)
	}

	link.Refuse()
	if err := l.Close(within(t, 100*time.Millisecond)); err == nil {
		t.Error("Close = nil, though the server never heard of it")
	}
	awaitClaims(t, observer, "obey0", 2)
}

func TestClaimsOfOneTransactionHaveItsZxid(t *testing.T) {
	l, changes := bareLease(t, backend(t, "zk://"+sharedAddr(t))), joins("zxid", 3)
	for i, outcome := range l.Commit(t.Context(), changes) {
		records, err := l.Inspect(t.Context(), changes[i].Name)
		if check(t, err); records[0].Serial != outcome.Serial {
			t.Errorf("serial %d, but the node was made by %d", outcome.Serial, records[0].Serial)
		}
	}
}

// A restarted server gives old sessions a full lease again, so a claim outlives the lease that its client gave up.
func barrierIgnoresADeadClaim(t *testing.T, z *cluster.ZooKeeper) {
	link := clustertest.Link(t, z.Addr())
	c := client(t, backend(t, "zk://"+link.Addr), lock.WithTTL(6*time.Second))
	passed := make(chan error, 1)
	wait := func() { passed <- c.Barrier("outage", 2).Wait(t.Context()) }
	go wait()
	dead := awaitClaims(t, c, "outage", 1)[0]
	z.Kill()
	if err := <-passed; !errors.Is(err, lock.ErrLost) {
		t.Fatalf("Wait = %v, want ErrLost", err)
	}
	link.Refuse()
	time.Sleep(c.Margin() + 2*time.Second) // the longest that a client tries to close a lost lease
	check(t, errors.Join(z.Restart(t.Context()), link.Heal()))

	go wait()
	other := client(t, backend(t, z.URL()))
	if claims := awaitClaims(t, other, "outage", 2); claims[0].Token != dead.Token {
		t.Fatalf("claims = %+v, want the dead one first", claims)
	}
	staysOut(t, "a lone member", passed)
	check(t, errors.Join(other.Barrier("outage", 2).Wait(within(t, time.Minute)), <-passed))
}
