package backup

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/ticketlock/ticketlock/internal/ticketd/catalogue"
	"github.com/ticketlock/ticketlock/internal/ticketd/follow"
	"github.com/ticketlock/ticketlock/internal/ticketd/index"
	"github.com/ticketlock/ticketlock/internal/ticketd/ledger"
	"github.com/ticketlock/ticketlock/internal/ticketd/sale"
)

// ArchiveBefore is Archive, into one file, for every finished sale whose service
// date, or else the day of its closes_at, is before a date. It also returns why
// each other sale of those days was left. It writes no file if none is finished.
func ArchiveBefore(ctx context.Context, store ledger.Store, date time.Time, path string, progress Progress) (archived []Sale, left []string, err error) {
	f := finder{store: store, sales: catalogue.Open(store), before: date.Format(time.DateOnly), progress: progress, finished: map[string]ledger.Mark{}}
	if err := f.find(ctx); err != nil || len(f.finished) == 0 {
		return nil, f.left, err
	}
	saved, err := WriteFile(ctx, store, path, slices.Collect(maps.Keys(f.finished)), progress)
	if err != nil && !errors.Is(err, ErrIncomplete) {
		return nil, f.left, err
	}
	archived, removeErr := remove(ctx, store, f.sales, slices.DeleteFunc(saved, func(s Sale) bool { return s.Head != f.finished[s.Name] }))
	if err = errors.Join(err, removeErr); err != nil {
		return archived, f.left, fmt.Errorf("keep %s, and archive the rest into another file: %w", path, err)
	}
	for _, s := range archived {
		delete(f.finished, s.Name)
	}
	for _, name := range slices.Sorted(maps.Keys(f.finished)) {
		f.left = append(f.left, fmt.Sprintf("sale %q changed while it was being saved", name))
	}
	return archived, f.left, nil
}

// A finder looks for the sales to archive.
type finder struct {
	store    ledger.Store
	sales    *catalogue.Catalogue
	before   string
	progress Progress

	mu       sync.Mutex
	finished map[string]ledger.Mark // the entry as of which a sale is over, by name
	left     []string
}

func (f *finder) find(ctx context.Context) error {
	x, err := f.openIndex(ctx)
	if err != nil {
		return err
	}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(ledgersAtOnce)
	for _, listing := range f.sales.InStore() {
		if listing.Archiving || !listing.Restoring && f.mayBeOld(x.State(listing)) {
			group.Go(func() error { return f.consider(ctx, listing) })
		}
	}
	err = group.Wait()
	slices.Sort(f.left)
	return err
}

// openIndex reads only the entries that the replicas' saved index lacks.
func (f *finder) openIndex(ctx context.Context) (*index.Index, error) {
	if err := f.sales.Refresh(ctx); err != nil {
		return nil, err
	}
	heads, err := readHeads(ctx, f.store, f.sales.InStore())
	if err != nil {
		return nil, err
	}
	x := index.Open(ctx, f.store, follow.DefaultTimeout, f.sales, func(name string) ledger.Mark { return heads[name] })
	return x, x.CatchUp(ctx)
}

// mayBeOld spares the replay of a sale that the index shows to be too recent. One
// without a line in the index is empty, or damaged from its first entry or at its last.
func (f *finder) mayBeOld(s *index.State) bool {
	switch {
	case s.Line == nil:
		return true
	case s.Date != "":
		return s.Date < f.before
	}
	// closes_at may be written in a zone where its day is the one before UTC's.
	return s.Unreadable || s.Closes < math.MaxInt64 && time.UnixMilli(s.Closes).UTC().AddDate(0, 0, -1).Format(time.DateOnly) < f.before
}

// consider fails only for a cause that is not the sale's own.
func (f *finder) consider(ctx context.Context, listing catalogue.Listing) error {
	s, head, err := load(ctx, f.store, listing, nil)
	switch {
	case errors.Is(err, ledger.ErrDamaged), errors.Is(err, ledger.ErrDiverged), errors.Is(err, follow.ErrUnreadable):
	case err != nil:
		return err
	case listing.Archiving && !s.Exists():
		return f.sales.Archive(ctx, listing)
	case listing.Archiving || s.Exists() && f.isOld(s.Definition()):
		err = checkArchivable(ctx, f.sales, listing, s)
	default:
		return nil
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.progress.report(listing.Name, Replayed, head.Position, head.Position); err != nil {
		f.left = append(f.left, err.Error())
	} else {
		f.finished[listing.Name] = head
	}
	return nil
}

func (f *finder) isOld(d *sale.Definition) bool {
	day := cmp.Or(d.Date, d.ClosesAt)
	return day != "" && day < f.before
}
