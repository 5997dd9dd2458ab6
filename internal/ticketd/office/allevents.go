package office

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/ticketlock/ticketlock/internal/ticketd/catalogue"
	"github.com/ticketlock/ticketlock/internal/ticketd/follow"
	"github.com/ticketlock/ticketlock/internal/ticketd/ledger"
	"github.com/ticketlock/ticketlock/internal/ticketd/sale"
)

// The types of event that only the feed of all sales has. The log
// keeps no times, so theirs is that of the reading.
const (
	EventArchived = "sale.archived"
	EventDeleted  = "sale.deleted"
	// EventGap stands for events that left the store with their sale before they were read.
	EventGap = "sale.gap"
)

const (
	// feedBytesPerEvent sizes a read of the log by the events that are wanted.
	feedBytesPerEvent = 1 << 10
	// feedReads bounds the reads for a page that has an event, while the log has changes that are none.
	feedReads = 16
)

// A Feed is a page of the events of all sales.
type Feed struct {
	Events []Event
	Next   string // the cursor to go on from
	More   bool   // the store had further changes. Never set on an empty page
}

// AllEvents returns up to limit events of all sales that follow a cursor, as
// Events does for one. Those of each sale are in order. The cursor is a place in
// the store's log of changes, so it means the same to every replica.
func (o *Office) AllEvents(ctx context.Context, after string, limit int) (Feed, error) {
	r := feedReader{office: o, limit: limit, events: []Event{}, sales: map[string]saleState{}, gaps: map[string]bool{}}
	var err error
	if r.at, err = o.startOfFeed(ctx, after); err != nil {
		return Feed{}, err
	}
	more := true
	for reads := 0; more && !r.full() && (reads < feedReads || len(r.events) == 0); reads++ {
		if more, err = r.read(ctx); err != nil {
			return Feed{}, o.env.failure(ctx, err)
		}
	}
	return Feed{r.events, r.at.String(), more}, nil
}

func (o *Office) startOfFeed(ctx context.Context, after string) (feedCursor, error) {
	if after != Latest {
		return parseFeedCursor(after)
	}
	if _, err := o.freshHistory(ctx); err != nil {
		return feedCursor{}, err
	}
	status, err := o.env.readStatus()
	return feedCursor{done: status.Head}, o.env.failure(ctx, err)
}

// A feedReader gathers one Feed.
type feedReader struct {
	office *Office
	limit  int
	at     feedCursor
	events []Event
	weight int // as of pageTickets

	sales map[string]saleState // by ledger
	gaps  map[string]bool      // the ledgers for which the page has an EventGap
}

// A saleState is a sale, and the follower whose State guards it.
type saleState struct {
	*sale.Sale
	follower *follow.Follower
}

func (r *feedReader) full() bool { return len(r.events) >= r.limit || r.weight >= pageTickets }

// read takes events from one page of the log.
func (r *feedReader) read(ctx context.Context) (more bool, err error) {
	call, cancel := context.WithTimeout(ctx, r.office.env.options.Patience)
	page, readErr := r.office.env.store.Changes(call, r.at.done, r.limit*feedBytesPerEvent)
	cancel()
	h, err := r.office.freshHistory(ctx) // afterwards, so that it knows of the whole page
	switch {
	case err != nil:
		return false, err
	case errors.Is(readErr, ledger.ErrDiverged), errors.Is(readErr, ledger.ErrInvalid), readErr == nil && !r.at.fits(page):
		return false, unknownFeedCursor()
	case readErr != nil:
		return false, readErr
	}
	for _, c := range page.Changes {
		if _, ofSale := catalogue.SaleOfLedger(c.Ledger); !ofSale {
			r.at = r.at.past(c.Mark)
			continue
		}
		if r.full() {
			return true, nil
		}
		if more, err := r.take(ctx, h, c); more || err != nil {
			return true, err
		}
	}
	return page.More, nil
}

// take adds the events of a change, and reports whether some did not fit.
func (r *feedReader) take(ctx context.Context, h *history, c ledger.Change) (more bool, err error) {
	listing, _ := h.catalogue.OfLedger(c.Ledger)
	skip := r.at.partial[c.Mark.Log].events
	notices, more, err := r.notices(ctx, h, listing, c, skip)
	if errors.Is(err, ledger.ErrDiverged) {
		notices, err = r.gap(ctx, h, c)
	}
	if err != nil {
		return false, err
	}
	for i, n := range notices {
		if i == len(notices)-1 && !more {
			r.at = r.at.past(c.Mark)
		} else {
			r.at = r.at.within(c.Mark, skip+i+1)
		}
		r.events = append(r.events, Event{Cursor: r.at.String(), SaleNumber: listing.Number, Notice: n})
		r.weight += len(n.Tickets) + len(n.Seats) + len(n.Definition)/200
	}
	if len(notices) == 0 {
		r.at = r.at.past(c.Mark)
	}
	return more, nil
}

// notices fails with ledger.ErrDiverged if the change's entry is no longer in the store.
func (r *feedReader) notices(ctx context.Context, h *history, listing catalogue.Listing, c ledger.Change, skip int) ([]sale.Notice, bool, error) {
	state := sale.New(listing.Name, listing.Number)
	switch {
	case listing.Number == 0:
		return nil, false, &Failure{LedgerUnreadable, fmt.Errorf("the catalogue does not list ledger %s", c.Ledger)}
	case c.Removed && listing.Deleted:
		return r.ownNotice(EventDeleted, listing), false, nil
	case c.Removed:
		return r.ownNotice(EventArchived, listing), false, nil
	case c.Payload == nil:
		return nil, false, ledger.ErrDiverged
	case !sale.SelfContained(c.Payload): // so a timetable's definitions load no sale
		loaded, err := r.load(ctx, h, listing, c.Entry)
		if err != nil {
			return nil, false, err
		}
		loaded.follower.State.RLock()
		defer loaded.follower.State.RUnlock()
		state = loaded.Sale
	}
	notices, more, err := state.Notices(c.Payload, skip, r.limit-len(r.events))
	if err != nil {
		return nil, false, &Failure{LedgerUnreadable, err}
	}
	return notices, more, nil
}

func (r *feedReader) ownNotice(kind string, listing catalogue.Listing) []sale.Notice {
	return []sale.Notice{{Type: kind, At: r.office.env.options.Now().UTC().Truncate(time.Millisecond), Sale: listing.Name}}
}

// load returns a sale that has applied an entry. One that no desk may serve, as
// while it is being restored, is read for this page alone.
func (r *feedReader) load(ctx context.Context, h *history, listing catalogue.Listing, entry ledger.Mark) (saleState, error) {
	s, known := r.sales[listing.Ledger()]
	if !known {
		d, err := h.freshDesk(ctx, listing.Name)
		switch _, refused := errors.AsType[sale.Refusal](err); {
		case err != nil && !refused:
			return s, err
		case err == nil && d.follower.Name() == listing.Ledger():
			d.touch()
			s = saleState{d.sale, d.follower}
		default:
			s.Sale = sale.New(listing.Name, listing.Number)
			s.follower = follow.New(h.env.store, listing.Ledger(), h.env.options.Patience, s.Apply)
		}
		r.sales[listing.Ledger()] = s
	}
	if s.follower.Head().Position < entry.Position {
		if err := s.follower.CatchUp(ctx); err != nil {
			return s, err
		}
	}
	if s.follower.Head().Position < entry.Position {
		return s, ledger.ErrDiverged
	}
	return s, nil
}

// gap accounts for an entry that is not in the store. Unless its ledger was
// removed, that is damage, and the feed does not go past it.
func (r *feedReader) gap(ctx context.Context, h *history, c ledger.Change) ([]sale.Notice, error) {
	if r.gaps[c.Ledger] {
		return nil, nil
	}
	listing, _ := h.catalogue.OfLedger(c.Ledger)
	if listing.Refusal() == nil { // it may have gone this moment
		if err := h.catalogue.Refresh(ctx); err != nil {
			return nil, err
		}
		listing, _ = h.catalogue.OfLedger(c.Ledger)
	}
	if !listing.Archived && !listing.Deleted {
		return nil, &Failure{LedgerUnreadable, fmt.Errorf("entry %d of sale %q is damaged or missing", c.Entry.Position, listing.Name)}
	}
	if c.Entry.Position == listing.Seal { // EventDeleted will say all that this entry did
		return nil, nil
	}
	r.gaps[c.Ledger] = true
	return r.ownNotice(EventGap, listing), nil
}
