package backup

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/ticketlock/ticketlock/internal/ticketd/catalogue"
	"github.com/ticketlock/ticketlock/internal/ticketd/follow"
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
		s, checked, err := load(ctx, store, listing, progress)
		if err == nil {
			err = checkArchivable(ctx, sales, listing, s)
		}
		if err != nil {
			return Sale{}, err
		}
		saved, err := WriteFile(ctx, store, path, []string{name}, progress)
		if err != nil {
			return Sale{}, err
		}
		if len(saved) == 1 && saved[0].Head == checked {
			gone, err := remove(ctx, store, sales, saved)
			if err != nil {
				return Sale{}, fmt.Errorf("keep %s, and archive the sale again into another file: %w", path, err)
			}
			if len(gone) == 1 {
				return gone[0], nil
			}
		}
		// The sale has changed since it was checked, perhaps by a late refund.
		if err := os.Remove(path); err != nil {
			return Sale{}, err
		}
	}
	return Sale{}, fmt.Errorf("sale %q keeps changing; archive it again when its orders are at rest", name)
}

// remove deletes the ledgers that have not grown since they were saved, and returns
// their sales. The catalogue is marked first: a listed sale without a ledger could be
// defined again, and would repeat its order sequence. A sale that turns out to have
// grown, which its mark cannot prevent, goes back on sale.
func remove(ctx context.Context, store ledger.Store, sales *catalogue.Catalogue, saved []Sale) (gone []Sale, err error) {
	writes, byLedger := make([]ledger.Write, len(saved)), make(map[string]Sale, len(saved))
	for i, s := range saved {
		writes[i], byLedger[s.Ledger()] = ledger.Write{Ledger: s.Ledger(), After: s.Head, Remove: true}, s
	}
	if err := sales.BeginArchiving(ctx, listingsOf(saved)...); err != nil {
		return nil, err
	}
	for commits := ledger.Group(store, writes); len(commits) > 0 && err == nil; commits = commits[1:] {
		switch err = store.Commit(ctx, commits[0]...); {
		case err == nil:
			for _, w := range commits[0] {
				gone = append(gone, byLedger[w.Ledger])
			}
		case errors.Is(err, ledger.ErrConflict) && len(commits[0]) > 1: // one sale must not keep the others
			commits, err = slices.AppendSeq(commits, slices.Chunk(commits[0], 1)), nil
		case errors.Is(err, ledger.ErrConflict):
			err = putBack(ctx, sales, byLedger[commits[0][0].Ledger].Number)
		}
	}
	slices.SortFunc(gone, func(a, b Sale) int { return cmp.Compare(a.Name, b.Name) })
	return gone, errors.Join(err, sales.Archive(ctx, listingsOf(gone)...))
}

// putBack gives up the archiving of a sale, if that has begun.
func putBack(ctx context.Context, sales *catalogue.Catalogue, number int) error {
	if listing, _ := sales.Numbered(number); listing.Archiving {
		return sales.Register(ctx, listing.Name, number)
	}
	return nil
}

func listingsOf(sales []Sale) []catalogue.Listing {
	listings := make([]catalogue.Listing, len(sales))
	for i, s := range sales {
		listings[i] = s.Listing
	}
	return listings
}

// checkArchivable says why a sale cannot be archived, or returns nil. Where an
// interrupted archiving has left nothing to save, or must be given up, it settles that.
func checkArchivable(ctx context.Context, sales *catalogue.Catalogue, listing catalogue.Listing, s *sale.Sale) error {
	switch {
	case listing.Restoring:
		return listing.Refusal()
	case listing.Archived && !s.Exists():
		return errors.Join(fmt.Errorf("sale %q is already archived", listing.Name), sales.Archive(ctx, listing))
	case !s.Exists():
		return sale.NotFound(listing.Name)
	case listing.Archived && !listing.Archiving: // format 1 marked a sale for good before its ledger went
		return nil
	}
	if err := checkFinished(listing.Name, s); err != nil {
		return errors.Join(err, putBack(ctx, sales, listing.Number))
	}
	return nil
}

func checkFinished(name string, s *sale.Sale) error {
	switch status := s.Summary(time.Now()).Status; {
	case status == sale.StatusCancelled:
	case s.Arrival().After(time.Now()):
		return fmt.Errorf("the train of sale %q does not arrive until %s", name, s.Arrival().Format(time.RFC3339))
	case status != sale.StatusClosed:
		return fmt.Errorf("sale %q is not closed; give it a closes_at that has passed", name)
	}
	if !s.Deadline().IsZero() {
		return fmt.Errorf("sale %q still has held or waiting orders; a running ticketd ends the next at %s",
			name, s.Deadline().UTC().Format(time.RFC3339))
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
				return nil, head, fmt.Errorf("%w %s, entry %d: %w", follow.ErrUnreadable, listing.Ledger(), page.After.Position+1+int64(i), err)
			}
		}
		head = page.Last()
		progress.report(listing.Name, Replayed, head.Position, page.Head)
	}
	return s, head, nil
}
