package backup

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/ticketlock/ticketlock/internal/ticketd/catalogue"
	"github.com/ticketlock/ticketlock/internal/ticketd/ledger"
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
	r := restorer{store: store, catalogue: catalogue.Open(store), progress: progress}
	sales, forked, err := r.plan(ctx, file, sales)
	if err != nil {
		return nil, err
	}
	if len(forked) > 0 {
		return nil, r.finishBegun(ctx, file, sales, forked)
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
}

// restore takes the sales off sale before it writes to any, and puts all on sale
// last, so that none is ever sold with half of an exchange.
func (r *restorer) restore(ctx context.Context, file io.ReadSeeker, sales []Sale) error {
	var served []Sale
	var archived, onSale, absent []catalogue.Listing
	for _, s := range sales {
		switch stored, _ := r.catalogue.Named(s.Name); {
		case s.Deleted:
			if err := r.catalogue.Delete(ctx, s.Listing); err != nil {
				return err
			}
		case s.Archived:
			archived = append(archived, s.Listing)
		case stored == s.Listing:
			served, onSale = append(served, s), append(onSale, stored)
		default:
			served, absent = append(served, s), append(absent, s.Listing)
		}
	}
	if err := r.catalogue.ReserveAll(ctx, slices.Concat(archived, absent)...); err != nil {
		return err
	}
	if err := errors.Join(r.catalogue.Archive(ctx, archived...), r.catalogue.Suspend(ctx, onSale...)); err != nil {
		return err
	}
	return r.complete(ctx, file, served, onSale, nil)
}

// finishBegun is all that is done when sales have forked: it ends a restore that was
// interrupted, if there is one, or its sales would stay off sale for good.
func (r *restorer) finishBegun(ctx context.Context, file io.ReadSeeker, sales []Sale, forked []string) error {
	isForked := map[string]bool{}
	for _, name := range forked {
		isForked[name] = true
	}
	begun := slices.DeleteFunc(sales, func(s Sale) bool {
		stored, _ := r.catalogue.Numbered(s.Number)
		return isForked[s.Name] || !stored.Restoring || s.Archived
	})
	suspended := slices.DeleteFunc(r.catalogue.Suspended(), func(l catalogue.Listing) bool { return !isForked[l.Name] })
	if err := r.catalogue.RegisterAll(ctx, suspended...); err != nil || len(begun) == 0 {
		return errors.Join(forkError(forked...), err)
	}
	return r.complete(ctx, file, begun, nil, forked)
}

// complete copies the sales' entries, and puts the sales on sale. One that had been
// on sale may have taken an order from a replica that did not yet know of the
// restore. That order stands, so that sale goes back as it is, and is named in the error.
func (r *restorer) complete(ctx context.Context, file io.ReadSeeker, sales []Sale, wereOnSale []catalogue.Listing, forked []string) error {
	err := copyEntries(ctx, r.store, file, sales, r.progress)
	for {
		stray, found := errors.AsType[strayError](err)
		if !found || !slices.Contains(wereOnSale, stray.Listing) {
			break
		}
		forked = append(forked, stray.Name)
		sales = slices.DeleteFunc(sales, func(s Sale) bool { return s.Listing == stray.Listing })
		if err = r.catalogue.RegisterAll(ctx, stray.Listing); err == nil {
			err = copyEntries(ctx, r.store, file, sales, r.progress)
		}
	}
	var broken splits
	if err == nil && len(forked) > 0 { // those sales may lack their halves of exchanges with the others
		broken, err = r.findSplits(ctx, file, sales)
	}
	if err == nil {
		err = r.catalogue.RegisterAll(ctx, listingsOf(slices.DeleteFunc(sales, broken.involve))...)
	}
	return errors.Join(forkError(forked...), broken.refusal(), err)
}
