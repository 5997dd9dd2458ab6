package etcd

import (
	"context"
	"errors"
	"slices"
	"testing"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	"go.etcd.io/etcd/client/v3/concurrency"

	"github.com/ticketlock/ticketlock/internal/testbed/cluster"
	"github.com/ticketlock/ticketlock/internal/testbed/cluster/clustertest"
	"github.com/ticketlock/ticketlock/lock"
)

func session(t *testing.T, addr string) *concurrency.Session {
	t.Helper()
	s := must(concurrency.NewSession(plainClient(t, addr)))(t)
	t.Cleanup(func() { _ = s.Close() })
	return s
}

func isBusy(t *testing.T, c *lock.Client, name string) {
	t.Helper()
	if _, err := c.Mutex(name).TryLock(soon(t)); !errors.Is(err, lock.ErrBusy) {
		t.Fatalf("TryLock: %v, want ErrBusy", err)
	}
}

func stillWaits(t *testing.T, done <-chan struct{}) {
	t.Helper()
	select {
	case <-done:
		t.Fatal("the waiter did not wait")
	case <-time.After(150 * time.Millisecond):
	}
}

func TestMutexIsSharedWithConcurrencyMutex(t *testing.T) {
	addr := clustertest.SharedEtcd(t).Addr()
	for root, key := range map[string]string{"": "job", "/": "job", "/locks/": "/locks/job", "//": "/job"} {
		ours, theirs := client(t, "etcd://"+addr+root), concurrency.NewMutex(session(t, addr), key)
		h := must(ours.Mutex("job").Lock(soon(t)))(t)
		if err := theirs.TryLock(soon(t)); !errors.Is(err, concurrency.ErrLocked) {
			t.Fatalf("root %q: their TryLock: %v, want ErrLocked", root, err)
		}
		theyHold, done := inBackground(t, func(ctx context.Context) (bool, error) { return true, theirs.Lock(ctx) })
		awaitClaims(t, ours, "job", 2)
		stillWaits(t, done)
		check(t, h.Unlock())
		theyHold()

		isBusy(t, ours, "job")
		if holder := awaitClaims(t, ours, "job", 1)[0]; !holder.Foreign || !holder.Holding || holder.Recipe != "etcd's Mutex" {
			t.Fatalf("holder = %+v", holder)
		}
		weHold, done := inBackground(t, ours.RWMutex("job").RLock)
		awaitClaims(t, ours, "job", 2)
		stillWaits(t, done)
		check(t, theirs.Unlock(soon(t)))
		check(t, weHold().Unlock())
	}
}

func TestMutexIsSharedWithEtcdctl(t *testing.T) {
	addr := clustertest.SharedEtcd(t).Addr()
	ours := client(t, "etcd://"+addr)
	h := must(ours.Mutex("cron/backup").Lock(soon(t)))(t)
	etcdctl := clustertest.Start(t, cluster.Command{
		Path: clustertest.Find(t, "etcdctl", "etcd-client"), Args: []string{"--endpoints", addr, "lock", "cron/backup"},
	})
	awaitClaims(t, ours, "cron/backup", 2)
	if output := etcdctl.Output(); output != "" {
		t.Fatalf("etcdctl printed %q while we held the lock", output)
	}
	check(t, h.Unlock())
	check(t, etcdctl.AwaitOutput(soon(t), "cron/backup/"))

	isBusy(t, ours, "cron/backup")
	weHold, _ := inBackground(t, ours.Mutex("cron/backup").Lock)
	check(t, etcdctl.Stop(soon(t)))
	weHold()
}

func TestElectionIsSharedWithConcurrencyElection(t *testing.T) {
	addr := clustertest.SharedEtcd(t).Addr()
	c := client(t, "etcd://"+addr)
	ours, theirs := c.Election("boss"), concurrency.NewElection(session(t, addr), "boss")
	term := must(ours.Campaign(soon(t), "us"))(t)
	theyLead, done := inBackground(t, func(ctx context.Context) (bool, error) { return true, theirs.Campaign(ctx, "them") })
	awaitClaims(t, c, "boss", 2)
	stillWaits(t, done)
	if leader := must(theirs.Leader(soon(t)))(t).Kvs[0]; string(leader.Value) != "us" {
		t.Fatalf("they see the leader %q", leader.Value)
	}
	check(t, term.Resign())
	theyLead()

	weLead, done := inBackground(t, func(ctx context.Context) (lock.Term, error) { return ours.Campaign(ctx, "us") })
	var seen []string
	for leader, err := range ours.Observe(soon(t)) {
		check(t, err)
		switch seen = append(seen, leader.ID); leader.ID {
		case "them":
			check(t, theirs.Proclaim(soon(t), "them again"))
			continue
		case "them again":
			awaitClaims(t, c, "boss", 2)
			stillWaits(t, done)
			check(t, theirs.Resign(soon(t)))
			continue
		}
		break
	}
	if weLead(); !slices.Equal(seen, []string{"them", "them again", "us"}) {
		t.Fatalf("observed %q", seen)
	}
}

func TestForeignHolderIsBrokenOnlyByForce(t *testing.T) {
	addr := clustertest.SharedEtcd(t).Addr()
	ours := client(t, "etcd://"+addr)
	check(t, concurrency.NewMutex(session(t, addr), "stuck").Lock(soon(t)))
	token := awaitClaims(t, ours, "stuck", 1)[0].Token
	if err := ours.Break(soon(t), "stuck", token); !errors.Is(err, lock.ErrForeign) {
		t.Fatalf("Break: %v, want ErrForeign", err)
	}
	check(t, ours.ForceBreak(soon(t), "stuck", token))
	must(ours.Mutex("stuck").TryLock(soon(t)))(t)
}

func TestOtherProgramsDataIsNoClaim(t *testing.T) {
	addr := clustertest.SharedEtcd(t).Addr()
	ours, other := client(t, "etcd://"+addr+"/mixed"), session(t, addr)
	must(other.Client().Put(soon(t), "/mixed/config/0", "plain"))(t)
	must(other.Client().Put(soon(t), "/mixed/config/host", "leased", clientv3.WithLease(other.Lease())))(t)
	if names := must(ours.Names(soon(t), ""))(t); len(names) != 0 {
		t.Fatalf("names = %q", names)
	}
	check(t, must(ours.Mutex("config").TryLock(soon(t)))(t).Unlock())
	if left := keys(t, other.Client(), "/mixed/"); len(left) != 2 {
		t.Fatalf("keys = %q", left)
	}
}
