package audit

import (
	"cmp"
	"fmt"
	"math"
	"strings"
	"time"
	_ "time/tzdata" // so that a machine without zone files can audit dated trains
)

// times are those of a definition, in milliseconds.
type times struct {
	opens, closes, cutoff int64
	departs               []int64 // by stop; nil without a date
}

// leaves returns when the train leaves a stop, which without a date is never.
func (t *times) leaves(stop uint8) int64 {
	if t.departs == nil {
		return math.MaxInt64
	}
	return t.departs[stop]
}

func (t *times) closesFrom(stop uint8) int64 { return min(t.closes, t.leaves(stop)-t.cutoff) }

func (d *definition) readTimes() error {
	d.closes = math.MaxInt64
	if !d.OpensAt.IsZero() {
		d.opens = d.OpensAt.UnixMilli()
	}
	if !d.ClosesAt.IsZero() {
		d.closes = d.ClosesAt.UnixMilli()
	}
	if d.Date == "" {
		return nil
	}
	date, badDate := time.Parse(time.DateOnly, d.Date)
	zone, badZone := time.LoadLocation(d.TimeZone)
	cutoff, badCutoff := time.ParseDuration(cmp.Or(d.Cutoff, "0s"))
	if err := cmp.Or(badDate, badZone, badCutoff); err != nil || len(d.Stops) < 2 {
		return cmp.Or(err, fmt.Errorf("it has the date %s, and no stops", d.Date))
	}
	d.cutoff = cutoff.Milliseconds()
	var at int64
	var err error
	for _, stop := range d.Stops {
		for _, text := range [...]string{stop.Arrive, stop.Depart} {
			if text != "" && err == nil {
				at, err = readInstant(text, date, zone, at)
			}
		}
		d.departs = append(d.departs, at)
	}
	if d.Opens != nil && err == nil {
		d.opens, err = readInstant(d.Opens.At, date.AddDate(0, 0, -d.Opens.DaysBefore), zone, 0)
	}
	return err
}

// readInstant returns the first instant, from earliest on, at which the zone's
// clocks show a time. One that they skip is read as if they had not changed.
func readInstant(text string, date time.Time, zone *time.Location, earliest int64) (int64, error) {
	if t, err := time.Parse(time.RFC3339, text); err == nil {
		return t.UnixMilli(), nil
	}
	var hour, minute, second, day int
	clock, days, _ := strings.Cut(text, "+")
	if _, err := fmt.Sscanf(cmp.Or(days, "0")+" "+clock+":00", "%d %d:%d:%d", &day, &hour, &minute, &second); err != nil {
		return 0, fmt.Errorf("%q is not a time: %w", text, err)
	}
	shown := time.Date(date.Year(), date.Month(), date.Day()+day, hour, minute, second, 0, time.UTC).Unix()
	offsetAt := func(unix int64) int64 {
		_, offset := time.Unix(unix, 0).In(zone).Zone()
		return int64(offset)
	}
	offsets := [...]int64{offsetAt(shown - 86400), offsetAt(shown + 86400)}
	for _, offset := range offsets {
		if at := shown - offset; offsetAt(at) == offset && at*1000 >= earliest {
			return at * 1000, nil
		}
	}
	if at := shown - offsets[0]; offsetAt(at) != offsets[0] && offsetAt(shown-offsets[1]) != offsets[1] {
		earliest = max(earliest, at*1000)
	}
	return earliest, nil
}
