package office

import (
	"context"
	"time"

	"github.com/ticketlock/ticketlock/internal/ticketd/index"
	"github.com/ticketlock/ticketlock/internal/ticketd/ledger"
	"github.com/ticketlock/ticketlock/internal/ticketd/sale"
)

// indexInterval is how soon an index that is behind catches up, if no request asks first.
const indexInterval = time.Second

// indexedHistory is freshHistory, with an index that is as fresh.
func (o *Office) indexedHistory(ctx context.Context) (*history, error) {
	h, err := o.freshHistory(ctx)
	if err == nil && h.index.Behind() {
		err = h.indexReads.await(ctx)
	}
	return h, err
}

func (o *Office) catchUpIndex() {
	if h := o.history.Load(); h != nil && h.index.Behind() {
		_ = h.indexReads.await(o.env.ctx) // which logs its failures
	}
}

// Stations lists in order the stations of dated trains whose names begin with a
// prefix, in any letter case.
func (o *Office) Stations(ctx context.Context, prefix string) ([]string, error) {
	h, err := o.indexedHistory(ctx)
	if err != nil {
		return nil, err
	}
	return h.index.Stations(prefix), nil
}

// List returns a page of the sales that pass a filter. Only if it is to count
// their tickets does it load any, and then only those on the page.
func (o *Office) List(ctx context.Context, filter index.Filter, count bool) (index.Page, error) {
	h, err := o.indexedHistory(ctx)
	if err != nil {
		return index.Page{}, err
	}
	page, err := h.index.List(filter, o.env.options.Now())
	if err != nil || !count {
		return page, err
	}
	var items []*index.Item
	var names []string
	for i := range page.Sales {
		if item := &page.Sales[i]; item.Readable() {
			items, names = append(items, item), append(names, item.Name)
		}
	}
	for i, err := range o.showInventories(ctx, h, names, func(i int, in *sale.Inventory, _ ledger.Mark) {
		items[i].Availability = in.Summary(o.env.options.Now()).Availability
	}) {
		if err != nil && !ofOneSale(err) {
			return index.Page{}, err
		} else if err != nil {
			items[i].Status = index.StatusUnavailable
		}
	}
	return page, nil
}

// Usage adds up the tickets of each class of a sale, without loading its orders.
func (o *Office) Usage(ctx context.Context, name string) ([]sale.Usage, error) {
	return viewInventory(ctx, o, name, func(in *sale.Inventory) ([]sale.Usage, error) { return in.Usage(), nil })
}

// ofOneSale reports whether the error of a read concerns that sale alone, so that
// an answer about many can go on without it.
func ofOneSale(err error) bool {
	p := Classify(err)
	return p.Kind < Unavailable || p.Code == LedgerUnreadable
}
