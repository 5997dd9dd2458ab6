package sale

import (
	"cmp"
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"
)

const (
	longestHold = 366 * 24 * time.Hour
	never       = math.MaxInt64
	lastInstant = 253402300799999 // the end of the year 9999, which order numbers and JSON can still express
)

// rules are a definition's times, in milliseconds.
type rules struct {
	hold, extension int64
	opens, closes   int64
}

func (d *Definition) normalizeRules() error {
	d.Hold = cmp.Or(strings.ToLower(squeeze(d.Hold)), "15m")
	d.Extension = cmp.Or(strings.ToLower(squeeze(d.Extension)), d.Hold)
	r, err := d.rules()
	if err != nil {
		return err
	}
	if r.closes <= r.opens {
		return refuse(Invalid, "closes_at", "must be after opens_at")
	}
	d.Hold, d.Extension = formatSpan(r.hold), formatSpan(r.extension)
	if d.OpensAt != "" {
		d.OpensAt = formatInstant(r.opens)
	}
	if d.ClosesAt != "" {
		d.ClosesAt = formatInstant(r.closes)
	}
	return cmp.Or(
		checkRange("max_per_order", d.MaxPerOrder, 0, MaxQuantity),
		checkRange("max_per_buyer", d.MaxPerBuyer, 0, MaxStock),
	)
}

func (d *Definition) rules() (rules, error) {
	r := rules{closes: never}
	err := cmp.Or(
		parseSpan("hold", d.Hold, time.Millisecond, &r.hold),
		parseSpan("extension", d.Extension, 0, &r.extension),
		parseInstant("opens_at", d.OpensAt, &r.opens),
		parseInstant("closes_at", d.ClosesAt, &r.closes),
	)
	return r, err
}

func parseSpan(field, text string, shortest time.Duration, ms *int64) error {
	span, err := time.ParseDuration(text)
	if err != nil {
		return refuse(Invalid, field, "%.40q is not a duration such as 90s, 15m or 1h30m", text)
	}
	if span < shortest || span > longestHold {
		return refuse(Invalid, field, "must be from %v to 366 days, not %s", shortest, text)
	}
	*ms = span.Milliseconds()
	return nil
}

func formatSpan(ms int64) string {
	text := (time.Duration(ms) * time.Millisecond).String()
	return strings.Replace(strings.Replace(text, "m0s", "m", 1), "h0m", "h", 1)
}

// parseInstant leaves ms alone if text is empty. A time without an offset is
// refused, since a guess would open the sale hours early or late.
func parseInstant(field, text string, ms *int64) error {
	if text == "" {
		return nil
	}
	date, clock, _ := strings.Cut(strings.Replace(strings.ToUpper(tidy(text)), "T", " ", 1), " ")
	compact := strings.ReplaceAll(date, "/", "-") + " " + squeeze(clock)
	for _, layout := range []string{"2006-1-2 15:04:05Z07:00", "2006-1-2 15:04Z07:00", "2006-1-2 15:04:05Z0700"} {
		if t, err := time.Parse(layout, compact); err == nil && t.UnixMilli() >= 0 && t.UnixMilli() <= lastInstant {
			*ms = t.UnixMilli()
			return nil
		}
	}
	return refuse(Invalid, field, "%.40q is not a time with its UTC offset, such as 2027-01-15T08:00:00+08:00", text)
}

func formatInstant(ms int64) string { return instant(ms).Format(time.RFC3339Nano) }

const minutesPerDay = 24 * 60

var clockTime = regexp.MustCompile(`^([01]?\d|2[0-3]):([0-5]\d)(?::00)?(?:\+(\d\d?))?$`)

// A timetable follows a train's times from stop to stop.
type timetable struct {
	latest int // minutes since the midnight before departure
}

// add spells a time as HH:MM or HH:MM+DAYS. Without DAYS, a time before the
// previous one is on the next day.
func (t *timetable) add(field string, text *string) error {
	if *text = squeeze(*text); *text == "" {
		return nil
	}
	match := clockTime.FindStringSubmatch(*text)
	if match == nil {
		return refuse(Invalid, field, "%.40q is not a 24-hour time such as 13:34, or 00:20+1 for the next day", *text)
	}
	// The pattern admits only digits.
	hour, _ := strconv.Atoi(match[1])
	minute, _ := strconv.Atoi(match[2])
	day, _ := strconv.Atoi(match[3])
	clock := hour*60 + minute
	if match[3] == "" {
		day = (t.latest - clock + minutesPerDay - 1) / minutesPerDay
	}
	at := day*minutesPerDay + clock
	switch {
	case at < t.latest:
		return refuse(Invalid, field, "%s is before the time that precedes it", *text)
	case day > 99:
		return refuse(Invalid, field, "%s is over 99 days after departure", *text)
	case match[3] == "" && day > t.latest/minutesPerDay && at-t.latest > minutesPerDay*3/4:
		// More likely a slip of the finger than a run of over 18 hours.
		return refuse(Invalid, field, "%s is before the time that precedes it; write %[1]s+%d if it is on the next day", *text, day)
	}
	t.latest = at
	if *text = fmt.Sprintf("%02d:%02d", hour, minute); day > 0 {
		*text += "+" + strconv.Itoa(day)
	}
	return nil
}
