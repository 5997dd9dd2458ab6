package office

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/ticketlock/ticketlock/internal/ticketd/ledger"
	"github.com/ticketlock/ticketlock/internal/ticketd/sale"
)

const catalogueLedger = "catalogue"

// A Catalogue gives sales their numbers. Writers are rare, so they take no lock
// and try again after a conflict.
type Catalogue struct {
	follower
	writer chan struct{} // has one slot, so that a replica does not race itself

	// These are guarded by follower.state.
	byName  map[string]Listing
	names   map[int]string
	sorted  []string
	highest int
}

// OpenCatalogue opens a store's catalogue alone, for tools that serve no buyers.
func OpenCatalogue(store ledger.Store) *Catalogue { return newCatalogue(newSite(store, Options{})) }

func newCatalogue(site *site) *Catalogue {
	c := &Catalogue{writer: make(chan struct{}, 1), byName: map[string]Listing{}, names: map[int]string{}}
	c.site, c.ledger, c.apply = site, catalogueLedger, c.add
	return c
}

func (c *Catalogue) add(payload []byte) error {
	l, err := decodeListing(payload)
	if err != nil {
		return err
	}
	if err := c.admits(l); err != nil {
		return errors.New(err.Error()) // not wrapped: a Refusal would blame the reader
	}
	if at, found := slices.BinarySearch(c.sorted, l.Name); !found {
		c.sorted = slices.Insert(c.sorted, at, l.Name)
	}
	c.byName[l.Name], c.names[l.Number], c.highest = l, l.Name, max(c.highest, l.Number)
	return nil
}

// admits says why l cannot be the next entry, or returns nil.
func (c *Catalogue) admits(l Listing) error {
	before, named := c.byName[l.Name]
	other, numbered := c.names[l.Number]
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

// find spares itself a read if it knows the sale, since names and numbers never
// change. It returns the zero Listing if there is none.
func (c *Catalogue) find(ctx context.Context, name func() string) (Listing, error) {
	for synced := false; ; synced = true {
		c.state.RLock()
		listing, ok := c.byName[name()]
		c.state.RUnlock()
		if ok && !listing.Restoring || synced {
			return listing, nil
		}
		if err := c.sync(ctx); err != nil {
			return Listing{}, err
		}
	}
}

func (c *Catalogue) named(ctx context.Context, name string) (Listing, error) {
	listing, err := c.find(ctx, func() string { return name })
	if err == nil && listing.Name == "" {
		err = sale.NotFound(name)
	}
	return listing, err
}

// SaleOf returns the name of the sale that an order number leads to.
func (c *Catalogue) SaleOf(ctx context.Context, n sale.Number) (string, error) {
	listing, err := c.find(ctx, func() string { return c.names[n.Sale] })
	if err == nil && listing.Name == "" {
		err = sale.NoOrder(n)
	}
	return listing.Name, err
}

// Lookup returns a sale's listing as the store has it now.
func (c *Catalogue) Lookup(ctx context.Context, name string) (Listing, error) {
	if err := c.sync(ctx); err != nil {
		return Listing{}, err
	}
	return c.named(ctx, name)
}

// Sales lists the first limit sales whose names sort after the given one. It
// loads none of them.
func (c *Catalogue) Sales(ctx context.Context, after string, limit int) ([]Listing, error) {
	if err := c.sync(ctx); err != nil {
		return nil, err
	}
	c.state.RLock()
	defer c.state.RUnlock()
	start, found := slices.BinarySearch(c.sorted, after)
	if found {
		start++
	}
	listings := make([]Listing, min(limit, len(c.sorted)-start))
	for i := range listings {
		listings[i] = c.byName[c.sorted[start+i]]
	}
	return listings, nil
}

// enter returns a sale's listing, and gives it the next number if it has none.
func (c *Catalogue) enter(ctx context.Context, name string) (Listing, error) {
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
// refuse it with SaleArchived once they find the ledger gone, if not before.
func (c *Catalogue) Archive(ctx context.Context, name string) error {
	_, err := c.change(ctx, name, func(current Listing) Listing {
		return Listing{Name: name, Number: current.Number, Archived: true}
	})
	return err
}

// change gives a name the listing that want derives from its current one.
func (c *Catalogue) change(ctx context.Context, name string, want func(current Listing) Listing) (Listing, error) {
	if err := CheckSaleName(name); err != nil {
		return Listing{}, err
	}
	select {
	case c.writer <- struct{}{}:
		defer func() { <-c.writer }()
	case <-ctx.Done():
		return Listing{}, ctx.Err()
	}
	for {
		if err := c.sync(ctx); err != nil {
			return Listing{}, err
		}
		c.state.RLock()
		current, head := c.byName[name], c.head
		listing := want(current)
		err := c.admits(listing)
		c.state.RUnlock()
		if listing == current {
			return listing, nil
		}
		if err == nil {
			err = c.append(head, encodeListing(listing), time.Time{})
		}
		if !errors.Is(err, ledger.ErrConflict) {
			return listing, err
		}
	}
}
