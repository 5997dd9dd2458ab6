package console

import (
	"context"
	"strings"
	"sync"

	"github.com/ticketlock/ticketlock/internal/ticketd/index"
	"github.com/ticketlock/ticketlock/internal/ticketd/sale"
)

const salesPerPage = 25

// A salesView is the address of the list of sales, which also answers the search box.
type salesView struct {
	Text   string      `query:"q" empty:"ok"`
	Date   string      `query:"date" empty:"ok"`
	Status sale.Status `query:"status" empty:"ok" enum:"scheduled,open,paused,closed,cancelled,archived,unavailable"`
	After  string      `query:"after" empty:"ok"`
	Before string      `query:"before" empty:"ok"`
}

type salesPage struct {
	frame
	saleList
	View  salesView
	Found *finding // if the text has the form of an order's number or a ticket's id
}

type saleList struct {
	index.Page
	Rows []saleRow
}

type saleRow struct {
	index.Item
	Standing string
	Gauge    *gauge // nil if the sale could not be counted in time
}

func (c *Console) sales(ctx context.Context, f frame, view salesView) (p *salesPage, err error) {
	p = &salesPage{frame: f.titled("Sales"), View: view}
	p.Every, p.Sought = 3000, strings.TrimSpace(view.Text)
	if view.Status == index.StatusArchived { // they may be millions, and do not change
		p.Every = 0
	}
	if p.Found, err = c.find(ctx, p.Sought); err != nil {
		return nil, err
	}
	p.saleList, err = c.list(ctx, index.Filter{
		Text: p.Sought, Date: view.Date, Status: view.Status, After: view.After, Before: view.Before, Limit: salesPerPage,
	})
	return p, err
}

func (c *Console) list(ctx context.Context, filter index.Filter) (saleList, error) {
	page, err := c.Office.List(ctx, filter, false)
	ctx, cancel := context.WithTimeout(ctx, briefWait)
	defer cancel()
	rows := make([]saleRow, len(page.Sales))
	var counting sync.WaitGroup
	for i, item := range page.Sales {
		counting.Go(func() { rows[i] = c.countSale(ctx, item) })
	}
	counting.Wait()
	return saleList{page, rows}, err
}

func (c *Console) countSale(ctx context.Context, item index.Item) saleRow {
	if item.Readable() {
		if usage, err := c.Office.Usage(ctx, item.Name); err == nil {
			total := totalOf(usage)
			return saleRow{item, standing(item.Status, total.Percent() < 100), &total}
		}
	}
	return saleRow{Item: item, Standing: string(item.Status)}
}

// Statuses lists those that the list can be narrowed to.
func (*salesPage) Statuses() []sale.Status {
	return []sale.Status{
		sale.StatusOpen, sale.StatusScheduled, sale.StatusPaused, sale.StatusClosed, sale.StatusCancelled, index.StatusArchived, index.StatusUnavailable,
	}
}
