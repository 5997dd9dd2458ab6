package office

import (
	"context"
	"errors"
	"slices"

	"github.com/ticketlock/ticketlock/internal/ticketd/catalogue"
	"github.com/ticketlock/ticketlock/internal/ticketd/follow"
	"github.com/ticketlock/ticketlock/internal/ticketd/ledger"
	"github.com/ticketlock/ticketlock/internal/ticketd/sale"
)

// Delete removes a sale that has no live order, and frees its name. Its number is
// never used again. The sale is first sealed against orders, then taken out of the
// catalogue, and then its ledger goes; a repeat finishes what was interrupted.
func (o *Office) Delete(ctx context.Context, name string) (catalogue.Listing, error) {
	h, err := o.freshHistory(ctx)
	if err != nil {
		return catalogue.Listing{}, err
	}
	listing, finished, err := h.finishDeletion(name)
	if _, listed := h.catalogue.Named(name); err != nil || finished && !listed {
		return listing, o.env.failure(ctx, err)
	}
	if listing, err = h.seal(ctx, name); err != nil {
		return listing, o.explain(ctx, name, err)
	}
	if err = h.catalogue.Delete(o.env.ctx, listing); err == nil {
		_, err = h.removeLedger(listing)
	}
	return listing, o.env.failure(ctx, err)
}

// finishDeletion removes the ledger of the last deleted sale of that name, and
// reports whether it was still there.
func (h *history) finishDeletion(name string) (catalogue.Listing, bool, error) {
	for _, l := range slices.Backward(h.catalogue.Deleted()) {
		if l.Name == name {
			removed, err := h.removeLedger(l)
			return l, removed, err
		}
	}
	return catalogue.Listing{}, false, nil
}

func (h *history) seal(ctx context.Context, name string) (catalogue.Listing, error) {
	d, err := h.freshDesk(ctx, name)
	if err != nil {
		return catalogue.Listing{}, err
	}
	listing, _ := h.catalogue.OfLedger(d.follower.Name())
	if listing.Archived {
		return listing, listing.Refusal()
	}
	before := d.follower.Head()
	out, err := d.submit(ctx, sale.Seal{})
	if err == nil && out.Changed && d.onlyCancels(ctx, before) {
		listing.Seal = before.Position + 1
	}
	return listing, err
}

// onlyCancels reports whether the entry after a mark is known to do nothing but cancel the sale.
func (d *desk) onlyCancels(ctx context.Context, after ledger.Mark) bool {
	page, err := d.follower.Read(ctx, after, 1)
	if err != nil || len(page.Entries) == 0 || !sale.SelfContained(page.Entries[0].Payload) {
		return false
	}
	notices, more, err := sale.New(d.name, 0).Notices(page.Entries[0].Payload, 0, 1)
	return err == nil && !more && len(notices) == 1 && notices[0].Type == "sale.cancelled"
}

func (h *history) removeLedger(listing catalogue.Listing) (existed bool, err error) {
	for {
		ctx, cancel := h.env.call()
		head, err := h.env.store.Head(ctx, listing.Ledger())
		if cancel(); err == nil && head.Position > 0 {
			err = follow.Commit(h.env.ctx, h.env.store, h.env.options.Patience, ledger.Write{Ledger: listing.Ledger(), After: head, Remove: true})
		}
		if !errors.Is(err, ledger.ErrConflict) {
			return head.Position > 0, err
		}
	}
}

// dropWithdrawn drops the desks of the sales that have been deleted, or taken off sale
// for a restore, since the last call: their names may now be other sales', or their
// ledgers incomplete. It belongs to the reader of the log.
func (h *history) dropWithdrawn() {
	withdrawn := h.catalogue.Withdrawn()
	for _, l := range withdrawn[h.withdrawals:] {
		h.inventories.forget(l.Name)
		if d := h.desk(l.Name); d != nil && d.follower.Name() == l.Ledger() {
			h.drop(d)
		}
	}
	h.withdrawals = len(withdrawn)
}

// outlived reports whether a desk failed because its sale was deleted, and so
// changed nothing.
func (o *Office) outlived(ctx context.Context, d *desk, failure error) bool {
	if failure == nil || !errors.Is(failure, ledger.ErrDiverged) || errors.Is(failure, follow.ErrOutcomeUnknown) {
		return false
	}
	h, err := o.freshHistory(ctx)
	if err != nil {
		return false
	}
	listing, _ := h.catalogue.OfLedger(d.follower.Name())
	return listing.Deleted
}
