package sale

import (
	"strconv"
	"strings"
	"time"
)

const secondsPerDay = 24 * 60 * 60

// A clockTime is what clocks show, in seconds since the midnight that began the service date.
type clockTime int

func (t clockTime) day() int                     { return int(t / secondsPerDay) }
func (t clockTime) sinceMidnight() time.Duration { return time.Duration(t) * time.Second }

// String spells HH:MM, then :SS and +DAYS where they are not zero.
func (t clockTime) String() string {
	text := time.Time{}.Add(t.sinceMidnight()).Format(time.TimeOnly)
	if text = strings.TrimSuffix(text, ":00"); t.day() > 0 {
		text += "+" + strconv.Itoa(t.day())
	}
	return text
}

// parseClockTime reads H:MM, with optional :SS and +DAYS. Hours may pass 24.
func parseClockTime(text string) (clockTime, bool) {
	clock, days, hasDays := strings.Cut(text, "+")
	hours, rest, _ := strings.Cut(clock, ":")
	minutes, seconds, hasSeconds := strings.Cut(rest, ":")
	ok := len(minutes) == 2 && (!hasSeconds || len(seconds) == 2)
	field := func(digits string, present bool, below uint64) int {
		n, err := strconv.ParseUint(digits, 10, 8)
		ok = ok && (!present || err == nil && n < below && len(digits) <= 2)
		return int(n)
	}
	t := field(days, hasDays, 100)*secondsPerDay + field(hours, true, 100)*3600 + field(minutes, true, 60)*60 + field(seconds, hasSeconds, 60)
	return clockTime(t), ok
}

// clockTimes follows a train's times from stop to stop.
type clockTimes struct {
	latest clockTime
	dated  bool // so a time may also be an instant, which schedule checks
}

// add spells a time as [clockTime.String] does. Without days, a time before the
// previous one is on the next day.
func (c *clockTimes) add(field string, text *string) error {
	if *text = squeeze(*text); *text == "" {
		return nil
	}
	t, ok := parseClockTime(*text)
	if !ok {
		if at, err := time.Parse(time.RFC3339, *text); err == nil && c.dated {
			*text = at.Format(time.RFC3339)
			return nil
		}
		return refuse(Invalid, field, "%.40q is not a 24-hour time such as 13:34, or 00:20+1 for the next day", *text)
	}
	guessed := t.day() == 0 && !strings.Contains(*text, "+")
	if guessed {
		t += (c.latest - t + secondsPerDay - 1) / secondsPerDay * secondsPerDay
	}
	switch {
	case t < c.latest:
		return refuse(Invalid, field, "%s is before the time that precedes it", *text)
	case t.day() > 99:
		return refuse(Invalid, field, "%s is over 99 days after departure", *text)
	case guessed && t.day() > c.latest.day() && t-c.latest > secondsPerDay*3/4:
		// More likely a slip of the finger than a run of over 18 hours.
		return refuse(Invalid, field, "%s is before the time that precedes it; write %[1]s+%d if it is on the next day", *text, t.day())
	}
	c.latest, *text = t, t.String()
	return nil
}
