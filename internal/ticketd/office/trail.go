package office

import (
	"context"
	"errors"
	"slices"

	"github.com/ticketlock/ticketlock/internal/ticketd/ledger"
	"github.com/ticketlock/ticketlock/internal/ticketd/sale"
)

// trailBytes is how much of a ledger is looked through at once. Batches wait meanwhile.
const trailBytes = 256 << 10

// A Trail is what a sale's ledger says of one order, up to some entry. The zero Trail has read nothing.
type Trail struct {
	Notices []sale.Notice
	Read    ledger.Mark
	// Orders is no less than the number placed up to Read. The trail of a later order may begin there.
	Orders int
}

// Follow carries an order's trail on to the present. With an error it returns as
// much as it has read, so that a long ledger can be read over several calls.
func (o *Office) Follow(ctx context.Context, name string, order sale.Number, t Trail) (Trail, error) {
	d, err := o.deskToRead(ctx, name)
	if err != nil {
		return t, err
	}
	t.Notices = slices.Clip(t.Notices) // the caller may share them
	for head := d.follower.Head(); t.Read != head; {
		page, err := d.follower.Read(ctx, t.Read, trailBytes)
		switch {
		case errors.Is(err, ledger.ErrDiverged) && t.Read.Position > 0: // what was read has been lost
			t = Trail{}
		case err != nil:
			return t, d.env.failure(ctx, err)
		case t.Read.Position >= head.Position:
			return t, nil
		default: // notices take names from the state, which is sure to cover only the head
			if err := d.extend(&t, order, page.Entries[:min(len(page.Entries), int(head.Position-t.Read.Position))]); err != nil {
				return t, err
			}
		}
	}
	return t, nil
}

func (d *desk) extend(t *Trail, order sale.Number, entries []ledger.Entry) error {
	if len(entries) == 0 {
		return &Failure{LedgerDiverged, ledger.ErrDiverged}
	}
	d.follower.State.RLock()
	defer d.follower.State.RUnlock()
	for _, entry := range entries {
		notices, err := d.sale.NoticesOf(entry.Payload, order)
		if err != nil {
			return &Failure{LedgerUnreadable, err}
		}
		*t = Trail{append(t.Notices, notices...), ledger.Mark{Position: t.Read.Position + 1, ID: entry.ID}, d.sale.Len()}
	}
	return nil
}
