package backup

import (
	"sync"
	"testing"
	"time"

	"github.com/ticketlock/ticketlock/internal/testbed/cluster/clustertest"
	"github.com/ticketlock/ticketlock/internal/ticketd/catalogue"
	"github.com/ticketlock/ticketlock/internal/ticketd/ledger"
	"github.com/ticketlock/ticketlock/internal/ticketd/ledger/ledgertest"
	"github.com/ticketlock/ticketlock/internal/ticketd/sale"
)

func heads(t *testing.T, store ledger.Store, names ...string) (marks []ledger.Mark) {
	for _, name := range names {
		head, err := store.Head(t.Context(), name)
		clustertest.Check(t, err)
		marks = append(marks, head)
	}
	return marks
}

// Before each read that the backup makes, one commit adds an entry to both sales.
func TestBackupHasAllOfACommitOrNone(t *testing.T) {
	source, target := newSQLite(t), newSQLite(t)
	var names []string
	for _, name := range []string{"a", "b"} {
		listing, err := catalogue.Open(source).Enter(t.Context(), name)
		clustertest.Check(t, err)
		names = append(names, listing.Ledger())
	}
	var mu sync.Mutex
	last := make([]ledger.Mark, 2)
	file := save(t, hookedStore{source, func(string, string, ledger.Mark) error {
		mu.Lock()
		defer mu.Unlock()
		a, b := ledgertest.To(names[0], last[0], "half"), ledgertest.To(names[1], last[1], "half")
		last[0], last[1] = a.Last(), b.Last()
		err := source.Commit(t.Context(), a, b)
		return err
	}})
	clustertest.Check(t, restore(t, target, file))
	if got := heads(t, target, names...); got[0].Position == 0 || got[0].Position != got[1].Position {
		t.Fatalf("the restored sales end at %d and %d", got[0].Position, got[1].Position)
	}
}

func TestHoldThatEndsDuringABackupIsDueAfterARestore(t *testing.T) {
	source, target := openShop(t, newSQLite(t), nil), newSQLite(t)
	source.sell("a")
	held := source.do("a", &sale.Purchase{Class: "second"})
	want, err := source.store.Deadlines(t.Context(), time.Now().Add(time.Hour), 10)
	clustertest.Check(t, err)
	file := save(t, hookedStore{source.store, func(call, name string, _ ledger.Mark) error {
		if call == "Read" && name != catalogue.Ledger {
			source.do("a", sale.Confirm{Order: held})
		}
		return nil
	}})
	clustertest.Check(t, restore(t, target, file))
	if got, err := target.Deadlines(t.Context(), time.Now().Add(time.Hour), 10); len(got) != 1 || got[0] != want[0] {
		t.Fatalf("deadlines = %v, %v; want %v", got, err, want)
	}
}

func TestRestoreCompletesAStoreThatWasPutBack(t *testing.T) {
	source, target := openShop(t, newSQLite(t), nil), newSQLite(t)
	source.sell("a")
	source.sell("b")
	clustertest.Check(t, restore(t, target, save(t, source.store)))
	pad(t, source.store, catalogue.Listing{Name: "b", Number: 2}, 2)
	source.do("b", &sale.Purchase{Class: "second"})
	source.sell("c")

	clustertest.Check(t, restore(t, target, save(t, source.store)))
	for _, name := range []string{"a", "b", "c"} {
		wantSameAudit(t, cleanAudit(t, target, name), cleanAudit(t, source.store, name))
	}
	if due, err := target.Deadlines(t.Context(), time.Now().Add(time.Hour), 10); len(due) != 1 {
		t.Fatalf("deadlines = %v, %v; want that of the hold", due, err)
	}
}
