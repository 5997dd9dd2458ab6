package gtfs

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"golang.org/x/text/unicode/norm"
)

// A Date is a day of the calendar, counted from 1 January 1970.
type Date int32

const secondsPerDay = 24 * 60 * 60

// DateOf returns the date of an instant, in that instant's zone.
func DateOf(t time.Time) Date {
	year, month, day := t.Date()
	return Date(time.Date(year, month, day, 0, 0, 0, 0, time.UTC).Unix() / secondsPerDay)
}

// ParseDate takes the spellings that begin with the year, since only they leave no doubt.
func ParseDate(text string) (Date, error) {
	for _, layout := range []string{"20060102", "2006-1-2", "2006/1/2", "2006.1.2"} {
		if t, err := time.Parse(layout, text); err == nil {
			return DateOf(t), nil
		}
	}
	return 0, fmt.Errorf("%.40q is not a date such as 20270115 or 2027-01-15", text)
}

func (d Date) utc() time.Time { return time.Unix(int64(d)*secondsPerDay, 0).UTC() }

// Noon returns an instant that is on the date in a zone, whatever its clocks do.
func (d Date) Noon(zone *time.Location) time.Time {
	year, month, day := d.utc().Date()
	return time.Date(year, month, day, 12, 0, 0, 0, zone)
}

func (d Date) String() string { return d.utc().Format(time.DateOnly) }

// A Service is the dates on which some trips run.
type Service struct {
	weekdays    [7]bool // by time.Weekday
	first, last Date
	exceptions  map[Date]bool // true adds a date, and false removes it
	used        bool          // by a trip
}

// Runs reports whether the service runs on a date.
func (s *Service) Runs(date Date) bool {
	if runs, ok := s.exceptions[date]; ok {
		return runs
	}
	return s.first <= date && date <= s.last && s.weekdays[date.utc().Weekday()]
}

// readCalendars needs either file: some feeds list every date as an exception.
func (r *reader) readCalendars() (err error) {
	const weeks, dates = "calendar.txt", "calendar_dates.txt"
	if !r.folder.has(weeks) && !r.folder.has(dates) {
		return errors.New("the feed has neither " + weeks + " nor " + dates)
	}
	if r.folder.has(weeks) {
		columns := strings.Fields("sunday monday tuesday wednesday thursday friday saturday service_id start_date end_date")
		err = r.folder.read(weeks, columns, func(row *row) {
			s := &Service{first: row.date("start_date"), last: row.date("end_date")}
			for day := range s.weekdays {
				s.weekdays[day] = row.integer(columns[day], 0, 1) == 1
			}
			if s.last < s.first {
				row.fail("end_date %v is before start_date %v", s.last, s.first)
			}
			define(row, r.services, "service_id", s)
			r.feed.extend(s.first)
			r.feed.extend(s.last)
		})
	}
	if err == nil && r.folder.has(dates) {
		err = r.folder.read(dates, []string{"service_id", "date", "exception_type"}, r.readException)
	}
	return err
}

func (r *reader) readException(row *row) {
	id, date, added := row.required("service_id"), row.date("date"), row.integer("exception_type", 1, 2) == 1
	if r.services[id] == nil {
		r.services[id] = new(Service)
	}
	s := r.services[id]
	if earlier, ok := s.exceptions[date]; ok && earlier != added {
		row.fail("%v is both added to and removed from service %.80q", date, id)
	}
	if s.exceptions == nil {
		s.exceptions = map[Date]bool{}
	}
	if s.exceptions[date] = added; added {
		r.feed.extend(date)
	}
}

// checkServices finds an id that is mistyped in one of the two calendar files, and
// so would part a service from its exceptions. Other unused services are common.
func (r *reader) checkServices() error {
	plain := func(id string) string { return strings.TrimSuffix(strings.ToLower(norm.NFKC.String(id)), ".") }
	for _, trip := range r.feed.Trips {
		trip.Service.used = true
	}
	ids, weekly := slices.Sorted(maps.Keys(r.services)), map[string]string{}
	for _, id := range ids {
		if r.services[id].last != 0 {
			weekly[plain(id)] = id
		}
	}
	for _, id := range ids {
		if like, found := weekly[plain(id)]; found && r.services[id].last == 0 && r.services[id].used != r.services[like].used {
			return fmt.Errorf("service_id %.80q of calendar_dates.txt is spelled %.80q in calendar.txt; spell it in both as in trips.txt", id, like)
		}
	}
	return nil
}

// extend makes the feed's span include a date.
func (f *Feed) extend(date Date) {
	if f.First == 0 || date < f.First {
		f.First = date
	}
	f.Last = max(f.Last, date)
}
