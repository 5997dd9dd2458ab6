package timetable

import (
	"net/http/httptest"
	"path/filepath"
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/ticketlock/ticketlock/internal/testbed/cluster/clustertest"
	"github.com/ticketlock/ticketlock/internal/ticketd/access"
	"github.com/ticketlock/ticketlock/internal/ticketd/apiclient"
	"github.com/ticketlock/ticketlock/internal/ticketd/gtfs"
	"github.com/ticketlock/ticketlock/internal/ticketd/httpapi"
	"github.com/ticketlock/ticketlock/internal/ticketd/ledger/sqlledger"
	"github.com/ticketlock/ticketlock/internal/ticketd/office"
	"github.com/ticketlock/ticketlock/internal/ticketd/sale"
)

func TestANewEditionSellsNoTrainTwice(t *testing.T) {
	store, err := sqlledger.OpenSQLite(t.Context(), filepath.Join(t.TempDir(), "ledger.db"))
	clustertest.Check(t, err)
	defer store.Close()
	date, _ := gtfs.ParseDate("2027-01-15")
	sales := office.New(store, nil, office.Options{Patience: time.Minute, MaxSkew: 1e6 * time.Hour, Now: func() time.Time { return (date - 9).Noon(time.UTC) }})
	defer sales.Close()
	server := httptest.NewServer(httpapi.New(sales, httpapi.Options{Keys: access.Keys{Admin: []string{"key"}}}))
	defer server.Close()
	apply := func(plan string, edit func(*gtfs.Feed), want Report) {
		t.Helper()
		table, err := open(t, plan, edit)
		clustertest.Check(t, err)
		got, err := table.Apply(t.Context(), apiclient.Client{URL: server.URL, Key: "key"}, date, 1, func(int) {})
		if clustertest.Check(t, err); !reflect.DeepEqual(got, want) {
			t.Fatalf("the report is %+v, want %+v", got, want)
		}
	}
	apply(basicPlan+"prefix: other\n", nil, Report{Created: 5})
	apply(basicPlan, nil, Report{Created: 5})
	apply(basicPlan, nil, Report{Unchanged: 5})

	apply(basicPlan, func(feed *gtfs.Feed) { feed.Trips, feed.First = feed.Trips[:1], date+1 }, Report{Unchanged: 1})

	newEdition := func(feed *gtfs.Feed) {
		feed.Trips = feed.Trips[1:]
		shuttle := feed.Trips[slices.IndexFunc(feed.Trips, func(trip *gtfs.Trip) bool { return len(trip.Starts) > 0 })]
		shuttle.Starts[0] += 5 * 60
	}
	dropped := []string{"N-1-2027-01-15"}
	apply(basicPlan, newEdition, Report{Unchanged: 3, Changed: []string{"Shuttle-0600-2027-01-15"}, Dropped: dropped})
	apply(basicPlan, newEdition, Report{Unchanged: 4, Dropped: dropped})
	if _, err := sales.Do(t.Context(), dropped[0], &sale.Purchase{}); office.Classify(err).Code != sale.Paused {
		t.Errorf("buying the dropped train gives %v", err)
	}
	apply(basicPlan, nil, Report{Unchanged: 4, Changed: []string{"Shuttle-0600-2027-01-15"}, Paused: dropped})

	// A train that was retimed and then cancelled is not put on sale again under its new name.
	apply(basicPlan, newEdition, Report{Unchanged: 3, Changed: []string{"Shuttle-0600-2027-01-15"}, Dropped: dropped})
	_, err = sales.Do(t.Context(), "Shuttle-0600-2027-01-15", sale.CancelSale{Reason: "Snow"})
	clustertest.Check(t, err)
	apply(basicPlan, newEdition, Report{Unchanged: 4, Dropped: dropped})
}
