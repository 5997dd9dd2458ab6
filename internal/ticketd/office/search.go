package office

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/segmentio/encoding/json"

	"github.com/ticketlock/ticketlock/internal/ticketd/index"
	"github.com/ticketlock/ticketlock/internal/ticketd/ledger"
	"github.com/ticketlock/ticketlock/internal/ticketd/sale"
)

// MaxStations is how many a search may name at each end.
const MaxStations = 20

// A Query asks for the trains that leave any of some stations on a local date, for any of some others.
type Query struct {
	From, To []string
	Date     string
}

// A Journey is one train's way between two stations. Searches share it, so do not modify it.
type Journey struct {
	// It holds while its sale's card has this state, and the clock is within [since, until).
	state        *index.State
	since, until int64
	text         []byte
	match        *index.Match

	Sale      string      `json:"sale"`
	Train     string      `json:"train"`
	From      string      `json:"from" doc:"As an order must name it"`
	To        string      `json:"to"`
	DepartsAt time.Time   `json:"departs_at"`
	ArrivesAt time.Time   `json:"arrives_at"`
	Status    sale.Status `json:"status" enum:"scheduled,open,paused,closed,cancelled,unavailable" doc:"Whether this journey is on sale"`
	Classes   []SeatsLeft `json:"classes" nullable:"false"`
}

// SeatsLeft counts what a new buyer could have of one class.
type SeatsLeft struct {
	Name      string `json:"name"`
	Available int    `json:"available"`
}

// JSON returns the encoding of a journey that Search returned. Do not modify it.
func (j *Journey) JSON() []byte { return j.text }

// A board has the trains between two stations on one date. Most searches repeat a
// recent one, and few of its trains will have changed, so each row keeps its last answer.
type board struct {
	version index.Version
	rows    []boardRow
}

type boardKey struct {
	from, to string
	date     time.Time
}

type boardRow struct {
	card   *index.Card
	answer atomic.Pointer[Journey]
	match  *index.Match
}

func (b *board) size() int64 {
	const empty, row = 200, 700 // bytes, for a train of three classes
	return empty + row*int64(len(b.rows))
}

func (h *history) board(key boardKey) *board {
	version := h.index.Version()
	if b := h.boards.get(key); b != nil && b.version == version {
		return b
	}
	matches := h.index.Find(key.from, key.to, key.date)
	b := &board{version: version, rows: make([]boardRow, len(matches))}
	for i, match := range matches {
		b.rows[i].card, b.rows[i].match = match.Card, &match
	}
	h.boards.put(key, b)
	return b
}

// Search returns the journeys that answer a query, by departure. Like any other
// read, it includes all that was acknowledged before the call. A train whose ledger
// is damaged has the status index.StatusUnavailable, and no classes.
func (o *Office) Search(ctx context.Context, q Query) ([]*Journey, error) {
	date, err := sale.ParseDate("date", strings.TrimSpace(q.Date))
	if err != nil {
		return nil, err
	}
	h, err := o.indexedHistory(ctx)
	if err != nil {
		return nil, err
	}
	origins, err := h.stations("from", q.From, make([]string, 0, MaxStations))
	if err != nil {
		return nil, err
	}
	destinations, err := h.stations("to", q.To, make([]string, 0, MaxStations))
	if err != nil {
		return nil, err
	}
	var journeys []*Journey
	var outdated []*boardRow
	now := o.env.options.Now().UnixMilli()
	for _, from := range origins {
		for _, to := range destinations {
			rows := h.board(boardKey{from, to, date}).rows
			journeys = slices.Grow(journeys, len(rows))
			for i := range rows {
				if j := rows[i].answer.Load(); j != nil && j.state == rows[i].card.State() && j.since <= now && now < j.until {
					journeys = append(journeys, j)
				} else {
					outdated = append(outdated, &rows[i])
				}
			}
		}
	}
	if len(outdated) == 0 && len(origins)*len(destinations) == 1 {
		return journeys, nil
	}
	recounted, err := o.recount(ctx, h, outdated, date)
	if err != nil {
		return nil, err
	}
	journeys = append(journeys, recounted...)
	slices.SortFunc(journeys, func(a, b *Journey) int {
		if order := a.DepartsAt.Compare(b.DepartsAt); order != 0 {
			return order
		}
		return a.match.Compare(b.match)
	})
	return journeys, nil
}

// stations appends the exact names of those that a query's field has, each once.
func (h *history) stations(field string, names, exact []string) ([]string, error) {
	if len(names) == 0 || len(names) > MaxStations {
		return nil, sale.Refusal{Code: sale.Invalid, Field: field, Detail: fmt.Sprintf("name 1 to %d stations, not %d", MaxStations, len(names))}
	}
	for _, name := range names {
		station, err := h.index.Station(field, name)
		if err != nil {
			return nil, err
		}
		if !slices.Contains(exact, station) {
			exact = append(exact, station)
		}
	}
	return exact, nil
}

// recount answers rows from their sales' inventories. It leaves out a train that has
// just been archived, or redefined so that it no longer makes the journey on that date.
func (o *Office) recount(ctx context.Context, h *history, rows []*boardRow, date time.Time) ([]*Journey, error) {
	names, journeys := make([]string, len(rows)), make([]*Journey, len(rows))
	for i, row := range rows {
		names[i] = row.card.Sale()
	}
	for i, err := range o.showInventories(ctx, h, names, func(i int, in *sale.Inventory, mark ledger.Mark) {
		journeys[i] = rows[i].recount(in, mark, date, o.env.options.Now())
	}) {
		if err != nil && !ofOneSale(err) {
			return nil, err
		} else if Classify(err).Code == LedgerUnreadable {
			journeys[i] = rows[i].unavailable()
		}
	}
	return slices.DeleteFunc(journeys, func(j *Journey) bool { return j == nil }), nil
}

func (r *boardRow) recount(in *sale.Inventory, mark ledger.Mark, date, now time.Time) *Journey {
	offer, err := in.Offer(r.match.From, r.match.To, now)
	if err != nil || !index.OnDate(offer.DepartsAt, date) {
		return nil
	}
	j := r.journey(in.Definition().Train, offer)
	// A card that is behind keeps its state although its ledger has grown, but no search reads it then.
	if state := r.card.State(); state.Mark == mark && !state.Unreadable {
		j.state, j.since, j.until = state, now.UnixMilli(), in.OfferLasts(r.match.From, r.match.To, now)
		r.answer.Store(j)
	}
	return j
}

func (r *boardRow) unavailable() *Journey {
	line := r.card.State().Line
	if line == nil {
		return nil
	}
	return r.journey(line.Train, sale.Offer{Status: index.StatusUnavailable, DepartsAt: r.match.Departs, ArrivesAt: r.match.Arrives})
}

func (r *boardRow) journey(train string, offer sale.Offer) *Journey {
	j := &Journey{
		match: r.match, Sale: r.card.Sale(), Train: train, From: r.match.From, To: r.match.To,
		DepartsAt: offer.DepartsAt, ArrivesAt: offer.ArrivesAt, Status: offer.Status, Classes: make([]SeatsLeft, len(offer.Classes)),
	}
	for i, class := range offer.Classes {
		j.Classes[i] = SeatsLeft{class.Name, class.Available}
	}
	j.text, _ = json.Marshal(j) // it fails only for a year past 9999, which no sale has
	return j
}
