// Package network is one day of a railway's trains, for the benchmark of searches.
package network

import (
	"cmp"
	"fmt"
	"maps"
	"math/rand/v2"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/ticketlock/ticketlock/internal/ticketd/gtfs"
	"github.com/ticketlock/ticketlock/internal/ticketd/sale"
	"github.com/ticketlock/ticketlock/internal/ticketd/timetable"
)

// A Network is the trains that run on one day.
type Network []Train

// A Train is one sale.
type Train struct {
	Sale, Name string
	Calls      []Call
}

// A Call is a train's stop at a station.
type Call struct {
	sale.Stop
	Arrives, Departs time.Time
}

// Load returns the trains that `ticketd timetable apply` puts on sale for a
// plan and a date.
func Load(plan, date string) (n Network, err error) {
	t, err := timetable.Load(plan)
	if err != nil {
		return nil, err
	}
	day, err := gtfs.ParseDate(date)
	if err != nil {
		return nil, err
	}
	for s := range t.Sales(day, 1) {
		if s.Err != nil {
			return nil, fmt.Errorf("%s: %w", s.Name, s.Err)
		}
		zone, err := sale.LoadZone("time_zone", s.TimeZone)
		if err != nil {
			return nil, err
		}
		train := Train{Sale: s.Name, Name: s.Train}
		for _, stop := range s.Stops {
			train.Calls = append(train.Calls, Call{
				stop, instant(date, cmp.Or(stop.Arrive, stop.Depart), zone), instant(date, cmp.Or(stop.Depart, stop.Arrive), zone),
			})
		}
		n = append(n, train)
	}
	if len(n) == 0 {
		return nil, fmt.Errorf("the feed has no train on %s", date)
	}
	return n, nil
}

// instant reads what [sale.StopTime] writes: an instant, or a clock time with
// perhaps +N for so many days later.
func instant(date, text string, zone *time.Location) time.Time {
	if at, err := time.Parse(time.RFC3339, text); err == nil {
		return at.In(zone)
	}
	clock, later, _ := strings.Cut(text, "+")
	days, _ := strconv.Atoi(later) // 0 if there is no such part
	at, _ := time.ParseInLocation("2006-01-02 15:04", date+" "+clock[:min(len(clock), len("15:04"))], zone)
	return at.AddDate(0, 0, days)
}

// A Query asks for the trains between two stations that leave on a local date.
type Query struct{ From, To, Date string }

// Path returns the route that answers the query.
func (q Query) Path() string {
	return "/v1/journeys?" + url.Values{"from": {q.From}, "to": {q.To}, "date": {q.Date}}.Encode()
}

// A Journey is part of a train's way, between two of its calls.
type Journey struct {
	*Train
	From, To int
}

// Journeys lists, by departure, what answers each query that has an answer.
func (n Network) Journeys() map[Query][]Journey {
	journeys := map[Query][]Journey{}
	for i := range n {
		for from, call := range n[i].Calls {
			for to := from + 1; to < len(n[i].Calls); to++ {
				if end := n[i].Calls[to]; !call.NoPickup && !end.NoDropOff && call.Name != end.Name {
					q := Query{call.Name, end.Name, call.Departs.Format(time.DateOnly)}
					journeys[q] = append(journeys[q], Journey{&n[i], from, to})
				}
			}
		}
	}
	for _, list := range journeys {
		slices.SortStableFunc(list, func(a, b Journey) int { return a.Calls[a.From].Departs.Compare(b.Calls[b.From].Departs) })
	}
	return journeys
}

// Queries draws pairs of stations, each as often as trains serve it.
func (n Network) Queries(random *rand.Rand, count int) []Query {
	queries, journeys := make([]Query, 0, count), n.Journeys()
	var all []Query
	for _, q := range slices.SortedFunc(maps.Keys(journeys), compare) {
		all = append(all, slices.Repeat([]Query{q}, len(journeys[q]))...)
	}
	for range count {
		queries = append(queries, all[random.IntN(len(all))])
	}
	return queries
}

func compare(a, b Query) int {
	return cmp.Or(cmp.Compare(a.From, b.From), cmp.Compare(a.To, b.To), cmp.Compare(a.Date, b.Date))
}
