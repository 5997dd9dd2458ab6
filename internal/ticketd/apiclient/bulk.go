package apiclient

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"

	"github.com/ticketlock/ticketlock/internal/ticketd/catalogue"
	"github.com/ticketlock/ticketlock/internal/ticketd/httpapi"
	"github.com/ticketlock/ticketlock/internal/ticketd/office"
)

// DefineAll creates up to office.MaxDefined sales, or changes them to match.
func (c Client) DefineAll(ctx context.Context, series []office.Series) ([]office.Defined, error) {
	body, err := json.Marshal(httpapi.DefineRequest{Sales: series})
	if err != nil {
		return nil, err
	}
	if half := len(series) / 2; len(body) > httpapi.MaxDefineBody && half > 0 {
		first, err := c.DefineAll(ctx, series[:half])
		if err != nil {
			return nil, err
		}
		rest, err := c.DefineAll(ctx, series[half:])
		return append(first, rest...), err
	}
	results, err := fetch[httpapi.DefineResults](ctx, c, http.MethodPost, "/v1/sales", body)
	return results.Sales, err
}

// Delete removes a sale that has no live order.
func (c Client) Delete(ctx context.Context, name string) (catalogue.Listing, error) {
	return fetch[catalogue.Listing](ctx, c, http.MethodDelete, salePath(name), nil)
}

// NotFound reports whether an error says that there is no such sale or order.
func NotFound(err error) bool {
	problem, ok := errors.AsType[*httpapi.Problem](err)
	return ok && problem.Status == http.StatusNotFound
}

// Unreadable reports whether an error says that a sale's ledger is damaged.
func Unreadable(err error) bool {
	problem, ok := errors.AsType[*httpapi.Problem](err)
	return ok && problem.Code == office.LedgerUnreadable
}
