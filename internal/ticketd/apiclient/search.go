package apiclient

import (
	"context"
	"maps"
	"net/url"

	"github.com/ticketlock/ticketlock/internal/ticketd/catalogue"
	"github.com/ticketlock/ticketlock/internal/ticketd/httpapi"
)

// Search finds the trains that leave any of some stations on a date, for any of some others.
func (c Client) Search(ctx context.Context, from, to []string, date string) (httpapi.Journeys, error) {
	return get[httpapi.Journeys](ctx, c, "/v1/journeys?"+url.Values{"from": from, "to": to, "date": {date}}.Encode())
}

// Sales lists every sale, archived or not. The server loads none of them for it.
func (c Client) Sales(ctx context.Context) (sales []catalogue.Listing, err error) {
	list, err := c.ListSales(ctx, url.Values{"archived": {"true"}, "counts": {"false"}})
	for _, item := range list.Sales {
		sales = append(sales, item.Listing)
	}
	return sales, err
}

// ListSales takes the parameters of GET /v1/sales. Without a limit it joins all
// the pages that follow after, or precede before.
func (c Client) ListSales(ctx context.Context, query url.Values) (httpapi.SalePage, error) {
	whole, query := !query.Has("limit"), maps.Clone(query)
	if whole {
		query.Set("limit", "1000")
	}
	list, err := get[httpapi.SalePage](ctx, c, "/v1/sales?"+query.Encode())
	for backward := query.Has("before"); err == nil && whole && (backward && list.Previous != "" || !backward && list.Next != ""); {
		var page httpapi.SalePage
		if backward {
			query.Set("before", list.Previous)
		} else {
			query.Set("after", list.Next)
		}
		if page, err = get[httpapi.SalePage](ctx, c, "/v1/sales?"+query.Encode()); backward {
			list.Sales, list.Previous = append(page.Sales, list.Sales...), page.Previous
		} else {
			list.Sales, list.Next = append(list.Sales, page.Sales...), page.Next
		}
	}
	return list, err
}
