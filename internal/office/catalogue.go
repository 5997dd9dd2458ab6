package office

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/ticketlock/ticketlock/internal/ledger"
	"github.com/ticketlock/ticketlock/internal/sale"
)

const (
	catalogueLedger  = "catalogue"
	catalogueVersion = 1

	kindNamed    = 1
	kindArchived = 2
)

// A Listing is a sale's record in the catalogue.
type Listing struct {
	Name     string `json:"name"`
	Number   int    `json:"number"`
	Archived bool   `json:"archived,omitempty"`
}

// Ledger returns the name of the sale's ledger.
func (l Listing) Ledger() string { return fmt.Sprintf("sale/%08d/%s", l.Number, l.Name) }

// saleOfLedger is the inverse of Ledger.
func saleOfLedger(name string) string { return name[strings.LastIndexByte(name, '/')+1:] }

var saleName = regexp.MustCompile(`^[\pL\pN][\pL\pM\pN._-]*$`)

const maxSaleName = 128

func checkSaleName(name string) error {
	if len(name) > maxSaleName || !saleName.MatchString(name) {
		return sale.Refusal{Code: sale.Invalid, Field: "sale", Detail: fmt.Sprintf(
			`a sale's name is up to %d bytes of letters, digits, ".", "_" and "-", and begins with a letter or digit`, maxSaleName)}
	}
	return nil
}

// A catalogue gives sales their numbers. Writers are rare, so they take no lock
// and try again after a conflict.
type catalogue struct {
	follower
	writer chan struct{} // has one slot, so that a replica does not race itself

	// These are guarded by follower.state.
	byName  map[string]Listing
	names   map[int]string
	sorted  []string
	highest int
}

func newCatalogue(site *site) *catalogue {
	c := &catalogue{writer: make(chan struct{}, 1), byName: map[string]Listing{}, names: map[int]string{}}
	c.site, c.ledger, c.apply = site, catalogueLedger, c.add
	return c
}

func encodeListing(l Listing) []byte {
	b := []byte{catalogueVersion, kindNamed}
	if l.Archived {
		b[1] = kindArchived
	}
	b = binary.AppendUvarint(binary.AppendUvarint(b, uint64(l.Number)), uint64(len(l.Name)))
	return append(b, l.Name...)
}

func decodeListing(b []byte) (Listing, error) {
	if len(b) > 0 && b[0] > catalogueVersion {
		return Listing{}, fmt.Errorf("%w: version %d", sale.ErrNewerFormat, b[0])
	}
	malformed := errors.New("the entry is malformed")
	if len(b) < 2 || b[0] != catalogueVersion || b[1] != kindNamed && b[1] != kindArchived {
		return Listing{}, malformed
	}
	number, n := binary.Uvarint(b[2:])
	if number < 1 || number > sale.MaxSaleNumber {
		return Listing{}, malformed
	}
	size, m := binary.Uvarint(b[2+n:])
	if size == 0 || size != uint64(len(b[2+n+m:])) {
		return Listing{}, malformed
	}
	return Listing{Name: string(b[2+n+m:]), Number: int(number), Archived: b[1] == kindArchived}, nil
}

func (c *catalogue) add(payload []byte) error {
	l, err := decodeListing(payload)
	if err != nil {
		return err
	}
	if l.Archived && c.names[l.Number] != l.Name {
		return fmt.Errorf("sale %q is archived, but was never listed", l.Name)
	}
	if !l.Archived {
		if err := c.checkUnused(l); err != nil {
			return errors.New(err.Error()) // not wrapped: a Refusal would blame the reader
		}
		at, _ := slices.BinarySearch(c.sorted, l.Name)
		c.sorted = slices.Insert(c.sorted, at, l.Name)
	}
	c.byName[l.Name], c.names[l.Number], c.highest = l, l.Name, max(c.highest, l.Number)
	return nil
}

func (c *catalogue) checkUnused(l Listing) error {
	if other, ok := c.byName[l.Name]; ok {
		return sale.Refusal{Code: SaleExists, Detail: fmt.Sprintf("the name %q belongs to sale number %d", l.Name, other.Number)}
	}
	if other, ok := c.names[l.Number]; ok {
		return sale.Refusal{Code: SaleExists, Detail: fmt.Sprintf("number %d belongs to sale %q", l.Number, other)}
	}
	return nil
}

// find reads the ledger only if lookup misses, since names and numbers never change.
func (c *catalogue) find(ctx context.Context, lookup func(*catalogue) (Listing, bool)) (Listing, bool, error) {
	for synced := false; ; synced = true {
		c.state.RLock()
		listing, ok := lookup(c)
		c.state.RUnlock()
		if ok || synced {
			return listing, ok, nil
		}
		if err := c.sync(ctx); err != nil {
			return Listing{}, false, err
		}
	}
}

func (c *catalogue) named(ctx context.Context, name string) (Listing, error) {
	listing, ok, err := c.find(ctx, func(c *catalogue) (Listing, bool) {
		listing, ok := c.byName[name]
		return listing, ok
	})
	if err == nil && !ok {
		err = sale.NotFound(name)
	}
	return listing, err
}

// enter returns a sale's listing, and gives it the next number if it has none.
func (c *catalogue) enter(ctx context.Context, name string) (Listing, error) {
	if err := checkSaleName(name); err != nil {
		return Listing{}, err
	}
	return c.change(ctx, func() (Listing, error) {
		if listing, ok := c.byName[name]; ok {
			return listing, nil
		}
		return Listing{Name: name, Number: c.highest + 1}, nil
	})
}

// change makes the catalogue hold the listing that decide returns.
func (c *catalogue) change(ctx context.Context, decide func() (Listing, error)) (Listing, error) {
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
		listing, err := decide()
		head, done := c.head, c.byName[listing.Name] == listing
		c.state.RUnlock()
		if err != nil || done {
			return listing, err
		}
		if listing.Number < 1 || listing.Number > sale.MaxSaleNumber {
			return Listing{}, sale.Refusal{Code: sale.Invalid, Detail: fmt.Sprintf("a sale's number must be from 1 to %d", sale.MaxSaleNumber)}
		}
		if err := c.append(head, encodeListing(listing), time.Time{}); !errors.Is(err, ledger.ErrConflict) {
			return listing, err
		}
	}
}

// Lookup returns a sale's listing as the store has it now.
func (o *Office) Lookup(ctx context.Context, name string) (Listing, error) {
	if err := o.catalogue.sync(ctx); err != nil {
		return Listing{}, err
	}
	return o.catalogue.named(ctx, name)
}

// Sales lists the first limit sales whose names sort after the given one. It
// loads none of them.
func (o *Office) Sales(ctx context.Context, after string, limit int) ([]Listing, error) {
	c := o.catalogue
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

// Register lists a sale whose ledger came from elsewhere. It may be repeated,
// and refuses with SaleExists a name or number that another sale has.
func (o *Office) Register(ctx context.Context, name string, number int) error {
	if err := checkSaleName(name); err != nil {
		return err
	}
	c, listing := o.catalogue, Listing{Name: name, Number: number}
	_, err := c.change(ctx, func() (Listing, error) {
		if c.byName[name] == listing {
			return listing, nil
		}
		return listing, c.checkUnused(listing)
	})
	return err
}

// Archive marks a sale as archived, so that its ledger may be removed. From
// then on, replicas refuse it with SaleArchived.
func (o *Office) Archive(ctx context.Context, name string) error {
	_, err := o.catalogue.change(ctx, func() (Listing, error) {
		listing, ok := o.catalogue.byName[name]
		if listing.Archived = true; !ok {
			return Listing{}, sale.NotFound(name)
		}
		return listing, nil
	})
	return err
}
