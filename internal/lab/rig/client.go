package rig

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"
)

// ReplicaHeader names the replica that answered.
const ReplicaHeader = "Ticketd-Replica"

// OneTicket is the body of the plainest order.
const OneTicket = `{"quantity":1}`

// A Client calls ticketd's HTTP API with the admin key. It has its own types
// for the answers, so that it sees them as a shop would.
type Client struct {
	URL string

	http *http.Client
}

// NewClient returns a client of the service at url.
func NewClient(url string) *Client {
	transport := &http.Transport{MaxIdleConnsPerHost: 1024, IdleConnTimeout: 10 * time.Second}
	return &Client{URL: url, http: &http.Client{Transport: transport}}
}

// A Request is one call of the API.
type Request struct {
	Method, Path string
	Body         string // JSON
	Key          string // the Idempotency-Key, if any
}

// An Answer is what a caller was told.
type Answer struct {
	Status int
	Header http.Header
	Body   []byte
}

// An Order is the body of a successful purchase.
type Order struct {
	Number  string   `json:"number"`
	State   string   `json:"state"`
	Tickets []Ticket `json:"tickets"`
}

// A Ticket is part of an [Order].
type Ticket struct {
	ID    string `json:"id"`
	Class string `json:"class,omitempty"`
	Car   string `json:"car,omitempty"`
	Seat  string `json:"seat,omitempty"`
	From  string `json:"from,omitempty"`
	To    string `json:"to,omitempty"`
}

// Stock is the state of one class of a sale.
type Stock struct {
	Name      string `json:"name"`
	Available int    `json:"available"`
	Held      int    `json:"held"`
	Sold      int    `json:"sold"`
}

func (a Answer) String() string { return fmt.Sprintf("%d %.300s", a.Status, a.Body) }

// Decode reads the body of a 2xx answer into the pointer v, unless v is nil.
// Any other answer is an error.
func (a Answer) Decode(v any) error {
	switch {
	case a.Status/100 != 2:
		return fmt.Errorf("the answer is %s", a)
	case v == nil:
		return nil
	}
	if err := json.Unmarshal(a.Body, v); err != nil {
		return fmt.Errorf("read the answer %s: %w", a, err)
	}
	return nil
}

// Code returns the code of a problem, or "" if the body is not one.
func (a Answer) Code() string {
	var problem struct{ Code string }
	_ = json.Unmarshal(a.Body, &problem) // nginx's own errors are HTML
	return problem.Code
}

// Do makes a request once. An error means that no answer came, so the
// request may or may not have taken effect.
func (c *Client) Do(ctx context.Context, r Request) (Answer, error) {
	request, err := http.NewRequestWithContext(ctx, r.Method, c.URL+r.Path, strings.NewReader(r.Body))
	if err != nil {
		return Answer{}, err
	}
	request.Header.Set("Authorization", "Bearer "+AdminKey)
	request.Header.Set("Content-Type", "application/json")
	if r.Key != "" {
		request.Header.Set("Idempotency-Key", r.Key)
	}
	response, err := c.http.Do(request)
	if err != nil {
		return Answer{}, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	return Answer{Status: response.StatusCode, Header: response.Header, Body: body}, err
}

// Call is [Client.Do] followed by [Answer.Decode].
func (c *Client) Call(ctx context.Context, r Request, v any) error {
	answer, err := c.Do(ctx, r)
	if err == nil {
		err = answer.Decode(v)
	}
	if err != nil {
		return fmt.Errorf("%s %s: %w", r.Method, r.Path, err)
	}
	return nil
}

// Alive returns nil if the service answers at all.
func (c *Client) Alive(ctx context.Context) error {
	return c.Call(ctx, Request{Method: http.MethodGet, Path: "/healthz"}, nil)
}

// Ready returns nil if the service says that it can sell.
func (c *Client) Ready(ctx context.Context) error {
	return c.Call(ctx, Request{Method: http.MethodGet, Path: "/readyz"}, nil)
}

// SalePath returns the route of a sale, whose name needs no escaping.
func SalePath(sale string) string { return "/v1/sales/" + sale }

// OrdersPath returns the route that buys from a sale.
func OrdersPath(sale string) string { return SalePath(sale) + "/orders" }

// AvailabilityPath returns the route that counts a sale's stock.
func AvailabilityPath(sale string) string { return SalePath(sale) + "/availability" }

// CreateSale creates a sale of counted stock in one class.
func (c *Client) CreateSale(ctx context.Context, sale string, stock int) error {
	body := fmt.Sprintf(`{"classes":[{"name":"general","stock":%d}]}`, stock)
	return c.Call(ctx, Request{Method: http.MethodPut, Path: SalePath(sale), Body: body}, nil)
}

// Buy sends an order. key may be empty.
func (c *Client) Buy(ctx context.Context, sale, body, key string) (Answer, error) {
	return c.Do(ctx, Request{Method: http.MethodPost, Path: OrdersPath(sale), Body: body, Key: key})
}

// Stock returns the counts of a sale's classes added together.
func (c *Client) Stock(ctx context.Context, sale string) (total Stock, err error) {
	var availability struct{ Classes []Stock }
	err = c.Call(ctx, Request{Method: http.MethodGet, Path: AvailabilityPath(sale)}, &availability)
	for _, class := range availability.Classes {
		total.Available += class.Available
		total.Held += class.Held
		total.Sold += class.Sold
	}
	return total, err
}
