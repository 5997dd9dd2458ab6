package backup

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/ticketlock/ticketlock/internal/ticketd/catalogue"
	"github.com/ticketlock/ticketlock/internal/ticketd/ledger"
	"github.com/ticketlock/ticketlock/internal/ticketd/sale"
)

const maxArchiveAttempts = 10

// Archive saves a closed sale to a new file and removes its ledger from the
// store, where its name and number stay reserved. The ledger goes only if the
// file holds its very last entry. After an interruption, the same call with a
// new path finishes the work.
func Archive(ctx context.Context, store ledger.Store, name, path string, progress Progress) (Sale, error) {
	sales := catalogue.Open(store)
	for range maxArchiveAttempts {
		listing, err := sales.Lookup(ctx, name)
		if err != nil {
			return Sale{}, err
		}
		checked, err := checkArchivable(ctx, store, listing, progress)
		if err != nil {
			return Sale{}, err
		}
		saved, err := WriteFile(ctx, store, path, []string{name}, progress)
		if err != nil {
			return Sale{}, err
		}
		if len(saved) == 0 || saved[0].Archived {
			return Sale{}, errors.Join(fmt.Errorf("sale %q is already archived", name), os.Remove(path))
		}
		if err = remove(ctx, store, sales, listing, checked); err == nil {
			return saved[0], nil
		}
		if !errors.Is(err, ledger.ErrConflict) {
			return Sale{}, fmt.Errorf("keep %s, and archive the sale again into another file: %w", path, err)
		}
		// The sale has changed since it was checked, perhaps by a late refund.
		if err := os.Remove(path); err != nil {
			return Sale{}, err
		}
	}
	return Sale{}, fmt.Errorf("sale %q keeps changing; archive it again when its orders are at rest", name)
}

// remove deletes a ledger that has not grown since it was checked, and so is the
// one that was saved. The catalogue is marked first: a listed sale without a
// ledger could be defined again, and would repeat its order sequence.
func remove(ctx context.Context, store ledger.Store, sales *catalogue.Catalogue, listing catalogue.Listing, checked ledger.Mark) error {
	if head, err := store.Head(ctx, listing.Ledger()); err != nil || head != checked {
		return cmp.Or(err, ledger.ErrConflict)
	}
	if err := sales.Archive(ctx, listing); err != nil {
		return err
	}
	_, err := store.Commit(ctx, ledger.Write{Ledger: listing.Ledger(), After: checked, Remove: true})
	return err
}

// checkArchivable returns the entry as of which the sale is over.
func checkArchivable(ctx context.Context, store ledger.Store, listing catalogue.Listing, progress Progress) (ledger.Mark, error) {
	if listing.Restoring {
		return ledger.Mark{}, fmt.Errorf("the restore of sale %q has not finished", listing.Name)
	}
	s, head, err := load(ctx, store, listing, progress)
	if err != nil {
		return head, err
	}
	return head, checkFinished(listing, s)
}

// checkFinished says why a sale cannot be archived yet, or returns nil.
func checkFinished(listing catalogue.Listing, s *sale.Sale) error {
	if !listing.Archived { // otherwise only the removal is left to do
		if !s.Exists() {
			return sale.NotFound(listing.Name)
		}
		switch status := s.Summary(time.Now()).Status; {
		case status == sale.StatusCancelled:
		case status != sale.StatusClosed:
			return fmt.Errorf("sale %q is not closed; give it a closes_at that has passed", listing.Name)
		case s.Arrival().After(time.Now()):
			return fmt.Errorf("the train of sale %q does not arrive until %s", listing.Name, s.Arrival().Format(time.RFC3339))
		}
	}
	if !s.Deadline().IsZero() {
		return fmt.Errorf("sale %q still has held or waiting orders; a running ticketd ends the next at %s",
			listing.Name, s.Deadline().UTC().Format(time.RFC3339))
	}
	return nil
}

func load(ctx context.Context, store ledger.Store, listing catalogue.Listing, progress Progress) (s *sale.Sale, head ledger.Mark, err error) {
	s = sale.New(listing.Name, listing.Number)
	for page, err := range ledger.Pages(ctx, store, listing.Ledger(), ledger.Mark{}) {
		if err != nil {
			return nil, head, err
		}
		for i, e := range page.Entries {
			if err := s.Apply(e.Payload); err != nil {
				return nil, head, fmt.Errorf("sale %q, position %d: %w", listing.Name, page.After.Position+1+int64(i), err)
			}
		}
		head = page.Last()
		progress.report(listing.Name, Replayed, head.Position, page.Head)
	}
	return s, head, nil
}
