package timetable

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ticketlock/ticketlock/internal/ticketd/catalogue"
	"github.com/ticketlock/ticketlock/internal/ticketd/gtfs"
	"github.com/ticketlock/ticketlock/internal/ticketd/sale"
)

const basicPlan = "gtfs: testdata\nsale:\n  cutoff: 5m\n  classes: [{name: a, stock: 5}]\n"

func open(t *testing.T, plan string, edit func(*gtfs.Feed)) (*Timetable, error) {
	t.Helper()
	feed, err := gtfs.Open("testdata")
	if err != nil {
		t.Fatal(err)
	}
	if edit != nil {
		edit(feed)
	}
	p, err := ReadPlan(strings.NewReader(plan))
	if err != nil {
		return nil, err
	}
	return New(p, feed)
}

func salesOf(t *testing.T, plan string, edit func(*gtfs.Feed), from string, days int) []Sale {
	t.Helper()
	table, err := open(t, plan, edit)
	if err != nil {
		t.Fatal(err)
	}
	date, _ := gtfs.ParseDate(from)
	return slices.Collect(table.Sales(date, days))
}

func namesIn(sales []Sale) (names []string) {
	for _, s := range sales {
		names = append(names, strings.TrimSuffix(s.Name, "-"+s.Date))
	}
	return names
}

func TestNamesAreShortLegalAndDistinct(t *testing.T) {
	want := []string{"N-1", "7-0900", "7-1500", "Shuttle-0600", "Shuttle-0630"}
	if got := namesIn(salesOf(t, basicPlan, nil, "2027-01-15", 1)); !slices.Equal(got, want) {
		t.Errorf("names %q, want %q", got, want)
	}
	newEdition := func(feed *gtfs.Feed) {
		for _, trip := range feed.Trips {
			trip.ID += "-v2"
		}
		feed.Trips[0].Calls[0].Depart -= 60
	}
	if got := namesIn(salesOf(t, basicPlan, newEdition, "2027-01-15", 1)); !slices.Equal(got, want) {
		t.Errorf("after new ids and a retiming, names %q, want %q", got, want)
	}

	twins := func(feed *gtfs.Feed) {
		for i, name := range []string{strings.Repeat("高铁 /", 20), strings.Repeat("高铁 /", 21), "***", "\u0301x", "7-0900"} {
			trip := *feed.Trips[1]
			trip.ID, trip.Name = fmt.Sprint(i), name
			feed.Trips = append(feed.Trips, &trip)
		}
	}
	seen := map[string]bool{}
	for _, s := range salesOf(t, basicPlan+"prefix: "+strings.Repeat("p", maxPrefix), twins, "2027-01-15", 2) {
		if err := catalogue.CheckName(s.Name); err != nil || seen[s.Name] || s.Err != nil {
			t.Errorf("%s: %v, %v, seen %v", s.Name, err, s.Err, seen[s.Name])
		}
		seen[s.Name] = true
	}
}

// The night train runs from 23:30 to 27:30, through the hours in which New York's clocks change.
func TestTimesAreRightWhenClocksChange(t *testing.T) {
	for _, from := range []string{"2027-03-09", "2027-11-02"} {
		for _, s := range salesOf(t, basicPlan, nil, from, 9) {
			if alone := salesOf(t, basicPlan, nil, s.Date, 1); !slices.ContainsFunc(alone, func(a Sale) bool { return reflect.DeepEqual(a, s) }) {
				t.Errorf("%s depends on the dates before it", s.Name)
			}
			if s.Train != "N 1" {
				continue
			}
			train, now := sale.New(s.Name, 1), time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC)
			batch := train.Begin(now)
			_, err := batch.Decide(sale.Define{Definition: s.Definition})
			if entry, _ := batch.End(); err != nil || train.Apply(entry) != nil {
				t.Fatal(s.Name, err, s.Err)
			}
			for stop, want := range map[string]time.Duration{"Bay": 2 * time.Hour, "Cape": 4 * time.Hour} {
				offer, err := train.Offer("", stop, now)
				if err != nil || offer.DepartsAt.Format("2006-01-02 15:04") != s.Date+" 23:30" || offer.ArrivesAt.Sub(offer.DepartsAt) != want {
					t.Errorf("%s to %s: %+v, %v", s.Name, stop, offer, err)
				}
			}
		}
	}
}

func TestARouteChangesOnlyTheFieldsThatItNames(t *testing.T) {
	plan := basicPlan + "  hold: 3m\n  quotas: [{class: a, from: Ash, to: Cape, keep: 1, until: 1h}]\nroutes:\n  s: {cutoff: null, max_per_order: 2}\n"
	sales := salesOf(t, plan, nil, "2027-01-15", 1)
	night, shuttle := sales[0], sales[4]
	if night.Cutoff != "5m" || night.MaxPerOrder != 0 || len(night.Quotas) != 1 || night.Title != "Ash – Cape" || !night.Stops[1].NoPickup {
		t.Errorf("%+v", night)
	}
	if shuttle.Cutoff != "0s" || shuttle.MaxPerOrder != 2 || shuttle.Hold != "3m" || len(shuttle.Quotas) != 0 || shuttle.Stops[1].Arrive != "06:40" {
		t.Errorf("%+v", shuttle)
	}
}

func TestATrainThatCannotBeSoldIsReported(t *testing.T) {
	sales := salesOf(t, basicPlan, func(feed *gtfs.Feed) { feed.Trips[0].Calls = nil }, "2027-01-15", 2)
	for _, s := range []Sale{sales[0], sales[5]} {
		if !strings.HasPrefix(s.Name, "N-1-") || s.Err == nil || !strings.Contains(s.Err.Error(), "trips.txt line 2") {
			t.Errorf("%+v", s)
		}
	}
}

func TestAFaultyPlanIsRefusedWithItsLine(t *testing.T) {
	for plan, want := range map[string]string{
		"days: 3":                                   "gtfs: name the feed",
		"gtfs: x":                                   "sale.classes: a sale has 1 to",
		basicPlan + "days: 0":                       "line 5: days: must be from 1",
		basicPlan + "prefix: a/b":                   "line 5: prefix",
		basicPlan + "  date: 2027-01-15":            "line 5: sale.date: comes from the feed",
		basicPlan + "  hold: soon":                  "line 5: sale.hold",
		basicPlan + "  quotas: [{from: Paris}]":     "line 5: sale.quotas[0].from: no train",
		basicPlan + "routes:\n  x: {}":              "line 6: routes[x]: the feed has no such route_id; it has m, s",
		basicPlan + "routes:\n  s: {}\n  s: {}":     `line 7: routes: "s" is given twice`,
		basicPlan + "routes:\n  s:\n    cutoff: -1": "line 7: routes[s].cutoff",
	} {
		if _, err := open(t, plan, nil); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s\ngave %v, want %s", plan, err, want)
		}
	}
}
