package office

import (
	"context"
	"fmt"

	"golang.org/x/sync/errgroup"

	"github.com/ticketlock/ticketlock/internal/ticketd/sale"
)

// SalesApart is the code of the sale.Refusal of a joint command on sales that the
// store cannot change in one step.
const SalesApart sale.Code = "sales_apart"

// Exchange carries out c in one step, with the promises of Do. The new order is the
// only one of the outcome's Orders. Its sale is named by target, in place of
// c.Sale; an empty target is the old order's sale.
func (o *Office) Exchange(ctx context.Context, c sale.Exchange, target string) (sale.Outcome, error) {
	c.Sale = c.Order.Sale
	h, err := o.findTarget(ctx, &c, target)
	if err != nil {
		o.env.options.Observer.Answered(sale.Jointly{Joint: &c}, sale.Outcome{}, err)
		return sale.Outcome{}, err
	}
	return o.doJoint(ctx, h, sale.Jointly{Joint: &c})
}

// findTarget sets c.Sale. If that takes a fresh history, it returns it.
func (o *Office) findTarget(ctx context.Context, c *sale.Exchange, target string) (*history, error) {
	source, err := o.SaleOf(ctx, c.Order)
	if err != nil || target == "" || target == source {
		return nil, err
	}
	h, err := o.freshHistory(ctx)
	if err != nil {
		return nil, err
	}
	listing, listed := h.catalogue.Named(target)
	if !listed {
		return nil, sale.Refusal{Code: sale.SaleNotFound, Field: "sale", Detail: sale.NotFound(target).Error()}
	}
	c.Sale = listing.Number
	return h, nil
}

// ConfirmAll confirms orders of any sales, all or none, with the promises of Do.
// The outcome's Orders are in the same order.
func (o *Office) ConfirmAll(ctx context.Context, orders []sale.Number) (sale.Outcome, error) {
	if len(orders) == 0 || len(orders) > sale.MaxJoint { // before any sale is loaded for them
		return sale.Outcome{}, sale.Refusal{Code: sale.Invalid, Field: "orders", Detail: fmt.Sprintf("list 1 to %d orders, not %d", sale.MaxJoint, len(orders))}
	}
	return o.doJoint(ctx, nil, sale.Jointly{Joint: sale.ConfirmAll{Orders: orders}})
}

// doJoint takes a history that is fresh for this request, or nil.
func (o *Office) doJoint(ctx context.Context, h *history, c sale.Jointly) (sale.Outcome, error) {
	numbers := c.Sales()
	if len(numbers) == 1 { // it joins the sale's ordinary batch, and costs what a purchase does
		if name, err := o.SaleOf(ctx, sale.Number{Sale: numbers[0]}); err == nil {
			return o.Do(ctx, name, c)
		}
	}
	var out sale.Outcome
	desks, err := o.freshDesks(ctx, h, numbers)
	if err == nil {
		out, err = desks[0].joints.of(desks, numbers).submit(ctx, c)
		for _, d := range desks {
			err = o.explain(ctx, d.name, err)
		}
	}
	o.env.options.Observer.Answered(c, out, err)
	return out, err
}

// freshDesks returns the desks of some sales, with all that was acknowledged before
// the request arrived. It refuses sales that one commit cannot cover.
func (o *Office) freshDesks(ctx context.Context, h *history, numbers []int) (desks []*desk, err error) {
	if h == nil {
		if h, err = o.freshHistory(ctx); err != nil {
			return nil, err
		}
	}
	desks = make([]*desk, len(numbers))
	var loads errgroup.Group
	for i, number := range numbers {
		loads.Go(func() (err error) {
			desks[i], err = o.numberedDesk(ctx, h, number)
			return err
		})
	}
	if err := loads.Wait(); err != nil {
		return nil, err
	}
	for _, d := range desks[1:] {
		if o.env.store.LogOf(d.follower.Name()) != o.env.store.LogOf(desks[0].follower.Name()) {
			return nil, sale.Refusal{Code: SalesApart, Detail: fmt.Sprintf(
				"Redis Cluster keeps sales %q and %q in different slots, and cannot change both in one step", desks[0].name, d.name)}
		}
	}
	return desks, nil
}

func (o *Office) numberedDesk(ctx context.Context, h *history, number int) (*desk, error) {
	if listing, listed := h.catalogue.Numbered(number); listed {
		d, err := h.freshDesk(ctx, listing.Name)
		if err != nil {
			return nil, o.explain(ctx, listing.Name, err)
		}
		if d.follower.Name() == listing.Ledger() { // otherwise the name has passed to another sale
			d.touch()
			return d, nil
		}
	}
	return nil, sale.Refusal{Code: sale.OrderNotFound, Detail: fmt.Sprintf("an order's number names sale %d, and there is none", number)}
}
