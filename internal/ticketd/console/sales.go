package console

import (
	"context"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/ticketlock/ticketlock/internal/ticketd/catalogue"
	"github.com/ticketlock/ticketlock/internal/ticketd/request"
	"github.com/ticketlock/ticketlock/internal/ticketd/sale"
)

// salesPerPage is low because a sale must be in memory to be counted.
const salesPerPage = 12

type salesPage struct {
	Prefix string
	Cards  []saleCard
	Next   string // the last name, if more follow
}

type saleCard struct {
	catalogue.Listing
	Summary sale.Summary
	Gauge   gauge
	Trouble string
}

// A salesView is the address of the list of sales.
type salesView struct {
	Prefix string `query:"q" empty:"ok"`
	After  string `query:"after" empty:"ok"`
}

func (c *Console) showSales(w http.ResponseWriter, r *http.Request, view salesView) {
	ctx, cancel := context.WithTimeout(r.Context(), request.ReadTime)
	defer cancel()
	page := salesPage{Prefix: strings.TrimSpace(view.Prefix)}
	listings, err := c.list(ctx, page.Prefix, view.After)
	if err != nil {
		c.renderError(w, err)
		return
	}
	if len(listings) > salesPerPage {
		listings, page.Next = listings[:salesPerPage], listings[salesPerPage-1].Name
	}
	ctx, cancel = context.WithTimeout(ctx, briefWait)
	defer cancel()
	var loading sync.WaitGroup
	page.Cards = make([]saleCard, len(listings))
	for i, listing := range listings {
		loading.Go(func() { page.Cards[i] = c.card(ctx, listing) })
	}
	loading.Wait()
	c.render(w, http.StatusOK, "sales", page)
}

// list returns a page of the sales whose names begin with prefix, and one more if there is.
func (c *Console) list(ctx context.Context, prefix, after string) ([]catalogue.Listing, error) {
	if n := len(prefix); n > 0 && after == "" {
		after = prefix[:n-1] + string([]byte{prefix[n-1] - 1, 0xff}) // no name sorts between this and the prefix
	}
	listings, err := c.Office.Sales(ctx, after, salesPerPage+1)
	for i, listing := range listings {
		if !strings.HasPrefix(listing.Name, prefix) {
			return listings[:i], err
		}
	}
	return listings, err
}

func (c *Console) card(ctx context.Context, listing catalogue.Listing) saleCard {
	card := saleCard{Listing: listing}
	err := c.Office.View(ctx, listing.Name, func(s *sale.Sale) {
		card.Summary, card.Gauge = s.Summary(time.Now()), totalOf(s.Usage())
	})
	if err != nil {
		card.Trouble = explain(err).Text
	}
	return card
}
