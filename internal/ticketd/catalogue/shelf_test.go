package catalogue

import (
	"fmt"
	"math"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/ticketlock/ticketlock/internal/testbed/cluster/clustertest"
	"github.com/ticketlock/ticketlock/internal/ticketd/ledger"
	"github.com/ticketlock/ticketlock/internal/ticketd/ledger/sqlledger"
)

// rolled returns a store in which some trains were put on sale each day, and all but the last days' archived.
func rolled(t testing.TB, trains, days, kept int) (store ledger.Store, all []Listing) {
	store, err := sqlledger.OpenSQLite(t.Context(), filepath.Join(t.TempDir(), "ledger.db"))
	clustertest.Check(t, err)
	t.Cleanup(func() { clustertest.Check(t, store.Close()) })
	c := Open(store)
	for day := range days {
		names := make([]string, trains)
		for i := range names {
			names[i] = fmt.Sprintf("G%d-2027-%05d", i, day)
		}
		listings, err := c.EnterAll(t.Context(), names)
		if clustertest.Check(t, err); day < days-kept {
			clustertest.Check(t, c.BeginArchiving(t.Context(), listings...))
			clustertest.Check(t, c.Archive(t.Context(), listings...))
		}
		for _, l := range listings {
			all = append(all, Listing{Name: l.Name, Number: l.Number, Archived: day < days-kept})
		}
	}
	return store, all
}

// load returns a catalogue that has been read, and the bytes that it takes.
func load(t testing.TB, store ledger.Store) (*Catalogue, int) {
	heap := func() int {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int(stats.HeapAlloc)
	}
	before, c := heap(), Open(store)
	clustertest.Check(t, c.Refresh(t.Context()))
	c.InStore()
	return c, heap() - before
}

func TestArchivedSalesAreFoundAndTakeLittleMemory(t *testing.T) {
	store, all := rolled(t, 1500, 30, 1)
	c, size := load(t, store)
	if each := size / len(all); each > 90 || len(c.InStore()) != 1500 {
		t.Errorf("a sale takes %d bytes, and %d are in the store", each, len(c.InStore()))
	}
	for _, want := range all {
		named, _ := c.Named(want.Name)
		if numbered, _ := c.Numbered(want.Number); named != want || numbered != want {
			t.Fatalf("%+v is %+v by name, and %+v by number", want, named, numbered)
		}
	}
	slices.SortFunc(all, func(a, b Listing) int { return strings.Compare(a.Name, b.Name) })
	if !slices.Equal(c.Page("", math.MaxInt), all) || !slices.Equal(c.Page(all[20].Name, 50), all[21:71]) {
		t.Error("the pages are not the sales by name")
	}
}

func BenchmarkLoadingAYearOfARailway(b *testing.B) {
	store, _ := rolled(b, 3700, 365+15, 15)
	for b.Loop() {
		_, size := load(b, store)
		b.ReportMetric(float64(size>>20), "MiB")
	}
}
