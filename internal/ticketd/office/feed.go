package office

import (
	"context"
	"errors"

	"github.com/ticketlock/ticketlock/internal/ticketd/ledger"
	"github.com/ticketlock/ticketlock/internal/ticketd/sale"
)

// Latest is the cursor that skips every event so far.
const Latest = "latest"

// pageTickets ends a page of events early, so that large orders cannot make it huge.
const pageTickets = 10_000

// An Event is a notice and its place in a feed.
type Event struct {
	Cursor     string `json:"cursor" doc:"Pass this as after to resume with the next event"`
	SaleNumber int    `json:"sale_number,omitempty" doc:"In the feed of all sales. It tells a sale from a deleted one of the same name"`
	sale.Notice
}

// Events returns up to limit events that follow a cursor, and the cursor to go
// on from. The empty cursor stands before the first event. No events means that
// there are no more for now.
func (o *Office) Events(ctx context.Context, name, after string, limit int) (events []Event, next string, err error) {
	d, err := o.deskToRead(ctx, name)
	if err != nil {
		return nil, "", err
	}
	at := cursor{after: d.follower.Head()}
	if after != Latest {
		if at, err = parseCursor(after); err != nil {
			return nil, "", err
		}
	}
	events = []Event{}
	// A cursor at the end of an entry may take a second read to find an event.
	for before := (cursor{skip: -1}); err == nil && len(events) == 0 && at != before && at != (cursor{after: d.follower.Head()}); {
		before = at
		events, at, err = d.events(ctx, at, limit)
	}
	return events, at.String(), err
}

func (d *desk) events(ctx context.Context, at cursor, limit int) ([]Event, cursor, error) {
	const typicalEventBytes = 16
	page, err := d.follower.Read(ctx, at.after, limit*typicalEventBytes)
	if errors.Is(err, ledger.ErrDiverged) || errors.Is(err, ledger.ErrInvalid) || err == nil && !at.fits(page.Entries) {
		return nil, at, unknownCursor()
	}
	if err == nil && page.Last().Position > d.follower.Head().Position {
		err = d.reads.await(ctx) // notices take names from the state, which must cover the page
	}
	if err != nil {
		return nil, at, d.env.failure(ctx, err)
	}
	d.follower.State.RLock()
	defer d.follower.State.RUnlock()
	events, tickets := []Event{}, 0
	for _, entry := range page.Entries {
		notices, more, err := d.sale.Notices(entry.Payload, at.skip, limit-len(events))
		if err != nil {
			return nil, at, &Failure{LedgerUnreadable, err}
		}
		for _, notice := range notices {
			at.skip, at.within = at.skip+1, idPrefix(entry.ID[:])
			events, tickets = append(events, Event{Cursor: at.String(), Notice: notice}), tickets+len(notice.Tickets)
		}
		if more {
			break
		}
		if at = (cursor{after: ledger.Mark{Position: at.after.Position + 1, ID: entry.ID}}); tickets >= pageTickets {
			break
		}
	}
	return events, at, nil
}
