package backup

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/ticketlock/ticketlock/internal/ticketd/catalogue"
	"github.com/ticketlock/ticketlock/internal/ticketd/ledger"
	"github.com/ticketlock/ticketlock/internal/ticketd/sale"
)

// batchBytes keeps a restore from holding up the sales of a live store.
const batchBytes = 1 << 20

// A strayError is the ErrExists of a ledger that has an entry which is not the backup's.
type strayError struct{ catalogue.Listing }

func (e strayError) Error() string {
	return fmt.Sprintf("%v: an unfinished restore of sale %q came from another backup, or the sale is being written to", ErrExists, e.Name)
}

func (strayError) Unwrap() error { return ErrExists }

// A copier appends to a store what it lacks of a backup's ledgers. Small ones share commits.
type copier struct {
	store    ledger.Store
	progress Progress
	sales    map[string]Sale        // by ledger
	heads    map[string]ledger.Mark // as the store had them at first

	// These belong to the sale that is being read.
	current ledger.Write
	replay  *sale.Sale // if its deadline is unknown

	waiting       map[int][]ledger.Write // by log
	entries, size int                    // of those and current
}

func copyEntries(ctx context.Context, store ledger.Store, file io.ReadSeeker, sales []Sale, progress Progress) (err error) {
	c := copier{store: store, progress: progress, sales: map[string]Sale{}, waiting: map[int][]ledger.Write{}}
	byNumber := make(map[int]Sale, len(sales))
	for _, s := range sales {
		c.sales[s.Ledger()], byNumber[s.Number] = s, s
	}
	if c.heads, err = readHeads(ctx, store, listingsOf(sales)); err != nil {
		return err
	}
	err = rescan(ctx, file, func(at Sale, e ledger.Entry) error {
		if s, wanted := byNumber[at.Number]; wanted {
			return c.add(ctx, s, at.Head, e)
		}
		return nil
	})
	if err != nil {
		return err
	}
	if err := c.flush(ctx); err != nil {
		return err
	}
	return checkWhole(ctx, store, sales)
}

// add takes the entries of a sale one by one.
func (c *copier) add(ctx context.Context, s Sale, at ledger.Mark, e ledger.Entry) error {
	if at.Position == 1 {
		if c.current, c.replay = (ledger.Write{Ledger: s.Ledger(), After: c.heads[s.Ledger()]}), nil; s.deadlineUnknown {
			c.replay = sale.New(s.Name, s.Number)
		}
	}
	if c.replay != nil && c.replay.Apply(e.Payload) != nil {
		c.replay = nil // no replica can read the sale either, so it needs no deadline
	}
	switch stored := c.current.Last(); {
	case at.Position > stored.Position:
		if c.entries == ledger.MaxEntries || c.size+len(e.Payload) > batchBytes {
			if err := c.flush(ctx); err != nil {
				return err
			}
		}
		c.current.Entries, c.entries, c.size = append(c.current.Entries, e), c.entries+1, c.size+len(e.Payload)
	case at.Position == stored.Position && at != stored, stored.Position > s.Head.Position:
		return strayError{s.Listing}
	}
	if at == s.Head {
		if c.current.Deadline = s.Deadline; c.replay != nil {
			c.current.Deadline = c.replay.Deadline()
		}
		c.endWrite()
	}
	return nil
}

func (c *copier) endWrite() {
	if len(c.current.Entries) > 0 {
		log := c.store.LogOf(c.current.Ledger)
		c.waiting[log] = append(c.waiting[log], c.current)
		c.current = ledger.Write{Ledger: c.current.Ledger, After: c.current.Last()}
	}
}

func (c *copier) flush(ctx context.Context) error {
	c.endWrite()
	for _, writes := range c.waiting {
		if err := c.commit(ctx, writes); err != nil {
			return err
		}
	}
	clear(c.waiting)
	c.entries, c.size = 0, 0
	return nil
}

func (c *copier) commit(ctx context.Context, writes []ledger.Write) error {
	last := writes[len(writes)-1]
	s := c.sales[last.Ledger]
	switch err := c.store.Commit(ctx, writes...); {
	case errors.Is(err, ledger.ErrConflict) && len(writes) > 1: // to find out which
		for one := range slices.Chunk(writes, 1) {
			if err := c.commit(ctx, one); err != nil {
				return err
			}
		}
	case errors.Is(err, ledger.ErrConflict):
		return strayError{s.Listing}
	case err != nil:
		return fmt.Errorf("the sales are partly restored; run the restore again: %w", err)
	}
	c.progress.report(s.Name, Copied, last.Last().Position, s.Head.Position)
	return nil
}

// checkWhole is needed since a second restore, running at once, may have made only part of one of our commits.
func checkWhole(ctx context.Context, store ledger.Store, sales []Sale) error {
	heads, err := readHeads(ctx, store, listingsOf(sales))
	for _, s := range sales {
		if err == nil && heads[s.Ledger()] != s.Head {
			if _, err := store.Read(ctx, s.Ledger(), s.Head, 1); err != nil {
				return fmt.Errorf("sale %q is not whole, as if the file had changed or another restore were running; run the restore again: %w", s.Name, err)
			}
		}
	}
	return err
}
