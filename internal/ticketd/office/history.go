package office

import (
	"context"
	"maps"
	"slices"
	"sync"

	"golang.org/x/sync/singleflight"

	"github.com/ticketlock/ticketlock/internal/ticketd/catalogue"
	"github.com/ticketlock/ticketlock/internal/ticketd/index"
	"github.com/ticketlock/ticketlock/internal/ticketd/ledger"
	"github.com/ticketlock/ticketlock/internal/ticketd/sale"
	"github.com/ticketlock/ticketlock/internal/ticketd/witness"
)

// A history is all that an office has built from the store's entries. When the
// store is restored or a loss is accepted, the office starts a new one.
type history struct {
	env         *env
	catalogue   *catalogue.Catalogue
	witness     *witness.Witness // knows the last entry of every sale, loaded or not
	skims       skims
	withdrawals int // of the catalogue, that dropWithdrawn has seen

	index          *index.Index
	indexReads     sharedRead // of the ledgers of the cards that are behind
	boards         *cache[boardKey, *board]
	inventories    *cache[string, *keptInventory] // by the sale's name
	inventoryLoads singleflight.Group

	mu    sync.RWMutex
	desks map[string]*desk // by the sale's name
}

func newHistory(e *env, sales *catalogue.Catalogue, w *witness.Witness) *history {
	h := &history{
		env: e, catalogue: sales, witness: w, desks: map[string]*desk{},
		index:       index.Open(e.ctx, e.store, e.options.Patience, sales, w.Head),
		boards:      newCache[boardKey, *board](e.options.MemoryBudget / boardsShare),
		inventories: newCache[string, *keptInventory](e.options.MemoryBudget / inventoriesShare),
	}
	h.indexReads = sharedRead{env: e, ledger: "index", read: func() error { return e.failure(e.ctx, h.index.CatchUp(e.ctx)) }}
	return h
}

// apply takes the next changes of the log, and may be given them again after a
// failure. It fails with ledger.ErrDiverged if the witness doubts the store.
func (h *history) apply(changes []ledger.Change) error {
	defer h.dropWithdrawn()
	var catalogueEntries int64
	for _, c := range changes {
		if !h.witness.Logged(c) {
			return ledger.ErrDiverged
		}
		h.index.Follow(c)
		name, ofSale := catalogue.SaleOfLedger(c.Ledger)
		if c.Removed {
			h.inventories.forget(name)
			h.skims.forget(c.Ledger)
		}
		switch d := h.desk(name); {
		case c.Ledger == catalogue.Ledger:
			catalogueEntries = c.Entry.Position
		case !ofSale || d == nil || d.follower.Name() != c.Ledger:
		case c.Removed:
			h.drop(d)
		default:
			d.follower.Offer(c)
		}
	}
	if catalogueEntries > h.catalogue.Head().Position {
		return h.catalogue.Refresh(h.env.ctx)
	}
	return nil
}

// desk returns a sale's desk, or nil if it is not in memory.
func (h *history) desk(name string) *desk {
	h.mu.RLock()
	defer h.mu.RUnlock()
	return h.desks[name]
}

// loadedDesk is like desk, but passes over one that has not read its ledger yet.
// The history may be nil.
func (h *history) loadedDesk(name string) *desk {
	if h == nil {
		return nil
	}
	if d := h.desk(name); d != nil && d.loaded.Load() {
		return d
	}
	return nil
}

// freshDesk returns a sale's desk, once it has every entry that the history knows
// of. For a sale in memory that seldom takes a read.
func (h *history) freshDesk(ctx context.Context, name string) (*desk, error) {
	d, err := h.openDesk(name)
	if err != nil || d.loaded.Load() && !d.behind() {
		return d, err
	}
	if err := d.reads.await(ctx); err != nil {
		return nil, err
	}
	if d.loaded.Load() {
		return d, nil
	}
	// The ledger is empty. So is that of a sale that has just been archived, which
	// must not be defined again.
	listing, err := h.catalogue.Lookup(ctx, name)
	if err != nil {
		return nil, h.env.failure(ctx, err)
	}
	return d, listing.Refusal()
}

func (h *history) openDesk(name string) (*desk, error) {
	if d := h.desk(name); d != nil {
		return d, nil
	}
	h.mu.Lock() // first, so that dropWithdrawn cannot miss the new desk
	defer h.mu.Unlock()
	listing, listed := h.catalogue.Named(name)
	if !listed {
		return nil, sale.NotFound(name)
	}
	if err := listing.Refusal(); err != nil {
		return nil, err
	}
	if h.desks[name] == nil {
		h.desks[listing.Name] = newDesk(h.env, h.witness, listing)
	}
	return h.desks[name], nil
}

// allDesks returns the desks in memory. The history may be nil.
func (h *history) allDesks() []*desk {
	if h == nil {
		return nil
	}
	h.mu.RLock()
	defer h.mu.RUnlock()
	return slices.AppendSeq(make([]*desk, 0, len(h.desks)), maps.Values(h.desks))
}

// drop lets a desk leave memory. Two desks of one sale are as safe as two
// replicas, so one that is dropped while in use simply finishes its work.
func (h *history) drop(d *desk) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.desks[d.name] == d {
		delete(h.desks, d.name)
	}
}
