package backup

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/ticketlock/ticketlock/internal/testbed/cluster/clustertest"
	"github.com/ticketlock/ticketlock/internal/ticketd/audit"
	"github.com/ticketlock/ticketlock/internal/ticketd/catalogue"
	"github.com/ticketlock/ticketlock/internal/ticketd/follow"
	"github.com/ticketlock/ticketlock/internal/ticketd/ledger"
	"github.com/ticketlock/ticketlock/internal/ticketd/sale"
)

func TestFinishedSalesBeforeADateGoIntoOneFile(t *testing.T) {
	s := openShop(t, newSQLite(t), nil)
	today := time.Now().UTC()
	for name, days := range map[string]int{"a": -9, "b": -8, "underway": -3, "later": 3} {
		s.define(name, sale.Definition{
			Date: today.AddDate(0, 0, days).Format(time.DateOnly), TimeZone: "UTC", Classes: train().Classes,
			Stops: []sale.Stop{{Name: "A", Depart: "09:00"}, {Name: "B", Arrive: "09:00+5"}},
		})
	}
	s.sell("undated")
	path := filepath.Join(t.TempDir(), "archive")
	archived, left, err := ArchiveBefore(t.Context(), s.store, today, path, nil)
	clustertest.Check(t, err)
	if len(archived) != 2 || len(left) != 1 {
		t.Fatalf("archived %v, and left %q", archived, left)
	}
	wantError(t, errors.New(left[0]), `"underway" does not arrive`)
	s.wantRefusal("a", catalogue.SaleArchived)
	if again, _, err := ArchiveBefore(t.Context(), s.store, today, path, nil); len(again) > 0 || err != nil {
		t.Fatalf("a second run archived %v, %v", again, err)
	}
	file, err := os.ReadFile(path)
	other := newSQLite(t)
	clustertest.Check(t, errors.Join(err, restore(t, other, file)))
	for _, name := range []string{"a", "b"} {
		if report := cleanAudit(t, other, name); report.Entries != 1 {
			t.Errorf("sale %s has %d entries, want 1", name, report.Entries)
		}
	}
}

func TestASaleReopenedWhileTheFileIsCheckedIsNotArchived(t *testing.T) {
	s := openShop(t, newSQLite(t), nil)
	for _, name := range []string{"over", "reopened"} {
		s.sell(name)
		s.closeSale(name)
	}
	var reopen sync.Once
	archived, left, err := ArchiveBefore(t.Context(), s.store, time.Now(), filepath.Join(t.TempDir(), "archive"), func(_ string, pass Pass, _, _ int64) {
		if pass == Checked {
			reopen.Do(func() { s.sell("reopened") })
		}
	})
	if err != nil || len(archived) != 1 || len(left) != 1 {
		t.Fatalf("archived %v, and left %q: %v", archived, left, err)
	}
	wantError(t, errors.New(left[0]), `"reopened" changed`)
	s.wantRefusal("over", catalogue.SaleArchived)
	s.sell("reopened")
}

func TestADeletedNumberSurvivesAMove(t *testing.T) {
	source, target := openShop(t, newSQLite(t), nil), openShop(t, newSQLite(t), nil)
	source.define("a", train())
	early := save(t, source.store)
	for range 2 {
		_, err := source.Delete(t.Context(), "a")
		clustertest.Check(t, err)
		source.define("a", train())
	}
	source.define("b", train())
	_, err := source.Delete(t.Context(), "b")
	clustertest.Check(t, errors.Join(err, restore(t, target.store, save(t, source.store))))
	if numbers := []int{target.sell("a").Sale, target.sell("b").Sale}; !slices.Equal(numbers, []int{3, 5}) {
		t.Errorf("the sales have the numbers %v, want 3 and 5", numbers)
	}
	wantError(t, restore(t, target.store, early), "was deleted")
	for _, s := range []shop{source, target} {
		if report, err := audit.Catalogue(t.Context(), s.store); err != nil || !report.Clean() {
			t.Errorf("the audit of the catalogue: %+v, %v", report, err)
		}
	}
}

func TestArchivingReadsOnlyOldSalesAndPassesOverABadOne(t *testing.T) {
	s := openShop(t, newSQLite(t), nil)
	for _, name := range []string{"bad", "gone", "old"} {
		s.closeSale(name)
	}
	s.sell("current")
	pad(t, s.store, catalogue.Listing{Name: "current", Number: 4}, 1) // so that the index is worth saving
	_, err := archive(t, s.store, "gone")
	clustertest.Check(t, err)
	_, err = s.Stations(t.Context(), "")
	clustertest.Check(t, err)
	s.Close()
	bad := "sale/00000001/bad"
	clustertest.Check(t, follow.Commit(t.Context(), s.store, time.Minute,
		ledger.Write{Ledger: bad, After: heads(t, s.store, bad)[0], Entries: []ledger.Entry{{ID: ledger.NewID(), Payload: []byte("rubbish")}}}))

	archived, left, err := ArchiveBefore(t.Context(), hookedStore{s.store, func(call, name string, _ ledger.Mark) error {
		if strings.HasSuffix(name, "/gone") || call == "Read" && strings.HasSuffix(name, "/current") {
			t.Errorf("%s of %s", call, name)
		}
		return nil
	}}, time.Now(), filepath.Join(t.TempDir(), "archive"), nil)
	if err != nil || len(archived) != 1 || len(left) != 1 || !strings.Contains(left[0], "bad, entry 2") {
		t.Errorf("archived %v, and left %q: %v", archived, left, err)
	}
}
