package backup

import (
	"context"
	"errors"
	"math"

	"golang.org/x/sync/errgroup"

	"github.com/ticketlock/ticketlock/internal/ticketd/catalogue"
	"github.com/ticketlock/ticketlock/internal/ticketd/ledger"
)

// headsAtOnce is enough for a store to group the reads.
const headsAtOnce = 256

// A moment is the sales of a store as they stood between two commits. So it has
// both halves of a commit to two ledgers, such as an exchange, or neither.
type moment struct {
	listings []catalogue.Listing
	heads    map[string]ledger.Mark // by ledger
}

// findMoment reads each ledger's head, and then lets the log of changes bring
// them all forward to its end. Nobody has to wait for it.
func findMoment(ctx context.Context, store ledger.Store, sales *catalogue.Catalogue, names []string) (m moment, err error) {
	status, err := store.Status(ctx)
	if err != nil {
		return m, err
	}
	for cursor, catalogueGrew := status.Head, true; catalogueGrew; {
		if m.listings, err = sales.Sales(ctx, "", math.MaxInt); err != nil {
			return m, err
		}
		if m.listings, err = pick(m.listings, names, "the store", func(l catalogue.Listing) string { return l.Name }); err != nil {
			return m, err
		}
		if m.heads == nil { // the log has every entry of a sale that is listed later
			inStore := m.listings
			if len(names) == 0 {
				inStore = sales.InStore()
			}
			if m.heads, err = readHeads(ctx, store, inStore); err != nil {
				return m, err
			}
		}
		if cursor, catalogueGrew, err = m.catchUp(ctx, store, cursor); err != nil {
			return m, err
		}
	}
	return m, nil
}

func readHeads(ctx context.Context, store ledger.Store, listings []catalogue.Listing) (map[string]ledger.Mark, error) {
	marks := make([]ledger.Mark, len(listings))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(headsAtOnce)
	for i, l := range listings {
		group.Go(func() (err error) {
			if marks[i], err = store.Head(ctx, l.Ledger()); errors.Is(err, ledger.ErrDamaged) {
				return nil // copying it will say so
			}
			return err
		})
	}
	err := group.Wait()
	heads := make(map[string]ledger.Mark, len(listings))
	for i, l := range listings {
		heads[l.Ledger()] = marks[i]
	}
	return heads, err
}

func (m moment) catchUp(ctx context.Context, store ledger.Store, cursor ledger.Cursor) (_ ledger.Cursor, catalogueGrew bool, _ error) {
	for more := true; more; {
		page, err := store.Changes(ctx, cursor, 0)
		if err != nil {
			return cursor, false, err
		}
		for _, c := range page.Changes {
			if m.heads[c.Ledger] = c.Entry; c.Removed {
				delete(m.heads, c.Ledger)
			}
			catalogueGrew = catalogueGrew || c.Ledger == catalogue.Ledger
		}
		cursor, more = page.Next, page.More
	}
	return cursor, catalogueGrew, nil
}
