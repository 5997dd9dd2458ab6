package office

import (
	"context"
	"encoding/base64"
	"encoding/binary"
	"errors"

	"github.com/ticketlock/ticketlock/internal/ticketd/ledger"
	"github.com/ticketlock/ticketlock/internal/ticketd/sale"
)

// Latest is the cursor that skips every event so far.
const Latest = "latest"

// An Event is a notice and its place in a sale's feed.
type Event struct {
	Cursor string `json:"cursor" doc:"Pass this as after to resume with the next event"`
	sale.Notice
}

// A cursor stands after skip events of the entry that follows a mark. Since it
// holds the entry's id, it does not work on a ledger with another history.
type cursor struct {
	after ledger.Mark
	skip  int
}

const cursorBytes = 8 + len(ledger.ID{}) + 4

func (c cursor) String() string {
	b := binary.BigEndian.AppendUint64(make([]byte, 0, cursorBytes), uint64(c.after.Position))
	return base64.RawURLEncoding.EncodeToString(binary.BigEndian.AppendUint32(append(b, c.after.ID[:]...), uint32(c.skip)))
}

func parseCursor(text string) (cursor, error) {
	if text == "" {
		return cursor{}, nil
	}
	b, err := base64.RawURLEncoding.DecodeString(text)
	if err != nil || len(b) != cursorBytes || b[0] != 0 {
		return cursor{}, unknownCursor()
	}
	return cursor{ledger.Mark{Position: int64(binary.BigEndian.Uint64(b)), ID: ledger.ID(b[8:])}, int(binary.BigEndian.Uint32(b[24:]))}, nil
}

func unknownCursor() error {
	return sale.Refusal{Code: UnknownCursor, Field: "after", Detail: "this is not a cursor of the sale's feed"}
}

// Events returns up to limit events that follow a cursor, and the cursor to go
// on from. The empty cursor stands before the first event. No events means that
// there are no more for now.
func (o *Office) Events(ctx context.Context, name, after string, limit int) (events []Event, next string, err error) {
	d, err := o.freshDesk(ctx, name)
	if err != nil {
		return nil, "", err
	}
	at := cursor{after: d.mark()}
	if after != Latest {
		if at, err = parseCursor(after); err != nil {
			return nil, "", err
		}
	}
	events = []Event{}
	// A cursor at the end of an entry may take a second read to find an event.
	for before := (cursor{skip: -1}); err == nil && len(events) == 0 && at != before && at.after != d.mark(); {
		before = at
		events, at, err = d.events(ctx, at, limit)
	}
	return events, at.String(), err
}

func (d *desk) events(ctx context.Context, at cursor, limit int) ([]Event, cursor, error) {
	const typicalEventBytes = 16
	page, err := d.read(at.after, limit*typicalEventBytes)
	if errors.Is(err, ledger.ErrDiverged) || errors.Is(err, ledger.ErrInvalid) {
		return nil, at, unknownCursor()
	}
	if err == nil && page.Last().Position > d.mark().Position {
		err = d.sync(ctx) // notices take names from the state, which must cover the page
	}
	if err != nil {
		return nil, at, err
	}
	d.state.RLock()
	defer d.state.RUnlock()
	events := []Event{}
	for _, entry := range page.Entries {
		notices, more, err := d.sale.Notices(entry.Payload, at.skip, limit-len(events))
		if err != nil {
			return nil, at, d.failure(LedgerUnreadable, err)
		}
		for _, notice := range notices {
			at.skip++
			events = append(events, Event{at.String(), notice})
		}
		if more {
			break
		}
		at = cursor{after: ledger.Mark{Position: at.after.Position + 1, ID: entry.ID}}
	}
	return events, at, nil
}
