package bench

import (
	"strings"
	"testing"
	"time"

	"github.com/ticketlock/ticketlock/internal/testbed/cluster/clustertest"
)

func TestSearchesShowEveryOrder(t *testing.T) {
	t.Parallel()
	ctx := t.Context()
	r, err := startRailway(ctx, Env{Cluster: clustertest.New(t), Ticketlab: clustertest.Build(t, "cmd/ticketlab")}, 50)
	clustertest.Check(t, err)
	peer, err := r.peer(ctx)
	clustertest.Check(t, err)
	if sample, err := peer.round(ctx, 2*time.Second); err != nil || sample.Rate <= 0 || len(peer.sold) == 0 {
		t.Fatalf("%+v, %v, with orders for %d trains", sample, err, len(peer.sold))
	}
	clear(peer.sold)
	if err := peer.checkAnswers(ctx); err == nil || !strings.Contains(err.Error(), "the orders leave") {
		t.Errorf("with the orders forgotten, the check says %v", err)
	}
}
