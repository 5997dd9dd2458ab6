package e2e

import (
	"context"
	"fmt"
	"path/filepath"
	"testing"

	"github.com/ticketlock/ticketlock/internal/lab/rig"
	"github.com/ticketlock/ticketlock/internal/testbed/cluster"
	"github.com/ticketlock/ticketlock/internal/testbed/cluster/clustertest"
)

const (
	concert = "concert"
	seats   = 1000
)

// startRush runs `ab -n 20000 -c 1000` beside the test.
func startRush(t *testing.T, fleet *rig.Fleet) func() *rig.Outcome {
	t.Helper()
	_, err := rig.FindAB()
	clustertest.Check(t, err)
	return background(t, rig.Rush{URL: fleet.URL, Sale: concert, Requests: 20_000, Buyers: 1000}.Run)
}

func TestThreeReplicasSellExactlyTheStockUnderTheLock(t *testing.T) {
	const stock = 15_000 // enough to last until every replica has had many turns
	store := clustertest.Redis(t, cluster.RedisOptions{}).URL()
	fleet := startFleet(t, seller(t, store, zooKeeperRoot(t)))
	clustertest.Check(t, fleet.CreateSale(t.Context(), concert, stock))
	told := startRush(t, fleet)()

	if len(told.Orders) != stock || told.SoldOut != 20_000-stock {
		t.Errorf("%d orders, %d told sold out, other answers %v", len(told.Orders), told.SoldOut, told.Failed)
	}
	var batches, holds float64
	for _, r := range fleet.Replicas {
		batches += metric(t, r.Client, `ticketd_append_seconds_count{result="committed"}`)
		holds += metric(t, r.Client, `ticketlock_wait_seconds_count{group="ticketd/",outcome="granted"}`)
	}
	// On a busy machine the lock is often too slow to wait for, so the share is low.
	if t.Logf("%v batches, %v holds", batches, holds); len(told.ByReplica) != 3 || holds < batches/10 {
		t.Errorf("orders by replica = %v; want some from each of three, in turns under the lock", told.ByReplica)
	}
	wantSoldOut(t, fleet.Client, concert, stock, &told.Tally)
	clustertest.Check(t, rig.Audit(t.Context(), ticketd(t), store, concert))
}

func TestRushSurvivesAKilledReplicaAndAFrozenOne(t *testing.T) {
	ctx := t.Context()
	redis, locks := clustertest.Redis(t, cluster.RedisOptions{}), zooKeeperRoot(t)
	links := map[string]*cluster.Link{} // each replica's own way to Redis
	fleet := startFleet(t, sellerOverLinks(t, redis, locks+"?"+shortLease, links))
	clustertest.Check(t, fleet.CreateSale(ctx, concert, seats))
	killed, survivor, frozen := fleet.Replicas[0], fleet.Replicas[1], fleet.Replicas[2]

	// Having written last, and twice, a replica appends without reading first.
	var early []rig.Answer
	for i, r := range []*rig.Replica{killed, survivor, frozen, frozen, frozen} {
		early = append(early, buyOne(t, r.Client, concert, fmt.Sprint("early-", i)))
	}

	// The frozen replica's append reaches Redis after another has sold the same tickets.
	links[frozen.Addr].BlackHole()
	first := background(t, func(ctx context.Context) (rig.Answer, error) {
		return insist(ctx, frozen.Client, purchase(concert, "first"))
	})
	awaitMetrics(t, frozen.Client, "ticketd_queue_depth 1")
	frozen.Freeze()
	killed.Kill()
	early = append(early, buyOne(t, survivor.Client, concert, "meanwhile"))
	rush := startRush(t, fleet)
	clustertest.Check(t, links[frozen.Addr].Heal())
	frozen.Thaw()

	told := rush()
	for _, answer := range append(early, first()) {
		clustertest.Check(t, told.Add(answer))
	}
	t.Logf("%d orders, by replica %v; other answers %v", len(told.Orders), told.ByReplica, told.Failed)
	wantSoldOut(t, fleet.Client, concert, seats, &told.Tally)

	for _, r := range fleet.Replicas {
		r.Kill()
	}
	clustertest.Check(t, redis.Restart(ctx))
	for _, r := range fleet.Replicas {
		clustertest.Check(t, r.Restart(ctx))
	}
	wantOrders(t, fleet.Client, told.Orders)
	wantSoldOut(t, fleet.Client, concert, seats, &told.Tally)
	clustertest.Check(t, rig.Audit(ctx, ticketd(t), redis.URL(), concert))
}

// sellerOverLinks gives each replica a link to Redis, and lists it by the
// replica's address.
func sellerOverLinks(t *testing.T, redis *cluster.Redis, locks string, links map[string]*cluster.Link) rig.Seller {
	t.Helper()
	program := ticketd(t)
	spare := []*cluster.Link{clustertest.Link(t, redis.Addr), clustertest.Link(t, redis.Addr), clustertest.Link(t, redis.Addr)}
	return func(addr string) cluster.Command {
		link := spare[len(links)]
		links[addr] = link
		return rig.Ticketd(program, "--store", redis.URLAt(link.Addr), "--lock", locks)(addr)
	}
}

// Buyers who repeat their key learn every outcome, so here the orders that they
// are told of must be the whole stock.
func TestBuyersWhoRetryGetEveryTicketOnceThroughFaults(t *testing.T) {
	t.Parallel()
	const stock = 3000
	postgres := clustertest.Postgres(t, cluster.PostgresOptions{})
	fleet := startFleet(t, seller(t, postgres.URL(), postgres.URL()+"&"+shortLease))
	clustertest.Check(t, fleet.CreateSale(t.Context(), concert, stock))
	buyers := background(t, func(ctx context.Context) (*rig.Tally, error) { return crowd(ctx, fleet.Client, concert, stock+100) })
	watcher := fleet.Replicas[0].Client

	awaitHeld(t, watcher, concert, stock/10)
	clustertest.Check(t, fleet.Replicas[1].Restart(t.Context()))
	awaitHeld(t, watcher, concert, stock/3)
	clustertest.Check(t, postgres.Restart(t.Context()))

	told := buyers()
	if len(told.Orders) != stock || told.SoldOut != 100 {
		t.Errorf("%d orders, %d told sold out, other answers %v", len(told.Orders), told.SoldOut, told.Failed)
	}
	wantSoldOut(t, fleet.Client, concert, stock, told)
	wantOrders(t, fleet.Client, told.Orders)
	clustertest.Check(t, rig.Audit(t.Context(), ticketd(t), postgres.URL(), concert))
}

func TestEmbeddedStoreKeepsEveryOrderThroughKills(t *testing.T) {
	t.Parallel()
	replica := startReplica(t, rig.Ticketd(ticketd(t), "--data", filepath.Join(t.TempDir(), "data")))
	clustertest.Check(t, replica.CreateSale(t.Context(), concert, seats))
	buyers := background(t, func(ctx context.Context) (*rig.Tally, error) { return crowd(ctx, replica.Client, concert, 2*seats) })

	for _, held := range []int{seats / 10, seats / 2} {
		awaitHeld(t, replica.Client, concert, held)
		clustertest.Check(t, replica.Restart(t.Context()))
	}
	told := buyers()
	clustertest.Check(t, replica.Restart(t.Context()))

	if len(told.Orders) != seats || told.SoldOut != seats {
		t.Errorf("%d orders, %d told sold out, other answers %v", len(told.Orders), told.SoldOut, told.Failed)
	}
	wantSoldOut(t, replica.Client, concert, seats, told)
	wantOrders(t, replica.Client, told.Orders)
}
