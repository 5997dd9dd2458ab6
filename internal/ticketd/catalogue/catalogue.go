// Package catalogue gives sales their numbers, in a ledger of its own.
//
// Writers are rare, so they take no lock, and try again after a conflict.
package catalogue

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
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
	byName    map[string]Listing // but for those on the shelf
	byNumber  map[int]string
	shelf     shelf
	withdrawn []Listing       // see Withdrawn
	retired   map[int]Listing // the deleted sales
	highest   int
	names     []string // those of byName, sorted; nil after a change, until a page is wanted
	broken    error    // of an entry that was applied in part
}

// Open returns a store's catalogue, which it has not read yet.
func Open(store ledger.Store) *Catalogue { return OpenWithTimeout(store, follow.DefaultTimeout) }

// OpenWithTimeout is like Open, with a limit on the wait for each answer of the store.
func OpenWithTimeout(store ledger.Store, timeout time.Duration) *Catalogue {
	c := &Catalogue{writer: make(chan struct{}, 1), byName: map[string]Listing{}, byNumber: map[int]string{}, retired: map[int]Listing{}}
	c.follower = follow.New(store, Ledger, timeout, c.apply)
	return c
}

func (c *Catalogue) apply(payload []byte) error {
	listings, err := decodeListings(payload)
	if err != nil || c.broken != nil {
		return cmp.Or(c.broken, err)
	}
	for _, l := range listings {
		before := c.named(l.Name)
		if err := c.admits(before, l); err != nil {
			c.broken = errors.New(err.Error()) // not wrapped: a Refusal would blame the reader
			return c.broken
		}
		c.put(before, l)
	}
	return nil
}

// put takes in a listing, given the one that its name had.
func (c *Catalogue) put(before, l Listing) {
	c.highest = max(c.highest, l.Number)
	if l.Deleted || l.Restoring && before.Number != 0 {
		c.withdrawn = append(c.withdrawn, l)
	}
	switch {
	case l == before:
	case l.Deleted:
		c.retired[l.Number] = l
		c.leaveStore(l)
	case l.kind() == kindArchived && (before.Archiving || before.Restoring):
		// Only then is its ledger known to be gone. Format 1 marked a sale before it removed that.
		c.shelf.add(l)
		c.leaveStore(l)
	default:
		if c.byName[l.Name] = l; before.Number == 0 {
			c.byNumber[l.Number], c.names = l.Name, nil
		}
	}
}

// leaveStore takes a sale out of those that InStore lists, if it is among them.
func (c *Catalogue) leaveStore(l Listing) {
	if c.byName[l.Name].Number == l.Number {
		delete(c.byName, l.Name)
		delete(c.byNumber, l.Number)
		c.names = nil
	}
}

// admits says why l cannot follow the listing that its name has, or returns nil.
func (c *Catalogue) admits(before, l Listing) error {
	taken := func(format string, args ...any) error {
		return sale.Refusal{Code: SaleExists, Detail: fmt.Sprintf(format, args...)}
	}
	switch {
	case c.retired[l.Number].Deleted:
		return taken("number %d belongs to a sale that was deleted", l.Number)
	case l.Archived && before.Number == 0:
		return sale.NotFound(l.Name)
	case l.Number < 1 || l.Number > sale.MaxSaleNumber:
		return sale.Refusal{Code: sale.Invalid, Detail: fmt.Sprintf("a sale's number must be from 1 to %d", sale.MaxSaleNumber)}
	case before.Number == l.Number && mayFollow(before, l):
		return nil
	}
	switch other := c.numbered(l.Number); {
	case l.Deleted && other.Number == 0: // a restore keeps the number from being used again
		return nil
	case before.Number != 0:
		return nameTaken(before)
	case other.Number != 0:
		return taken("number %d belongs to sale %q", l.Number, other.Name)
	}
	return nil
}

// mayFollow reports whether one sale can go from one listing to another.
func mayFollow(before, l Listing) bool {
	switch l.kind() {
	case kindListed:
		return before.Restoring || before.Archiving
	case kindArchiving:
		return before.kind() == kindListed
	case kindArchived:
		return true
	}
	return !before.Archived
}

// named and numbered return the zero Listing for a sale that there is not. The caller holds State.
func (c *Catalogue) named(name string) Listing {
	l, found := c.byName[name]
	if !found {
		_, l = c.shelf.find(name)
	}
	return l
}

func (c *Catalogue) numbered(number int) Listing {
	if name, found := c.byNumber[number]; found {
		return c.byName[name]
	}
	return c.shelf.numbered(number)
}

// Refresh reads what the catalogue's ledger has gained.
func (c *Catalogue) Refresh(ctx context.Context) error { return c.follower.CatchUp(ctx) }

// Head returns the last entry that has been read.
func (c *Catalogue) Head() ledger.Mark { return c.follower.Head() }

// Named returns the sale that has a name.
func (c *Catalogue) Named(name string) (Listing, bool) {
	c.follower.State.RLock()
	defer c.follower.State.RUnlock()
	listing := c.named(name)
	return listing, listing.Number != 0
}

// Numbered returns the sale that has a number.
func (c *Catalogue) Numbered(number int) (Listing, bool) {
	c.follower.State.RLock()
	defer c.follower.State.RUnlock()
	listing := c.numbered(number)
	return listing, listing.Number != 0
}

// OfLedger returns the sale that a ledger belongs to, even one that was deleted.
func (c *Catalogue) OfLedger(name string) (Listing, bool) {
	digits, _, _ := strings.Cut(strings.TrimPrefix(name, "sale/"), "/")
	number, _ := strconv.Atoi(digits)
	c.follower.State.RLock()
	defer c.follower.State.RUnlock()
	listing := cmp.Or(c.retired[number], c.numbered(number))
	if listing.Ledger() != name {
		return Listing{}, false
	}
	return listing, true
}

// Withdrawn returns, earliest first, a listing for each time that a sale was
// deleted, or taken off sale for a restore. The list only ever grows. Do not modify it.
func (c *Catalogue) Withdrawn() []Listing {
	c.follower.State.RLock()
	defer c.follower.State.RUnlock()
	return slices.Clip(c.withdrawn)
}

// Deleted returns the sales that were deleted, earliest first.
func (c *Catalogue) Deleted() []Listing {
	return slices.DeleteFunc(slices.Clone(c.Withdrawn()), func(l Listing) bool { return !l.Deleted })
}

// Suspended returns the sales that were on sale until a restore began, which has not finished.
func (c *Catalogue) Suspended() []Listing {
	found := map[Listing]bool{}
	for _, l := range c.Withdrawn() {
		if now, _ := c.Named(l.Name); now == l {
			found[l] = true
		}
	}
	return slices.Collect(maps.Keys(found))
}

// InStore lists by name the sales that may have a ledger. Its cost does not depend
// on how many are on the shelf.
func (c *Catalogue) InStore() []Listing {
	c.follower.State.Lock()
	defer c.follower.State.Unlock()
	return c.pageInStore("", math.MaxInt)
}

func (c *Catalogue) pageInStore(after string, limit int) []Listing {
	if c.names == nil {
		c.names = slices.Sorted(maps.Keys(c.byName))
	}
	return pageOf(c.names, c.named, after, limit)
}

// Page lists the first limit sales, archived or not, whose names sort after the given one.
func (c *Catalogue) Page(after string, limit int) []Listing {
	c.follower.State.Lock()
	inStore, archived := c.pageInStore(after, limit), c.shelf.page(after, limit)
	c.follower.State.Unlock()
	listings := make([]Listing, min(limit, len(inStore)+len(archived)))
	for i := range listings {
		if len(archived) == 0 || len(inStore) > 0 && inStore[0].Name < archived[0].Name {
			listings[i], inStore = inStore[0], inStore[1:]
		} else {
			listings[i], archived = archived[0], archived[1:]
		}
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
