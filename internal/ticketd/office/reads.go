package office

import (
	"context"

	"github.com/ticketlock/ticketlock/internal/ticketd/sale"
)

// view calls look on a sale's committed state, which includes all that was
// acknowledged before the call and has nothing due. Batches wait for look.
func view[T any](ctx context.Context, o *Office, name string, look func(*sale.Sale) (T, error)) (result T, err error) {
	d, err := o.freshDesk(ctx, name)
	if err != nil {
		return result, err
	}
	d.state.RLock()
	defer d.state.RUnlock()
	return look(d.sale)
}

func (o *Office) freshDesk(ctx context.Context, name string) (*desk, error) {
	d, err := o.desk(ctx, name)
	if err != nil {
		return nil, err
	}
	return d, o.explain(ctx, name, d.refresh(ctx))
}

func (d *desk) refresh(ctx context.Context) error {
	if err := d.sync(ctx); err != nil {
		return err
	}
	_, answered, err := d.screen(sale.Settle{})
	if !answered {
		_, err = d.submit(ctx, sale.Settle{})
	}
	return err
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

// Summary describes a sale.
func (o *Office) Summary(ctx context.Context, name string) (sale.Summary, error) {
	return view(ctx, o, name, func(s *sale.Sale) (sale.Summary, error) { return s.Summary(o.site.Now()), nil })
}

// Availability counts a sale's tickets between two stops. An empty name is that
// end of the line.
func (o *Office) Availability(ctx context.Context, name, from, to string) ([]sale.Availability, error) {
	return view(ctx, o, name, func(s *sale.Sale) ([]sale.Availability, error) { return s.Availability(from, to) })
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
