package witness

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/ticketlock/ticketlock/internal/ticketd/catalogue"
	"github.com/ticketlock/ticketlock/internal/ticketd/ledger"
)

// callsAtOnce is high because a store sends the calls that wait together in one round trip.
const callsAtOnce = 512

// An inspector compares records with a store.
type inspector struct {
	store     ledger.Store
	timeout   time.Duration // for each answer of the store
	catalogue *catalogue.Catalogue
}

// A survey is the result of comparing a whole store with some records.
type survey struct {
	inspector
	origin string
	heads  map[string]head // of the store's sales
	losses *losses

	missing map[string]head // what the store lacks
	// unreported is the part of missing that is known to be this store's own, and
	// that the ledger of losses does not have yet.
	unreported map[string]head
}

// survey reads the store, and compares it with the losses that have been reported.
func (in inspector) survey(ctx context.Context) (s *survey, err error) {
	s = &survey{inspector: in, losses: followLosses(in.store, in.timeout), missing: map[string]head{}, unreported: map[string]head{}}
	if err := s.losses.CatchUp(ctx); err != nil {
		return s, err
	}
	if s.heads, err = in.readHeads(ctx); err != nil {
		return s, err
	}
	if s.origin, err = in.readOrigin(ctx, firstLedger(s.heads)); err != nil {
		return s, err
	}
	for _, report := range s.losses.reports {
		if err := s.compareHeads(ctx, report, false); err != nil {
			return s, err
		}
	}
	return s, nil
}

// compare adds to the survey what the store lacks of some records.
func (s *survey) compare(ctx context.Context, records []record) error {
	for _, r := range records {
		if r.voidedBy(s.losses.acceptance) {
			continue
		}
		// A replica that is pointed at the wrong store must not stop that store's own replicas.
		if err := s.compareHeads(ctx, r.Heads, s.origin != "" && r.Origin == s.origin); err != nil {
			return err
		}
	}
	return nil
}

func (s *survey) compareHeads(ctx context.Context, heads map[string]head, toReport bool) error {
	heads = maps.Clone(heads)
	maps.DeleteFunc(heads, func(name string, h head) bool {
		return h == s.heads[name] || h.Position <= s.missing[name].Position
	})
	missing, err := s.findMissing(ctx, heads)
	maps.Copy(s.missing, missing)
	if toReport {
		maps.Copy(s.unreported, missing)
	}
	return err
}

// keepDamaged adds to heads what the records know of sales whose last entry could
// not be read. Were that forgotten, such a ledger could be mended with an older copy unnoticed.
func (s *survey) keepDamaged(records []record, heads map[string]head) {
	for _, r := range records {
		for ledger, h := range r.Heads {
			if h.Position <= heads[ledger].Position || r.voidedBy(s.losses.acceptance) {
				continue
			}
			if listing, listed := s.catalogue.OfLedger(ledger); listed && !listing.Archived && !listing.Deleted {
				heads[ledger] = h
			}
		}
	}
}

// loss returns a *Loss, or nil if nothing is missing.
func (s *survey) loss() error {
	if len(s.missing) == 0 {
		return nil
	}
	loss := &Loss{}
	for _, ledger := range slices.Sorted(maps.Keys(s.missing)) {
		name, _ := catalogue.SaleOfLedger(ledger)
		loss.Sales = append(loss.Sales, LostSale{Name: name, Had: s.missing[ledger].Position, Has: s.heads[ledger].Position})
	}
	return loss
}

// readHeads returns the last entry of every sale that has one.
func (in inspector) readHeads(ctx context.Context) (map[string]head, error) {
	if err := in.catalogue.Refresh(ctx); err != nil {
		return nil, err
	}
	var names []string
	for _, listing := range in.catalogue.InStore() {
		names = append(names, listing.Ledger())
	}
	return in.collect(ctx, names, func(ctx context.Context, name string) (head, error) {
		mark, err := in.store.Head(ctx, name)
		return head(mark), err
	})
}

// findMissing returns those of the heads that the store lacks, but for archived and deleted sales'.
func (in inspector) findMissing(ctx context.Context, heads map[string]head) (map[string]head, error) {
	missing, err := in.collect(ctx, slices.Collect(maps.Keys(heads)), func(ctx context.Context, name string) (head, error) {
		_, err := in.store.Read(ctx, name, ledger.Mark(heads[name]), 1)
		if errors.Is(err, ledger.ErrDiverged) {
			return heads[name], nil
		}
		return head{}, err
	})
	if err != nil || len(missing) == 0 {
		return nil, err
	}
	// A sale is marked as such before its ledger goes, so this read comes last.
	if err := in.catalogue.Refresh(ctx); err != nil {
		return nil, err
	}
	maps.DeleteFunc(missing, func(ledger string, _ head) bool {
		listing, _ := in.catalogue.OfLedger(ledger)
		return listing.Archived || listing.Deleted
	})
	return missing, nil
}

// collect calls read for many ledgers at once, and returns the heads that are not
// zero. It passes over a damaged ledger, which stops only its own sale.
func (in inspector) collect(ctx context.Context, names []string, read func(context.Context, string) (head, error)) (map[string]head, error) {
	var mu sync.Mutex
	heads := map[string]head{}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(callsAtOnce)
	for _, name := range names {
		group.Go(func() error {
			ctx, cancel := context.WithTimeout(ctx, in.timeout)
			defer cancel()
			h, err := read(ctx, name)
			if err == nil && h.Position > 0 {
				mu.Lock()
				defer mu.Unlock()
				heads[name] = h
			}
			return ignoreDamage(err)
		})
	}
	return heads, group.Wait()
}

// readOrigin returns record.Origin, given the oldest sale's ledger.
func (in inspector) readOrigin(ctx context.Context, name string) (string, error) {
	if name == "" {
		return "", nil
	}
	ctx, cancel := context.WithTimeout(ctx, in.timeout)
	defer cancel()
	page, err := in.store.Read(ctx, name, ledger.Mark{}, 1)
	if err != nil || len(page.Entries) == 0 {
		return "", ignoreDamage(err)
	}
	return idText(page.Entries[0].ID), nil
}

// firstLedger returns the oldest sale's ledger, or "" if there is none. The names
// of ledgers sort by their sales' numbers.
func firstLedger(heads map[string]head) (first string) {
	for name := range heads {
		if first == "" || name < first {
			first = name
		}
	}
	return first
}

func ignoreDamage(err error) error {
	if errors.Is(err, ledger.ErrDamaged) {
		return nil
	}
	return err
}
