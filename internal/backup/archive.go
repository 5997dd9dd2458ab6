package backup

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/ticketlock/ticketlock/internal/ledger"
	"github.com/ticketlock/ticketlock/internal/office"
	"github.com/ticketlock/ticketlock/internal/sale"
)

const maxArchiveAttempts = 10

// Archive saves a closed sale to a new file and removes its ledger from the
// store, where its name and number stay reserved. The ledger goes only if the
// file holds its very last entry. After an interruption, the same call with a
// new path finishes the work.
func Archive(ctx context.Context, store ledger.Store, name, path string, progress Progress) (Sale, error) {
	catalogue := office.OpenCatalogue(store)
	defer catalogue.Close()
	listing, err := catalogue.Lookup(ctx, name)
	if err == nil {
		err = checkArchivable(ctx, store, listing)
	}
	if err != nil {
		return Sale{}, err
	}
	for range maxArchiveAttempts {
		saved, err := WriteFile(ctx, store, path, []string{name}, progress)
		if err != nil {
			return Sale{}, err
		}
		if len(saved) == 0 || saved[0].Archived {
			return Sale{}, errors.Join(fmt.Errorf("sale %q is already archived", name), os.Remove(path))
		}
		// The catalogue comes first: a listed sale without a ledger could be
		// defined again, and would repeat its order sequence.
		if err = catalogue.Archive(ctx, name); err == nil {
			err = store.Remove(ctx, listing.Ledger(), saved[0].Head)
		}
		if err == nil {
			return saved[0], nil
		}
		if !errors.Is(err, ledger.ErrConflict) {
			return Sale{}, fmt.Errorf("keep %s, and archive the sale again into another file: %w", path, err)
		}
		// A late refund got in, so the file is out of date.
		if err := os.Remove(path); err != nil {
			return Sale{}, err
		}
	}
	return Sale{}, fmt.Errorf("sale %q keeps changing; archive it again when its orders are at rest", name)
}

func checkArchivable(ctx context.Context, store ledger.Store, listing office.Listing) error {
	if listing.Archived {
		return nil // what is left to do is the removal
	}
	if listing.Restoring {
		return fmt.Errorf("the restore of sale %q has not finished", listing.Name)
	}
	s, err := load(ctx, store, listing)
	switch {
	case err != nil:
		return err
	case !s.Exists():
		return sale.NotFound(listing.Name)
	case s.Summary(time.Now()).Status != sale.StatusClosed:
		return fmt.Errorf("sale %q is not closed; give it a closes_at that has passed", listing.Name)
	case !s.Deadline().IsZero():
		return fmt.Errorf("sale %q still has held or waiting orders; a running ticketd ends the next at %s",
			listing.Name, s.Deadline().UTC().Format(time.RFC3339))
	}
	return nil
}

func load(ctx context.Context, store ledger.Store, listing office.Listing) (*sale.Sale, error) {
	s := sale.New(listing.Name, listing.Number)
	for page, err := range ledger.Pages(ctx, store, listing.Ledger(), ledger.Mark{}) {
		if err != nil {
			return nil, err
		}
		for i, e := range page.Entries {
			if err := s.Apply(e.Payload); err != nil {
				return nil, fmt.Errorf("sale %q, position %d: %w", listing.Name, page.After.Position+1+int64(i), err)
			}
		}
	}
	return s, nil
}
