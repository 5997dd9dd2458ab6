package httpapi

import (
	"cmp"
	"context"
	"encoding/json"
	"net/http"

	"github.com/ticketlock/ticketlock/internal/ticketd/access"
	"github.com/ticketlock/ticketlock/internal/ticketd/sale"
)

// An OrderPath names an order.
type OrderPath struct {
	Number string `path:"number"`
}

// An OrderPage is one page of a sale's orders.
type OrderPage struct {
	Orders []sale.Order `json:"orders" nullable:"false"`
	Next   int          `json:"next,omitempty" doc:"Pass this as after for the next page. Absent on the last"`
}

// A RefundRequest picks the tickets to refund.
type RefundRequest struct {
	Tickets ticketIDs `json:"tickets,omitempty" nullable:"false" doc:"Their ids. Default: all"`
}

// ticketIDs reads null as an empty list, which is refused. Some languages write
// an empty selection that way, and it must not refund everything.
type ticketIDs []string

func (ids *ticketIDs) UnmarshalJSON(text []byte) error {
	var list []string
	err := json.Unmarshal(text, &list)
	*ids = append(ticketIDs{}, list...)
	return err
}

func (a *API) orderRoutes() {
	register(a, route{pattern: "POST /v1/sales/{sale}/orders", id: "place-order", summary: "Hold tickets, or wait for them", role: access.Shop, status: http.StatusCreated, shortcut: a.purchaseShortcut}, a.purchase)
	register(a, route{pattern: "GET /v1/sales/{sale}/orders", id: "list-orders", summary: "List orders, oldest first", role: access.Shop}, a.listOrders)
	register(a, route{pattern: "GET /v1/orders/{number}", id: "get-order", summary: "Show an order", role: access.Shop}, a.showOrder)
	register(a, route{pattern: "POST /v1/orders/{number}/confirm", id: "confirm-order", summary: "Turn a hold into a sale", role: access.Shop}, a.confirm)
	register(a, route{pattern: "POST /v1/orders/{number}/cancel", id: "cancel-order", summary: "End a hold or a wait", role: access.Shop}, a.cancel)
	register(a, route{pattern: "POST /v1/orders/{number}/extend", id: "extend-order", summary: "Extend a hold, once", role: access.Shop}, a.extend)
	register(a, route{pattern: "POST /v1/orders/{number}/refund", id: "refund-order", summary: "Return confirmed tickets to the stock", role: access.Shop}, a.refund)
}

const replayedHeader = "Idempotent-Replayed"

type purchaseOutput struct {
	Replayed string `header:"Idempotent-Replayed" doc:"true if an earlier request with this key placed the order"`
	Body     sale.Order
}

func (a *API) purchase(ctx context.Context, in *struct {
	SalePath
	Key  string `header:"Idempotency-Key" doc:"Makes the request safe to repeat, on any replica"`
	Body *sale.Purchase
}) (*purchaseOutput, error) {
	purchase := cmp.Or(in.Body, &sale.Purchase{})
	purchase.Key = in.Key
	outcome, err := a.office.Do(ctx, in.Sale, purchase)
	out := &purchaseOutput{Body: outcome.Order}
	if !outcome.Changed {
		out.Replayed = "true"
	}
	return out, err
}

func (a *API) listOrders(ctx context.Context, in *struct {
	SalePath
	Buyer string     `query:"buyer" doc:"Only this buyer's"`
	State sale.State `query:"state" enum:"waiting,held,confirmed,cancelled,expired,refunded"`
	After int        `query:"after" minimum:"0"`
	Limit int        `query:"limit" minimum:"1" maximum:"1000" default:"100"`
}) (*body[OrderPage], error) {
	orders, next, err := a.office.Orders(ctx, in.Sale, sale.Filter{Buyer: in.Buyer, State: in.State, After: in.After, Limit: in.Limit})
	return reply(OrderPage{orders, next}, err)
}

func (a *API) showOrder(ctx context.Context, in *OrderPath) (*body[sale.Order], error) {
	number, err := sale.ParseNumber(in.Number)
	if err != nil {
		return nil, err
	}
	return reply(a.office.Order(ctx, number))
}

func (a *API) confirm(ctx context.Context, in *OrderPath) (*body[sale.Order], error) {
	return a.changeOrder(ctx, in, func(n sale.Number) sale.Command { return sale.Confirm{Order: n} })
}

func (a *API) cancel(ctx context.Context, in *OrderPath) (*body[sale.Order], error) {
	return a.changeOrder(ctx, in, func(n sale.Number) sale.Command { return sale.Cancel{Order: n} })
}

func (a *API) extend(ctx context.Context, in *OrderPath) (*body[sale.Order], error) {
	return a.changeOrder(ctx, in, func(n sale.Number) sale.Command { return sale.Extend{Order: n} })
}

func (a *API) refund(ctx context.Context, in *struct {
	OrderPath
	Body *RefundRequest
}) (*body[sale.Order], error) {
	tickets := cmp.Or(in.Body, &RefundRequest{}).Tickets
	return a.changeOrder(ctx, &in.OrderPath, func(n sale.Number) sale.Command { return sale.Refund{Order: n, Tickets: tickets} })
}

func (a *API) changeOrder(ctx context.Context, in *OrderPath, command func(sale.Number) sale.Command) (*body[sale.Order], error) {
	number, name, err := a.locate(ctx, in)
	if err != nil {
		return nil, err
	}
	outcome, err := a.office.Do(ctx, name, command(number))
	return reply(outcome.Order, err)
}
