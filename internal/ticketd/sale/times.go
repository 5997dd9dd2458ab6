package sale

import (
	"cmp"
	"math"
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
	cutoff          int64
	schedule
	quotas []quota
}

// closesFor returns when a journey stops selling.
func (r *rules) closesFor(j journey) int64 { return min(r.closes, r.departure(j)-r.cutoff) }

func (d *Definition) normalizeRules() error {
	err := cmp.Or(
		normalizeSpan("hold", &d.Hold, "15m", time.Millisecond),
		normalizeSpan("extension", &d.Extension, d.Hold, 0),
		checkRange("max_per_order", d.MaxPerOrder, 0, MaxQuantity),
		checkRange("max_per_buyer", d.MaxPerBuyer, 0, MaxStock),
	)
	if err != nil {
		return err
	}
	r, err := d.rules()
	if err != nil {
		return err
	}
	if r.closes <= r.opens {
		return refuse(Invalid, "closes_at", "must be after the sale opens")
	}
	if d.OpensAt != "" {
		d.OpensAt = formatInstant(r.opens)
	}
	if d.ClosesAt != "" {
		d.ClosesAt = formatInstant(r.closes)
	}
	return nil
}

func (d *Definition) rules() (r rules, err error) {
	r.closes = never
	if r.schedule, err = d.schedule(); err != nil {
		return r, err
	}
	if r.quotas, err = d.findQuotas(r.schedule); err != nil {
		return r, err
	}
	return r, cmp.Or(
		parseSpan("hold", d.Hold, time.Millisecond, &r.hold),
		parseSpan("extension", d.Extension, 0, &r.extension),
		parseSpan("cutoff", cmp.Or(d.Cutoff, "0s"), 0, &r.cutoff),
		parseInstant("opens_at", d.OpensAt, &r.opens),
		parseInstant("closes_at", d.ClosesAt, &r.closes),
		d.parseOpening(&r),
	)
}

func (d *Definition) parseOpening(r *rules) error {
	if d.Opens == nil {
		return nil
	}
	at, ok := parseClockTime(d.Opens.At)
	switch {
	case d.OpensAt != "" || !r.dated():
		return refuse(Invalid, "opens", "needs a date, and cannot be combined with opens_at")
	case !ok || at.day() > 0:
		return refuse(Invalid, "opens.at", "%.40q is not a time of day such as 08:00", d.Opens.At)
	}
	r.opens, _ = r.readings(at.sinceMidnight() - time.Duration(d.Opens.DaysBefore)*24*time.Hour)
	return checkRange("opens.days_before", d.Opens.DaysBefore, 0, 366)
}

// normalizeSpan gives a duration its one spelling, or fills in its default.
func normalizeSpan(field string, text *string, fallback string, shortest time.Duration) error {
	var ms int64
	err := parseSpan(field, cmp.Or(strings.ToLower(squeeze(*text)), fallback), shortest, &ms)
	*text = formatSpan(ms)
	return err
}

func parseSpan(field, text string, shortest time.Duration, ms *int64) error {
	span, err := time.ParseDuration(text)
	if days, isDays := strings.CutSuffix(text, "d"); isDays {
		span, err = time.ParseDuration(days + "h")
		span = 24 * max(min(span, longestHold), -1)
	}
	if err != nil {
		return refuse(Invalid, field, "%.40q is not a duration such as 90s, 15m, 1h30m or 2d", text)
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
