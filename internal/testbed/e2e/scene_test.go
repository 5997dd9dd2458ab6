package e2e

import (
	"context"
	"crypto/rand"
	"fmt"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/ticketlock/ticketlock/internal/lab/rig"
	"github.com/ticketlock/ticketlock/internal/testbed/cluster"
	"github.com/ticketlock/ticketlock/internal/testbed/cluster/clustertest"
)

// shortLease keeps tests that wait a lease out quick. A loaded machine may lose
// it by accident, which costs a few conflicts and nothing else.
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
