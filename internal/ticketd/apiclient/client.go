// Package apiclient calls the routes of a running ticketd that its commands need.
package apiclient

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/ticketlock/ticketlock/internal/sleep"
	"github.com/ticketlock/ticketlock/internal/ticketd/httpapi"
	"github.com/ticketlock/ticketlock/internal/ticketd/sale"
)

// httpClient gives up on a server that has frozen, and keeps connections for concurrent calls.
var httpClient = &http.Client{Transport: &http.Transport{
	Proxy: http.ProxyFromEnvironment, ResponseHeaderTimeout: time.Minute, TLSHandshakeTimeout: 10 * time.Second,
	MaxIdleConnsPerHost: 256, IdleConnTimeout: 20 * time.Second,
}}

// A Client calls one server. A refusal comes back as an *httpapi.Problem.
type Client struct {
	URL string // such as http://127.0.0.1:8080
	Key string

	idempotencyKey string
}

// Define creates a sale or changes it to match, and says which it did.
func (c Client) Define(ctx context.Context, name string, definition sale.Definition) (sale.Outcome, error) {
	text, err := json.Marshal(definition)
	if err != nil {
		return sale.Outcome{}, err
	}
	response, err := c.call(ctx, http.MethodPut, salePath(name), text)
	if err != nil {
		return sale.Outcome{}, err
	}
	defer response.Body.Close()
	_, _ = io.Copy(io.Discard, response.Body) // so that the connection can be used again
	return sale.Outcome{Created: response.StatusCode == http.StatusCreated, Changed: response.Header.Get(httpapi.ChangedHeader) == "true"}, nil
}

// Summary describes a sale.
func (c Client) Summary(ctx context.Context, name string) (sale.Summary, error) {
	return get[sale.Summary](ctx, c, salePath(name))
}

// ChangeSale posts to a route of a sale that takes no body, such as "pause".
func (c Client) ChangeSale(ctx context.Context, name, action string) (sale.Summary, error) {
	return fetch[sale.Summary](ctx, c, http.MethodPost, salePath(name)+"/"+action, nil)
}

// Order returns an order of any sale.
func (c Client) Order(ctx context.Context, number string) (sale.Order, error) {
	return get[sale.Order](ctx, c, orderPath(number))
}

// ChangeOrder posts to a route of an order that takes no body, such as "confirm".
func (c Client) ChangeOrder(ctx context.Context, number, action string) (sale.Order, error) {
	return fetch[sale.Order](ctx, c, http.MethodPost, orderPath(number)+"/"+action, nil)
}

// Refund returns tickets of a confirmed order to the stock: those with these ids, or all if there are none.
func (c Client) Refund(ctx context.Context, number string, tickets []string) (sale.Order, error) {
	return post[sale.Order](ctx, c, orderPath(number)+"/refund", httpapi.RefundRequest{Tickets: tickets})
}

// Export copies a sale's CSV export to w.
func (c Client) Export(ctx context.Context, name string, w io.Writer) error {
	response, err := c.call(ctx, http.MethodGet, salePath(name)+"/export.csv", nil)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if _, err := io.Copy(w, response.Body); err != nil {
		return fmt.Errorf("the export is incomplete: %w", err)
	}
	return nil
}

func salePath(name string) string { return "/v1/sales/" + url.PathEscape(name) }

func orderPath(number string) string { return "/v1/orders/" + url.PathEscape(number) }

func get[T any](ctx context.Context, c Client, path string) (T, error) {
	return fetch[T](ctx, c, http.MethodGet, path, nil)
}

func fetch[T any](ctx context.Context, c Client, method, path string, body []byte) (value T, err error) {
	response, err := c.call(ctx, method, path, body)
	if err != nil {
		return value, err
	}
	defer response.Body.Close()
	err = json.NewDecoder(response.Body).Decode(&value)
	return value, err
}

// call returns only a response that succeeded. It repeats a request that gets a
// 503, which is safe on every route that a Client calls.
func (c Client) call(ctx context.Context, method, path string, body []byte) (*http.Response, error) {
	const tries = 3
	for try := 1; ; try++ {
		response, err := c.callOnce(ctx, method, path, body)
		problem, ok := errors.AsType[*httpapi.Problem](err)
		if !ok || problem.Status != http.StatusServiceUnavailable || Unreadable(err) || try == tries || !sleep.For(ctx, time.Duration(try)*500*time.Millisecond) {
			return response, err
		}
	}
}

func (c Client) callOnce(ctx context.Context, method, path string, body []byte) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, method, strings.TrimSuffix(c.URL, "/")+path, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Authorization", "Bearer "+c.Key)
	request.Header.Set("Content-Type", "application/json")
	if c.idempotencyKey != "" {
		request.Header.Set("Idempotency-Key", c.idempotencyKey)
	}
	response, err := httpClient.Do(request)
	if err != nil && ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot reach ticketd: %w", err)
	}
	if response.StatusCode < 300 && response.Header.Get("Ticketd-Replica") != "" {
		return response, nil
	}
	defer response.Body.Close()
	var problem httpapi.Problem
	if json.NewDecoder(io.LimitReader(response.Body, 1<<20)).Decode(&problem) != nil || problem.Code == "" {
		return nil, fmt.Errorf("%s answered %s, but not as ticketd would", request.URL.Host, response.Status)
	}
	return nil, &problem
}

// Refused reports whether an error is the server's final answer about one sale
// or order, so that calls about others may still work.
func Refused(err error) bool {
	problem, ok := errors.AsType[*httpapi.Problem](err)
	return ok && slices.Contains([]int{http.StatusConflict, http.StatusGone, http.StatusUnprocessableEntity, http.StatusRequestEntityTooLarge}, problem.Status)
}
