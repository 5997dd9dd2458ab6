package etcd

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"testing"
	"time"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/ticketlock/ticketlock/internal/testbed/cluster"
	"github.com/ticketlock/ticketlock/internal/testbed/cluster/clustertest"
	"github.com/ticketlock/ticketlock/lock"
	"github.com/ticketlock/ticketlock/lock/driver"
)

func bareLease(t *testing.T, url string) *lease {
	t.Helper()
	l, _ := must(backend(t, url).Open(soon(t), time.Minute, nil))(t).(*lease)
	return l
}

func change(op driver.Op, name, id string) []driver.Change {
	return []driver.Change{{Op: op, Name: name, ID: id, Shape: driver.Mutex.Shape()}}
}

func awaitLoss(t *testing.T, h *lock.Hold) {
	t.Helper()
	eventually(t, "the hold to be lost", func() bool { return errors.Is(context.Cause(h.Context()), lock.ErrLost) })
}

func TestCutOffLeaderProvesNothing(t *testing.T) {
	t.Parallel()
	servers := clustertest.Etcd(t, cluster.EtcdOptions{Members: 3, Flags: []string{"--election-timeout", "2000"}})
	leader, follower := must(servers.Leader(soon(t)))(t), must(servers.Follower(soon(t)))(t)
	l := bareLease(t, "etcd://"+leader.Addr)
	holder, other := client(t, "etcd://"+leader.Addr, lock.WithTTL(6*time.Second)), client(t, "etcd://"+follower.Addr)
	h := must(holder.Mutex("m").Lock(soon(t)))(t)
	successor, _ := inBackground(t, func(ctx context.Context) (lost error, err error) {
		_, err = other.Mutex("m").Lock(ctx)
		return context.Cause(h.Context()), err
	})
	awaitClaims(t, other, "m", 2)

	leader.Isolate()
	if !must(must(l.connect())(t).keepAlive(soon(t), l.grants.Load().id))(t) { // which etcd's own Session takes for proof
		t.Error("the leader no longer takes keep-alives")
	}
	brief, cancel := context.WithTimeout(t.Context(), 5*time.Second)
	defer cancel()
	if _, err := l.Renew(brief); err == nil {
		t.Error("a leader without a quorum renewed a lease")
	}
	if lost := successor(); !errors.Is(lost, lock.ErrLost) {
		t.Fatalf("when the successor was granted, the hold had the cause %v", lost)
	}
}

func TestHoldsAndWaitersSurviveTheLossOfTheirMember(t *testing.T) {
	t.Parallel()
	for name, strike := range map[string]func(*cluster.EtcdMember){"killed": (*cluster.EtcdMember).Kill, "cut off": (*cluster.EtcdMember).Isolate} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			servers := clustertest.Etcd(t, cluster.EtcdOptions{Members: 3})
			leader := must(servers.Leader(soon(t)))(t)
			url := "etcd://" + leader.Addr + "," + must(servers.Follower(soon(t)))(t).Addr
			a, b := client(t, url, lock.WithTTL(15*time.Second)), client(t, url, lock.WithTTL(15*time.Second))
			h := must(a.Mutex("m").Lock(soon(t)))(t)
			successor, _ := inBackground(t, b.Mutex("m").Lock)
			queued := awaitClaims(t, a, "m", 2)[1]

			strike(leader)
			deadline := time.Now().Add(h.Remaining())
			eventually(t, "a renewal", func() bool { return h.Remaining() > time.Until(deadline)+time.Second })
			check(t, context.Cause(h.Context()))
			check(t, h.Unlock())
			if next := successor(); next.Token() != queued.Token {
				t.Fatalf("the waiter with token %d was granted %d, so it lost its place", queued.Token, next.Token())
			}
		})
	}
}

// A leader that was stalled can revoke, after its term, any lease that it knew.
func TestClaimsLeaveTheLeaseThatAnEarlierLeaderKnew(t *testing.T) {
	t.Parallel()
	server := clustertest.Etcd(t, cluster.EtcdOptions{})
	l, raw := bareLease(t, server.URL()), plainClient(t, server.Addr())
	const claims = 2*perTxn + 1
	for i := range claims {
		check(t, l.Commit(soon(t), change(driver.Join, "m", strconv.Itoa(i)))[0].Err)
	}
	check(t, l.Break(soon(t), "m", must(l.Inspect(soon(t), "m"))(t)[0].Key))
	before, known := must(l.Inspect(soon(t), "m"))(t), l.grants.Load().id

	check(t, server.Restart(soon(t)))
	eventually(t, "a renewal in the new term", func() bool {
		_, err := l.Renew(soon(t))
		return err == nil
	})
	if _, err := raw.Revoke(soon(t), known); !errors.Is(err, rpctypes.ErrLeaseNotFound) {
		t.Errorf("revoking the earlier lease: %v, want it gone already", err)
	}
	after := must(l.Inspect(soon(t), "m"))(t)
	if len(after) != claims || !slices.EqualFunc(before, after, func(a, b driver.Record) bool { return a.Serial == b.Serial && a.Broken == b.Broken }) {
		t.Fatalf("the queue has %d claims, or has changed", len(after))
	}
	check(t, l.Close(soon(t)))
	if left := keys(t, raw, "m/"); len(left) != 0 {
		t.Fatalf("%d keys are left after Close", len(left))
	}
}

func TestWaitersOutlastACompactionAndARestart(t *testing.T) {
	t.Parallel()
	server := clustertest.Etcd(t, cluster.EtcdOptions{})
	link, raw := clustertest.Link(t, server.Addr()), plainClient(t, server.Addr())
	a, b := client(t, server.URL()), client(t, "etcd://"+link.Addr)
	h := must(a.Mutex("m").Lock(soon(t)))(t)
	successor, _ := inBackground(t, b.Mutex("m").Lock)
	awaitClaims(t, a, "m", 2)
	check(t, server.Restart(soon(t)))
	awaitClaims(t, a, "m", 2)

	link.Refuse()
	check(t, h.Unlock())
	must(raw.Compact(soon(t), must(raw.Put(soon(t), "later", ""))(t).Header.Revision, clientv3.WithCompactPhysical()))(t)
	check(t, link.Heal())
	successor()
}

func TestRestoreEndsForgottenHoldsAndSweepsRevivedClaims(t *testing.T) {
	t.Parallel()
	server := clustertest.Etcd(t, cluster.EtcdOptions{})
	member, backup := server.Members[0], t.TempDir()
	data := filepath.Join(member.Dir(), "data")
	c := client(t, server.URL(), lock.WithTTL(20*time.Second))
	revived := must(c.Mutex("revived").Lock(soon(t)))(t)
	// The server's log files are 64 MB of holes, and copying those could outlast the lease.
	copySparsely := func(from, to string) error {
		return exec.CommandContext(t.Context(), "cp", "-aT", "--sparse=always", from, to).Run()
	}
	member.Freeze()
	check(t, errors.Join(member.AwaitFrozen(soon(t)), copySparsely(data, backup)))
	member.Thaw()
	check(t, revived.Unlock())
	forgotten := must(c.Mutex("forgotten").Lock(soon(t)))(t)

	member.Kill()
	check(t, errors.Join(os.RemoveAll(data), copySparsely(backup, data), server.Restart(soon(t))))
	awaitLoss(t, forgotten)
	awaitClaims(t, c, "revived", 0)
}

func TestLateWritesMissLaterClaims(t *testing.T) {
	addr := clustertest.SharedEtcd(t).Addr()
	l, raw := bareLease(t, "etcd://"+addr+"/late"), plainClient(t, addr)
	commit := func(op driver.Op, id string) []string {
		check(t, l.Commit(soon(t), change(op, "m", id))[0].Err)
		return keys(t, raw, "/late/")
	}
	first := commit(driver.Join, "first")[0]
	commit(driver.Leave, "first")
	if second := commit(driver.Join, "second")[0]; second != first {
		t.Fatalf("the free key %s was not used again, but %s", first, second)
	}
	over, cancel := context.WithCancel(t.Context())
	if cancel(); l.Commit(over, change(driver.Leave, "m", "second"))[0].Err == nil {
		t.Fatal("a cancelled Leave succeeded")
	}
	commit(driver.Leave, "second")
	third := commit(driver.Join, "third")[0]
	if third == first {
		t.Fatal("a key was used again while a Leave of it may be under way")
	}

	must(raw.Put(soon(t), first, "mutex 0 ", clientv3.WithLease(l.grants.Load().id)))(t) // as a Join that lands late
	stakes := must(l.Claims(soon(t)))(t)
	if left := keys(t, raw, "/late/"); len(stakes) != 1 || len(left) != 1 || left[0] != third {
		t.Fatalf("claims = %v and keys = %q, want only %s", stakes, left, third)
	}
}

func TestHolderLearnsOfADeletedKeyAndARevokedLease(t *testing.T) {
	t.Parallel()
	addr := clustertest.SharedEtcd(t).Addr()
	c, raw := client(t, "etcd://"+addr+"/removed", lock.WithTTL(8*time.Second)), plainClient(t, addr)
	deleted, revoked := must(c.Mutex("a").Lock(soon(t)))(t), must(c.Mutex("b").Lock(soon(t)))(t)
	gone := must(raw.Delete(soon(t), "/removed/a/", clientv3.WithPrefix(), clientv3.WithPrevKV()))(t).PrevKvs[0]
	awaitLoss(t, deleted)
	check(t, context.Cause(revoked.Context()))
	must(raw.Revoke(soon(t), clientv3.LeaseID(gone.Lease)))(t)
	awaitLoss(t, revoked)
}
