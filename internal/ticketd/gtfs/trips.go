package gtfs

import (
	"cmp"
	"math"
	"slices"
)

const (
	stopTimesFile = "stop_times.txt"
	// maxStarts bounds the departures that frequencies.txt may stand for.
	maxStarts = 1_000_000
)

// tripRows is a trip while its rows are being gathered.
type tripRows struct {
	*Trip
	rows []stopTime
}

// A stopTime is a row of stop_times.txt.
type stopTime struct {
	station             *stop
	line, sequence      int32
	arrive, depart      Time    // both noTime, or neither
	distance            float32 // along the way; NaN if unknown
	noPickup, noDropOff bool
}

func (r *reader) readTrips() error {
	return r.folder.read("trips.txt", []string{"trip_id", "route_id", "service_id"}, func(row *row) {
		trip := &Trip{
			ID: row.required("trip_id"), Line: row.line, Name: row.text("trip_short_name"),
			Route:   refer(row, r.feed.Routes, "route_id", "routes.txt"),
			Service: refer(row, r.services, "service_id", "calendar.txt or calendar_dates.txt"),
		}
		define(row, r.trips, "trip_id", &tripRows{Trip: trip})
		r.feed.Trips = append(r.feed.Trips, trip)
	})
}

func (r *reader) readStopTimes() error {
	return r.folder.read(stopTimesFile, []string{"trip_id", "stop_id", "stop_sequence", "arrival_time", "departure_time"}, func(row *row) {
		trip, stop := refer(row, r.trips, "trip_id", "trips.txt"), refer(row, r.stops, "stop_id", stopsFile)
		if row.err != nil {
			return
		}
		// Of the four types, only 1 forbids. The others are "regular" and two kinds of "on request".
		s := stopTime{
			station: stop.top, line: int32(row.line), sequence: int32(row.integer("stop_sequence", 0, math.MaxInt32)),
			arrive: row.time("arrival_time"), depart: row.time("departure_time"), distance: float32(row.measure("shape_dist_traveled")),
			noPickup: row.option("pickup_type", 3) == 1, noDropOff: row.option("drop_off_type", 3) == 1,
		}
		if s.arrive == noTime {
			s.arrive = s.depart
		} else if s.depart == noTime {
			s.depart = s.arrive
		}
		trip.rows, stop.top.called = append(trip.rows, s), true
	})
}

// buildCalls turns the rows of every trip, which may have come in any order, into its calls.
func (r *reader) buildCalls() error {
	if err := r.nameStations(); err != nil {
		return err
	}
	for _, trip := range r.feed.Trips {
		t := r.trips[trip.ID]
		slices.SortStableFunc(t.rows, func(a, b stopTime) int { return cmp.Compare(a.sequence, b.sequence) })
		if err := t.fillTimes(); err != nil {
			return err
		}
		trip.Calls, t.rows = callsOf(t.rows), nil
	}
	return nil
}

// fillTimes checks the order of the rows, and estimates the times that are missing.
func (t *tripRows) fillTimes() error {
	timed := 0 // the last row that had times
	for i, s := range t.rows {
		fault := func(format string, args ...any) error {
			return faultAt(stopTimesFile, int(s.line), "trip %.80q "+format, append([]any{t.ID}, args...)...)
		}
		switch {
		case i > 0 && s.sequence == t.rows[i-1].sequence:
			return fault("has stop_sequence %d in line %d too", s.sequence, t.rows[i-1].line)
		case s.arrive == noTime && (i == 0 || i == len(t.rows)-1):
			return fault("needs a time at its first and last stops")
		case s.arrive == noTime:
			continue
		case s.depart < s.arrive:
			return fault("leaves at %v, before it arrives at %v; after midnight, times go on from 24:00:00", s.depart, s.arrive)
		case i > 0 && s.arrive < t.rows[timed].depart:
			return fault("arrives at %v, before it leaves an earlier stop at %v; after midnight, times go on from 24:00:00", s.arrive, t.rows[timed].depart)
		}
		interpolate(t.rows[timed : i+1])
		timed = i
	}
	return nil
}

// interpolate gives times to the rows between the first and the last: in
// proportion to their distances if all have them, and otherwise evenly.
func interpolate(rows []stopTime) {
	last := len(rows) - 1
	measured := rows[last].distance > rows[0].distance
	for i := range last {
		measured = measured && rows[i].distance <= rows[i+1].distance // false for NaN
	}
	for i := 1; i < last; i++ {
		share := float64(i) / float64(last)
		if measured {
			share = float64(rows[i].distance-rows[0].distance) / float64(rows[last].distance-rows[0].distance)
		}
		at := rows[0].depart + Time(math.Round(share*float64(rows[last].arrive-rows[0].depart)))
		rows[i].arrive, rows[i].depart = at, at
	}
}

// callsOf makes one call of rows in a row at one station, as when a train changes platforms.
func callsOf(rows []stopTime) []Call {
	calls := make([]Call, 0, len(rows))
	for _, s := range rows {
		if n := len(calls); n > 0 && calls[n-1].Station == s.station.name {
			call := &calls[n-1]
			call.Depart, call.NoPickup, call.NoDropOff = s.depart, call.NoPickup && s.noPickup, call.NoDropOff && s.noDropOff
			continue
		}
		calls = append(calls, Call{Station: s.station.name, Arrive: s.arrive, Depart: s.depart, NoPickup: s.noPickup, NoDropOff: s.noDropOff})
	}
	return calls
}

// readFrequencies treats a headway as exact, whatever exact_times says: a ticket needs a time.
func (r *reader) readFrequencies() error {
	const file = "frequencies.txt"
	if !r.folder.has(file) {
		return nil
	}
	err := r.folder.read(file, []string{"trip_id", "start_time", "end_time", "headway_secs"}, func(row *row) {
		trip, start, end := refer(row, r.trips, "trip_id", "trips.txt"), row.time("start_time"), row.time("end_time")
		headway := Time(row.integer("headway_secs", 1, maxHours*3600))
		if start == noTime || end < start {
			row.fail("a frequency needs a start_time, and an end_time that is not before it")
		}
		// The end is excluded, but feeds write a single departure with both times equal.
		for at := start; row.err == nil && (at < end || at == start); at += headway {
			if trip.Starts, r.starts = append(trip.Starts, at), r.starts+1; r.starts > maxStarts {
				row.fail("the frequencies stand for over %d departures a day", maxStarts)
			}
		}
	})
	for _, trip := range r.feed.Trips {
		slices.Sort(trip.Starts)
		trip.Starts = slices.Compact(trip.Starts)
	}
	return err
}
