package timetable

import (
	"cmp"
	"fmt"
	"iter"
	"slices"
	"time"

	"github.com/ticketlock/ticketlock/internal/ticketd/gtfs"
	"github.com/ticketlock/ticketlock/internal/ticketd/sale"
)

// A Timetable is a plan that fits its feed. It does no I/O and reads no clock.
type Timetable struct {
	Plan Plan
	Feed *gtfs.Feed

	trains   []*train
	stations map[string]bool
}

// A train is one departure of a trip. A trip with frequencies has many.
type train struct {
	trip  *gtfs.Trip
	shift gtfs.Time // added to the trip's times
	*route
	names [nameLevels]string // without the date
}

// A route is what the sales of its trains have in common.
type route struct {
	rules sale.Definition
	zone  *time.Location
}

// A Sale is one train on one date.
type Sale struct {
	Name string `json:"name"`
	// Definition is normalized, and shares its lists with other sales: do not modify it.
	sale.Definition
	// Err says why the train cannot be sold, if it cannot.
	Err error `json:"-"`
}

// New checks a plan against its feed. Its errors name the line of the plan.
func New(plan Plan, feed *gtfs.Feed) (*Timetable, error) {
	if err := plan.checkRoutes(feed); err != nil {
		return nil, err
	}
	stations := map[string]bool{}
	for _, trip := range feed.Trips {
		for _, call := range trip.Calls {
			stations[call.Station] = true
		}
	}
	t, routes := &Timetable{Plan: plan, Feed: feed, stations: stations}, map[*gtfs.Route]*route{}
	for _, trip := range feed.Trips {
		if routes[trip.Route] == nil {
			rules, err := plan.rulesFor(trip.Route.ID, feed, stations)
			if err != nil {
				return nil, err
			}
			zone, err := sale.LoadZone("time_zone", rules.TimeZone)
			if err != nil {
				return nil, err
			}
			routes[trip.Route] = &route{rules, zone}
		}
		for _, shift := range shiftsOf(trip) {
			train := &train{trip: trip, shift: shift, route: routes[trip.Route]}
			train.names = namesOf(plan.Prefix, train)
			t.trains = append(t.trains, train)
		}
	}
	return t, nil
}

func shiftsOf(trip *gtfs.Trip) []gtfs.Time {
	if len(trip.Starts) == 0 || len(trip.Calls) == 0 {
		return []gtfs.Time{0}
	}
	shifts := make([]gtfs.Time, len(trip.Starts))
	for i, start := range trip.Starts {
		shifts[i] = start - trip.Calls[0].Depart
	}
	return shifts
}

// Count returns how many sales there are on a service date.
func (t *Timetable) Count(date gtfs.Date) int { return len(t.running(date)) }

func (t *Timetable) running(date gtfs.Date) []*train {
	return slices.DeleteFunc(slices.Clone(t.trains), func(train *train) bool { return !train.trip.Service.Runs(date) })
}

// Sales yields a sale for each train on each of some service dates, earliest
// date first. What a date yields does not depend on the other dates.
func (t *Timetable) Sales(from gtfs.Date, days int) iter.Seq[Sale] {
	return func(yield func(Sale) bool) {
		// Checking a definition costs far more than copying one, and most differ only in their date.
		usual := map[*train]Sale{}
		for date := from; date < from+gtfs.Date(days); date++ {
			trains, day := t.running(date), date.String()
			for i, name := range distinctNames(trains) {
				train := trains[i]
				s, known := usual[train]
				if isUsual := train.isUsual(date); !known || !isUsual {
					if s = train.define(date); isUsual {
						usual[train] = s
					}
				}
				if s.Name, s.Date = name+"-"+day, day; !yield(s) {
					return
				}
			}
		}
	}
}

// isUsual reports whether the train's definition on a date is, but for the
// date, that of any other such date. It is not around a change of the clocks.
func (t *train) isUsual(date gtfs.Date) bool {
	var last gtfs.Time
	if calls := t.trip.Calls; len(calls) > 0 {
		last = calls[len(calls)-1].Arrive + t.shift
	}
	_, change := (date - 1).Noon(t.zone).ZoneBounds()
	// A fixed closes_at is valid only with some dates.
	return t.rules.ClosesAt == "" && (change.IsZero() || change.After(last.On(date+1, t.zone)))
}

// define returns the train's sale on a date, without a name.
func (t *train) define(date gtfs.Date) Sale {
	calls, d := t.trip.Calls, t.rules
	fail := func(err error) Sale {
		return Sale{Err: fmt.Errorf("trips.txt line %d: trip %.80q: %w", t.trip.Line, t.trip.ID, err)}
	}
	if len(calls) < 2 {
		return fail(fmt.Errorf("a sale needs two stations, and stop_times.txt gives it %d", len(calls)))
	}
	d.Train, d.Date = t.publicName(), date.String()
	if title := calls[0].Station + " – " + calls[len(calls)-1].Station; len(title) <= sale.MaxText {
		d.Title = cmp.Or(d.Title, title)
	}
	noon := date.Noon(t.zone)
	spell := func(at gtfs.Time) string { return sale.StopTime(noon, (at+t.shift).On(date, t.zone)) }
	d.Stops = make([]sale.Stop, len(calls))
	for i, call := range calls {
		d.Stops[i].Name = call.Station
		if i > 0 {
			d.Stops[i].Arrive, d.Stops[i].NoDropOff = spell(call.Arrive), call.NoDropOff
		}
		if i < len(calls)-1 {
			d.Stops[i].Depart, d.Stops[i].NoPickup = spell(call.Depart), call.NoPickup
		}
	}
	d.Quotas = slices.DeleteFunc(slices.Clone(d.Quotas), func(q sale.Quota) bool { return !covers(calls, q.From, q.To) })
	d, err := d.Normalize()
	if err != nil {
		return fail(err)
	}
	return Sale{Definition: d}
}

func (t *train) publicName() string { return cmp.Or(t.trip.Name, t.trip.Route.Name) }

// covers reports whether a train goes from one station to another. An empty name is that end of its line.
func covers(calls []gtfs.Call, from, to string) bool {
	start := slices.IndexFunc(calls, func(c gtfs.Call) bool { return from == "" || c.Station == from })
	return start >= 0 && slices.ContainsFunc(calls[start+1:], func(c gtfs.Call) bool { return to == "" || c.Station == to })
}
