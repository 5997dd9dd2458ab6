// Package catalogue gives sales their numbers, in a ledger of its own.
//
// Writers are rare, so they take no lock, and try again after a conflict.
package catalogue

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/ticketlock/ticketlock/internal/ticketd/follow"
	"github.com/ticketlock/ticketlock/internal/ticketd/ledger"
	"github.com/ticketlock/ticketlock/internal/ticketd/sale"
)

// Ledger is the name of the catalogue's ledger.
const Ledger = "catalogue"

// A Catalogue is a copy in memory of a store's list of sales. Methods that take
// a context read the store first; the others answer as of the last read. It is
// safe for concurrent use.
type Catalogue struct {
	follower *follow.Follower
	writer   chan struct{} // has one slot, so that a replica does not race itself

	// These are guarded by follower.State.
	byName   map[string]Listing
	byNumber map[int]string
	highest  int
	names    []string // sorted only when a page is wanted, so that loading takes linear time
	unsorted bool
}

// Open returns a store's catalogue, which it has not read yet.
func Open(store ledger.Store) *Catalogue { return OpenWithTimeout(store, follow.DefaultTimeout) }

// OpenWithTimeout is like Open, with a limit on the wait for each answer of the store.
func OpenWithTimeout(store ledger.Store, timeout time.Duration) *Catalogue {
	c := &Catalogue{writer: make(chan struct{}, 1), byName: map[string]Listing{}, byNumber: map[int]string{}}
	c.follower = follow.New(store, Ledger, timeout, c.apply)
	return c
}

func (c *Catalogue) apply(payload []byte) error {
	l, err := decodeListing(payload)
	if err != nil {
		return err
	}
	if err := c.admits(l); err != nil {
		return errors.New(err.Error()) // not wrapped: a Refusal would blame the reader
	}
	if _, known := c.byName[l.Name]; !known {
		c.names, c.unsorted = append(c.names, l.Name), true
	}
	c.byName[l.Name], c.byNumber[l.Number], c.highest = l, l.Name, max(c.highest, l.Number)
	return nil
}

// admits says why l cannot be the next entry, or returns nil.
func (c *Catalogue) admits(l Listing) error {
	before, named := c.byName[l.Name]
	other, numbered := c.byNumber[l.Number]
	switch {
	case l.Archived && !named:
		return sale.NotFound(l.Name)
	case l.Number < 1 || l.Number > sale.MaxSaleNumber:
		return sale.Refusal{Code: sale.Invalid, Detail: fmt.Sprintf("a sale's number must be from 1 to %d", sale.MaxSaleNumber)}
	case before.Number == l.Number && (l.Archived || before.Restoring):
		return nil
	case named:
		return sale.Refusal{Code: SaleExists, Detail: fmt.Sprintf("the name %q belongs to sale number %d", l.Name, before.Number)}
	case numbered:
		return sale.Refusal{Code: SaleExists, Detail: fmt.Sprintf("number %d belongs to sale %q", l.Number, other)}
	}
	return nil
}

// Refresh reads what the catalogue's ledger has gained.
func (c *Catalogue) Refresh(ctx context.Context) error { return c.follower.CatchUp(ctx) }

// Head returns the last entry that has been read.
func (c *Catalogue) Head() ledger.Mark { return c.follower.Head() }

// Named returns the sale that has a name.
func (c *Catalogue) Named(name string) (Listing, bool) {
	c.follower.State.RLock()
	defer c.follower.State.RUnlock()
	listing, ok := c.byName[name]
	return listing, ok
}

// Numbered returns the sale that has a number.
func (c *Catalogue) Numbered(number int) (Listing, bool) {
	c.follower.State.RLock()
	defer c.follower.State.RUnlock()
	listing, ok := c.byName[c.byNumber[number]]
	return listing, ok
}

// Page lists the first limit sales whose names sort after the given one.
func (c *Catalogue) Page(after string, limit int) []Listing {
	c.follower.State.Lock()
	defer c.follower.State.Unlock()
	if c.unsorted {
		slices.Sort(c.names)
		c.unsorted = false
	}
	start, found := slices.BinarySearch(c.names, after)
	if found {
		start++
	}
	listings := make([]Listing, min(limit, len(c.names)-start))
	for i := range listings {
		listings[i] = c.byName[c.names[start+i]]
	}
	return listings
}

// Lookup returns a sale's listing as the store has it now.
func (c *Catalogue) Lookup(ctx context.Context, name string) (Listing, error) {
	if err := c.Refresh(ctx); err != nil {
		return Listing{}, err
	}
	listing, ok := c.Named(name)
	if !ok {
		return Listing{}, sale.NotFound(name)
	}
	return listing, nil
}

// Sales is Page, as the store has it now.
func (c *Catalogue) Sales(ctx context.Context, after string, limit int) ([]Listing, error) {
	if err := c.Refresh(ctx); err != nil {
		return nil, err
	}
	return c.Page(after, limit), nil
}

// Enter returns a sale's listing, and gives it the next number if it has none.
func (c *Catalogue) Enter(ctx context.Context, name string) (Listing, error) {
	return c.change(ctx, name, func(current Listing) Listing {
		return cmp.Or(current, Listing{Name: name, Number: c.highest + 1})
	})
}

// Reserve keeps a name and a number for a sale whose ledger is being restored.
// Replicas refuse the sale with SaleRestoring until Register. Reserve may be
// repeated until then, and refuses with SaleExists what another sale has.
func (c *Catalogue) Reserve(ctx context.Context, name string, number int) error {
	_, err := c.change(ctx, name, func(Listing) Listing { return Listing{Name: name, Number: number, Restoring: true} })
	return err
}

// Register puts on sale a ledger that came from elsewhere. It may be repeated,
// and refuses with SaleExists a name or number that another sale has.
func (c *Catalogue) Register(ctx context.Context, name string, number int) error {
	_, err := c.change(ctx, name, func(Listing) Listing { return Listing{Name: name, Number: number} })
	return err
}

// Archive marks a sale as archived, so that its ledger may be removed. Replicas
// refuse it with SaleArchived from then on.
func (c *Catalogue) Archive(ctx context.Context, name string) error {
	_, err := c.change(ctx, name, func(current Listing) Listing {
		return Listing{Name: name, Number: current.Number, Archived: true}
	})
	return err
}

// change gives a name the listing that want derives from its current one.
func (c *Catalogue) change(ctx context.Context, name string, want func(current Listing) Listing) (Listing, error) {
	if err := CheckName(name); err != nil {
		return Listing{}, err
	}
	select {
	case c.writer <- struct{}{}:
		defer func() { <-c.writer }()
	case <-ctx.Done():
		return Listing{}, ctx.Err()
	}
	for {
		if err := c.Refresh(ctx); err != nil {
			return Listing{}, err
		}
		c.follower.State.RLock()
		current, head := c.byName[name], c.Head()
		listing := want(current)
		err := c.admits(listing)
		c.follower.State.RUnlock()
		if listing == current {
			return listing, nil
		}
		if err == nil {
			err = c.follower.Append(ctx, head, encodeListing(listing), time.Time{})
		}
		if !errors.Is(err, ledger.ErrConflict) {
			return listing, err
		}
	}
}
