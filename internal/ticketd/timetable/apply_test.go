package timetable

import (
	"fmt"
	"net/http/httptest"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ticketlock/ticketlock/internal/testbed/cluster/clustertest"
	"github.com/ticketlock/ticketlock/internal/ticketd/access"
	"github.com/ticketlock/ticketlock/internal/ticketd/apiclient"
	"github.com/ticketlock/ticketlock/internal/ticketd/catalogue"
	"github.com/ticketlock/ticketlock/internal/ticketd/gtfs"
	"github.com/ticketlock/ticketlock/internal/ticketd/httpapi"
	"github.com/ticketlock/ticketlock/internal/ticketd/index"
	"github.com/ticketlock/ticketlock/internal/ticketd/ledger"
	"github.com/ticketlock/ticketlock/internal/ticketd/ledger/sqlledger"
	"github.com/ticketlock/ticketlock/internal/ticketd/office"
	"github.com/ticketlock/ticketlock/internal/ticketd/sale"
)

// A railway is a server on which timetables are applied for one date.
type railway struct {
	*testing.T
	*office.Office
	store  ledger.Store
	client apiclient.Client
	date   gtfs.Date
}

func newRailway(t *testing.T) railway {
	store, err := sqlledger.OpenSQLite(t.Context(), filepath.Join(t.TempDir(), "ledger.db"))
	clustertest.Check(t, err)
	date, _ := gtfs.ParseDate("2027-01-15")
	sales := office.New(store, nil, office.Options{Patience: time.Minute, MaxSkew: 1e6 * time.Hour, Now: func() time.Time { return (date - 9).Noon(time.UTC) }})
	server := httptest.NewServer(httpapi.New(sales, httpapi.Options{Keys: access.Keys{Admin: []string{"key"}}}))
	t.Cleanup(func() {
		server.Close()
		sales.Close()
		clustertest.Check(t, store.Close())
	})
	return railway{t, sales, store, apiclient.Client{URL: server.URL, Key: "key"}, date}
}

func (r railway) apply(plan string, edit func(*gtfs.Feed)) Report {
	r.Helper()
	table, err := open(r.T, plan, edit)
	clustertest.Check(r, err)
	report, err := table.Apply(r.Context(), r.client, r.date, 1, func(int) {})
	clustertest.Check(r, err)
	return report
}

// edition replaces a feed's trips with some of the route Main, written as "06:00 ABC" or "06:00 ABC NUMBER".
func edition(trains string) func(*gtfs.Feed) {
	return func(feed *gtfs.Feed) {
		model := *feed.Trips[0]
		feed.Trips = nil
		for train := range strings.SplitSeq(trains, ", ") {
			var hour, minute gtfs.Time
			var stops string
			trip := model
			trip.ID, trip.Name, trip.Calls = train, "", nil
			_, _ = fmt.Sscanf(train, "%d:%d %s %s", &hour, &minute, &stops, &trip.Name) // the number is optional
			for i, stop := range stops {
				at := hour*3600 + minute*60 + gtfs.Time(i)*600
				trip.Calls = append(trip.Calls, gtfs.Call{Station: string(stop), Arrive: at, Depart: at})
			}
			feed.Trips = append(feed.Trips, &trip)
		}
	}
}

func (r railway) names() (names []string) {
	list, err := r.List(r.Context(), index.Filter{Limit: 100}, false)
	clustertest.Check(r, err)
	for _, item := range list.Sales {
		names = append(names, item.Name)
	}
	return names
}

// sales describes each sale on the server as its name, departure, stops and status.
func (r railway) sales() string {
	names := r.names()
	for i, name := range names {
		s, err := r.client.Summary(r.Context(), name)
		clustertest.Check(r, err)
		stops := strings.ReplaceAll(newRun(name, &s.Definition).stopNames(), "\n", "")
		names[i] = fmt.Sprint(strings.TrimSuffix(name, "-2027-01-15"), " ", s.Definition.Stops[0].Depart, " ", stops, " ", s.Status)
	}
	return strings.ReplaceAll(strings.ReplaceAll(strings.Join(names, ", "), "Main-", ""), " open", "")
}

func TestEachTrainKeepsItsSaleOrWaitsForAnOperator(t *testing.T) {
	buy, cancel := &sale.Purchase{}, sale.CancelSale{Reason: "Snow"}
	for name, tc := range map[string]struct {
		editions []string
		onFirst  sale.Command // for the first sale, before the last edition
		want     string
		refused  int
	}{
		"all shift by one headway": {[]string{"06:00 ABC, 06:30 ABC", "06:30 ABC, 07:00 ABC"}, buy, "0600 06:30 ABC, 0630 07:00 ABC", 0},
		"none overtakes":           {[]string{"06:00 ABC, 06:30 ABC", "06:20 ABC, 06:50 ABC"}, buy, "0600 06:20 ABC, 0630 06:50 ABC", 0},
		"another takes its time":   {[]string{"06:00 ABC", "06:05 ABC", "06:00 ABC, 06:05 ABC"}, buy, "0600 06:05 ABC, 0600.2 06:00 ABC", 0},
		"the only one moves far":   {[]string{"06:00 ABC", "09:00 ABC"}, buy, "0600 09:00 ABC", 0},
		"one of two moves far":     {[]string{"06:00 ABC, 12:00 ABC", "09:00 ABC, 12:00 ABC"}, buy, "0600 06:00 ABC paused, 1200 12:00 ABC", 1},
		"and has no tickets":       {[]string{"06:00 ABC, 12:00 ABC", "09:00 ABC, 12:00 ABC"}, nil, "0600 06:00 ABC paused, 0900 09:00 ABC, 1200 12:00 ABC", 0},
		"a new origin":             {[]string{"06:00 ABC", "06:10 BC"}, buy, "0600 06:00 ABC paused", 1},
		"a new origin, unsold":     {[]string{"06:00 ABC", "06:10 BC"}, nil, "0600 06:10 BC", 0},
		"a new origin far away":    {[]string{"06:00 BC", "04:00 ABC"}, buy, "0600 06:00 BC paused", 1},
		"one the other way":        {[]string{"06:00 ABC", "06:05 CBA"}, buy, "0600 06:00 ABC paused, 0605 06:05 CBA", 0},
		"a new number":             {[]string{"06:00 ABC 1", "06:00 ABC 3"}, buy, "1 06:00 ABC paused", 1},
		"its namesake is dropped":  {[]string{"06:00 ABC 7", "06:00 ABC 7, 15:00 CBA 7", "15:00 CBA 7"}, buy, "7-1500 15:00 CBA, 7 06:00 ABC paused", 0},
		"two swap their times":     {[]string{"06:00 ABC, 06:30 CBA", "06:00 CBA, 06:30 ABC"}, buy, "0600 06:30 ABC, 0630 06:00 CBA", 0},
		"swapped before any order": {[]string{"06:00 ABC, 06:30 CBA", "06:00 CBA, 06:30 ABC"}, nil, "0600 06:30 ABC, 0630 06:00 CBA", 0},
		"swapped, and cancelled":   {[]string{"06:00 ABC, 06:30 CBA", "06:00 CBA, 06:30 ABC"}, cancel, "0600 06:30 ABC cancelled, 0630 06:00 CBA", 0},
		"its number is taken":      {[]string{"06:00 ABC 7", "06:00 ABC 7, 15:00 CBA 7", "10:00 AX 7"}, nil, "7-1500 15:00 CBA paused, 7 06:00 ABC paused, 7.2 10:00 AX", 0},
		"it ends earlier":          {[]string{"06:00 ABC 1", "06:00 AB 1"}, buy, "1 06:00 ABC paused", 1},
		"it goes further":          {[]string{"06:00 ABC 1", "06:00 ABCD 1"}, buy, "1 06:00 ABC", 1},
		"further and later":        {[]string{"06:00 ABC 1", "06:05 ABCD 1"}, buy, "1 06:00 ABC paused", 1},
		"cancelled and retimed":    {[]string{"06:00 ABC, 12:00 ABC", "06:05 ABC, 12:00 ABC", "06:10 ABC, 12:00 ABC"}, cancel, "0600 06:10 ABC cancelled, 1200 12:00 ABC", 0},
	} {
		t.Run(name, func(t *testing.T) {
			r, last := newRailway(t), len(tc.editions)-1
			var first []string
			for _, trains := range tc.editions[:last] {
				if r.apply(basicPlan, edition(trains)); first == nil {
					first = r.names()
				}
			}
			if tc.onFirst != nil {
				_, err := r.Do(t.Context(), first[0], tc.onFirst)
				clustertest.Check(t, err)
			}
			for range 2 {
				if report, got := r.apply(basicPlan, edition(tc.editions[last])), r.sales(); got != tc.want || len(report.Refused) != tc.refused {
					t.Fatalf("the sales are %q after %+v, want %q with %d refused", got, report, tc.want, tc.refused)
				}
			}
		})
	}
}

func TestASaleThatWasMendedByHandStaysOnSale(t *testing.T) {
	const name = "1-2027-01-15"
	r := newRailway(t)
	r.apply(basicPlan, edition("06:00 ABC 1"))
	_, err := r.Do(t.Context(), name, &sale.Purchase{})
	clustertest.Check(t, err)
	skipB := func(feed *gtfs.Feed) {
		edition("06:00 ABC 1")(feed)
		feed.Trips[0].Calls = slices.Delete(feed.Trips[0].Calls, 1, 2)
	}
	if report := r.apply(basicPlan, skipB); !slices.Equal(report.Outdated, []string{name}) {
		t.Fatalf("the report is %+v", report)
	}
	s, err := r.client.Summary(t.Context(), name)
	clustertest.Check(t, err)
	s.Definition.Stops[1].NoPickup, s.Definition.Stops[1].NoDropOff = true, true
	for _, command := range []sale.Command{sale.Define{Definition: s.Definition}, sale.Resume{}} {
		_, err = r.Do(t.Context(), name, command)
		clustertest.Check(t, err)
	}
	if report, got := r.apply(basicPlan, skipB), r.sales(); got != "1 06:00 ABC" || report.Outdated != nil {
		t.Errorf("the sales are %q after %+v", got, report)
	}
}

func TestADamagedSaleThatTheFeedDroppedStopsOnlyItsOwnTrain(t *testing.T) {
	r := newRailway(t)
	r.apply(basicPlan, edition("06:00 ABC"))
	name := catalogue.Listing{Name: "Main-0600-2027-01-15", Number: 1}.Ledger()
	head, err := r.store.Head(t.Context(), name)
	clustertest.Check(t, err)
	err = r.store.Commit(t.Context(), ledger.Write{Ledger: name, After: head, Entries: []ledger.Entry{{ID: ledger.NewID(), Payload: []byte("rubbish")}}})
	clustertest.Check(t, err)
	report := r.apply(basicPlan, edition("06:05 ABC, 12:00 ABC 7"))
	if report.Created != 1 || len(report.Unreadable) != 1 || len(report.Refused) != 1 || !strings.HasPrefix(report.Refused[0], "Main-0605") {
		t.Errorf("the report is %+v", report)
	}
}

func TestANewEditionSellsNoTrainTwice(t *testing.T) {
	sales := newRailway(t)
	date := sales.date
	apply := func(plan string, edit func(*gtfs.Feed), want Report) {
		t.Helper()
		if got := sales.apply(plan, edit); !reflect.DeepEqual(got, want) {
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
	_, err := sales.Do(t.Context(), "Shuttle-0600-2027-01-15", sale.CancelSale{Reason: "Snow"})
	clustertest.Check(t, err)
	apply(basicPlan, newEdition, Report{Unchanged: 4, Dropped: dropped})
}
