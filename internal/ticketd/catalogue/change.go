package catalogue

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

// Enter returns a sale's listing, and gives it the next number if it has none.
func (c *Catalogue) Enter(ctx context.Context, name string) (Listing, error) {
	listings, err := c.EnterAll(ctx, []string{name})
	if err != nil {
		return Listing{}, err
	}
	return listings[0], nil
}

// EnterAll is Enter for many distinct names, with a commit for each thousand.
func (c *Catalogue) EnterAll(ctx context.Context, names []string) ([]Listing, error) {
	sales := make([]Listing, len(names))
	for i, name := range names {
		sales[i].Name = name
	}
	return c.change(ctx, sales, func(l, current Listing, next int) (Listing, error) {
		return cmp.Or(current, Listing{Name: l.Name, Number: next}), nil
	})
}

// Reserve keeps a name and a number for a sale whose ledger is being restored.
// Replicas refuse the sale with SaleRestoring until Register. Reserve may be
// repeated until then, and refuses with SaleExists what another sale has.
func (c *Catalogue) Reserve(ctx context.Context, name string, number int) error {
	return c.ReserveAll(ctx, Listing{Name: name, Number: number})
}

// ReserveAll is Reserve for distinct sales.
func (c *Catalogue) ReserveAll(ctx context.Context, sales ...Listing) error {
	_, err := c.change(ctx, sales, func(given, current Listing, _ int) (Listing, error) {
		l := Listing{Name: given.Name, Number: given.Number, Restoring: true}
		if current.Number != 0 && current != l {
			return l, nameTaken(current)
		}
		return l, nil
	})
	return err
}

// Suspend is ReserveAll for sales that are on sale.
func (c *Catalogue) Suspend(ctx context.Context, sales ...Listing) error {
	return c.mark(ctx, sales, Listing{Restoring: true})
}

// Register puts a sale on sale after a restore, or after an archiving that was given
// up. It may be repeated, and refuses with SaleExists a name or number that another sale has.
func (c *Catalogue) Register(ctx context.Context, name string, number int) error {
	return c.RegisterAll(ctx, Listing{Name: name, Number: number})
}

// RegisterAll is Register for distinct sales.
func (c *Catalogue) RegisterAll(ctx context.Context, sales ...Listing) error {
	return c.mark(ctx, sales, Listing{})
}

// BeginArchiving marks distinct sales, so that their ledgers may be removed.
// Replicas refuse them with SaleArchived from then on, unless Register follows.
func (c *Catalogue) BeginArchiving(ctx context.Context, sales ...Listing) error {
	return c.mark(ctx, sales, Listing{Archived: true, Archiving: true})
}

// Archive marks distinct sales as archived for good.
func (c *Catalogue) Archive(ctx context.Context, sales ...Listing) error {
	return c.mark(ctx, sales, Listing{Archived: true})
}

// Delete frees a sale's name, so that its ledger may be removed, and retires its
// number, which need not be listed. It may be repeated.
func (c *Catalogue) Delete(ctx context.Context, l Listing) error {
	return c.mark(ctx, []Listing{l}, Listing{Deleted: true, Seal: l.Seal})
}

// mark gives sales the state of a listing that has no name.
func (c *Catalogue) mark(ctx context.Context, sales []Listing, state Listing) error {
	_, err := c.change(ctx, sales, func(l, current Listing, _ int) (Listing, error) {
		if state.Name, state.Number = l.Name, l.Number; state.Archiving && current.Archived && current.Number == l.Number {
			return current, nil
		}
		return state, nil
	})
	return err
}

// A wish derives a sale's listing from the one that was given, its current one,
// which may be zero, and the next free number.
type wish func(given, current Listing, next int) (Listing, error)

const listingsPerEntry = 1024

func (c *Catalogue) change(ctx context.Context, sales []Listing, want wish) (listings []Listing, err error) {
	for _, l := range sales {
		if err := CheckName(l.Name); err != nil {
			return nil, err
		}
	}
	select {
	case c.writer <- struct{}{}:
		defer func() { <-c.writer }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	for some := range slices.Chunk(sales, listingsPerEntry) {
		var changed []Listing
		for err = ledger.ErrConflict; errors.Is(err, ledger.ErrConflict); {
			changed, err = c.tryChange(ctx, some, want)
		}
		if err != nil {
			return nil, err
		}
		listings = append(listings, changed...)
	}
	return listings, nil
}

func (c *Catalogue) tryChange(ctx context.Context, sales []Listing, want wish) ([]Listing, error) {
	if err := c.Refresh(ctx); err != nil {
		return nil, err
	}
	head, listings, news, err := c.decide(sales, want)
	if err == nil && len(news) > 0 {
		err = c.follower.Append(ctx, head, encodeListings(news), time.Time{})
	}
	return listings, err
}

func (c *Catalogue) decide(sales []Listing, want wish) (head ledger.Mark, listings, news []Listing, err error) {
	c.follower.State.RLock()
	defer c.follower.State.RUnlock()
	highest := c.highest
	for _, given := range sales {
		current := c.named(given.Name)
		l, err := want(given, current, highest+1)
		if listings = append(listings, l); err == nil && (l == current || l.Deleted && c.retired[l.Number].Name == l.Name) {
			continue
		}
		if err := cmp.Or(err, c.admits(current, l)); err != nil {
			return head, nil, nil, err
		}
		news, highest = append(news, l), max(highest, l.Number)
	}
	return c.Head(), listings, news, nil
}

func nameTaken(by Listing) error {
	return sale.Refusal{Code: SaleExists, Detail: fmt.Sprintf("the name %q belongs to sale number %d", by.Name, by.Number)}
}
