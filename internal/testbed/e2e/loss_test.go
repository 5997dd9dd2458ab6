package e2e

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/ticketlock/ticketlock/internal/lab/rig"
	"github.com/ticketlock/ticketlock/internal/testbed/cluster"
	"github.com/ticketlock/ticketlock/internal/testbed/cluster/clustertest"
)

// command runs ticketd in an empty directory, and wants it to succeed or fail and to say something.
func command(t *testing.T, succeeds bool, says string, args ...string) {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), ticketd(t), args...)
	cmd.Dir = t.TempDir()
	if output, err := cmd.CombinedOutput(); (err == nil) != succeeds || !strings.Contains(string(output), says) {
		t.Fatalf("ticketd %s: %v, and it does not say %q:\n%s", args[0], err, says, output)
	}
}

// awaitLoss waits until a replica refuses to sell, and says what was lost.
func awaitLoss(t *testing.T, replica *rig.Replica, lost string) {
	t.Helper()
	await(t, func(ctx context.Context) error {
		if err := replica.Ready(ctx); !strings.Contains(fmt.Sprint(err), "ledger_diverged") {
			return fmt.Errorf("readiness is %q", fmt.Sprint(err))
		}
		return nil
	})
	if answer := ask(t, replica.Client, 503, "POST", rig.OrdersPath(concert), ""); !strings.Contains(string(answer.Body), lost) {
		t.Fatalf("%v does not say %q", answer, lost)
	}
	awaitMetrics(t, replica.Client, `ticketd_trouble{kind="lost_history"} 1`)
}

func TestAFailoverThatLosesAnOrderStopsSalesUntilItIsAccepted(t *testing.T) {
	t.Parallel()
	ctx, pair := t.Context(), clustertest.PostgresPair(t, cluster.PostgresPairOptions{})
	notADirectory := filepath.Join(t.TempDir(), "file")
	clustertest.Check(t, os.WriteFile(notADirectory, nil, 0o600))
	_, err := rig.StartReplica(ctx, clustertest.New(t), rig.Ticketd(ticketd(t), "--store", pair.URL(), "--data", notADirectory))
	if !strings.Contains(fmt.Sprint(err), "nowhere to keep a witness") {
		t.Fatalf("a replica without a witness started with %v", err)
	}

	// One replica has only a file for its witness, and the other only ZooKeeper.
	withFile := startReplica(t, rig.Ticketd(ticketd(t), "--store", pair.URL()))
	withZooKeeper := startReplica(t, rig.Ticketd(ticketd(t), "--store", pair.URL(), "--data", notADirectory, "--lock", zooKeeperRoot(t)))
	replicas := []*rig.Replica{withZooKeeper, withFile}
	clustertest.Check(t, withFile.CreateSale(ctx, concert, 1))
	clustertest.Check(t, pair.AwaitStandby(ctx))
	pair.Cut()
	holdTicket(t, withFile.Client, concert)
	awaitHeld(t, withZooKeeper.Client, concert, 1)
	for _, r := range replicas {
		clustertest.Check(t, r.Stop(ctx))
	}
	clustertest.Check(t, pair.Failover(ctx))

	const lost = "had 2 entries and has 1"
	command(t, false, lost, "audit", "--store", pair.URL(), "--data", filepath.Join(withFile.Dir(), "data"))
	for _, r := range replicas {
		clustertest.Check(t, r.Respawn())
		awaitLoss(t, r, lost)
	}
	command(t, false, lost, "audit", "--store", pair.URL())
	command(t, true, lost, "accept-loss", "--store", pair.URL())
	for _, r := range replicas {
		await(t, r.Ready)
	}
	holdTicket(t, withFile.Client, concert)
	command(t, true, "clean", "audit", "--store", pair.URL())
}

func TestReplicasRecoverAfterACompleteRestoreButNotAfterAnOldOne(t *testing.T) {
	t.Parallel()
	redis, dir := clustertest.Redis(t, cluster.RedisOptions{}), t.TempDir()
	replica := startReplica(t, seller(t, redis.URL(), zooKeeperRoot(t)))
	clustertest.Check(t, replica.CreateSale(t.Context(), concert, 2))
	old, complete := filepath.Join(dir, "old"), filepath.Join(dir, "complete")
	command(t, true, "saved", "backup", old, "--store", redis.URL())
	order := holdTicket(t, replica.Client, concert)
	command(t, true, "saved", "backup", complete, "--store", redis.URL())

	_, err := redis.Do(t.Context(), "FLUSHALL")
	clustertest.Check(t, err)
	awaitLoss(t, replica, "had 2 entries and has 0")
	command(t, true, "restored", "restore", old, "--store", redis.URL())
	awaitLoss(t, replica, "had 2 entries and has 1")
	command(t, true, "restored", "restore", complete, "--store", redis.URL())
	await(t, replica.Ready)
	wantOrders(t, replica.Client, []rig.Order{order})
	holdTicket(t, replica.Client, concert)
	command(t, true, "clean", "audit", "--store", redis.URL())
}

func TestTwelveReplicasFitAStockPostgreSQL(t *testing.T) {
	const sales, orders = 20, 3000
	postgres := clustertest.Postgres(t, cluster.PostgresOptions{Settings: []string{"max_connections=100"}})
	fleet, err := rig.StartFleet(t.Context(), clustertest.New(t), 12, rig.Ticketd(ticketd(t), "--store", postgres.URL()))
	clustertest.Check(t, err)
	showOutputOnFailure(t, fleet.Replicas...)
	for i := range sales {
		clustertest.Check(t, fleet.CreateSale(t.Context(), fmt.Sprint("sale-", i), orders))
	}
	began := time.Now()
	// Half of the orders are for one sale, so the replicas need the lock too.
	clustertest.Check(t, inParallel(t.Context(), orders, func(ctx context.Context, i int) error {
		answer, err := fleet.Do(ctx, purchase(fmt.Sprint("sale-", i%2*(i/2%sales)), ""))
		if err == nil {
			err = answer.Decode(nil)
		}
		return err
	}))
	for _, r := range fleet.Replicas {
		clustertest.Check(t, r.Ready(t.Context()))
		awaitMetrics(t, r.Client, `ticketd_trouble{kind="lock_server_away"} 0`)
	}
	connections, err := postgres.Query(t.Context(), "SELECT count(*)::text FROM pg_stat_activity WHERE backend_type = 'client backend'")
	clustertest.Check(t, err)
	t.Logf("%s connections after %s", connections, time.Since(began))
}
