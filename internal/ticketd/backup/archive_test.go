package backup

import (
	"errors"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/ticketlock/ticketlock/internal/testbed/cluster/clustertest"
	"github.com/ticketlock/ticketlock/internal/ticketd/catalogue"
	"github.com/ticketlock/ticketlock/internal/ticketd/ledger"
	"github.com/ticketlock/ticketlock/internal/ticketd/sale"
)

// archive returns the file's content, or nil if there is no file.
func archive(t *testing.T, store ledger.Store, name string) ([]byte, error) {
	path := filepath.Join(t.TempDir(), "archive")
	_, err := Archive(t.Context(), store, name, path, nil)
	file, _ := os.ReadFile(path)
	return file, err
}

func wantNoArchive(t *testing.T, store ledger.Store, name, why string) {
	t.Helper()
	file, err := archive(t, store, name)
	if wantError(t, err, why); file != nil {
		t.Fatal("a refused archive left a file")
	}
}

func TestArchiveMovesAClosedSaleOut(t *testing.T) {
	s := openShop(t, newSQLite(t), nil)
	s.sell("a")
	held := s.do("a", &sale.Purchase{Class: "second"})
	wantNoArchive(t, s.store, "b", `"b"`)
	wantNoArchive(t, s.store, "a", "not closed")
	s.closeSale("a")
	wantNoArchive(t, s.store, "a", "held or waiting")
	s.do("a", sale.Cancel{Order: held})
	want := cleanAudit(t, s.store, "a")

	file, err := archive(t, s.store, "a")
	clustertest.Check(t, err)
	if head, err := s.store.Head(t.Context(), "sale/00000001/a"); head.Position > 0 || err != nil {
		t.Fatalf("the store still has %v, %v", head, err)
	}
	s.wantRefusal("a", catalogue.SaleArchived)
	wantNoArchive(t, s.store, "a", "already archived")
	wantError(t, restore(t, s.store, file), "restore it into another")

	other := newSQLite(t)
	clustertest.Check(t, restore(t, other, file))
	wantSameAudit(t, cleanAudit(t, other, "a"), want)
}

func TestArchivedNameAndNumberSurviveAMove(t *testing.T) {
	source, target := openShop(t, newSQLite(t), nil), openShop(t, newSQLite(t), nil)
	source.closeSale("a")
	_, err := archive(t, source.store, "a")
	clustertest.Check(t, errors.Join(err, restore(t, target.store, save(t, source.store))))
	target.wantRefusal("a", catalogue.SaleArchived)
	if next := target.sell("b"); next.Sale != 2 {
		t.Fatalf("the next sale has the number %d, want 2", next.Sale)
	}
}

func TestRefundDuringArchiveIsInTheFile(t *testing.T) {
	s := openShop(t, newSQLite(t), nil)
	order := s.sell("a")
	s.closeSale("a")
	var once sync.Once
	file, err := archive(t, hookedStore{s.store, func(call, _ string, _ ledger.Mark) error {
		if call == "Append" { // to the catalogue, once the file is written
			once.Do(func() { s.do("a", sale.Refund{Order: order}) })
		}
		return nil
	}}, "a")
	other := newSQLite(t)
	clustertest.Check(t, errors.Join(err, restore(t, other, file)))
	if got := cleanAudit(t, other, "a").Orders; got.Refunded != 1 {
		t.Fatalf("the archive has the orders %+v, want one refunded", got)
	}
}

func TestSaleReopenedDuringArchiveStays(t *testing.T) {
	s := openShop(t, newSQLite(t), nil)
	s.sell("a")
	s.closeSale("a")
	var once sync.Once
	_, err := Archive(t.Context(), s.store, "a", filepath.Join(t.TempDir(), "archive"), func(_ string, pass Pass, _, _ int64) {
		if pass == Copied {
			once.Do(func() { s.define("a", train()) })
		}
	})
	wantError(t, err, "is not closed")
}

func TestInterruptedArchiveLosesNothing(t *testing.T) {
	s := openShop(t, newSQLite(t), nil)
	s.sell("a")
	s.closeSale("a")
	want := cleanAudit(t, s.store, "a")
	first, err := archive(t, hookedStore{s.store, func(call, _ string, _ ledger.Mark) error {
		if call == "Remove" {
			return errors.New("cable pulled")
		}
		return nil
	}}, "a")
	wantError(t, err, "archive the sale again")
	between := save(t, s.store)
	second, err := archive(t, s.store, "a")
	clustertest.Check(t, err)

	for _, file := range [][]byte{first, between, second} {
		other := newSQLite(t)
		clustertest.Check(t, restore(t, other, file))
		wantSameAudit(t, cleanAudit(t, other, "a"), want)
	}
}

func TestAnArchivingThatFormat1LeftHalfDoneLosesNothing(t *testing.T) {
	s, other := openShop(t, newSQLite(t), nil), newSQLite(t)
	s.sell("a")
	s.closeSale("a")
	want := cleanAudit(t, s.store, "a")
	clustertest.Check(t, catalogue.Open(s.store).Archive(t.Context(), catalogue.Listing{Name: "a", Number: 1}))
	clustertest.Check(t, restore(t, other, save(t, s.store)))
	wantSameAudit(t, cleanAudit(t, other, "a"), want)
	if archived, left, err := ArchiveBefore(t.Context(), s.store, time.Now(), filepath.Join(t.TempDir(), "archive"), nil); len(archived) != 1 || err != nil {
		t.Errorf("archived %v and left %v: %v", archived, left, err)
	}
}

func TestAnOrderThatLandsAsTheCatalogueIsMarkedKeepsItsSale(t *testing.T) {
	for _, interrupted := range []bool{false, true} {
		s := openShop(t, newSQLite(t), nil)
		s.sell("a")
		s.closeSale("a")
		var order sale.Number
		_, err := archive(t, hookedStore{s.store, func(call, _ string, _ ledger.Mark) error {
			if call == "Append" && order.Sale == 0 {
				order = s.sell("a")
			} else if call == "Remove" && interrupted {
				return errors.New("cable pulled")
			}
			return nil
		}}, "a")
		if interrupted {
			wantError(t, err, "cable pulled")
			_, err = archive(t, s.store, "a")
		}
		wantError(t, err, "is not closed")
		openShop(t, s.store, nil).do("a", sale.Refund{Order: order})
		cleanAudit(t, s.store, "a")
	}
}
