package cluster_test

import (
	"context"
	"testing"
	"time"

	"github.com/ticketlock/ticketlock/internal/testbed/cluster"
	"github.com/ticketlock/ticketlock/internal/testbed/cluster/clustertest"
)

func TestAFailoverAndASnapshotLoseLaterWrites(t *testing.T) {
	t.Parallel()
	ctx := t.Context()
	pair := clustertest.PostgresPair(t, cluster.PostgresPairOptions{Synchronous: true})
	wantRows := func(want string) {
		t.Helper()
		if got, err := pair.Standby.Query(ctx, "SELECT string_agg(n::text, ' ' ORDER BY n) FROM rows"); got != want || err != nil {
			t.Fatalf("rows = %q, %v; want %q", got, err, want)
		}
	}
	pair.Cut()
	clustertest.Check(t, pair.Heal(ctx))
	clustertest.Check(t, pair.Primary.Exec(ctx, "CREATE TABLE rows AS SELECT 1 AS n"))
	pair.Cut()
	brief, cancel := context.WithTimeout(ctx, 200*time.Millisecond)
	defer cancel()
	if pair.Primary.Exec(brief, "INSERT INTO rows VALUES (2)") == nil {
		t.Fatal("a commit did not wait for the standby")
	}
	clustertest.Check(t, pair.Failover(ctx))
	wantRows("1")

	snapshot, err := pair.Standby.Snapshot(ctx)
	clustertest.Check(t, err)
	clustertest.Check(t, pair.Standby.Exec(ctx, "INSERT INTO rows VALUES (3)"))
	wantRows("1 3")
	clustertest.Check(t, snapshot.PutBack(ctx))
	wantRows("1")
}
