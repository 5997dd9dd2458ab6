package apiclient

import (
	"context"
	"maps"
	"net/url"
	"strings"
	"time"

	"github.com/ticketlock/ticketlock/internal/ticketd/httpapi"
	"github.com/ticketlock/ticketlock/internal/ticketd/sale"
)

// Search finds the trains that leave any of some stations on a date, for any of some
// others. Without a date it takes today at the first station. The answer names the date.
func (c Client) Search(ctx context.Context, from, to []string, date ...string) (httpapi.Journeys, error) {
	found, err := get[httpapi.Journeys](ctx, c, "/v1/journeys?"+url.Values{"from": from, "to": to, "date": date}.Encode())
	if err == nil && len(date) > 0 {
		day, _ := sale.ParseDate("date", strings.TrimSpace(date[0])) // the server has read it
		found.Date = day.Format(time.DateOnly)
	}
	return found, err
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
