package httpapi

import (
	"net/http"

	"github.com/ticketlock/ticketlock/internal/ticketd/access"
	"github.com/ticketlock/ticketlock/internal/ticketd/sale"
)

const (
	replayedHeader = "Idempotent-Replayed"
	saleHeader     = "Ticketd-Sale"
)

type orderPath struct {
	Number string `path:"number"`
}

// An OrderPage is one page of a sale's orders.
type OrderPage struct {
	Orders []sale.Order `json:"orders" nullable:"false"`
	Next   int          `json:"next,omitempty" doc:"Pass this as after for the next page. Absent on the last"`
}

// A RefundRequest picks the tickets to refund. Some languages write an empty
// selection as null, so null is refused: it must not refund everything.
type RefundRequest struct {
	Tickets []string `json:"tickets,omitempty" nullable:"false" doc:"Their ids. Default: all"`
}

// A SaleName is the sale that an order number leads to.
type SaleName struct {
	Sale string `json:"sale"`
}

func (a *API) orderRoutes() {
	register(a, route{
		pattern: "POST /v1/sales/{sale}/orders", id: "place-order", summary: "Hold tickets, or wait for them", role: access.Shop,
		status: http.StatusCreated, headers: map[string]string{replayedHeader: "true if an earlier request with this key placed the order"},
	}, a.purchase)
	register(a, route{pattern: "GET /v1/sales/{sale}/orders", id: "list-orders", summary: "List orders, oldest first", role: access.Reader}, a.listOrders)
	register(a, route{pattern: "GET /v1/orders/{number}", id: "get-order", summary: "Show an order", role: access.Reader}, a.showOrder)
	register(a, route{
		pattern: "GET /v1/orders/{number}/sale", id: "get-order-sale", summary: "Name the sale of an order number, without loading it", role: access.Reader,
		headers: map[string]string{saleHeader: "As in the body, for a proxy that routes by sale"},
	}, a.saleOfOrder)
	register(a, route{pattern: "POST /v1/orders/{number}/confirm", id: "confirm-order", summary: "Turn a hold into a sale", role: access.Shop}, a.confirm)
	register(a, route{pattern: "POST /v1/orders/{number}/cancel", id: "cancel-order", summary: "End a hold or a wait", role: access.Shop}, a.cancel)
	register(a, route{pattern: "POST /v1/orders/{number}/extend", id: "extend-order", summary: "Extend a hold, once", role: access.Shop}, a.extend)
	register(a, route{pattern: "POST /v1/orders/{number}/refund", id: "refund-order", summary: "Return confirmed tickets to the stock", role: access.Shop}, a.refund)
}

func (a *API) purchase(c *call, in *struct {
	salePath
	Key  string `header:"Idempotency-Key" doc:"Makes the request safe to repeat, on any replica. It may be in quotes"`
	Body sale.Purchase
}) (sale.Order, error) {
	if in.Body.Key = in.Key; in.Key == `""` {
		return sale.Order{}, sale.Refusal{Code: sale.Invalid, Field: "Idempotency-Key", Detail: "is empty; give it a value, or leave it out"}
	}
	outcome, err := a.office.Do(c.ctx, in.Sale, &in.Body)
	if err == nil && !outcome.Changed {
		c.setHeader(replayedHeader, "true")
	}
	return outcome.Order, err
}

func (a *API) listOrders(c *call, in *struct {
	salePath
	Buyer     string     `query:"buyer" doc:"Only this buyer's"`
	Passenger string     `query:"passenger" doc:"Only those that have, or had, a ticket for this passenger"`
	Reference string     `query:"reference" doc:"Only those with this reference"`
	State     sale.State `query:"state" enum:"waiting,held,confirmed,cancelled,expired,refunded,exchanged"`
	After     int        `query:"after" minimum:"0" empty:"ok"`
	pageSize
}) (OrderPage, error) {
	orders, next, err := a.office.Orders(c.ctx, in.Sale, sale.Filter{
		Buyer: in.Buyer, Passenger: in.Passenger, Reference: in.Reference, State: in.State, After: in.After, Limit: in.Limit,
	})
	return OrderPage{orders, next}, err
}

func (a *API) showOrder(c *call, in *orderPath) (sale.Order, error) {
	number, err := sale.ParseNumber(in.Number)
	if err != nil {
		return sale.Order{}, err
	}
	return a.office.Order(c.ctx, number)
}

func (a *API) saleOfOrder(c *call, in *orderPath) (SaleName, error) {
	_, name, err := a.locate(c, in)
	if err == nil {
		c.setHeader(saleHeader, name)
	}
	return SaleName{name}, err
}

func (a *API) confirm(c *call, in *orderPath) (sale.Order, error) {
	return a.changeOrder(c, in, func(n sale.Number) sale.Command { return sale.Confirm{Order: n} })
}

func (a *API) cancel(c *call, in *orderPath) (sale.Order, error) {
	return a.changeOrder(c, in, func(n sale.Number) sale.Command { return sale.Cancel{Order: n} })
}

func (a *API) extend(c *call, in *orderPath) (sale.Order, error) {
	return a.changeOrder(c, in, func(n sale.Number) sale.Command { return sale.Extend{Order: n} })
}

func (a *API) refund(c *call, in *struct {
	orderPath
	Body RefundRequest
}) (sale.Order, error) {
	return a.changeOrder(c, &in.orderPath, func(n sale.Number) sale.Command {
		return sale.Refund{Order: n, Tickets: in.Body.Tickets, Admin: a.roleOf(c.r) == access.Admin}
	})
}

func (a *API) changeOrder(c *call, in *orderPath, command func(sale.Number) sale.Command) (sale.Order, error) {
	number, name, err := a.locate(c, in)
	if err != nil {
		return sale.Order{}, err
	}
	outcome, err := a.office.Do(c.ctx, name, command(number))
	return outcome.Order, err
}

// locate returns an order's number, and the name of its sale.
func (a *API) locate(c *call, in *orderPath) (number sale.Number, name string, err error) {
	if number, err = sale.ParseNumber(in.Number); err == nil {
		name, err = a.office.SaleOf(c.ctx, number)
	}
	return number, name, err
}
