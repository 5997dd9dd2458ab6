package apiclient

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"net/http"
	"net/url"
	"strconv"

	"github.com/ticketlock/ticketlock/internal/ticketd/httpapi"
	"github.com/ticketlock/ticketlock/internal/ticketd/sale"
)

// Exchange turns tickets of a confirmed order into a new one, which it returns.
func (c Client) Exchange(ctx context.Context, number string, request httpapi.ExchangeRequest) (sale.Order, error) {
	return post[sale.Order](ctx, c, orderPath(number)+"/exchange", request)
}

// ConfirmAll confirms orders of any sales, all or none.
func (c Client) ConfirmAll(ctx context.Context, numbers []string) ([]sale.Order, error) {
	confirmed, err := post[httpapi.ConfirmedOrders](ctx, c, "/v1/confirm", httpapi.ConfirmRequest{Orders: numbers})
	return confirmed.Orders, err
}

// CheckIn marks a ticket as used.
func (c Client) CheckIn(ctx context.Context, ticket string) (sale.Ticket, error) {
	c.idempotencyKey = rand.Text() // or a repeat after a 503 could pass for a second scan
	return fetch[sale.Ticket](ctx, c, http.MethodPost, "/v1/tickets/"+url.PathEscape(ticket)+"/check-in", nil)
}

// Withdraw blocks seats although they are sold, and moves their tickets.
func (c Client) Withdraw(ctx context.Context, name string, seats sale.Selection) (sale.Reseating, error) {
	return post[sale.Reseating](ctx, c, salePath(name)+"/withdraw", seats)
}

// Unblock puts blocked or withdrawn seats back on sale.
func (c Client) Unblock(ctx context.Context, name string, seats sale.Selection) (sale.Summary, error) {
	return post[sale.Summary](ctx, c, salePath(name)+"/unblock", seats)
}

// CancelSale calls a sale off for good.
func (c Client) CancelSale(ctx context.Context, name, reason string) (sale.Summary, error) {
	return post[sale.Summary](ctx, c, salePath(name)+"/cancel", sale.CancelSale{Reason: reason})
}

// Orders lists all of a sale's orders that the parameters of that route pick.
func (c Client) Orders(ctx context.Context, name string, query url.Values) ([]sale.Order, error) {
	return allPages(ctx, c, salePath(name)+"/orders", query, func(p httpapi.OrderPage) ([]sale.Order, int) { return p.Orders, p.Next })
}

// Manifest lists all of a sale's valid tickets that the parameters of that route pick.
func (c Client) Manifest(ctx context.Context, name string, query url.Values) ([]sale.Ticket, error) {
	return allPages(ctx, c, salePath(name)+"/manifest", query, func(p httpapi.Manifest) ([]sale.Ticket, int) { return p.Tickets, p.Next })
}

func allPages[Page, Item any](ctx context.Context, c Client, path string, query url.Values, open func(Page) (items []Item, next int)) ([]Item, error) {
	all := []Item{}
	for after := 0; ; {
		page, err := get[Page](ctx, c, path+"?limit=1000&after="+strconv.Itoa(after)+"&"+query.Encode())
		items, next := open(page)
		if all, after = append(all, items...), next; err != nil || next == 0 {
			return all, err
		}
	}
}

func post[Answer, Body any](ctx context.Context, c Client, path string, body Body) (answer Answer, err error) {
	text, err := json.Marshal(body)
	if err != nil {
		return answer, err
	}
	return fetch[Answer](ctx, c, http.MethodPost, path, text)
}
