package timings

import (
	"errors"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/ticketlock/ticketlock/internal/testbed/cluster/clustertest"
	"github.com/ticketlock/ticketlock/internal/ticketd/ledger/stores"
	"github.com/ticketlock/ticketlock/internal/ticketd/office"
	"github.com/ticketlock/ticketlock/internal/ticketd/sale"
	"github.com/ticketlock/ticketlock/lock/dial"
)

func TestSpecimensAreWhatTheyClaim(t *testing.T) {
	store, err := stores.Open(t.Context(), "sqlite:"+filepath.Join(t.TempDir(), "ledger.db"), stores.Options{})
	clustertest.Check(t, err)
	defer store.Close()
	locks, err := dial.Open(t.Context(), "memory://")
	clustertest.Check(t, err)
	defer locks.Close()
	o := office.New(store, locks, office.Options{})
	defer o.Close()
	for i, s := range preparedSales(10_000) {
		clustertest.Check(t, s.build(t.Context(), store, i+1))
		clustertest.Check(t, o.View(t.Context(), s.name, func(built *sale.Sale) {
			waiting, _ := built.Orders(sale.Filter{State: sale.Waiting, Limit: 1})
			held, _ := built.Orders(sale.Filter{State: sale.Held, Limit: 100})
			if built.Len() != s.orders || len(held) != 2*repeats || (len(waiting) > 0) != s.waits {
				t.Errorf("%s has %d orders, %d held, and waiting %v", s.name, built.Len(), len(held), waiting)
			}
		}))
	}
}

func TestAFailedCallEndsTheTable(t *testing.T) {
	tb := &table{cells: map[cell][]time.Duration{}, column: "small"}
	tb.time("first", func() error { return errors.New("refused") })
	tb.time("second", func() error { return nil })
	if tb.err == nil || !strings.Contains(tb.err.Error(), "small, first: refused") || len(tb.rows) != 1 {
		t.Fatalf("rows = %v, err = %v", tb.rows, tb.err)
	}
}
