package cluster_test

import (
	"testing"

	"github.com/ticketlock/ticketlock/internal/testbed/cluster"
	"github.com/ticketlock/ticketlock/internal/testbed/cluster/clustertest"
)

func TestPowerCutDropsOnlyWhatWasNotSynced(t *testing.T) {
	t.Parallel()
	ctx, c := t.Context(), clustertest.New(t)
	r, err := c.Redis(ctx, cluster.RedisOptions{})
	clustertest.Check(t, err)
	disk, err := c.RedisDisk(ctx, r)
	clustertest.Check(t, err)
	do := func(command ...string) string {
		t.Helper()
		reply, err := r.Do(ctx, command...)
		clustertest.Check(t, err)
		return reply
	}
	do("SET", "key", "synced")
	do("CONFIG", "SET", "appendfsync", "no")
	do("SET", "key", "written")

	clustertest.Check(t, r.Restart(ctx))
	if got := do("GET", "key"); got != "written" {
		t.Fatalf("after a kill, the key is %q", got)
	}
	clustertest.Check(t, disk.CutPower())
	clustertest.Check(t, r.Restart(ctx))
	if got := do("GET", "key"); got != "synced" {
		t.Fatalf("after a power cut, the key is %q", got)
	}
}
