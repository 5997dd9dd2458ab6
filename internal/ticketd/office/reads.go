package office

import (
	"context"

	"github.com/ticketlock/ticketlock/internal/ticketd/catalogue"
	"github.com/ticketlock/ticketlock/internal/ticketd/sale"
)

// view calls look on a sale's committed state, which includes all that was
// acknowledged before the call and has nothing due. Batches wait for look.
func view[T any](ctx context.Context, o *Office, name string, look func(*sale.Sale) (T, error)) (result T, err error) {
	d, err := o.deskToRead(ctx, name)
	if err != nil {
		return result, err
	}
	d.follower.State.RLock()
	defer d.follower.State.RUnlock()
	return look(d.sale)
}

// deskToRead returns a desk that has every entry committed before the call, and nothing due.
func (o *Office) deskToRead(ctx context.Context, name string) (*desk, error) {
	h, err := o.freshHistory(ctx)
	if err != nil {
		return nil, err
	}
	return o.deskAsOf(ctx, h, name)
}

// deskAsOf returns a desk that is as fresh as h, and has nothing due.
func (o *Office) deskAsOf(ctx context.Context, h *history, name string) (*desk, error) {
	d, err := h.freshDesk(ctx, name)
	if err == nil {
		d.touch()
		err = d.expireDue(ctx)
	}
	return d, o.explain(ctx, name, err)
}

// View calls look on a sale's committed state, so that several things can be
// read of one moment. Batches wait for look, which must neither change the sale
// nor keep it.
func (o *Office) View(ctx context.Context, name string, look func(*sale.Sale)) error {
	_, err := view(ctx, o, name, func(s *sale.Sale) (struct{}, error) {
		look(s)
		return struct{}{}, nil
	})
	return err
}

// SeatMap copies the seats of one class, or of all if class is empty.
func (o *Office) SeatMap(ctx context.Context, name, class string) (sale.SeatMap, error) {
	return view(ctx, o, name, func(s *sale.Sale) (sale.SeatMap, error) { return s.SeatMap(class) })
}

// Order returns an order of any sale.
func (o *Office) Order(ctx context.Context, n sale.Number) (sale.Order, error) {
	name, err := o.SaleOf(ctx, n)
	if err != nil {
		return sale.Order{}, err
	}
	return view(ctx, o, name, func(s *sale.Sale) (sale.Order, error) { return s.Order(n) })
}

// Orders returns a page of a sale's orders, and the Filter.After of the next
// page, which is 0 if there is none.
func (o *Office) Orders(ctx context.Context, name string, f sale.Filter) (orders []sale.Order, next int, err error) {
	orders, err = view(ctx, o, name, func(s *sale.Sale) (orders []sale.Order, _ error) {
		orders, next = s.Orders(f)
		return orders, nil
	})
	return orders, next, err
}

// Lookup returns a sale's listing as the store has it now.
func (o *Office) Lookup(ctx context.Context, name string) (catalogue.Listing, error) {
	h, err := o.freshHistory(ctx)
	if err != nil {
		return catalogue.Listing{}, err
	}
	listing, listed := h.catalogue.Named(name)
	if !listed {
		return listing, sale.NotFound(name)
	}
	return listing, nil
}

// SaleOf returns the name of the sale that an order number leads to. It reads the
// store only for a sale that it does not know, since numbers never change.
func (o *Office) SaleOf(ctx context.Context, n sale.Number) (string, error) {
	if h := o.history.Load(); h != nil {
		if listing, listed := h.catalogue.Numbered(n.Sale); listed {
			return listing.Name, nil
		}
	}
	h, err := o.freshHistory(ctx)
	if err != nil {
		return "", err
	}
	listing, listed := h.catalogue.Numbered(n.Sale)
	if !listed {
		return "", sale.NoOrder(n)
	}
	return listing.Name, nil
}
