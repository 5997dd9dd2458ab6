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
	"log/slog"
	"sync"
	"time"

	"github.com/ticketlock/ticketlock/internal/ledger"
	"github.com/ticketlock/ticketlock/internal/sale"
	"github.com/ticketlock/ticketlock/lock"
)

// Options configure an Office. The zero value gives the defaults.
type Options struct {
	// Patience bounds the wait for the lock, and for each answer of the store. Default 4 s.
	Patience time.Duration
	// MaxQueue bounds the commands that wait for one sale. Default 20,000.
	MaxQueue int
	// Now is the clock that stamps entries. Default time.Now.
	Now func() time.Time
	// Log hears when a sale begins to fail, and when it recovers. Default: nobody does.
	Log *slog.Logger
}

// An Office is one replica's view of all sales. It is safe for concurrent use,
// and any number of offices may share a store.
type Office struct {
	*site
	locks     *lock.Client
	catalogue *catalogue
	stop      context.CancelFunc

	mu    sync.RWMutex
	desks map[string]*desk
	// seen keeps the last entry of sales that left memory, so that a store
	// which is put back meanwhile is still noticed.
	seen map[string]ledger.Mark
}

// A site is what all parts of an office share.
type site struct {
	Options
	store ledger.Store
	ctx   context.Context // ends at Close

	spawning sync.Mutex
	workers  sync.WaitGroup
}

// spawn runs work in a goroutine that Close waits for. After Close, when all
// work fails at once, it runs it in the caller's.
func (s *site) spawn(work func()) {
	s.spawning.Lock()
	open := s.ctx.Err() == nil
	if open {
		s.workers.Go(work)
	}
	s.spawning.Unlock()
	if !open {
		work()
	}
}

// New opens an office, which expires holds in the background until Close. The
// store and the lock client stay the caller's, to close after the office.
func New(store ledger.Store, locks *lock.Client, options Options) *Office {
	options.Patience = cmp.Or(options.Patience, 4*time.Second)
	options.MaxQueue = cmp.Or(options.MaxQueue, 20_000)
	options.Log = cmp.Or(options.Log, slog.New(slog.DiscardHandler))
	if options.Now == nil {
		options.Now = time.Now
	}
	ctx, stop := context.WithCancel(context.Background())
	site := &site{Options: options, store: store, ctx: ctx}
	o := &Office{
		site: site, locks: locks, catalogue: newCatalogue(site), stop: stop,
		desks: map[string]*desk{}, seen: map[string]ledger.Mark{},
	}
	o.spawn(o.keepTime)
	return o
}

// Close fails whatever is still queued, and waits for the office's goroutines.
func (o *Office) Close() {
	o.spawning.Lock()
	o.stop()
	o.spawning.Unlock()
	o.workers.Wait()
}

// Ready returns nil if the store answers and the lock client has its lease.
func (o *Office) Ready(ctx context.Context) error {
	if err := o.catalogue.sync(ctx); err != nil {
		return err
	}
	if err := o.locks.Err(); err != nil {
		return o.failure(LockUnavailable, err)
	}
	return nil
}

// Define creates a sale, or changes it to match the definition.
func (o *Office) Define(ctx context.Context, name string, definition sale.Definition) (sale.Outcome, error) {
	definition, err := definition.Normalize() // before the name is taken for good
	if err != nil {
		return sale.Outcome{}, err
	}
	listing, err := o.catalogue.enter(ctx, name)
	if err != nil {
		return sale.Outcome{}, err
	}
	if listing.Archived {
		return sale.Outcome{}, archived(name)
	}
	return o.Do(ctx, name, sale.Define{Definition: definition})
}

// Do carries out a command on a sale, and returns once the result is durable.
// If ctx ends before the command is decided, it is dropped. It has had no
// effect after any error but a Failure with the code OutcomeUnknown.
func (o *Office) Do(ctx context.Context, name string, c sale.Command) (sale.Outcome, error) {
	d, err := o.desk(ctx, name)
	if err != nil {
		return sale.Outcome{}, err
	}
	out, err := d.do(ctx, c)
	return out, o.explain(ctx, name, err)
}

// SaleOf returns the name of the sale that an order number leads to.
func (o *Office) SaleOf(ctx context.Context, n sale.Number) (string, error) {
	listing, ok, err := o.catalogue.find(ctx, func(c *catalogue) (Listing, bool) {
		listing, ok := c.byName[c.names[n.Sale]]
		return listing, ok
	})
	if err == nil && !ok {
		err = sale.NoOrder(n)
	}
	return listing.Name, err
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
	listing, err := o.catalogue.named(ctx, name)
	if err != nil {
		return nil, err
	}
	if listing.Archived {
		return nil, archived(name)
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	if d = o.desks[name]; d == nil {
		d = newDesk(o.site, o.locks, listing, o.seen[name])
		o.desks[listing.Name] = d
	}
	return d, nil
}

// explain tells a sale whose ledger is gone because it was archived from one
// whose ledger was lost.
func (o *Office) explain(ctx context.Context, name string, err error) error {
	if refusal, _ := errors.AsType[sale.Refusal](err); refusal.Code != sale.SaleNotFound && !errors.Is(err, ledger.ErrDiverged) {
		return err
	}
	if listing, lookupErr := o.Lookup(ctx, name); lookupErr == nil && listing.Archived {
		return archived(name)
	}
	return err
}
