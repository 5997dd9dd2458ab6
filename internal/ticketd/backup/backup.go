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
	"math"
	"slices"
	"time"

	"github.com/ticketlock/ticketlock/internal/ticketd/ledger"
	"github.com/ticketlock/ticketlock/internal/ticketd/office"
)

// A Sale is what a backup holds of one sale. An archived one has no entries.
type Sale struct {
	office.Listing
	Head     ledger.Mark
	Deadline time.Time
}

// ErrIncomplete means that a backup is sound, but lacks sales whose ledgers are
// damaged.
var ErrIncomplete = errors.New("the backup lacks some sales")

// Write streams the named sales, or all, to w. Each is saved as it stood when
// its turn came. Write changes nothing in the store. After any error but
// ErrIncomplete, what it wrote is of no use.
func Write(ctx context.Context, store ledger.Store, w io.Writer, names []string, progress Progress) ([]Sale, error) {
	catalogue := office.OpenCatalogue(store)
	defer catalogue.Close()
	listings, err := catalogue.Sales(ctx, "", math.MaxInt)
	if err == nil {
		listings, err = pick(listings, names, "the store", func(l office.Listing) string { return l.Name })
	}
	if err != nil {
		return nil, err
	}
	s := saver{store: store, catalogue: catalogue, out: newFrameWriter(w), progress: progress}
	for _, listing := range listings {
		if err := s.save(ctx, listing); err != nil {
			return nil, err
		}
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
	for _, name := range names {
		if !slices.ContainsFunc(sales, func(s S) bool { return nameOf(s) == name }) {
			return nil, fmt.Errorf("%s has no sale %q", place, name)
		}
	}
	if len(sales) == 0 {
		return nil, fmt.Errorf("%s has no sales", place)
	}
	return slices.DeleteFunc(slices.Clone(sales), func(s S) bool { return len(names) > 0 && !slices.Contains(names, nameOf(s)) }), nil
}

type saver struct {
	store     ledger.Store
	catalogue *office.Catalogue
	out       *frameWriter
	progress  Progress

	saved  []Sale
	damage error
}

func (s *saver) save(ctx context.Context, listing office.Listing) error {
	if listing.Restoring {
		s.damage = errors.Join(s.damage, fmt.Errorf("the restore of sale %q has not finished", listing.Name))
		return nil
	}
	if err := s.out.write(saleFrame, binary.BigEndian.AppendUint32(nil, uint32(listing.Number)), []byte(listing.Name)); err != nil {
		return err
	}
	sale, err := s.copyEntries(ctx, listing)
	switch {
	case err == nil && sale.Head.Position > 0:
		s.saved = append(s.saved, sale)
		return s.out.write(completeFrame, binary.BigEndian.AppendUint64(nil, uint64(ledger.ToMillis(sale.Deadline))), nil)
	case errors.Is(err, ledger.ErrDamaged):
		s.damage = errors.Join(s.damage, err)
		return s.out.write(omittedFrame, nil, nil)
	case err == nil || errors.Is(err, ledger.ErrDiverged):
		return s.saveAbsent(ctx, listing.Name, err)
	}
	return err
}

// copyEntries stops at the head of the first page, whose deadline it knows.
func (s *saver) copyEntries(ctx context.Context, listing office.Listing) (Sale, error) {
	sale, end := Sale{Listing: office.Listing{Name: listing.Name, Number: listing.Number}}, int64(0)
	for page, err := range ledger.Pages(ctx, s.store, listing.Ledger(), ledger.Mark{}) {
		if err != nil {
			return sale, err
		}
		if end == 0 {
			end, sale.Deadline = page.Head, page.Deadline
		}
		page.Entries = page.Entries[:min(int64(len(page.Entries)), end-page.After.Position)]
		for _, e := range page.Entries {
			if err := s.out.write(entryFrame, e.ID[:], e.Payload); err != nil {
				return sale, err
			}
		}
		sale.Head = page.Last()
		s.progress.report(sale.Name, Copied, sale.Head.Position, end)
	}
	return sale, nil
}

// saveAbsent deals with a ledger that is empty or has just vanished: its sale
// was archived, perhaps a moment ago, or was never fully created.
func (s *saver) saveAbsent(ctx context.Context, name string, vanished error) error {
	listing, err := s.catalogue.Lookup(ctx, name)
	switch {
	case err != nil:
		return err
	case listing.Archived:
		s.saved = append(s.saved, Sale{Listing: listing})
		return s.out.write(archivedFrame, nil, nil)
	case vanished != nil:
		return vanished
	}
	return s.out.write(omittedFrame, nil, nil)
}
