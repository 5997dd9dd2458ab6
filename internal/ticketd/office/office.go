// Package office serves the buyers of every sale in one replica.
//
// Commands queue at their sale's desk. The desk takes the sale's lock once for
// a whole batch, reads the ledger's new entries, decides the batch in memory,
// appends one entry on condition that the ledger has not grown, and answers
// once that is durable. The lock gives replicas their turns; the conditional
// append is what keeps a seat from being sold twice.
//
// Reads, refusals and repeats take no lock. They are answered from committed
// state, after a read of the ledger that began after they arrived.
//
// Errors are of two types. A [sale.Refusal] is a final answer. A [*Failure]
// means that no answer could be had.
package office

import (
	"cmp"
	"context"
	"errors"
	"sync"

	"github.com/ticketlock/ticketlock/internal/ticketd/catalogue"
	"github.com/ticketlock/ticketlock/internal/ticketd/ledger"
	"github.com/ticketlock/ticketlock/internal/ticketd/sale"
	"github.com/ticketlock/ticketlock/lock"
)

// An Office is one replica's view of all sales. It is safe for concurrent use,
// and any number of offices may share a store.
type Office struct {
	site      *site
	catalogue *catalogue.Catalogue
	locks     *lock.Client

	mu    sync.RWMutex
	desks map[string]*desk
	// seen keeps the last entry of sales that left memory, so that a store
	// which is put back meanwhile is still noticed.
	seen map[string]ledger.Mark
}

// New opens an office, which expires holds in the background until Close. The
// store and the lock client stay the caller's, to close after the office.
func New(store ledger.Store, locks *lock.Client, options Options) *Office {
	o := &Office{
		site: newSite(store, options), locks: locks,
		desks: map[string]*desk{}, seen: map[string]ledger.Mark{},
	}
	o.catalogue = catalogue.OpenWithTimeout(store, o.site.Patience)
	o.site.spawn(o.keepTime)
	return o
}

// Define creates a sale, or changes it to match the definition.
func (o *Office) Define(ctx context.Context, name string, definition sale.Definition) (sale.Outcome, error) {
	definition, err := definition.Normalize() // before the name is taken for good
	if err != nil {
		return sale.Outcome{}, err
	}
	listing, err := o.catalogue.Enter(ctx, name)
	if err = cmp.Or(o.storeError(ctx, err), listing.Refusal()); err != nil {
		return sale.Outcome{}, err
	}
	return o.Do(ctx, name, sale.Define{Definition: definition})
}

// Do carries out a command on a sale, and returns once the result is durable.
// If ctx ends before the command is decided, it is dropped. It has had no
// effect after any error but a Failure with the code OutcomeUnknown.
func (o *Office) Do(ctx context.Context, name string, c sale.Command) (sale.Outcome, error) {
	out, err := o.do(ctx, name, c)
	o.site.Observer.Answered(c, out, err)
	return out, err
}

func (o *Office) do(ctx context.Context, name string, c sale.Command) (sale.Outcome, error) {
	d, err := o.desk(ctx, name)
	if err != nil {
		return sale.Outcome{}, err
	}
	out, err := d.do(ctx, c)
	return out, o.explain(ctx, name, err)
}

// desk returns a sale's desk, which need not have read the ledger yet.
func (o *Office) desk(ctx context.Context, name string) (*desk, error) {
	o.mu.RLock()
	d := o.desks[name]
	o.mu.RUnlock()
	if d != nil {
		d.touch()
		return d, nil
	}
	listing, err := o.Lookup(ctx, name)
	if err = cmp.Or(err, listing.Refusal()); err != nil {
		return nil, err
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	if d = o.desks[name]; d == nil {
		d = newDesk(o.site, o.locks, listing, o.seen[name])
		d.listed = func() error {
			now, err := o.Lookup(o.site.ctx, listing.Name)
			return cmp.Or(err, now.Refusal())
		}
		o.desks[listing.Name] = d
	}
	return d, nil
}

// explain tells a sale whose ledger is gone because it was archived from one
// whose ledger was lost.
func (o *Office) explain(ctx context.Context, name string, err error) error {
	refusal, _ := errors.AsType[sale.Refusal](err)
	failure, failed := errors.AsType[*Failure](err)
	if refusal.Code != sale.SaleNotFound && (!failed || failure.Code != LedgerDiverged) {
		return err
	}
	if listing, lookupErr := o.Lookup(ctx, name); lookupErr == nil && listing.Archived {
		return listing.Refusal()
	}
	return err
}

// Close fails whatever is still queued, and waits for the goroutines to end. It
// leaves the store open.
func (o *Office) Close() { o.site.Close() }

// Locks returns the lock client, or nil if the lock server has not been reached yet.
func (o *Office) Locks() *lock.Client { return o.locks }

// Lookup returns a sale's listing as the store has it now.
func (o *Office) Lookup(ctx context.Context, name string) (catalogue.Listing, error) {
	listing, err := o.catalogue.Lookup(ctx, name)
	return listing, o.storeError(ctx, err)
}

// Sales lists the first limit sales whose names sort after the given one. It
// loads none of them.
func (o *Office) Sales(ctx context.Context, after string, limit int) ([]catalogue.Listing, error) {
	listings, err := o.catalogue.Sales(ctx, after, limit)
	return listings, o.storeError(ctx, err)
}

// SaleOf returns the name of the sale that an order number leads to.
func (o *Office) SaleOf(ctx context.Context, n sale.Number) (string, error) {
	if listing, ok := o.catalogue.Numbered(n.Sale); ok {
		return listing.Name, nil
	}
	if err := o.catalogue.Refresh(ctx); err != nil {
		return "", o.storeError(ctx, err)
	}
	if listing, ok := o.catalogue.Numbered(n.Sale); ok {
		return listing.Name, nil
	}
	return "", sale.NoOrder(n)
}

func (o *Office) storeError(ctx context.Context, err error) error {
	if _, refused := errors.AsType[sale.Refusal](err); refused || err == nil {
		return err
	}
	return cmp.Or(ctx.Err(), o.site.failure(StoreUnavailable, err))
}
