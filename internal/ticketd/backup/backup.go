// Package backup copies sales from a store to a file and back, while replicas
// go on selling. Entries keep their positions, ids and payloads, so a file from
// one kind of store restores into any other.
package backup

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/ticketlock/ticketlock/internal/ticketd/catalogue"
	"github.com/ticketlock/ticketlock/internal/ticketd/ledger"
)

// A Sale is what a backup holds of one sale. An archived or deleted one has no entries.
type Sale struct {
	catalogue.Listing
	Head     ledger.Mark
	Deadline time.Time
	// deadlineUnknown is set if the ledger grew between the backup's moment and
	// its copying, since a store keeps only the deadline that goes with the head.
	deadlineUnknown bool
}

// ErrIncomplete means that a backup is sound, but lacks sales whose ledgers are
// damaged.
var ErrIncomplete = errors.New("the backup lacks some sales")

// Write streams the named sales, or all, to w. All are saved as they stood at
// one moment. Write changes nothing in the store. After any error but
// ErrIncomplete, what it wrote is of no use.
func Write(ctx context.Context, store ledger.Store, w io.Writer, names []string, progress Progress) ([]Sale, error) {
	s := saver{store: store, catalogue: catalogue.Open(store), out: newFrameWriter(w), progress: progress}
	m, err := findMoment(ctx, store, s.catalogue, names)
	if err != nil {
		return nil, err
	}
	if len(names) == 0 {
		if err := s.saveLosses(ctx); err != nil {
			return nil, err
		}
	}
	for _, listing := range m.listings {
		if err := s.save(ctx, listing, m.heads[listing.Ledger()].Position); err != nil {
			return nil, err
		}
	}
	if len(names) == 0 {
		s.saveDeleted()
	}
	if err := s.out.end(); err != nil {
		return nil, err
	}
	if s.damage != nil {
		return s.saved, fmt.Errorf("%w: %w", ErrIncomplete, s.damage)
	}
	return s.saved, nil
}

// pick returns the sales that are named, or all if none is.
func pick[S any](sales []S, names []string, place string, nameOf func(S) string) ([]S, error) {
	found := make(map[string]bool, len(names))
	for _, name := range names {
		found[name] = false
	}
	picked := slices.DeleteFunc(slices.Clone(sales), func(s S) bool {
		_, named := found[nameOf(s)]
		if named {
			found[nameOf(s)] = true
		}
		return len(names) > 0 && !named
	})
	if i := slices.IndexFunc(names, func(name string) bool { return !found[name] }); i >= 0 {
		return nil, fmt.Errorf("%s has no sale %q", place, names[i])
	}
	if len(sales) == 0 {
		return nil, fmt.Errorf("%s has no sales", place)
	}
	return picked, nil
}

type saver struct {
	store     ledger.Store
	catalogue *catalogue.Catalogue
	out       *frameWriter
	progress  Progress

	saved  []Sale
	damage error
}

func (s *saver) save(ctx context.Context, listing catalogue.Listing, end int64) error {
	if listing.Restoring {
		s.damage = errors.Join(s.damage, fmt.Errorf("the restore of sale %q has not finished", listing.Name))
		return nil
	}
	if err := s.beginSale(listing); err != nil {
		return err
	}
	if listing.Archived && !listing.Archiving && end == 0 {
		return s.saveArchived(listing)
	}
	sale, err := s.copyEntries(ctx, listing, end)
	switch {
	case err == nil && sale.Head.Position > 0:
		if s.saved = append(s.saved, sale); sale.deadlineUnknown {
			return s.out.write(completeFrame, nil, nil)
		}
		return s.out.write(completeFrame, binary.BigEndian.AppendUint64(nil, uint64(ledger.ToMillis(sale.Deadline))), nil)
	case errors.Is(err, ledger.ErrDamaged):
		s.damage = errors.Join(s.damage, err)
		return s.out.write(omittedFrame, nil, nil)
	case err == nil || errors.Is(err, ledger.ErrDiverged):
		return s.saveAbsent(ctx, listing, err)
	}
	return err
}

func (s *saver) beginSale(listing catalogue.Listing) error {
	return s.out.write(saleFrame, binary.BigEndian.AppendUint32(nil, uint32(listing.Number)), []byte(listing.Name))
}

// saveDeleted adds the numbers of deleted sales. The writer keeps any error.
func (s *saver) saveDeleted() {
	copied := make(map[int]bool, len(s.saved))
	for _, sale := range s.saved {
		copied[sale.Number] = true
	}
	for _, listing := range s.catalogue.Deleted() {
		if !copied[listing.Number] && s.beginSale(listing) == nil && s.out.write(deletedFrame, nil, nil) == nil {
			s.saved = append(s.saved, Sale{Listing: listing})
		}
	}
}

// copyEntries copies a ledger up to the position end.
func (s *saver) copyEntries(ctx context.Context, listing catalogue.Listing, end int64) (Sale, error) {
	sale := Sale{Listing: catalogue.Listing{Name: listing.Name, Number: listing.Number}, deadlineUnknown: true}
	for page, err := range ledger.Pages(ctx, s.store, listing.Ledger(), ledger.Mark{}) {
		if err != nil {
			return sale, err
		}
		if page.Head == end {
			sale.Deadline, sale.deadlineUnknown = page.Deadline, false
		}
		page.Entries = page.Entries[:min(int64(len(page.Entries)), end-page.After.Position)]
		for _, e := range page.Entries {
			if err := s.out.write(entryFrame, e.ID[:], e.Payload); err != nil {
				return sale, err
			}
		}
		sale.Head = page.Last()
		if s.progress.report(sale.Name, Copied, sale.Head.Position, end); sale.Head.Position == end {
			return sale, nil
		}
	}
	return sale, ledger.Annotate(ledger.ErrDiverged, "read", listing.Ledger(), sale.Head)
}

// saveAbsent deals with a ledger that is empty or has just vanished: its sale
// was archived or deleted, perhaps a moment ago, or was never fully created.
func (s *saver) saveAbsent(ctx context.Context, was catalogue.Listing, vanished error) error {
	if err := s.catalogue.Refresh(ctx); err != nil {
		return err
	}
	switch listing, _ := s.catalogue.OfLedger(was.Ledger()); {
	case listing.Archived:
		return s.saveArchived(listing)
	case vanished != nil && !listing.Deleted:
		return vanished
	}
	return s.out.write(omittedFrame, nil, nil)
}

func (s *saver) saveArchived(listing catalogue.Listing) error {
	s.saved = append(s.saved, Sale{Listing: listing})
	return s.out.write(archivedFrame, nil, nil)
}
