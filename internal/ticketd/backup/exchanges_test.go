package backup

import (
	"errors"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/ticketlock/ticketlock/internal/testbed/cluster/clustertest"
	"github.com/ticketlock/ticketlock/internal/ticketd/audit"
	"github.com/ticketlock/ticketlock/internal/ticketd/catalogue"
	"github.com/ticketlock/ticketlock/internal/ticketd/ledger"
	"github.com/ticketlock/ticketlock/internal/ticketd/sale"
)

func wantWholeExchanges(t *testing.T, store ledger.Store, names ...string) {
	t.Helper()
	var exchanges audit.Exchanges
	for _, name := range names {
		exchanges.Add(cleanAudit(t, store, name))
	}
	if verdict, err := exchanges.Check(t.Context(), store); err != nil || !verdict.Clean() {
		t.Fatalf("the audit of exchanges: %+v, %v", verdict, err)
	}
}

func TestRestoreNeverSplitsAnExchange(t *testing.T) {
	source := openShop(t, newSQLite(t), nil)
	exchange := sale.Exchange{Order: source.sell("a")}
	source.sell("b")
	before := save(t, source.store)
	made, err := source.Exchange(t.Context(), exchange, "b")
	clustertest.Check(t, err)
	after := save(t, source.store)

	for _, pair := range [][2]string{{"a", "b"}, {"b", "a"}} {
		first, second := pair[0], pair[1]
		target := newSQLite(t)
		clustertest.Check(t, restore(t, target, after, first))
		wantWholeExchanges(t, target, first)
		wantError(t, restore(t, target, before, second), `sale "`+first+`" has an exchange with sale "`+second+`"`)
		clustertest.Check(t, restore(t, target, after, second))
		wantWholeExchanges(t, target, "a", "b")

		target = newSQLite(t)
		clustertest.Check(t, restore(t, target, before))
		wantError(t, restore(t, target, after, first), `sale "`+first+`" has an exchange with sale "`+second+`"`)
		clustertest.Check(t, restore(t, target, after))
		again, err := openShop(t, target, nil).Exchange(t.Context(), exchange, "b")
		if err != nil || again.Changed || again.Orders[0].Number != made.Orders[0].Number {
			t.Fatalf("a repeat after the restore: %+v, %v", again, err)
		}
	}
}

func TestTheSalesOfAnExchangeAreArchivedOneAtATime(t *testing.T) {
	source, target := openShop(t, newSQLite(t), nil), newSQLite(t)
	old := source.sell("a")
	source.sell("b")
	made, err := source.Exchange(t.Context(), sale.Exchange{Order: old}, "b")
	clustertest.Check(t, err)
	archive := func(name string) {
		path := filepath.Join(t.TempDir(), name)
		_, err := Archive(t.Context(), source.store, name, path, nil)
		clustertest.Check(t, err)
		file, err := os.ReadFile(path)
		clustertest.Check(t, err)
		clustertest.Check(t, restore(t, target, file))
		wantWholeExchanges(t, target, name)
	}
	source.closeSale("a")
	archive("a")
	wantWholeExchanges(t, source.store, "b")
	clustertest.Check(t, restore(t, newSQLite(t), save(t, source.store)))
	if refund, err := sale.ParseNumber(made.Orders[0].Number); err != nil || source.do("b", sale.Refund{Order: refund}) != refund {
		t.Fatalf("the new order cannot be refunded: %v", err)
	}
	source.do("b", sale.CancelSale{Reason: "snow"})
	archive("b")
}

func TestANewSaleMayTakeTheNumberOfAnExchangesAbsentSale(t *testing.T) {
	source, target := openShop(t, newSQLite(t), nil), newSQLite(t)
	old := source.sell("a")
	source.sell("b")
	_, err := source.Exchange(t.Context(), sale.Exchange{Order: old}, "b")
	clustertest.Check(t, err)
	clustertest.Check(t, restore(t, target, save(t, source.store), "a"))

	later := openShop(t, target, func() time.Time { return time.Now().Add(time.Minute) })
	if number := later.sell("c").Sale; number != 2 {
		t.Fatalf("the new sale has the number %d, and the test needs that of b", number)
	}
	wantWholeExchanges(t, target, "a", "c")
	source.sell("a")
	clustertest.Check(t, restore(t, target, save(t, source.store), "a"))
}

func TestAnInterruptedRestoreSellsNoHalfOfAnExchange(t *testing.T) {
	source, target := openShop(t, newSQLite(t), nil), openShop(t, newSQLite(t), nil)
	old := source.sell("a")
	source.sell("b")
	clustertest.Check(t, restore(t, target.store, save(t, source.store)))
	target.define("b", train()) // which loads it
	_, err := source.Exchange(t.Context(), sale.Exchange{Order: old}, "b")
	clustertest.Check(t, err)
	pad(t, source.store, catalogue.Listing{Name: "a", Number: 1}, 1) // so that a has a commit of its own
	file := save(t, source.store)

	wantError(t, restore(t, hookedStore{target.store, func(call, name string, _ ledger.Mark) error {
		if call == "Append" && name == "sale/00000002/b" {
			return errors.New("cable pulled")
		}
		return nil
	}}, file), "run the restore again")
	if b, err := target.Lookup(t.Context(), "b"); err != nil || !b.Restoring {
		t.Fatalf("b is %+v, %v", b, err)
	}
	target.wantRefusal("a", catalogue.SaleRestoring)
	target.wantRefusal("b", catalogue.SaleRestoring)
	clustertest.Check(t, restore(t, target.store, file))
	target.sell("b")
	wantWholeExchanges(t, target.store, "a", "b")
}

func TestSalesThatAreSoldAsTheirRestoreBeginsStayOnSale(t *testing.T) {
	for _, exchanged := range []bool{false, true} {
		source, target := openShop(t, newSQLite(t), nil), openShop(t, newSQLite(t), nil)
		old := source.sell("a")
		source.sell("b")
		source.sell("c")
		source.sell("d")
		clustertest.Check(t, restore(t, target.store, save(t, source.store)))
		for _, name := range []string{"a", "b", "c", "d"} {
			source.sell(name)
		}
		if exchanged {
			_, err := source.Exchange(t.Context(), sale.Exchange{Order: old}, "c")
			clustertest.Check(t, err)
		}
		orders := map[string]sale.Number{}
		err := restore(t, hookedStore{target.store, func(call, _ string, _ ledger.Mark) error {
			if call == "Append" && len(orders) == 0 {
				orders["a"], orders["b"] = target.sell("a"), target.sell("b")
			}
			return nil
		}}, save(t, source.store))
		for name, order := range orders {
			wantError(t, err, `sale "`+name+`" has entries that the backup's lacks`)
			_, refusal := target.Summary(t.Context(), name)
			clustertest.Check(t, refusal)
			target.do(name, sale.Refund{Order: order})
		}
		// With the exchange, c has a ticket that a has not given up.
		if c, err := target.Lookup(t.Context(), "c"); err != nil || c.Restoring != exchanged {
			t.Fatalf("c is %+v, %v", c, err)
		}
		if !exchanged {
			wantSameAudit(t, cleanAudit(t, target.store, "c"), cleanAudit(t, source.store, "c"))
		}
		wantSameAudit(t, cleanAudit(t, target.store, "d"), cleanAudit(t, source.store, "d"))
		target.sell("d")
	}
}

func TestARestoreIsFinishedAfterAForkAndAnInterruption(t *testing.T) {
	for interrupted, reopened := range map[string]bool{catalogue.Ledger: false, "sale/00000002/b": true} {
		source, target := openShop(t, newSQLite(t), nil), openShop(t, newSQLite(t), nil)
		source.sell("a")
		source.sell("b")
		clustertest.Check(t, restore(t, target.store, save(t, source.store)))
		source.sell("a")
		source.sell("b")
		file, order := save(t, source.store), sale.Number{}
		wantError(t, restore(t, hookedStore{target.store, func(call, name string, _ ledger.Mark) error {
			if call == "Append" && order == (sale.Number{}) {
				order = target.sell("a")
			} else if call == "Append" && name == interrupted {
				return errors.New("cable pulled")
			}
			return nil
		}}, file), "cable pulled")
		if a, err := target.Lookup(t.Context(), "a"); err != nil || a.Restoring == reopened {
			t.Fatalf("a is %+v, %v", a, err)
		}

		wantError(t, restore(t, target.store, file), `sale "a" has entries that the backup's lacks`)
		wantSameAudit(t, cleanAudit(t, target.store, "b"), cleanAudit(t, source.store, "b"))
		for _, name := range []string{"a", "b"} {
			_, refusal := target.Summary(t.Context(), name)
			clustertest.Check(t, refusal)
		}
		target.do("a", sale.Refund{Order: order})
	}
}

func TestTheAuditFindsAnExchangeThatOneSaleLacks(t *testing.T) {
	source, target := openShop(t, newSQLite(t), nil), newSQLite(t)
	old := source.sell("a")
	source.sell("b")
	clustertest.Check(t, restore(t, target, save(t, source.store)))
	_, err := source.Exchange(t.Context(), sale.Exchange{Order: old}, "b")
	clustertest.Check(t, err)
	name := catalogue.Listing{Name: "b", Number: 2}.Ledger()
	half, err := source.store.Read(t.Context(), name, heads(t, target, name)[0], 1<<20)
	clustertest.Check(t, err)
	err = target.Commit(t.Context(), ledger.Write{Ledger: name, After: half.After, Entries: half.Entries})
	clustertest.Check(t, err)

	var exchanges audit.Exchanges
	exchanges.Add(cleanAudit(t, target, "b"))
	if verdict, err := exchanges.Check(t.Context(), target); err != nil || verdict.Clean() || verdict.Findings[0].Rule != audit.HalfExchange {
		t.Fatalf("the audit of exchanges: %+v, %v", verdict, err)
	}
}
