package e2e

import (
	"os/exec"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/ticketlock/ticketlock/internal/lab/rig"
	"github.com/ticketlock/ticketlock/internal/testbed/cluster"
	"github.com/ticketlock/ticketlock/internal/testbed/cluster/clustertest"
	"github.com/ticketlock/ticketlock/internal/ticketd/ledger"
	"github.com/ticketlock/ticketlock/internal/ticketd/ledger/stores"
)

// longSalePages is how many round trips it takes, at the least, to read or write the long sale.
const longSalePages = 10

// storeWithLongSale starts a Redis with one closed sale, "long", whose ledger
// is its definition over and over.
func storeWithLongSale(t *testing.T) *cluster.Redis {
	t.Helper()
	redis := clustertest.Redis(t, cluster.RedisOptions{})
	replica := startReplica(t, rig.Ticketd(ticketd(t), "--store", redis.URL()))
	ask(t, replica.Client, 201, "PUT", rig.SalePath("long"), `{"closes_at":"2020-01-01T00:00:00Z","classes":[{"name":"general","stock":1}]}`)
	replica.Kill()

	const name = "sale/00000001/long"
	store, err := stores.Open(t.Context(), redis.URL(), stores.Options{})
	clustertest.Check(t, err)
	defer store.Close()
	page, err := store.Read(t.Context(), name, ledger.Mark{}, 1)
	clustertest.Check(t, err)
	head := page.Last()
	for range longSalePages {
		more := ledger.Write{Ledger: name, After: head}
		for range ledger.MaxEntries {
			more.Entries = append(more.Entries, ledger.Entry{ID: ledger.NewID(), Payload: page.Entries[0].Payload})
		}
		err := store.Commit(t.Context(), more)
		clustertest.Check(t, err)
		head = more.Last()
	}
	return redis
}

// distant returns a URL by which the long sale takes over a second, however fast the machine is.
func distant(t *testing.T, redis *cluster.Redis) string {
	t.Helper()
	link := clustertest.Link(t, redis.Addr)
	link.Delay(time.Second / (2 * longSalePages))
	return redis.URLAt(link.Addr)
}

func TestLongBackupRestoreAndArchiveShowProgress(t *testing.T) {
	t.Parallel()
	program, dir := ticketd(t), t.TempDir()
	source, target := distant(t, storeWithLongSale(t)), distant(t, clustertest.Redis(t, cluster.RedisOptions{}))
	want := func(result string, passes []string, args ...string) {
		var progress strings.Builder
		command := exec.CommandContext(t.Context(), program, args...)
		command.Dir, command.Stderr = dir, &progress
		output, err := command.Output()
		if err != nil || string(output) != "long: "+result+" (number 00000001, entries 10241)\n" {
			t.Errorf("%s: %v, and on standard output %q", args, err, output)
		}
		for _, pass := range passes {
			if !regexp.MustCompile(`(?m)^long: ` + pass + ` \d+ of 10241 entries$`).MatchString(progress.String()) {
				t.Errorf("%s did not say how many entries it had %s:\n%s", args, pass, &progress)
			}
		}
	}

	want("saved", []string{"copied"}, "backup", "long.backup", "--store", source)
	var both sync.WaitGroup
	both.Go(func() { want("restored", []string{"copied"}, "restore", "long.backup", "--store", target) })
	want("archived", []string{"replayed", "copied"}, "sale", "archive", "long", "archive.backup", "--store", source)
	both.Wait()
}
