package e2e

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/ticketlock/ticketlock/internal/lab/rig"
	"github.com/ticketlock/ticketlock/internal/testbed/cluster"
	"github.com/ticketlock/ticketlock/internal/testbed/cluster/clustertest"
	"github.com/ticketlock/ticketlock/internal/ticketd/office"
	"github.com/ticketlock/ticketlock/lock"
	"github.com/ticketlock/ticketlock/lock/dial"
)

// shortLease keeps tests that wait a lease out quick. A loaded machine may lose
// it by accident, which costs buyers a 503 and nothing else.
const shortLease = "ttl=3s"

func ticketd(t *testing.T) string {
	t.Helper()
	return clustertest.Build(t, "cmd/ticketd")
}

func seller(t *testing.T, store, locks string) rig.Seller {
	t.Helper()
	return rig.Ticketd(ticketd(t), "--store", store, "--lock", locks)
}

// zooKeeperRoot returns the URL of a root of the test's own on the shared server.
func zooKeeperRoot(t *testing.T) string {
	t.Helper()
	return clustertest.SharedZooKeeper(t).URL() + "/" + rand.Text()
}

func startFleet(t *testing.T, s rig.Seller) *rig.Fleet {
	t.Helper()
	fleet, err := rig.StartFleet(t.Context(), clustertest.New(t), 3, s)
	clustertest.Check(t, err)
	showOutputOnFailure(t, fleet.Replicas...)
	return fleet
}

func startReplica(t *testing.T, s rig.Seller) *rig.Replica {
	t.Helper()
	replica, err := rig.StartReplica(t.Context(), clustertest.New(t), s)
	clustertest.Check(t, err)
	showOutputOnFailure(t, replica)
	return replica
}

func showOutputOnFailure(t *testing.T, replicas ...*rig.Replica) {
	t.Cleanup(func() {
		for _, r := range replicas {
			if t.Failed() {
				t.Logf("replica %s wrote:\n%s", r.Addr, r.Output())
			}
		}
	})
}

func await(t *testing.T, check func(context.Context) error) {
	t.Helper()
	clustertest.Check(t, cluster.Await(t.Context(), check))
}

// awaitHeld waits until buyers hold at least n tickets of a sale.
func awaitHeld(t *testing.T, client *rig.Client, sale string, n int) {
	t.Helper()
	await(t, func(ctx context.Context) error {
		stock, err := client.Stock(ctx, sale)
		if err == nil && stock.Held < n {
			err = fmt.Errorf("%d tickets are held, want %d", stock.Held, n)
		}
		return err
	})
}

// background runs work beside the test, and returns a function that waits for it.
func background[Result any](t *testing.T, work func(context.Context) (Result, error)) func() Result {
	var result Result
	var running errgroup.Group
	running.Go(func() (err error) {
		result, err = work(t.Context())
		return err
	})
	t.Cleanup(func() { _ = running.Wait() })
	return func() Result {
		t.Helper()
		clustertest.Check(t, running.Wait())
		return result
	}
}

// A gate is the test's own hold on a sale's lock. While it is shut, buyers pile
// up in the replicas, so a fault can be placed however fast the sale would go.
type gate struct {
	t     *testing.T
	locks *lock.Client
	hold  *lock.Hold
}

func shutGate(t *testing.T, lockURL, sale string) gate {
	t.Helper()
	locks, err := dial.Open(t.Context(), lockURL)
	clustertest.Check(t, err)
	t.Cleanup(func() { locks.Close() })
	hold, err := locks.Mutex(office.LockName(sale)).Lock(t.Context())
	clustertest.Check(t, err)
	return gate{t, locks, hold}
}

func (g gate) open() {
	g.t.Helper()
	clustertest.Check(g.t, g.hold.Unlock())
}

// awaitQueued waits until all the replicas have claims on the lock.
func (g gate) awaitQueued(replicas ...*rig.Replica) {
	g.t.Helper()
	await(g.t, func(ctx context.Context) error {
		claims, err := g.locks.Inspect(ctx, g.hold.Name())
		for _, r := range replicas {
			if !slices.ContainsFunc(claims, func(c lock.Claim) bool { return c.PID == r.PID() }) {
				return errors.Join(fmt.Errorf("replica %s is not among %+v", r.Addr, claims), err)
			}
		}
		return nil
	})
}

// awaitHolder waits until the replica holds the lock.
func (g gate) awaitHolder(replica *rig.Replica) {
	g.t.Helper()
	await(g.t, func(ctx context.Context) error {
		claims, err := g.locks.Inspect(ctx, g.hold.Name())
		if len(claims) > 0 && claims[0].PID == replica.PID() {
			return nil
		}
		return errors.Join(fmt.Errorf("the replica is not first among %+v", claims), err)
	})
}
