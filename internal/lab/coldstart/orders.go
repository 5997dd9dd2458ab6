package coldstart

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/ticketlock/ticketlock/internal/ticketd/catalogue"
	"github.com/ticketlock/ticketlock/internal/ticketd/ledger"
	"github.com/ticketlock/ticketlock/internal/ticketd/ledger/stores"
	"github.com/ticketlock/ticketlock/internal/ticketd/sale"
)

// writeOrders adds confirmed orders straight to the ledgers, which is far quicker
// than selling them.
func (r *run) writeOrders(ctx context.Context) error {
	const salesAtOnce, largeBatch = 64, 500
	store, err := stores.Open(ctx, r.store, stores.Options{})
	if err != nil {
		return err
	}
	defer store.Close()
	listings, err := catalogue.Open(store).Sales(ctx, "", math.MaxInt)
	if err != nil {
		return err
	}
	trains := len(listings) - 1
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(salesAtOnce)
	for _, listing := range listings {
		orders, batch := (r.Orders+trains-1)/trains, r.Batch
		if listing.Name == largeSale {
			orders, batch = r.Large, largeBatch
		}
		group.Go(func() error { return fill(ctx, store, listing, orders, batch) })
	}
	return group.Wait()
}

func fill(ctx context.Context, store ledger.Store, listing catalogue.Listing, orders, batch int) error {
	const entriesInCommit = 100
	page, err := store.Read(ctx, listing.Ledger(), ledger.Mark{}, 1) // a new sale has one entry
	if err != nil {
		return err
	}
	s := sale.New(listing.Name, listing.Number)
	if err := s.Apply(page.Entries[0].Payload); err != nil {
		return err
	}
	var entries []ledger.Entry
	for random := rand.New(rand.NewPCG(uint64(listing.Number), 0)); s.Len() < orders; {
		payload, err := sell(s, random, min(batch, orders-s.Len()))
		if err != nil {
			return fmt.Errorf("sell from %s: %w", listing.Name, err)
		}
		entries = append(entries, ledger.Entry{ID: ledger.NewID(), Payload: payload})
	}
	head := page.Last()
	for entries := range slices.Chunk(entries, entriesInCommit) {
		write := ledger.Write{Ledger: listing.Ledger(), After: head, Entries: entries}
		if err := store.Commit(ctx, write); err != nil {
			return err
		}
		head = write.Last()
	}
	return nil
}

// sell applies and returns an entry with up to so many orders, each for a random journey.
func sell(s *sale.Sale, random *rand.Rand, orders int) ([]byte, error) {
	d, batch := s.Definition(), s.Begin(time.Now())
	for ; orders > 0 && !batch.Full(); orders-- {
		buyer := fmt.Sprint("buyer-", s.Len())
		p := &sale.Purchase{Buyer: buyer, Key: buyer, Class: d.Classes[len(d.Classes)-1].Name}
		if len(d.Stops) > 0 {
			if first := random.IntN(len(d.Stops) - 1); !d.Stops[first].NoPickup {
				p.From, _ = d.JourneyNames(first, len(d.Stops)-1)
			}
		}
		held, err := batch.Decide(p)
		if err != nil {
			return nil, err
		}
		number, _ := sale.ParseNumber(held.Order.Number) // it is the sale's own
		if _, err := batch.Decide(sale.Confirm{Order: number}); err != nil {
			return nil, err
		}
	}
	entry, _ := batch.End() // confirmed orders leave no deadline
	return entry, s.Apply(entry)
}
