package backup

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/ticketlock/ticketlock/internal/testbed/cluster"
	"github.com/ticketlock/ticketlock/internal/testbed/cluster/clustertest"
	"github.com/ticketlock/ticketlock/internal/ticketd/audit"
	"github.com/ticketlock/ticketlock/internal/ticketd/catalogue"
	"github.com/ticketlock/ticketlock/internal/ticketd/ledger"
	"github.com/ticketlock/ticketlock/internal/ticketd/ledger/ledgertest"
	"github.com/ticketlock/ticketlock/internal/ticketd/sale"
)

func kindsOfStore() map[string]func(testing.TB) ledger.Store {
	return map[string]func(testing.TB) ledger.Store{
		"SQLite": newSQLite,
		"Redis": func(t testing.TB) ledger.Store {
			return openStore(t, clustertest.Redis(t, cluster.RedisOptions{}).URL())
		},
		"PostgreSQL": func(t testing.TB) ledger.Store {
			return openStore(t, clustertest.Database(t, clustertest.SharedPostgres(t)))
		},
	}
}

// crowd has buyers order from g1 without pause. It sends each order's number
// until stop is called.
func crowd(s shop) (numbers <-chan string, stop func()) {
	told, done := make(chan string), make(chan struct{})
	var buyers errgroup.Group
	for i := range 8 {
		purchase := sale.Purchase{Class: []string{"second", "standing"}[i%2], Buyer: fmt.Sprint("buyer", i), From: train().Stops[i/4].Name}
		buyers.Go(func() error {
			for {
				out, err := s.Do(context.Background(), "g1", new(purchase))
				select {
				case told <- out.Order.Number:
				case <-done:
					return err
				}
			}
		})
	}
	return told, sync.OnceFunc(func() {
		close(done)
		clustertest.Check(s.t, buyers.Wait())
	})
}

// A prefix is a store as it was when one ledger had so many entries.
type prefix struct {
	ledger.Store
	name    string
	entries int64
}

func (p prefix) Read(ctx context.Context, name string, after ledger.Mark, maxBytes int) (ledger.Page, error) {
	page, err := p.Store.Read(ctx, name, after, maxBytes)
	if name == p.name {
		page.Head, page.Entries = p.entries, page.Entries[:min(int64(len(page.Entries)), p.entries-after.Position)]
	}
	return page, err
}

func TestBackupUnderLoadAuditsTheSameInEveryStore(t *testing.T) {
	for from, newSource := range kindsOfStore() {
		t.Run(from, func(t *testing.T) {
			source := openShop(t, newSource(t), nil)
			source.sell("g1")
			pad(t, source.store, catalogue.Listing{Name: "g1", Number: 1}, 1)
			numbers, stop := crowd(source)
			defer stop()
			var told []string
			for range 100 {
				told = append(told, <-numbers)
			}
			var file bytes.Buffer
			saved, err := Write(t.Context(), source.store, &file, nil, func(string, Pass, int64, int64) {
				for range 20 { // more orders land between the pages
					<-numbers
				}
			})
			clustertest.Check(t, err)
			stop()

			want := cleanAudit(t, prefix{source.store, saved[0].Ledger(), saved[0].Head.Position}, "g1")
			orders := slices.Collect(want.All())
			for _, number := range told {
				if !slices.ContainsFunc(orders, func(o audit.Order) bool { return o.Number == number }) {
					t.Fatalf("order %q was acknowledged before the backup, and is not in it", number)
				}
			}
			for to, newTarget := range kindsOfStore() {
				t.Run("To"+to, func(t *testing.T) { wantRestored(t, newTarget(t), file.Bytes(), want) })
			}
		})
	}
}

func wantRestored(t *testing.T, store ledger.Store, file []byte, want *audit.Report) {
	clustertest.Check(t, restore(t, store, file))
	wantSameAudit(t, cleanAudit(t, store, "g1"), want)
	if due, err := store.Deadlines(t.Context(), time.Now().Add(time.Hour), 10); len(due) != 1 || err != nil {
		t.Fatalf("deadlines = %v, %v; want that of the holds", due, err)
	}
	if next := openShop(t, store, nil).sell("g1"); int64(next.Sequence) != want.Orders.Total()+1 {
		t.Fatalf("the next order is %v, after %d", next, want.Orders.Total())
	}
	cleanAudit(t, store, "g1")
}

func TestRestoreNeverOverwrites(t *testing.T) {
	source := openShop(t, newSQLite(t), nil)
	source.sell("a")
	source.sell("b")
	early := save(t, source.store)
	source.sell("b")
	late := save(t, source.store)

	for want, prepare := range map[string]func(shop){
		`number 1, which in the store belongs to sale "x"`: func(s shop) { s.sell("x") },
		`sale "a" has entries that`:                        func(s shop) { s.sell("a") },
		`sale "b" has entries that`: func(s shop) { // and is the shorter
			clustertest.Check(t, restore(t, s.store, early))
			s.do("b", sale.Pause{})
		},
		`already has every entry`: func(s shop) { clustertest.Check(t, restore(t, s.store, late)); s.sell("b") },
	} {
		target := openShop(t, newSQLite(t), nil)
		prepare(target)
		before := save(t, target.store)
		err := restore(t, target.store, late)
		if !errors.Is(err, ErrExists) || !bytes.Equal(before, save(t, target.store)) {
			t.Fatalf("%s: error = %v, or the store changed", want, err)
		}
		wantError(t, err, want)
	}
}

func TestRestoreRefusesATakenName(t *testing.T) {
	source, target := openShop(t, newSQLite(t), nil), openShop(t, newSQLite(t), nil)
	source.sell("a")
	source.sell("b")
	target.sell("b")
	wantError(t, restore(t, target.store, save(t, source.store), "b"), `another sale named "b"`)
	wantError(t, restore(t, target.store, save(t, source.store, "b"), "a"), `the backup has no sale "a"`)
}

func TestInterruptedRestoreSellsNothingAndResumes(t *testing.T) {
	source, target := openShop(t, newSQLite(t), nil), openShop(t, newSQLite(t), nil)
	source.sell("a")
	source.sell("b")
	short := save(t, source.store)
	pad(t, source.store, catalogue.Listing{Name: "b", Number: 2}, 2)
	file := save(t, source.store)

	wantError(t, restore(t, hookedStore{target.store, func(call, _ string, at ledger.Mark) error {
		if call == "Append" && at.Position >= ledger.MaxEntries {
			return errors.New("cable pulled")
		}
		return nil
	}}, file), "run the restore again")
	target.wantRefusal("b", catalogue.SaleRestoring)
	target.wantRefusal("a", catalogue.SaleRestoring)
	if other := target.sell("c"); other.Sale != 3 {
		t.Fatalf("a new sale has the number %d, want 3", other.Sale)
	}
	wantError(t, restore(t, target.store, short), "came from another backup")

	clustertest.Check(t, restore(t, target.store, file))
	wantSameAudit(t, cleanAudit(t, target.store, "b"), cleanAudit(t, source.store, "b"))
	target.sell("b")
}

func TestEveryDamagedByteIsRefusedBeforeAnyWrite(t *testing.T) {
	source := openShop(t, newSQLite(t), nil)
	source.sell("a")
	file := save(t, source.store)
	var untouchable ledger.Store // any use of it panics
	for i := range file {
		flipped := bytes.Clone(file)
		flipped[i] ^= 0x40
		if restore(t, untouchable, flipped) == nil || restore(t, untouchable, file[:i]) == nil {
			t.Fatalf("damage at byte %d went unnoticed", i)
		}
	}
	wantError(t, restore(t, untouchable, slices.Concat(file, file)), "the file goes on")
	wantError(t, restore(t, untouchable, []byte("name: g1\nclasses: []\n")), "not a ticketd backup")
	wantError(t, restore(t, untouchable, []byte(magic+"\x03")), "version 3")
}

func TestDamagedSaleDoesNotSpoilTheOthers(t *testing.T) {
	source := openShop(t, newSQLite(t), nil)
	source.sell("a")
	source.sell("b")
	pad(t, source.store, catalogue.Listing{Name: "a", Number: 1}, 1)
	damaged := hookedStore{source.store, func(_, name string, at ledger.Mark) error {
		if name == "sale/00000001/a" && at.Position > 0 {
			return ledger.Damaged(at.Position + 1)
		}
		return nil
	}}
	path := filepath.Join(t.TempDir(), "backup")
	_, err := WriteFile(t.Context(), damaged, path, nil, nil)
	if wantError(t, err, "position 1025"); !errors.Is(err, ErrIncomplete) {
		t.Fatalf("error = %v, want ErrIncomplete", err)
	}

	file, err := os.ReadFile(path)
	clustertest.Check(t, err)
	target := newSQLite(t)
	clustertest.Check(t, restore(t, target, file))
	ledgertest.WantLogged(t, target, catalogue.Ledger, "sale/00000002/b")
}

func TestWriteFileReplacesNothingAndLeavesNoFailure(t *testing.T) {
	source, path := openShop(t, newSQLite(t), nil), filepath.Join(t.TempDir(), "backup")
	source.sell("a")
	_, err := WriteFile(t.Context(), source.store, path, []string{"b"}, nil)
	wantError(t, err, `no sale "b"`)
	_, err = WriteFile(t.Context(), source.store, path, nil, nil)
	clustertest.Check(t, err)
	_, err = WriteFile(t.Context(), source.store, path, nil, nil)
	wantError(t, err, "never replaces")
	if file, err := os.ReadFile(path); !bytes.Equal(file, save(t, source.store)) {
		t.Fatalf("the first backup did not survive: %v", err)
	}
}

func BenchmarkMillionEntries(b *testing.B) {
	source := openShop(b, newSQLite(b), nil)
	source.sell("g1")
	pad(b, source.store, catalogue.Listing{Name: "g1", Number: 1}, 1_000_000/ledger.MaxEntries)
	file := save(b, source.store)
	for kind, newStore := range kindsOfStore() {
		var store ledger.Store
		b.Run("Restore"+kind, func(sub *testing.B) {
			for sub.Loop() {
				sub.StopTimer()
				store = newStore(b)
				sub.StartTimer()
				clustertest.Check(sub, restore(sub, store, file))
			}
		})
		b.Run("Write"+kind, func(b *testing.B) {
			for b.Loop() {
				save(b, store)
			}
		})
	}
}
