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

// Restore adds the named sales of a backup, or all, to a store that replicas
// may be using. Where the store has only the beginning of one, it adds the rest.
// It returns those that it added to, and leaves alone those that the store
// already holds in full.
//
// It writes nothing unless the whole file is sound and no sale is in the way.
// None of them can be bought from until the last entry of all is in place; after an
// interruption, the same call carries on where it stopped.
func Restore(ctx context.Context, store ledger.Store, file io.ReadSeeker, names []string, progress Progress) ([]Sale, error) {
	sales, err := Verify(ctx, file, names, progress)
	if err != nil {
		return nil, err
	}
	if len(sales) == 0 {
		return nil, errors.New("the backup has no sales")
	}
	if _, err := file.Seek(0, io.SeekStart); err != nil {
		return nil, fmt.Errorf("a backup is read more than once, so it must be a regular file: %w", err)
	}
	r := restorer{store: store, catalogue: catalogue.Open(store), progress: progress, pending: map[string]Sale{}}
	if sales, err = r.plan(ctx, file, sales); err != nil {
		return nil, err
	}
	if len(names) == 0 {
		if err := restoreLosses(ctx, store, file); err != nil {
			return nil, err
		}
	}
	if err := r.restore(ctx, file, sales); err != nil {
		return nil, err
	}
	return sales, nil
}

type restorer struct {
	store     ledger.Store
	catalogue *catalogue.Catalogue
	progress  Progress

	pending map[string]Sale

	// These belong to the sale that is being read.
	batch  ledger.Write
	size   int
	replay *sale.Sale // if its deadline is unknown
}

// restore takes the sales that the store has off sale before it writes to any, and
// puts all on sale last, so that none is ever sold with half of an exchange.
func (r *restorer) restore(ctx context.Context, file io.ReadSeeker, sales []Sale) error {
	var archived, served, onSale []catalogue.Listing
	for _, s := range sales {
		switch stored, _ := r.catalogue.Named(s.Name); {
		case s.Deleted:
			if err := r.catalogue.Delete(ctx, s.Listing); err != nil {
				return err
			}
		case s.Archived:
			archived = append(archived, s.Listing)
		default:
			if r.pending[s.Name], served = s, append(served, s.Listing); stored == s.Listing {
				onSale = append(onSale, stored)
			}
		}
	}
	if err := r.catalogue.Suspend(ctx, slices.Concat(archived, onSale)...); err != nil {
		return err
	}
	if err := r.catalogue.Archive(ctx, archived...); err != nil {
		return err
	}
	if err := r.copyEntries(ctx, file, onSale); err != nil {
		return err
	}
	return r.catalogue.RegisterAll(ctx, served...)
}

func (r *restorer) copyEntries(ctx context.Context, file io.ReadSeeker, wereOnSale []catalogue.Listing) error {
	err := rescan(ctx, file, func(at Sale, e ledger.Entry) error {
		s, wanted := r.pending[at.Name]
		if !wanted || s.Number != at.Number {
			return nil
		}
		err := r.add(ctx, s, at.Head, e)
		if (errors.Is(err, ErrExists) || errors.Is(err, ledger.ErrConflict)) && slices.Contains(wereOnSale, s.Listing) {
			// A replica wrote to it before it learned of the restore, and that order stands.
			return errors.Join(forked(s.Name), r.catalogue.Register(ctx, s.Name, s.Number))
		}
		return err
	})
	if err == nil && len(r.pending) > 0 {
		return errors.New("the backup changed while it was being restored")
	}
	return err
}

// add takes the entries of a sale one by one.
func (r *restorer) add(ctx context.Context, s Sale, at ledger.Mark, e ledger.Entry) error {
	if at.Position == 1 {
		if err := r.begin(ctx, s); err != nil {
			return err
		}
	}
	if r.replay != nil && r.replay.Apply(e.Payload) != nil {
		r.replay = nil // no replica can read the sale either, so it needs no deadline
	}
	switch stored := r.batch.Last(); {
	case at.Position > stored.Position:
		if err := r.queue(ctx, s, e); err != nil {
			return err
		}
	case at.Position == stored.Position && at != stored, stored.Position > s.Head.Position:
		return otherRestore(s)
	}
	if at == s.Head {
		return r.finish(ctx, s)
	}
	return nil
}

func otherRestore(s Sale) error {
	return fmt.Errorf("%w: an unfinished restore of sale %q came from another backup, or the sale is being written to", ErrExists, s.Name)
}

func (r *restorer) begin(ctx context.Context, s Sale) (err error) {
	if listing, _ := r.catalogue.Named(s.Name); listing.Number != s.Number || listing.Archived {
		if err := r.catalogue.Reserve(ctx, s.Name, s.Number); err != nil {
			return err
		}
	}
	if r.batch, r.replay = (ledger.Write{Ledger: s.Ledger()}), nil; s.deadlineUnknown {
		r.replay = sale.New(s.Name, s.Number)
	}
	r.batch.After, err = r.store.Head(ctx, s.Ledger())
	return err
}

// batchBytes keeps a restore from holding up the sales of a live store.
const batchBytes = 1 << 20

func (r *restorer) queue(ctx context.Context, s Sale, e ledger.Entry) error {
	if len(r.batch.Entries) == ledger.MaxEntries || r.size+len(e.Payload) > batchBytes {
		if err := r.flush(ctx, s); err != nil {
			return err
		}
	}
	r.batch.Entries, r.size = append(r.batch.Entries, e), r.size+len(e.Payload)
	return nil
}

func (r *restorer) flush(ctx context.Context, s Sale) error {
	if len(r.batch.Entries) == 0 {
		return nil
	}
	if err := r.store.Commit(ctx, r.batch); err != nil {
		return fmt.Errorf("sale %q is partly restored; run the restore again: %w", s.Name, err)
	}
	r.batch, r.size = ledger.Write{Ledger: s.Ledger(), After: r.batch.Last()}, 0
	r.progress.report(s.Name, Copied, r.batch.After.Position, s.Head.Position)
	return nil
}

func (r *restorer) finish(ctx context.Context, s Sale) error {
	if r.batch.Deadline = s.Deadline; r.replay != nil {
		r.batch.Deadline = r.replay.Deadline()
	}
	if err := r.flush(ctx, s); err != nil {
		return err
	}
	// A second restore running at once may have appended only part of our batch.
	if _, err := r.store.Read(ctx, s.Ledger(), s.Head, 1); err != nil {
		return err
	}
	delete(r.pending, s.Name)
	return nil
}
