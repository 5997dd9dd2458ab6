package catalogue

import (
	"context"
	"errors"
	"slices"

	"github.com/ticketlock/ticketlock/internal/ticketd/ledger"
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
	return c.change(ctx, names, func(name string, current Listing, next int) Listing {
		if current.Number != 0 {
			return current
		}
		return Listing{Name: name, Number: next}
	})
}

// Reserve keeps a name and a number for a sale whose ledger is being restored.
// Replicas refuse the sale with SaleRestoring until Register. Reserve may be
// repeated until then, and refuses with SaleExists what another sale has.
func (c *Catalogue) Reserve(ctx context.Context, name string, number int) error {
	return c.set(ctx, Listing{Name: name, Number: number, Restoring: true})
}

// Register puts on sale a ledger that came from elsewhere. It may be repeated,
// and refuses with SaleExists a name or number that another sale has.
func (c *Catalogue) Register(ctx context.Context, name string, number int) error {
	return c.set(ctx, Listing{Name: name, Number: number})
}

// Archive marks distinct sales as archived, so that their ledgers may be removed.
// Replicas refuse them with SaleArchived from then on.
func (c *Catalogue) Archive(ctx context.Context, sales ...Listing) error {
	names, numbers := make([]string, len(sales)), make(map[string]int, len(sales))
	for i, l := range sales {
		names[i], numbers[l.Name] = l.Name, l.Number
	}
	_, err := c.change(ctx, names, func(name string, _ Listing, _ int) Listing {
		return Listing{Name: name, Number: numbers[name], Archived: true}
	})
	return err
}

// Delete frees a sale's name, so that its ledger may be removed, and retires its
// number, which need not be listed. It may be repeated.
func (c *Catalogue) Delete(ctx context.Context, name string, number int) error {
	return c.set(ctx, Listing{Name: name, Number: number, Deleted: true})
}

func (c *Catalogue) set(ctx context.Context, l Listing) error {
	_, err := c.change(ctx, []string{l.Name}, func(string, Listing, int) Listing { return l })
	return err
}

// A wish derives a name's listing from its current one, which may be zero, and the next free number.
type wish func(name string, current Listing, next int) Listing

func (c *Catalogue) change(ctx context.Context, names []string, want wish) (listings []Listing, err error) {
	for _, name := range names {
		if err := CheckName(name); err != nil {
			return nil, err
		}
	}
	select {
	case c.writer <- struct{}{}:
		defer func() { <-c.writer }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	for some := range slices.Chunk(names, ledger.MaxEntries) {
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

func (c *Catalogue) tryChange(ctx context.Context, names []string, want wish) ([]Listing, error) {
	if err := c.Refresh(ctx); err != nil {
		return nil, err
	}
	head, listings, entries, err := c.decide(names, want)
	if err == nil && len(entries) > 0 {
		err = c.follower.AppendRun(ctx, head, entries)
	}
	return listings, err
}

func (c *Catalogue) decide(names []string, want wish) (head ledger.Mark, listings []Listing, entries [][]byte, err error) {
	c.follower.State.RLock()
	defer c.follower.State.RUnlock()
	highest := c.highest
	for _, name := range names {
		l := want(name, c.byName[name], highest+1)
		if listings = append(listings, l); l == c.byName[name] || l.Deleted && c.retired[l.Number] == name {
			continue
		}
		if err := c.admits(l); err != nil {
			return head, nil, nil, err
		}
		entries, highest = append(entries, encodeListing(l)), max(highest, l.Number)
	}
	return c.Head(), listings, entries, nil
}
