package sale

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"sync"
	"time"
	_ "time/tzdata" // so that a machine without zone files can sell dated trains
)

// An Opening says when a dated sale opens, relative to its date.
type Opening struct {
	DaysBefore int    `json:"days_before" example:"14"`
	At         string `json:"at,omitempty" example:"08:00" doc:"In the sale's time zone. Default 00:00"`
}

// A schedule gives the instants at which a dated train is at each stop. That of
// an undated sale is empty.
type schedule struct {
	zone             *time.Location
	date             time.Time // the service date, as a midnight in UTC
	arrives, departs []int64
}

func (s schedule) dated() bool { return s.zone != nil }

// departure returns when the train leaves on j, or never if it has no date.
func (s schedule) departure(j journey) int64 {
	if !s.dated() {
		return never
	}
	return s.departs[j.from]
}

// timesOf returns zero times if the train has no date.
func (s schedule) timesOf(j journey) (departs, arrives time.Time) {
	if !s.dated() {
		return time.Time{}, time.Time{}
	}
	return time.UnixMilli(s.departs[j.from]).In(s.zone), time.UnixMilli(s.arrives[j.to]).In(s.zone)
}

func (d *Definition) normalizeDate() error {
	d.Train, d.TimeZone = tidy(d.Train), squeeze(d.TimeZone)
	if d.Date = squeeze(d.Date); d.Date == "" {
		if d.TimeZone != "" || d.Cutoff != "" || d.Opens != nil {
			return refuse(Invalid, "date", "required by time_zone, cutoff and opens")
		}
		return checkText("train", d.Train)
	}
	date, err := ParseDate("date", d.Date)
	if err != nil {
		return err
	}
	d.Date = date.Format(time.DateOnly)
	if d.Opens != nil {
		d.Opens = &Opening{d.Opens.DaysBefore, cmp.Or(squeeze(d.Opens.At), "00:00")}
		err = new(clockTimes).add("opens.at", &d.Opens.At)
	}
	return cmp.Or(err, checkText("train", d.Train), normalizeSpan("cutoff", &d.Cutoff, "0s", 0))
}

// ParseDate reads a date that begins with its year, as a midnight in UTC. Any
// other order would leave the day and the month to a guess.
func ParseDate(field, text string) (time.Time, error) {
	for _, layout := range [...]string{time.DateOnly, "2006-1-2", "2006/1/2", "2006.1.2", "20060102", "2006年1月2日"} {
		if date, err := time.Parse(layout, text); err == nil && date.Year() > 1971 && date.Year() < 9999 {
			return date, nil
		}
	}
	return time.Time{}, refuse(Invalid, field, "%.40q is not a date with its year first, such as 2027-01-15", text)
}

// zones spares each of a timetable's sales the reading of the same zone.
var zones sync.Map

// LoadZone finds an IANA time zone. It refuses "Local", which differs between replicas.
func LoadZone(field, name string) (*time.Location, error) {
	if zone, ok := zones.Load(name); ok {
		return zone.(*time.Location), nil
	}
	zone, err := time.LoadLocation(name)
	if err != nil || !zoneName.MatchString(name) || name == "Local" {
		return nil, refuse(Invalid, field, "%.60q is not an IANA time zone, such as Asia/Shanghai; letter case matters", name)
	}
	zones.Store(name, zone)
	return zone, nil
}

// zoneName leaves out the paths that only one machine's zone folder has, such as "localtime".
var zoneName = regexp.MustCompile(`^[A-Z][\w+-]*(/[A-Z][\w+-]*)*$`)

func (d *Definition) schedule() (s schedule, err error) {
	if d.Date == "" {
		return s, nil
	}
	if len(d.Stops) == 0 {
		return s, refuse(Invalid, "stops", "required, because the sale has a date")
	}
	if s.date, err = ParseDate("date", d.Date); err != nil {
		return s, err
	}
	if s.zone, err = LoadZone("time_zone", d.TimeZone); err != nil {
		return s, err
	}
	s.arrives, s.departs = make([]int64, len(d.Stops)), make([]int64, len(d.Stops))
	var latest int64
	for i, stop := range d.Stops {
		arrive, depart := cmp.Or(stop.Arrive, stop.Depart), cmp.Or(stop.Depart, stop.Arrive)
		if s.arrives[i], err = s.instantOf(arrive, latest); err == nil {
			s.departs[i], err = s.instantOf(depart, s.arrives[i])
		}
		if err != nil {
			return s, refuse(Invalid, fmt.Sprintf("stops[%d]", i), "%v", err)
		}
		latest = s.departs[i]
	}
	return s, nil
}

// instantOf reads a stop's time, which is not before earliest.
func (s schedule) instantOf(text string, earliest int64) (int64, error) {
	if text == "" {
		return 0, errors.New("every stop of a dated sale needs arrive or depart")
	}
	if t, ok := parseClockTime(text); ok {
		first, second := s.readings(t.sinceMidnight())
		if first >= earliest {
			return first, nil
		}
		// A time in a skipped hour counts as an hour later, and may so pass the next one.
		return max(second, earliest), nil
	}
	t, err := time.Parse(time.RFC3339, text)
	if err != nil || t.UnixMilli() < earliest {
		return 0, fmt.Errorf("%.40s is not a time, or is before the one that precedes it", text)
	}
	return t.UnixMilli(), nil
}

// readings returns the instants at which the zone's clocks show a time. The two
// differ only in the hour that is repeated when clocks go back.
func (s schedule) readings(sinceMidnight time.Duration) (first, second int64) {
	shown := s.date.Add(sinceMidnight)
	offsetAt := func(t time.Time) time.Duration {
		_, seconds := t.In(s.zone).Zone()
		return time.Duration(seconds) * time.Second
	}
	before, after := offsetAt(shown.Add(-24*time.Hour)), offsetAt(shown.Add(24*time.Hour))
	early, late := shown.Add(-before), shown.Add(-after)
	switch {
	case before == after || offsetAt(late) != after:
		late = early
	case offsetAt(early) != before:
		early = late
	}
	return early.UnixMilli(), late.UnixMilli()
}

// StopTime spells the instant at for a Stop. serviceDate is any instant of the
// sale's date, in its zone. The result is a clock time, or at itself where a
// clock time would be ambiguous or before the date.
func StopTime(serviceDate, at time.Time) string {
	asUTC := func(t time.Time) time.Time {
		_, offset := t.Zone()
		return t.UTC().Add(time.Duration(offset) * time.Second)
	}
	at = at.In(serviceDate.Location())
	s := schedule{zone: serviceDate.Location(), date: asUTC(serviceDate).Truncate(24 * time.Hour)}
	sinceMidnight := asUTC(at).Sub(s.date)
	if first, second := s.readings(sinceMidnight); sinceMidnight < 0 || first != second {
		return at.Format(time.RFC3339)
	}
	return clockTime(sinceMidnight / time.Second).String()
}
