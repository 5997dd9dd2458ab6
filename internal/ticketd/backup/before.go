package backup

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/ticketlock/ticketlock/internal/ticketd/catalogue"
	"github.com/ticketlock/ticketlock/internal/ticketd/ledger"
	"github.com/ticketlock/ticketlock/internal/ticketd/sale"
)

// ArchiveBefore is Archive, into one file, for every finished sale whose service
// date, or else the day of its closes_at, is before a date. It also returns why
// each other sale of those days was left. It writes no file if none is finished.
func ArchiveBefore(ctx context.Context, store ledger.Store, date time.Time, path string, progress Progress) (archived []Sale, left []string, err error) {
	sales := catalogue.Open(store)
	listings, err := sales.Sales(ctx, "", math.MaxInt)
	if err != nil {
		return nil, nil, err
	}
	f := finder{store: store, before: date.Format(time.DateOnly), progress: progress, finished: map[string]ledger.Mark{}}
	if err := f.find(ctx, listings); err != nil || len(f.names) == 0 {
		return nil, f.left, err
	}
	saved, err := WriteFile(ctx, store, path, f.names, progress)
	if err != nil && !errors.Is(err, ErrIncomplete) {
		return nil, f.left, err
	}
	saved, removeErr := f.unchanged(ctx, saved)
	if removeErr == nil {
		archived, removeErr = removeAll(ctx, store, sales, saved)
	}
	if err = errors.Join(err, removeErr); err != nil {
		err = fmt.Errorf("keep %s, and archive the rest into another file: %w", path, err)
	}
	return archived, f.left, err
}

// A finder looks for the sales to archive.
type finder struct {
	store    ledger.Store
	before   string
	progress Progress

	mu       sync.Mutex
	names    []string
	finished map[string]ledger.Mark // the entry as of which a sale is over, by ledger
	left     []string
}

func (f *finder) find(ctx context.Context, listings []catalogue.Listing) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(ledgersAtOnce)
	for _, listing := range listings {
		if !listing.Restoring {
			group.Go(func() error { return f.consider(ctx, listing) })
		}
	}
	err := group.Wait()
	slices.Sort(f.left)
	return err
}

// consider replays only a sale that is old enough. An archived one has a ledger
// only if its archiving was interrupted.
func (f *finder) consider(ctx context.Context, listing catalogue.Listing) error {
	day, err := f.dayOf(ctx, listing)
	if err == nil && (day == "" || day >= f.before) {
		return nil
	}
	var s *sale.Sale
	var head ledger.Mark
	if err == nil {
		s, head, err = load(ctx, f.store, listing, nil)
	}
	if err == nil {
		err = checkFinished(listing, s)
	} else if !errors.Is(err, ledger.ErrDamaged) && !errors.Is(err, ledger.ErrDiverged) {
		return err
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.progress.report(listing.Name, Replayed, head.Position, head.Position); err != nil {
		f.left = append(f.left, err.Error())
	} else {
		f.names, f.finished[listing.Ledger()] = append(f.names, listing.Name), head
	}
	return nil
}

// unchanged returns the saved sales that are still as they were found. Writing a
// large file takes long enough for a sale to be reopened, and the catalogue's
// mark cannot be taken back.
func (f *finder) unchanged(ctx context.Context, saved []Sale) (same []Sale, err error) {
	for _, s := range saved {
		head, err := f.store.Head(ctx, s.Ledger())
		if err != nil {
			return nil, err
		}
		if head == s.Head && head == f.finished[s.Ledger()] {
			same = append(same, s)
		} else {
			f.left = append(f.left, fmt.Sprintf("sale %q changed while it was being saved", s.Name))
		}
	}
	return same, nil
}

// dayOf returns the day by which a sale is archived, or "" if it has none.
func (f *finder) dayOf(ctx context.Context, listing catalogue.Listing) (string, error) {
	var times struct {
		Date     string `json:"date"`
		ClosesAt string `json:"closes_at"`
	}
	last := json.RawMessage("{}")
	for page, err := range ledger.Pages(ctx, f.store, listing.Ledger(), ledger.Mark{}) {
		if err != nil {
			return "", err
		}
		for _, e := range page.Entries {
			if definition, err := new(sale.Skim).Add(e.Payload); err != nil {
				return "", fmt.Errorf("sale %q: %w", listing.Name, err)
			} else if definition != nil {
				last = definition
			}
		}
	}
	if err := json.Unmarshal(last, &times); err != nil || times.Date != "" {
		return times.Date, err
	}
	return times.ClosesAt[:min(len(times.ClosesAt), len(time.DateOnly))], nil
}

// removeAll is remove for many sales, and returns those that are gone.
func removeAll(ctx context.Context, store ledger.Store, sales *catalogue.Catalogue, saved []Sale) (removed []Sale, err error) {
	listings, writes, gone := make([]catalogue.Listing, len(saved)), make([]ledger.Write, len(saved)), map[string]bool{}
	for i, s := range saved {
		listings[i], writes[i] = s.Listing, ledger.Write{Ledger: s.Ledger(), After: s.Head, Remove: true}
	}
	if err := sales.Archive(ctx, listings...); err != nil {
		return nil, err
	}
	for commits := ledger.Group(store, writes); len(commits) > 0; commits = commits[1:] {
		switch _, failure := store.Commit(ctx, commits[0]...); {
		case failure == nil:
			for _, w := range commits[0] {
				gone[w.Ledger] = true
			}
		case !errors.Is(failure, ledger.ErrConflict):
			err, commits = errors.Join(err, failure), commits[:1] // and no more are tried
		case len(commits[0]) > 1: // a late refund must not keep the others
			commits = slices.AppendSeq(commits, slices.Chunk(commits[0], 1))
		default:
			err = errors.Join(err, failure)
		}
	}
	return slices.DeleteFunc(saved, func(s Sale) bool { return !gone[s.Ledger()] }), err
}
