// Package apiclient calls the routes of a running ticketd that its commands need.
package apiclient

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"

	"github.com/ticketlock/ticketlock/internal/ticketd/httpapi"
	"github.com/ticketlock/ticketlock/internal/ticketd/office"
	"github.com/ticketlock/ticketlock/internal/ticketd/sale"
)

// A Client calls one server. A refusal comes back as an *httpapi.Problem.
type Client struct {
	URL string // such as http://127.0.0.1:8080
	Key string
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
	return sale.Outcome{Created: response.StatusCode == http.StatusCreated, Changed: response.Header.Get("Ticketd-Changed") == "true"}, nil
}

// Sales lists every sale.
func (c Client) Sales(ctx context.Context) (sales []office.Listing, err error) {
	for after := ""; ; {
		page, err := get[httpapi.SalePage](ctx, c, "/v1/sales?limit=1000&after="+url.QueryEscape(after))
		if sales, after = append(sales, page.Sales...), page.Next; err != nil || after == "" {
			return sales, err
		}
	}
}

// Summary describes a sale.
func (c Client) Summary(ctx context.Context, name string) (sale.Summary, error) {
	return get[sale.Summary](ctx, c, salePath(name))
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

func get[T any](ctx context.Context, c Client, path string) (value T, err error) {
	response, err := c.call(ctx, http.MethodGet, path, nil)
	if err != nil {
		return value, err
	}
	defer response.Body.Close()
	err = json.NewDecoder(response.Body).Decode(&value)
	return value, err
}

// call returns only a response that succeeded.
func (c Client) call(ctx context.Context, method, path string, body []byte) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, method, strings.TrimSuffix(c.URL, "/")+path, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Authorization", "Bearer "+c.Key)
	request.Header.Set("Content-Type", "application/json")
	response, err := http.DefaultClient.Do(request)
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
