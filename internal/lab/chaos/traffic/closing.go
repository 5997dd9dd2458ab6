package traffic

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	"github.com/ticketlock/ticketlock/internal/lab/chaos/history"
	"github.com/ticketlock/ticketlock/internal/lab/rig"
	"github.com/ticketlock/ticketlock/internal/testbed/cluster"
	"github.com/ticketlock/ticketlock/internal/ticketd/audit"
	"github.com/ticketlock/ticketlock/internal/ticketd/ledger"
	"github.com/ticketlock/ticketlock/internal/ticketd/ledger/stores"
)

// RecordClosing records how the ledger in the store at url, and the replicas that
// still trust it, see the sale. It reads all that was sold, and tries until ctx ends.
func (c *Crowd) RecordClosing(ctx context.Context, url string) error {
	return cluster.Repeat(ctx, func(ctx context.Context) error {
		store, err := stores.Open(ctx, url, stores.Options{})
		if err != nil {
			return err
		}
		defer store.Close()
		closing, err := c.closing(ctx, store)
		if err == nil {
			c.journal.Record(history.Event{Closing: closing})
		}
		return err
	})
}

func (c *Crowd) closing(ctx context.Context, store ledger.Store) (*history.Closing, error) {
	catalogue, err := audit.Catalogue(ctx, store)
	if err != nil {
		return nil, err
	}
	listing, found := catalogue.Lookup(sale)
	rushListing, rushFound := catalogue.Lookup(rushSale)
	if !found || !rushFound {
		return nil, errors.New("the catalogue has lost a sale")
	}
	rush, err := audit.Sale(ctx, store, rushListing, nil)
	if err != nil {
		return nil, err
	}
	report, err := audit.Sale(ctx, store, listing, nil)
	if err != nil {
		return nil, err
	}
	closing := closingOf(report, append(catalogue.Findings, rush.Findings...))
	if err := closeTrips(ctx, store, catalogue, closing); err != nil {
		return nil, err
	}
	if !report.Clean() {
		return closing, nil // replicas may be unable to count such a ledger
	}
	if closing.Counts, err = c.counts(ctx); err != nil {
		return nil, err
	}
	if len(closing.Findings) == 0 {
		if closing.Findings, err = c.compareFeed(ctx, store, catalogue); err != nil {
			return nil, err
		}
	}
	head, err := store.Head(ctx, listing.Ledger())
	if err == nil && head.Position != report.Entries {
		err = errors.New("the ledger grew while the replicas counted")
	}
	return closing, err
}

func closingOf(report *audit.Report, more []audit.Finding) *history.Closing {
	closing := &history.Closing{Hold: holdFor, Stock: map[string]int{"seated": seated, "standing": standing}}
	for _, finding := range append(more, report.Findings...) {
		closing.Findings = append(closing.Findings, finding.String())
	}
	for o := range report.All() {
		closing.Orders = append(closing.Orders, history.Order{
			Number: o.Number, Key: o.Buyer, State: o.State, Class: o.Class, From: o.From, To: o.To, Quantity: o.Quantity,
		})
	}
	return closing
}

func (c *Crowd) counts(ctx context.Context) (counts []history.Count, err error) {
	for _, replica := range c.replicas {
		for leg := 0; leg < len(stops)-1 && !c.Refusing(replica.Name()); leg++ {
			var availability struct{ Classes []rig.Stock }
			path := fmt.Sprintf("%s?from=%c&to=%c", rig.AvailabilityPath(sale), stops[leg], stops[leg+1])
			if err := replica.Call(ctx, rig.Request{Method: http.MethodGet, Path: path}, &availability); err != nil {
				return nil, err
			}
			for _, class := range availability.Classes {
				counts = append(counts, history.Count{Replica: replica.Name(), Class: class.Name, Leg: leg, Available: class.Available})
			}
		}
	}
	return counts, nil
}
