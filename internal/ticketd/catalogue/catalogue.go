// Package catalogue gives sales their numbers, in a ledger of its own.
//
// Writers are rare, so they take no lock, and try again after a conflict.
package catalogue

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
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
	deleted  []Listing      // in the order of their deletion
	retired  map[int]string // the names that those had, by number
	highest  int
	names    []string // sorted and rid of deleted ones only when a page is wanted, so that loading takes linear time
	untidy   bool
}

// Open returns a store's catalogue, which it has not read yet.
func Open(store ledger.Store) *Catalogue { return OpenWithTimeout(store, follow.DefaultTimeout) }

// OpenWithTimeout is like Open, with a limit on the wait for each answer of the store.
func OpenWithTimeout(store ledger.Store, timeout time.Duration) *Catalogue {
	c := &Catalogue{writer: make(chan struct{}, 1), byName: map[string]Listing{}, byNumber: map[int]string{}, retired: map[int]string{}}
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
	if c.highest = max(c.highest, l.Number); l.Deleted {
		c.retire(l)
		return nil
	}
	if _, known := c.byName[l.Name]; !known {
		c.names, c.untidy = append(c.names, l.Name), true
	}
	c.byName[l.Name], c.byNumber[l.Number] = l, l.Name
	return nil
}

func (c *Catalogue) retire(l Listing) {
	c.deleted, c.retired[l.Number] = append(c.deleted, l), l.Name
	if c.byName[l.Name].Number == l.Number {
		delete(c.byName, l.Name)
		delete(c.byNumber, l.Number)
		c.untidy = true
	}
}

// admits says why l cannot be the next entry, or returns nil.
func (c *Catalogue) admits(l Listing) error {
	before, named := c.byName[l.Name]
	other, numbered := c.byNumber[l.Number]
	_, retired := c.retired[l.Number]
	switch {
	case retired:
		return sale.Refusal{Code: SaleExists, Detail: fmt.Sprintf("number %d belongs to a sale that was deleted", l.Number)}
	case l.Archived && !named:
		return sale.NotFound(l.Name)
	case l.Number < 1 || l.Number > sale.MaxSaleNumber:
		return sale.Refusal{Code: sale.Invalid, Detail: fmt.Sprintf("a sale's number must be from 1 to %d", sale.MaxSaleNumber)}
	case before.Number == l.Number && (l.Archived || before.Restoring || l.Deleted && !before.Archived):
		return nil
	case l.Deleted && !numbered: // a restore keeps the number from being used again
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

// OfLedger returns the sale that a ledger belongs to, even one that was deleted.
func (c *Catalogue) OfLedger(name string) (Listing, bool) {
	digits, _, _ := strings.Cut(strings.TrimPrefix(name, "sale/"), "/")
	number, _ := strconv.Atoi(digits)
	c.follower.State.RLock()
	defer c.follower.State.RUnlock()
	listing := c.byName[c.byNumber[number]]
	if was, retired := c.retired[number]; retired {
		listing = Listing{Name: was, Number: number, Deleted: true}
	}
	if listing.Ledger() != name {
		return Listing{}, false
	}
	return listing, true
}

// Deleted returns the sales that were deleted, earliest first. The list only
// ever grows. Do not modify it.
func (c *Catalogue) Deleted() []Listing {
	c.follower.State.RLock()
	defer c.follower.State.RUnlock()
	return slices.Clip(c.deleted)
}

// Page lists the first limit sales whose names sort after the given one.
func (c *Catalogue) Page(after string, limit int) []Listing {
	c.follower.State.Lock()
	defer c.follower.State.Unlock()
	if c.untidy {
		slices.Sort(c.names)
		c.names = slices.DeleteFunc(slices.Compact(c.names), func(name string) bool { return c.byName[name].Number == 0 })
		c.untidy = false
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
