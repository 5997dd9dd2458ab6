package zookeeper

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/go-zookeeper/zk"
	"golang.org/x/sync/errgroup"

	"github.com/ticketlock/ticketlock/internal/testbed/cluster"
	"github.com/ticketlock/ticketlock/internal/testbed/cluster/clustertest"
	"github.com/ticketlock/ticketlock/lock"
	"github.com/ticketlock/ticketlock/lock/driver"
)

func metric(t *testing.T, server *cluster.ZooKeeperServer, name string) int64 {
	t.Helper()
	n, err := server.Metric(t.Context(), name)
	check(t, err)
	return n
}

// These tests read the counters of a server, or restart it, so they have it to themselves.
func TestOnAServerOfItsOwn(t *testing.T) {
	t.Parallel()
	z := clustertest.ZooKeeper(t, cluster.ZooKeeperOptions{Config: []string{"enforceQuota=true"}})
	t.Run("the granted lease is used", func(t *testing.T) {
		if c := client(t, backend(t, z.URL()), lock.WithTTL(time.Second)); c.TTL() != 4*time.Second {
			t.Errorf("TTL = %v, want two ticks", c.TTL())
		}
	})
	t.Run("a release wakes one waiter of 100", func(t *testing.T) { releaseWakesOne(t, z) })
	t.Run("cancelled waits leave no watch", func(t *testing.T) { cancelledWaitsLeaveNoWatch(t, z) })
	t.Run("closing leaves nothing", func(t *testing.T) { closingLeavesNothing(t, z) })
	t.Run("idle holds cost nothing", func(t *testing.T) { idleHoldsCostNothing(t, z) })
	t.Run("a quota refuses", func(t *testing.T) { quotaRefuses(t, z) })
	t.Run("a full session is refused, and closes", func(t *testing.T) { fullSession(t, z) }) // the restart then reads its end
	t.Run("a restart within the lease loses nothing", func(t *testing.T) { survivesRestart(t, z) })
	t.Run("a barrier ignores a dead claim", func(t *testing.T) { barrierIgnoresADeadClaim(t, z) })
}

func releaseWakesOne(t *testing.T, z *cluster.ZooKeeper) {
	server, first, raw := z.Servers[0], client(t, backend(t, z.URL())), plainConn(t, z.Addr())
	h := take(t, first.Mutex("herd").Lock)
	var line []<-chan *lock.Hold
	for i := range 100 {
		line = append(line, inBackground(t, client(t, backend(t, z.URL())).Mutex("herd").Lock))
		predecessor := parseQueue(children(t, raw, "/herd"))[i].Key
		eventually(t, "the waiter to watch", func() bool {
			watched, err := server.Ask(t.Context(), "wchp")
			return err == nil && strings.Contains(watched, predecessor) && len(children(t, raw, "/herd")) == i+2
		})
	}
	fired := func() int64 {
		return metric(t, server, "zk_sum_node_deleted_watch_count") + metric(t, server, "zk_sum_node_children_watch_count") +
			metric(t, server, "zk_sum_node_changed_watch_count")
	}
	before := fired()
	for _, next := range line {
		check(t, h.Unlock())
		h = <-next
	}
	// Besides its successor's, a holder can fire its own two: on its node, and on the queue.
	if n := fired() - before; n < 90 || n > 3*100 {
		t.Fatalf("100 releases fired %d watches", n)
	}
}

func cancelledWaitsLeaveNoWatch(t *testing.T, z *cluster.ZooKeeper) {
	c, watches := client(t, backend(t, z.URL())), func() int64 { return metric(t, z.Servers[0], "zk_watch_count") }
	ctx, cancel := context.WithCancel(t.Context())
	var waits errgroup.Group
	for i := range 20 {
		waits.Go(func() error { return c.Event(fmt.Sprint("never/", i)).Wait(ctx) })
	}
	eventually(t, "the waiters to watch", func() bool { return watches() == 20 })
	cancel()
	if err := waits.Wait(); !errors.Is(err, context.Canceled) {
		t.Fatal(err)
	}
	eventually(t, "the watches to go", func() bool { return watches() == 0 })
}

func closingLeavesNothing(t *testing.T, z *cluster.ZooKeeper) {
	raw := plainConn(t, z.Addr())
	a, b := client(t, backend(t, z.URL()+"/deep/root")), client(t, backend(t, z.URL()+"/deep/root"))
	for range 3 {
		check(t, take(t, a.Mutex("x/y/z").Lock).Unlock())
	}
	take(t, a.Mutex("x/held").Lock)
	inBackground(t, b.Mutex("x/held").Lock)
	awaitClaims(t, a, "x/held", 2)
	check(t, errors.Join(a.Event("e").Set(t.Context()), a.Event("e").Delete(t.Context()), b.Close(), a.Close()))
	if left := children(t, raw, "/"); len(left) != 1 {
		t.Errorf("the server has %q, want only its own node", left)
	}
	eventually(t, "the watches to go", func() bool { return metric(t, z.Servers[0], "zk_watch_count") == 0 })
}

func survivesRestart(t *testing.T, z *cluster.ZooKeeper) {
	open := func() *lock.Client { return client(t, backend(t, z.URL()), lock.WithTTL(40*time.Second)) }
	a, b := open(), open()
	h := take(t, a.Mutex("restart").Lock)
	next := inBackground(t, b.Mutex("restart").Lock)
	awaitClaims(t, a, "restart", 2)
	check(t, z.Restart(t.Context()))
	for _, c := range []*lock.Client{a, b} { // both are back, with their claims
		awaitClaims(t, c, "restart", 2)
	}
	staysOut(t, "the waiter", next)
	check(t, context.Cause(h.Context()))
	if err := h.Unlock(); errors.Is(err, lock.ErrLost) {
		t.Fatal(err)
	}
	if successor := <-next; successor.Token() <= h.Token() {
		t.Errorf("token %d came after %d", successor.Token(), h.Token())
	}
}

func TestHoldSurvivesASilentServerAndABadName(t *testing.T) {
	t.Parallel()
	addr := clustertest.SharedZooKeeper(t).Addr()
	links := []*cluster.Link{clustertest.Link(t, addr), clustertest.Link(t, addr)}
	b, err := New(Config{Servers: []string{links[0].Addr, links[1].Addr, "nowhere.invalid"}, Dial: loopbackOnly})
	check(t, err)
	const ttl = 8 * time.Second
	h := take(t, client(t, b, lock.WithTTL(ttl)).Mutex("silent").Lock)
	used := slices.IndexFunc(links, func(link *cluster.Link) bool { return link.Traffic().Sent > 0 })
	links[used].BlackHole()
	select {
	case <-h.Context().Done():
		t.Fatal(context.Cause(h.Context()))
	case <-time.After(ttl + time.Second):
	}
	if links[1-used].Traffic().Sent == 0 {
		t.Error("the client did not move to the other server")
	}
}

func TestLostReplyToAClaimAndToItsRecovery(t *testing.T) {
	link := clustertest.Link(t, clustertest.SharedZooKeeper(t).Addr())
	var gate sync.Mutex // holds back the second connection until its trap is set
	b, err := New(Config{Servers: []string{link.Addr}, Dial: func(ctx context.Context, network, address string) (net.Conn, error) {
		gate.Lock()
		defer gate.Unlock()
		return loopbackOnly(ctx, network, address)
	}})
	check(t, err)
	c, observer := client(t, b), sharedClient(t)
	_, err = plainConn(t, link.Addr).Create("/unheard", nil, zk.FlagPersistent, zk.WorldACL(zk.PermAll))
	check(t, err)

	gate.Lock()
	claimLost := link.LoseReply(func(request []byte) bool { return bytes.Contains(request, []byte("-lock-")) })
	granted := inBackground(t, c.Mutex("unheard").Lock)
	<-claimLost
	unheard := awaitClaims(t, observer, "unheard", 1)[0]
	const getEphemerals = "\x00\x00\x00\x67\x00\x00\x00\x01/"
	recoveryLost := link.LoseReply(func(request []byte) bool { return bytes.Contains(request, []byte(getEphemerals)) })
	gate.Unlock()
	<-recoveryLost

	h := <-granted
	if claim := awaitClaims(t, observer, "unheard", 1)[0]; claim.Token == unheard.Token || claim.Token != h.Token() {
		t.Errorf("the queue has token %d, want %d in place of %d", claim.Token, h.Token(), unheard.Token)
	}
	check(t, h.Unlock())
	take(t, observer.Mutex("unheard").TryLock)
}

func TestOpeningSurvivesABrokenConnection(t *testing.T) {
	link := clustertest.Link(t, clustertest.SharedZooKeeper(t).Addr())
	lost := link.LoseReply(func(request []byte) bool { return bytes.Contains(request, []byte("-lease-")) })
	take(t, client(t, backend(t, "zk://"+link.Addr)).Mutex("opened").Lock)
	<-lost
}

func TestUncontendedLockTakesOneRequest(t *testing.T) {
	var requests requestCounter
	b, err := New(Config{Servers: clustertest.SharedZooKeeper(t).Addrs(), Dial: requests.dial})
	check(t, err)
	m := client(t, b, lock.WithTTL(time.Minute)).Mutex("alone")
	const holds = 200
	for range holds {
		check(t, take(t, m.Lock).Unlock())
	}
	if n := requests.Load(); n > 2*holds+20 {
		t.Errorf("%d requests for %d holds, want about two each", n, holds)
	}
}

// The sequence alone would fool a client whose parent was replaced while it was away.
func TestReplacedParentIsNotTakenForVacant(t *testing.T) {
	raw, c := plainConn(t, clustertest.SharedZooKeeper(t).Addr()), sharedClient(t)
	acl := zk.WorldACL(zk.PermAll)
	for _, holds := range []int{3, 4, 5} {
		path := fmt.Sprint("/replaced", holds)
		_, err := raw.Create(path, nil, zk.FlagPersistent, acl)
		check(t, err)
		for range holds {
			check(t, take(t, c.Mutex(path[1:]).Lock).Unlock())
		}
		check(t, raw.Delete(path, -1))
		_, err = raw.Create(path, nil, zk.FlagPersistent, acl)
		check(t, err)
		for range holds {
			_, err = raw.CreateProtectedEphemeralSequential(path+"/lock-", nil, acl)
			check(t, err)
		}
		if _, err := c.Mutex(path[1:]).TryLock(t.Context()); !errors.Is(err, lock.ErrBusy) {
			t.Errorf("TryLock = %v, want ErrBusy", err)
		}
	}
}

func TestOthersNodesKeepTheirDataAndStay(t *testing.T) {
	raw, c := plainConn(t, clustertest.SharedZooKeeper(t).Addr()), sharedClient(t)
	cycle := func(name string) {
		for range 4 {
			check(t, take(t, c.Mutex(name).Lock).Unlock())
		}
	}
	keep := func(path string) {
		_, err := raw.Create(path, []byte("settings"), zk.FlagPersistent, zk.WorldACL(zk.PermAll))
		check(t, err)
	}
	keep("/theirs")
	cycle("theirs")
	cycle("theirs/below")
	cycle("taken-over")
	check(t, unless(raw.Delete("/taken-over", -1), zk.ErrNoNode))
	keep("/taken-over")
	cycle("taken-over")
	check(t, c.Close())
	for _, path := range []string{"/theirs", "/taken-over"} {
		if data, stat, err := raw.Get(path); string(data) != "settings" || stat.Version != 0 || stat.NumChildren != 0 {
			t.Errorf("%s has data %q and %+v (%v)", path, data, stat, err)
		}
	}
}

func TestWornParentIsDrainedAndMadeAnew(t *testing.T) {
	z := clustertest.SharedZooKeeper(t)
	worn := func() *lock.Client {
		b := backend(t, z.URL())
		b.sequenceLimit = 5
		return client(t, b, lock.WithTTL(5*time.Second))
	}
	raw, clients := plainConn(t, z.Addr()), []*lock.Client{worn(), worn()}
	h := take(t, clients[0].Mutex("worn").Lock)
	for i := 1; i <= 12; i++ {
		next := inBackground(t, clients[i%2].Mutex("worn").Lock)
		if i%5 == 0 {
			eventually(t, "a claim to be turned away", func() bool { // five were made, and one more came and went
				_, stat, err := raw.Get("/worn")
				return err == nil && stat.NumChildren == 1 && stat.Cversion >= 2*6-1
			})
		} else {
			awaitClaims(t, clients[0], "worn", 2)
		}
		check(t, h.Unlock())
		last := h.Token()
		h = <-next
		if queue := parseQueue(children(t, raw, "/worn")); queue[0].sequence >= 5 || h.Token() <= last {
			t.Fatalf("held with sequence %d and token %d after %d", queue[0].sequence, h.Token(), last)
		}
	}

	_, err := raw.Create("/worn-theirs", nil, zk.FlagPersistent, zk.WorldACL(zk.PermAll))
	for n := 0; err == nil && n < 6; n++ {
		err = clients[0].Mutex("worn-theirs").Do(t.Context(), context.Cause)
	}
	if !errors.Is(err, lock.ErrRefused) || !strings.Contains(err.Error(), "sequence numbers") {
		t.Errorf("error = %v, want a refusal that names the cause", err)
	}
}

func TestDeletedClaimIsLost(t *testing.T) {
	t.Parallel()
	raw, c := plainConn(t, clustertest.SharedZooKeeper(t).Addr()), sharedClient(t, lock.WithTTL(4*time.Second))
	h := take(t, c.Mutex("by-hand").Lock)
	check(t, raw.Delete("/by-hand/"+children(t, raw, "/by-hand")[0], -1))
	eventually(t, "the loss", func() bool { return errors.Is(context.Cause(h.Context()), lock.ErrLost) })
}

func TestDigestKeepsOthersOut(t *testing.T) {
	link := clustertest.Link(t, clustertest.SharedZooKeeper(t).Addr())
	url := "zk://app:s3%2Fcret@" + link.Addr + "/private"
	a, b := client(t, backend(t, url)), client(t, backend(t, url))
	h := take(t, a.Mutex("m").Lock)
	next := inBackground(t, b.Mutex("m").Lock)
	awaitClaims(t, a, "m", 2)
	link.Reset() // both must authenticate again
	check(t, h.Unlock())
	check(t, (<-next).Unlock())

	if _, _, err := plainConn(t, link.Addr).Children("/private"); !errors.Is(err, zk.ErrNoAuth) {
		t.Errorf("a stranger's listing: %v, want ErrNoAuth", err)
	}
	_, err := lock.New(t.Context(), backend(t, "zk://app:wr0ng@"+link.Addr+"/private"))
	if !errors.Is(err, lock.ErrRefused) || strings.Contains(err.Error(), "wr0ng") {
		t.Errorf("with a wrong password: %v", err)
	}
}

func TestForbiddenNameFailsAlone(t *testing.T) {
	z := clustertest.SharedZooKeeper(t)
	raw, l := plainConn(t, z.Addr()), bareLease(t, backend(t, z.URL()))
	var joins []driver.Change
	for i := range 8 {
		_, err := raw.Create(fmt.Sprint("/forbidden", i), nil, zk.FlagPersistent, zk.WorldACL(zk.PermRead))
		check(t, err)
		joins = append(joins, join(fmt.Sprint("forbidden", i, strings.Repeat("/below", i%2))), join(fmt.Sprint("allowed/", i)))
	}
	for i, outcome := range l.Commit(t.Context(), joins) {
		if allowed := i%2 == 1; allowed && outcome.Err != nil || !allowed && !errors.Is(outcome.Err, driver.ErrRefused) {
			t.Errorf("%s: %v", joins[i].Name, outcome.Err)
		}
	}
}

func TestRefusedClaimIsNotRetried(t *testing.T) {
	t.Parallel()
	addr := clustertest.SharedZooKeeper(t).Addr()
	raw := plainConn(t, addr)
	_, err := raw.Create("/secret", nil, zk.FlagPersistent, zk.DigestACL(zk.PermAll, "other", "password"))
	check(t, err)
	var requests requestCounter
	b, err := New(Config{Servers: []string{addr}, Dial: requests.dial})
	check(t, err)
	c := client(t, b)
	for range 20 {
		if _, err := c.Mutex("secret").Lock(t.Context()); !errors.Is(err, lock.ErrRefused) {
			t.Fatalf("error = %v, want ErrRefused", err)
		}
	}
	// A retry would come within 100 ms of its refusal, and so before this one's parent is swept.
	check(t, take(t, c.Mutex("secret-later/name").Lock).Unlock())
	eventually(t, "the idle parent to go", func() bool { return !slices.Contains(children(t, raw, "/"), "secret-later") })
	if n := requests.Load(); n > 20*4+20 {
		t.Errorf("%d requests for 20 refusals, want four each", n)
	}
}

func TestTLS(t *testing.T) {
	t.Parallel()
	z := clustertest.ZooKeeper(t, cluster.ZooKeeperOptions{TLS: true})
	c := client(t, backend(t, fmt.Sprintf("zks://%s?tls_ca=%s", z.Addr(), z.Certificate.CertFile)))
	check(t, take(t, c.Mutex("secure").Lock).Unlock())
	if d, err := c.Diagnose(t.Context()); len(d.Findings) != 1 || !strings.Contains(d.Findings[0].Problem, "lone") {
		t.Errorf("diagnosis = %+v (%v), want a lone server", d, err)
	}
	if _, err := lock.New(t.Context(), backend(t, "zks://"+z.Addr())); err == nil || !strings.Contains(err.Error(), "certificate") {
		t.Errorf("with an unknown authority: %v", err)
	}
}

func TestLinksNoOtherBackend(t *testing.T) {
	out, err := exec.CommandContext(t.Context(), "go", "list", "-deps", "-f", "{{if not .Standard}}{{.Module.Path}}{{else}}{{.ImportPath}}{{end}}", ".", "..").Output()
	check(t, err)
	for dep := range strings.FieldsSeq(string(out)) {
		first, _, _ := strings.Cut(dep, "/")
		ours := dep == "github.com/ticketlock/ticketlock" || strings.HasPrefix(dep, "github.com/jcmturner/") || // Kerberos, and what it needs
			dep == "github.com/hashicorp/go-uuid" || dep == "golang.org/x/crypto" || dep == "golang.org/x/net"
		if strings.Contains(first, ".") && !ours || dep == "net/http" || dep == "database/sql" {
			t.Errorf("lock and lock/zookeeper link %s", dep)
		}
	}
}
