package console

import (
	"context"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/ticketlock/ticketlock/internal/ticketd/office"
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
	office.Listing
	Summary sale.Summary
	Gauge   gauge
	Trouble string
}

func (c *Console) showSales(w http.ResponseWriter, r *http.Request) {
	page := salesPage{Prefix: strings.TrimSpace(r.FormValue("q"))}
	listings, err := c.list(r.Context(), page.Prefix, r.FormValue("after"))
	if err != nil {
		c.renderError(w, err)
		return
	}
	if len(listings) > salesPerPage {
		listings, page.Next = listings[:salesPerPage], listings[salesPerPage-1].Name
	}
	ctx, cancel := context.WithTimeout(r.Context(), briefWait)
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
func (c *Console) list(ctx context.Context, prefix, after string) ([]office.Listing, error) {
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

func (c *Console) card(ctx context.Context, listing office.Listing) saleCard {
	card := saleCard{Listing: listing}
	err := c.Office.View(ctx, listing.Name, func(s *sale.Sale) {
		card.Summary, card.Gauge = s.Summary(time.Now()), totalOf(s.Usage())
	})
	if err != nil {
		card.Trouble = explain(err).Text
	}
	return card
}
