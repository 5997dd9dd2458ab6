package backup

import (
	"bytes"
	"context"
	"errors"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ticketlock/ticketlock/internal/testbed/cluster/clustertest"
	"github.com/ticketlock/ticketlock/internal/ticketd/audit"
	"github.com/ticketlock/ticketlock/internal/ticketd/catalogue"
	"github.com/ticketlock/ticketlock/internal/ticketd/ledger"
	"github.com/ticketlock/ticketlock/internal/ticketd/ledger/stores"
	"github.com/ticketlock/ticketlock/internal/ticketd/office"
	"github.com/ticketlock/ticketlock/internal/ticketd/sale"
	"github.com/ticketlock/ticketlock/lock/dial"
)

func openStore(t testing.TB, url string) ledger.Store {
	t.Helper()
	store, err := stores.Open(t.Context(), url, stores.Options{})
	clustertest.Check(t, err)
	t.Cleanup(func() { clustertest.Check(t, store.Close()) })
	return store
}

func newSQLite(t testing.TB) ledger.Store {
	return openStore(t, "sqlite:"+filepath.Join(t.TempDir(), "ledger.db"))
}

// A shop is a replica that sells from a store.
type shop struct {
	*office.Office
	t     testing.TB
	store ledger.Store
}

func openShop(t testing.TB, store ledger.Store, now func() time.Time) shop {
	locks, err := dial.Open(t.Context(), "memory://")
	clustertest.Check(t, err)
	o := office.New(store, locks, office.Options{Patience: time.Minute, Now: now, MaxSkew: 1e6 * time.Hour})
	t.Cleanup(func() {
		o.Close()
		clustertest.Check(t, locks.Close())
	})
	return shop{o, t, store}
}

func train() sale.Definition {
	return sale.Definition{
		Stops: []sale.Stop{{Name: "北京南"}, {Name: "南京南"}, {Name: "上海虹桥"}},
		Classes: []sale.Class{
			{Name: "second", Cars: []sale.Car{{Name: "2", Seats: 900, Row: "ABC|DF"}}},
			{Name: "standing", Stock: new(100_000)},
		},
	}
}

func (s shop) define(name string, d sale.Definition) {
	s.t.Helper()
	_, err := s.Define(s.t.Context(), name, d)
	clustertest.Check(s.t, err)
}

func (s shop) do(name string, c sale.Command) sale.Number {
	s.t.Helper()
	out, err := s.Do(s.t.Context(), name, c)
	clustertest.Check(s.t, err)
	number, _ := sale.ParseNumber(out.Order.Number) // zero if the command concerns no order
	return number
}

// sell confirms one order of a sale, which it creates if need be.
func (s shop) sell(name string) sale.Number {
	s.t.Helper()
	s.define(name, train())
	return s.do(name, sale.Confirm{Order: s.do(name, &sale.Purchase{Class: "second"})})
}

func (s shop) closeSale(name string) {
	d := train()
	d.ClosesAt = "2020-01-01T00:00:00Z"
	s.define(name, d)
}

func (s shop) wantRefusal(name string, code sale.Code) {
	s.t.Helper()
	_, bought := s.Do(s.t.Context(), name, &sale.Purchase{Class: "second"})
	_, defined := s.Define(s.t.Context(), name, train())
	for _, err := range []error{bought, defined} {
		if refusal, _ := errors.AsType[sale.Refusal](err); refusal.Code != code {
			s.t.Fatalf("error = %v, want %s", err, code)
		}
	}
}

func save(t testing.TB, store ledger.Store, names ...string) []byte {
	t.Helper()
	var file bytes.Buffer
	_, err := Write(t.Context(), store, &file, names, nil)
	clustertest.Check(t, err)
	return file.Bytes()
}

func restore(t testing.TB, store ledger.Store, file []byte, names ...string) error {
	_, err := Restore(t.Context(), store, bytes.NewReader(file), names, nil)
	return err
}

func wantError(t testing.TB, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Fatalf("error = %v, want one with %q", err, text)
	}
}

func cleanAudit(t testing.TB, store ledger.Store, name string) *audit.Report {
	t.Helper()
	listings, err := audit.Catalogue(t.Context(), store)
	clustertest.Check(t, err)
	listing, listed := listings.Lookup(name)
	report, err := audit.Sale(t.Context(), store, listing, nil)
	if err != nil || !listed || !listings.Clean() || !report.Clean() {
		t.Fatalf("audit of %s: %+v, %+v, %v", name, listings, report, err)
	}
	return report
}

func wantSameAudit(t testing.TB, got, want *audit.Report) {
	t.Helper()
	if got.Entries != want.Entries || !reflect.DeepEqual(slices.Collect(got.All()), slices.Collect(want.All())) {
		t.Fatalf("audit = %+v, want %+v and the same orders", got, want)
	}
}

// A hookedStore lets a test act before some calls, or fail them.
type hookedStore struct {
	ledger.Store
	before func(call, name string, at ledger.Mark) error
}

func (s hookedStore) Commit(ctx context.Context, writes ...ledger.Write) error {
	for _, w := range writes {
		if err := s.before(map[bool]string{false: "Append", true: "Remove"}[w.Remove], w.Ledger, w.After); err != nil {
			return err
		}
	}
	return s.Store.Commit(ctx, writes...)
}

func (s hookedStore) Read(ctx context.Context, name string, after ledger.Mark, maxBytes int) (ledger.Page, error) {
	if err := s.before("Read", name, after); err != nil {
		return ledger.Page{}, err
	}
	return s.Store.Read(ctx, name, after, maxBytes)
}

func (s hookedStore) Head(ctx context.Context, name string) (ledger.Mark, error) {
	if err := s.before("Head", name, ledger.Mark{}); err != nil {
		return ledger.Mark{}, err
	}
	return s.Store.Head(ctx, name)
}

// pad makes a sale longer than one page, with entries that pause and resume it.
func pad(t testing.TB, store ledger.Store, listing catalogue.Listing, pages int) {
	s, _, err := load(t.Context(), store, listing, nil)
	clustertest.Check(t, err)
	batch := s.Begin(time.Now())
	for _, c := range []sale.Command{sale.Pause{}, sale.Resume{}} {
		_, err = batch.Decide(c)
		clustertest.Check(t, err)
	}
	payload, deadline := batch.End()
	for range pages {
		a := ledger.Write{Ledger: listing.Ledger(), Deadline: deadline}
		a.After, err = store.Head(t.Context(), listing.Ledger())
		for range ledger.MaxEntries {
			a.Entries = append(a.Entries, ledger.Entry{ID: ledger.NewID(), Payload: payload})
		}
		commitErr := store.Commit(t.Context(), a)
		clustertest.Check(t, errors.Join(err, commitErr))
	}
}
