package e2e

import (
	"context"
	"fmt"
	"net/http"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ticketlock/ticketlock/internal/lab/rig"
	"github.com/ticketlock/ticketlock/internal/testbed/cluster"
	"github.com/ticketlock/ticketlock/internal/testbed/cluster/clustertest"
)

// format1Commit is the last commit whose stores have format 1.
const format1Commit = "010c40b"

// format1Ticketd builds ticketd as of that commit, from this clone's history.
func format1Ticketd(t *testing.T) string {
	dir := t.TempDir()
	build := exec.CommandContext(t.Context(), "sh", "-ec", `git archive -o "$1/source.tar" "$2"; cd "$1"; tar -xf source.tar
		go build -trimpath -buildvcs=false -o ticketd ./cmd/ticketd`, "sh", dir, format1Commit)
	build.Dir = filepath.Join("..", "..", "..")
	if output, err := build.CombinedOutput(); err != nil {
		t.Fatalf("this test needs a clone with its history: %v\n%s", err, output)
	}
	return filepath.Join(dir, "ticketd")
}

func TestReplicaOfFormat1IsRefusedOnceANewOneHasStarted(t *testing.T) {
	t.Parallel()
	program := format1Ticketd(t)
	for kind, store := range map[string]string{
		"SQLite":     "sqlite:" + filepath.Join(t.TempDir(), "ledger.db"),
		"Redis":      clustertest.Redis(t, cluster.RedisOptions{}).URL(),
		"PostgreSQL": clustertest.Database(t, clustertest.SharedPostgres(t)),
	} {
		t.Run(kind, func(t *testing.T) { upgradeUnderLoad(t, program, store) })
	}
}

func upgradeUnderLoad(t *testing.T, oldProgram, store string) {
	const stock, lock = 1_000_000, "memory://"
	old := startReplica(t, rig.Ticketd(oldProgram, "--store", store, "--lock", lock))
	clustertest.Check(t, old.CreateSale(t.Context(), "show", stock))
	oldOrders := background(t, func(ctx context.Context) (told []rig.Order, _ error) {
		for {
			var order rig.Order
			answer, err := old.Buy(ctx, "show", "{}", fmt.Sprint(len(told)))
			if err != nil || answer.Decode(&order) != nil {
				return told, err
			}
			told = append(told, order)
		}
	})
	awaitHeld(t, old.Client, "show", 5)

	current := startReplica(t, seller(t, store, lock))
	told := oldOrders() // which ends at the old replica's first refusal
	for key, want := range told[max(len(told)-20, 0):] {
		var order rig.Order
		answer, err := current.Buy(t.Context(), "show", "{}", fmt.Sprint(max(len(told)-20, 0)+key))
		if err != nil || answer.Decode(&order) != nil || order.Number != want.Number {
			t.Fatalf("repeating order %s gave %v, %v", want.Number, answer, err)
		}
	}
	// The refused buyer repeats the request, which may or may not have landed.
	clustertest.Check(t, current.Call(t.Context(), rig.Request{Method: http.MethodPost, Path: rig.OrdersPath("show"), Body: "{}", Key: fmt.Sprint(len(told))}, nil))

	_, readErr := old.Stock(t.Context(), "show")
	if readErr == nil || old.Ready(t.Context()) == nil || old.CreateSale(t.Context(), "other", 1) == nil {
		t.Error("the old replica still reads, is ready, or creates a sale")
	}
	if got, err := current.Stock(t.Context(), "show"); got.Held != len(told)+1 || err != nil {
		t.Errorf("stock = %+v, %v; want %d held", got, err, len(told)+1)
	}
	clustertest.Check(t, rig.Audit(t.Context(), ticketd(t), store, "show"))
	if err := rig.Audit(t.Context(), oldProgram, store, "show"); err == nil || !strings.Contains(err.Error(), "use a newer ticketd") {
		t.Errorf("the old release opens the store: %v", err)
	}
}
