package office

import (
	"context"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/ticketlock/ticketlock/internal/ticketd/catalogue"
	"github.com/ticketlock/ticketlock/internal/ticketd/ledger"
	"github.com/ticketlock/ticketlock/internal/ticketd/sale"
)

// Counting a sale's seats does not need its orders. So a sale that is only looked
// at has a kept inventory in place of a desk: from its snapshot, or from a replay
// whose orders are then dropped. An inventory cannot follow the ledger, so the
// sale gets a desk as soon as it is looked at after a change, or has something due.

const (
	// smallLedger is the bytes of entries that are replayed without asking for a snapshot.
	smallLedger = 64 << 10
	loadsAtOnce = 64
)

// A keptInventory is a sale's inventory as of one entry. It never changes.
type keptInventory struct {
	*sale.Inventory
	listing catalogue.Listing
	ledger  string
	mark    ledger.Mark
}

func (k *keptInventory) size() int64 { return int64(k.Size()) }

// A lookFunc reads an inventory, which is as of the entry at mark. It must not keep it.
type lookFunc func(in *sale.Inventory, mark ledger.Mark)

func (d *desk) show(look lookFunc) {
	d.follower.State.RLock()
	defer d.follower.State.RUnlock()
	look(&d.sale.Inventory, d.follower.Head())
}

// showInMemory is showInventory, if that takes no call to the store.
func (h *history) showInMemory(name string, now time.Time, look lookFunc) (shown bool) {
	if d := h.loadedDesk(name); d != nil {
		if shown = !d.behind() && !d.dueBy(now); shown {
			d.touch()
			d.follower.State.RLock()
			defer d.follower.State.RUnlock()
			if shown = !d.sale.Due(now); shown { // an entry may have come since dueBy
				look(&d.sale.Inventory, d.follower.Head())
			}
		}
		return shown
	}
	kept := h.inventories.get(name)
	if kept == nil || kept.mark != h.witness.Head(kept.ledger) || kept.Due(now) {
		return false
	}
	if listing, _ := h.catalogue.Named(name); listing != kept.listing {
		return false
	}
	look(kept.Inventory, kept.mark)
	return true
}

// showInventory calls look on a sale's inventory, which is as fresh as h and has nothing due.
func (o *Office) showInventory(ctx context.Context, h *history, name string, look lookFunc) error {
	if h.showInMemory(name, o.env.options.Now(), look) {
		return nil
	}
	if h.desk(name) == nil && h.inventories.get(name) == nil {
		if kept := h.loadInventory(name); kept != nil && !kept.Due(o.env.options.Now()) {
			look(kept.Inventory, kept.mark)
			return nil
		}
	}
	d, err := o.deskAsOf(ctx, h, name)
	if h.inventories.forget(name); err == nil {
		d.show(look)
	}
	return err
}

// showInventories is showInventory for several sales at once, and returns an error
// for each. It may call look concurrently.
func (o *Office) showInventories(ctx context.Context, h *history, names []string, look func(i int, in *sale.Inventory, mark ledger.Mark)) []error {
	errs := make([]error, len(names))
	var loads errgroup.Group
	loads.SetLimit(loadsAtOnce)
	now := o.env.options.Now()
	for i, name := range names {
		lookAtThis := func(in *sale.Inventory, mark ledger.Mark) { look(i, in, mark) }
		if h.showInMemory(name, now, lookAtThis) {
			continue
		}
		loads.Go(func() error {
			if errs[i] = ctx.Err(); errs[i] == nil {
				errs[i] = o.showInventory(ctx, h, name, lookAtThis)
			}
			return nil
		})
	}
	_ = loads.Wait()
	return errs
}

// loadInventory returns one that has every entry that h knows of, and keeps it. It
// returns nil if that takes a desk, and leaves it to the desk to report any fault.
func (h *history) loadInventory(name string) *keptInventory {
	listing, listed := h.catalogue.Named(name)
	if !listed || listing.Refusal() != nil {
		return nil
	}
	known := h.witness.Head(listing.Ledger())
	result, _, _ := h.inventoryLoads.Do(name, func() (any, error) {
		kept := h.env.readInventory(listing)
		if kept != nil {
			h.inventories.put(name, kept)
		}
		return kept, nil
	})
	// The load may be another request's, which began earlier.
	if kept, _ := result.(*keptInventory); kept != nil && kept.listing == listing && (kept.mark == known || kept.mark.Position > known.Position) {
		return kept
	}
	return nil
}

// readInventory returns nil unless the ledger is small, or has a snapshot of its last entry.
func (e *env) readInventory(listing catalogue.Listing) *keptInventory {
	ctx, cancel := e.call()
	defer cancel()
	kept := &keptInventory{listing: listing, ledger: listing.Ledger()}
	page, err := e.store.Read(ctx, kept.ledger, ledger.Mark{}, smallLedger)
	if err != nil || len(page.Entries) == 0 {
		return nil
	}
	if page.More() {
		snapshot, err := e.store.Snapshot(ctx, kept.ledger)
		if err != nil || snapshot.At.Position < page.Head {
			return nil
		}
		if _, err := e.store.Read(ctx, kept.ledger, snapshot.At, 1); err != nil { // the mark may be of another history
			return nil
		}
		if kept.Inventory, err = sale.ParseSnapshot(listing.Name, listing.Number, snapshot.Data); err != nil {
			return nil
		}
		kept.mark = snapshot.At
		return kept
	}
	s := sale.New(listing.Name, listing.Number)
	for _, entry := range page.Entries {
		if s.Apply(entry.Payload) != nil {
			return nil
		}
	}
	kept.Inventory, kept.mark = s.DropOrders(), page.Last()
	return kept
}

// viewInventory is view, for what needs no orders.
func viewInventory[T any](ctx context.Context, o *Office, name string, look func(*sale.Inventory) (T, error)) (result T, err error) {
	h, err := o.freshHistory(ctx)
	if err != nil {
		return result, err
	}
	if failure := o.showInventory(ctx, h, name, func(in *sale.Inventory, _ ledger.Mark) { result, err = look(in) }); failure != nil {
		return result, failure
	}
	return result, err
}

// Summary describes a sale.
func (o *Office) Summary(ctx context.Context, name string) (sale.Summary, error) {
	return viewInventory(ctx, o, name, func(in *sale.Inventory) (sale.Summary, error) { return in.Summary(o.env.options.Now()), nil })
}

// Offer counts a sale's tickets between two stops, and says whether they are on
// sale. An empty name is that end of the line.
func (o *Office) Offer(ctx context.Context, name, from, to string) (sale.Offer, error) {
	return viewInventory(ctx, o, name, func(in *sale.Inventory) (sale.Offer, error) { return in.Offer(from, to, o.env.options.Now()) })
}

// Availability is the Classes of Offer.
func (o *Office) Availability(ctx context.Context, name, from, to string) ([]sale.Availability, error) {
	offer, err := o.Offer(ctx, name, from, to)
	return offer.Classes, err
}
