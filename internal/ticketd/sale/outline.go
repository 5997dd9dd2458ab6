package sale

import "time"

// An Outline is what finds a sale among many: its train, times and status, without
// stock or orders. Unlike an [Inventory] it can follow the ledger by itself. The
// zero value is that of an empty ledger. Times are Unix milliseconds.
type Outline struct {
	Line              *Line // nil until the sale is defined
	Date              string
	Start             int64 // when a dated train leaves its first stop
	Opens, Closes     int64 // Closes is for the last of its journeys
	Stamp             int64 // of the last entry
	Orders            int   // ever placed
	Paused, Cancelled bool
}

// A Line is the part of an outline that a train has in common with itself on other
// dates. It never changes. That of an undated sale has no stops.
type Line struct {
	Title, Train, TimeZone string
	Stops                  []Stop
	Arrives, Departs       []int64 // at each stop, in milliseconds after Outline.Start
}

// After returns the outline once the ledger has one more entry. It checks only
// that the entry can be read, not that it keeps the rules.
func (o Outline) After(entry []byte) (Outline, error) {
	d := newDecoder(entry)
	for e := new(event); d.next(e); {
		switch e.kind {
		case placed:
			o.Orders++
		case paused, resumed:
			o.Paused = e.kind == paused
		case saleCancelled:
			o.Cancelled = true
		case defined:
			if err := o.define(e.text); err != nil {
				return Outline{}, err
			}
		case noChange, blocked, unblocked, served, confirmed, cancelled, expired, extended, refunded, retimed, clockReset, quotaReleased, moved, checkedIn, exchanged, replaced:
		}
	}
	o.Stamp = d.stamp
	return o, d.err
}

func (o *Outline) define(encoded string) error {
	v, err := parseVenue(encoded)
	if err != nil {
		return err
	}
	o.Line = &Line{Title: v.Title, Train: v.Train, TimeZone: v.TimeZone}
	o.Date, o.Start, o.Opens, o.Closes = v.Date, 0, v.opens, v.lastCloses()
	if v.dated() {
		o.Start, o.Line.Stops, o.Line.Arrives, o.Line.Departs = v.departs[0], v.Stops, v.arrives, v.departs
		for i := range v.Stops {
			o.Line.Arrives[i] -= o.Start
			o.Line.Departs[i] -= o.Start
		}
	}
	return nil
}

// Status is that of the sale's [Summary].
func (o *Outline) Status(now time.Time) Status {
	return statusAt(max(o.Stamp, now.UnixMilli()), o.Opens, o.Closes, o.Paused, o.Cancelled)
}

// JourneyNames is as [Definition.JourneyNames].
func (l *Line) JourneyNames(first, last int) (from, to string) {
	return (&Definition{Stops: l.Stops}).JourneyNames(first, last)
}
