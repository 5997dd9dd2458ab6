package index

import (
	"cmp"
	"slices"
	"time"

	"github.com/ticketlock/ticketlock/internal/ticketd/sale"
)

// A line is a sale.Line, with the cards that share it: as a rule, one for each date.
type line struct {
	*sale.Line
	zone  *time.Location // nil if it is undated
	cards map[*Card]struct{}
}

// A lineKey tells most lines apart.
type lineKey struct {
	title, train, zone string
	first              sale.Stop
}

func keyOf(l *sale.Line) lineKey {
	key := lineKey{title: l.Title, train: l.Train, zone: l.TimeZone}
	if len(l.Stops) > 0 {
		key.first = l.Stops[0]
	}
	return key
}

// file puts a card under its line, if it has one, and returns the copy of it that
// cards share. The caller holds mu.
func (x *Index) file(card *Card, l *sale.Line) *sale.Line {
	if l == nil {
		return nil
	}
	key := keyOf(l)
	i := slices.IndexFunc(x.lines[key], func(known *line) bool {
		return known.Line == l || slices.Equal(known.Stops, l.Stops) && slices.Equal(known.Arrives, l.Arrives) && slices.Equal(known.Departs, l.Departs)
	})
	if i < 0 {
		i, x.lines[key] = len(x.lines[key]), append(x.lines[key], x.newLine(l))
	}
	card.line = x.lines[key][i]
	card.line.cards[card] = struct{}{}
	return card.line.Line
}

func (x *Index) newLine(l *sale.Line) *line {
	added := &line{Line: l, cards: map[*Card]struct{}{}}
	added.zone, _ = sale.LoadZone("time_zone", l.TimeZone)
	if added.zone == nil { // undated, or saved by a replica that knows more zones
		return added
	}
	for _, stop := range l.Stops {
		if x.stations[stop.Name] == nil {
			x.stations[stop.Name] = &station{name: stop.Name, folded: fold(stop.Name), lines: map[*line]struct{}{}}
		}
		x.stations[stop.Name].lines[added] = struct{}{}
	}
	return added
}

// unfile undoes file, and forgets a line without cards and a station without lines.
func (x *Index) unfile(card *Card) {
	l := card.line
	if l == nil {
		return
	}
	card.line = nil
	if delete(l.cards, card); len(l.cards) > 0 {
		return
	}
	key := keyOf(l.Line)
	if x.lines[key] = slices.DeleteFunc(x.lines[key], func(other *line) bool { return other == l }); len(x.lines[key]) == 0 {
		delete(x.lines, key)
	}
	for _, stop := range l.Stops {
		if s := x.stations[stop.Name]; s != nil {
			if delete(s.lines, l); len(s.lines) == 0 {
				delete(x.stations, stop.Name)
			}
		}
	}
}

// A Match is one train's way between two of its stops.
type Match struct {
	Card             *Card
	From, To         string // as an order must name them
	Departs, Arrives time.Time
}

// Compare orders matches by departure.
func (m *Match) Compare(other *Match) int {
	return cmp.Or(m.Departs.Compare(other.Departs), m.Arrives.Compare(other.Arrives),
		cmp.Compare(m.Card.Sale(), other.Card.Sale()), cmp.Compare(m.From, other.From), cmp.Compare(m.To, other.To))
}

// Find returns, by departure, the ways from one station to another that begin on
// a local date, which is given as a midnight in UTC. The names must be exact. A
// train that calls twice at either station has a match for each way.
func (x *Index) Find(from, to string, date time.Time) []Match {
	matches := slices.DeleteFunc(x.findCards(from, to, date), func(m Match) bool {
		listing, listed := x.catalogue.Named(m.Card.Sale())
		return !listed || listing.Refusal() != nil || listing.Ledger() != m.Card.ledger
	})
	slices.SortFunc(matches, func(a, b Match) int { return a.Compare(&b) })
	return matches
}

func (x *Index) findCards(from, to string, date time.Time) (matches []Match) {
	x.mu.RLock()
	defer x.mu.RUnlock()
	origin, destination := x.stations[from], x.stations[to]
	if origin == nil || destination == nil {
		return nil
	}
	for l := range origin.lines {
		if _, calls := destination.lines[l]; !calls {
			continue
		}
		for first, boarding := range l.Stops {
			for last := first + 1; last < len(l.Stops) && boarding.Name == from && !boarding.NoPickup; last++ {
				if l.Stops[last].Name == to && !l.Stops[last].NoDropOff {
					matches = l.appendMatches(matches, first, last, date)
				}
			}
		}
	}
	return matches
}

func (l *line) appendMatches(matches []Match, first, last int, date time.Time) []Match {
	for card := range l.cards {
		start := card.State().Start
		if departs := time.UnixMilli(start + l.Departs[first]).In(l.zone); OnDate(departs, date) {
			from, to := l.JourneyNames(first, last)
			matches = append(matches, Match{card, from, to, departs, time.UnixMilli(start + l.Arrives[last]).In(l.zone)})
		}
	}
	return matches
}

// OnDate reports whether t falls, in its own zone, on a date that is given as a midnight in UTC.
func OnDate(t, date time.Time) bool {
	_, offset := t.Zone()
	sinceMidnight := t.Unix() + int64(offset) - date.Unix()
	return sinceMidnight >= 0 && sinceMidnight < 24*60*60
}
