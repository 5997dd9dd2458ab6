package httpapi

import (
	"errors"
	"fmt"
	"net/http"
	"reflect"

	"github.com/ticketlock/ticketlock/internal/ticketd/access"
	"github.com/ticketlock/ticketlock/internal/ticketd/sale"
)

// An ExchangeRequest says which tickets to give up, and for what. Whatever it
// leaves out is as in the old order.
type ExchangeRequest struct {
	Tickets []string `json:"tickets,omitempty" nullable:"false" doc:"The ids of those to give up. Default: all that are left"`
	Order   string   `json:"order,omitempty" doc:"An order that is held already, and becomes the new one. Only tickets may go with it"`

	Sale       string      `json:"sale,omitempty" doc:"The new order's sale. This and each field below is by default as in the old order"`
	Class      string      `json:"class,omitempty" empty:"ok"`
	From       string      `json:"from,omitempty"`
	To         string      `json:"to,omitempty"`
	Seats      []sale.Seat `json:"seats,omitempty" doc:"Accept only these seats"`
	Together   *bool       `json:"together,omitempty"`
	Letters    string      `json:"letters,omitempty" empty:"ok"`
	Quantity   *int        `json:"quantity,omitempty" doc:"Must be the number of tickets that are given up"`
	Buyer      string      `json:"buyer,omitempty" empty:"ok"`
	Passengers []string    `json:"passengers,omitempty"`
	Reference  string      `json:"reference,omitempty"`
}

// A ConfirmRequest names orders to confirm together.
type ConfirmRequest struct {
	Orders []string `json:"orders" nullable:"false" doc:"Up to 100 numbers, of any sales"`
}

// ConfirmedOrders are those of a ConfirmRequest, in its order.
type ConfirmedOrders struct {
	Orders []sale.Order `json:"orders" nullable:"false"`
}

// A Manifest is one page of a conductor's list.
type Manifest struct {
	Tickets []sale.Ticket `json:"tickets" nullable:"false" doc:"The valid ones, oldest first"`
	Next    int           `json:"next,omitempty" doc:"Pass this as after for the next page. Absent on the last"`
}

func (a *API) ticketRoutes() {
	register(a, route{
		pattern: "POST /v1/orders/{number}/exchange", id: "exchange-order", summary: "Turn confirmed tickets into others, in one step", role: access.Shop,
		status: http.StatusCreated, headers: map[string]string{replayedHeader: "true if an earlier request made this exchange"},
	}, a.exchange)
	register(a, route{pattern: "POST /v1/confirm", id: "confirm-orders", summary: "Confirm several orders, all or none", role: access.Shop}, a.confirmAll)
	register(a, route{
		pattern: "POST /v1/tickets/{ticket}/check-in", id: "check-in", summary: "Mark a ticket as used, once", role: access.Shop,
		headers: map[string]string{replayedHeader: "true if an earlier request with this key marked it"},
	}, a.checkIn)
	register(a, route{pattern: "GET /v1/sales/{sale}/manifest", id: "get-manifest", summary: "List the valid tickets of a car or a stretch", role: access.Reader}, a.manifest)
	register(a, route{
		pattern: "POST /v1/sales/{sale}/withdraw", id: "withdraw-seats", summary: "Block seats although they are sold, and move their travellers", role: access.Admin, maxBody: largeBody,
	}, a.withdraw)
	register(a, route{pattern: "POST /v1/sales/{sale}/cancel", id: "cancel-sale", summary: "Call a sale off for good, and end its orders", role: access.Admin}, a.cancelSale)
}

func (a *API) exchange(c *call, in *struct {
	orderPath
	Key  string `header:"Idempotency-Key" doc:"Not needed, since a repeat of an exchange returns its order. It is bound as by a purchase if the exchange places the new order"`
	Body ExchangeRequest
}) (sale.Order, error) {
	command, err := in.Body.command(in.Number)
	if err != nil {
		return sale.Order{}, err
	}
	if command.Held != nil {
		if _, err := a.office.SaleOf(c.ctx, *command.Held); err != nil {
			return sale.Order{}, inField("order", err)
		}
	}
	command.Terms.Key, command.Admin = in.Key, a.roleOf(c.r) == access.Admin
	outcome, err := a.office.Exchange(c.ctx, command, in.Body.Sale)
	if err != nil {
		return sale.Order{}, err
	}
	if !outcome.Changed {
		c.setHeader(replayedHeader, "true")
	}
	return outcome.Orders[0], nil
}

// command returns the exchange of an order, which lacks only the new order's sale.
func (r ExchangeRequest) command(number string) (c sale.Exchange, err error) {
	c = sale.Exchange{Tickets: r.Tickets, Apart: r.Together != nil && !*r.Together, Terms: sale.Purchase{
		Class: r.Class, From: r.From, To: r.To, Seats: r.Seats, Together: r.Together != nil && *r.Together, Letters: r.Letters,
		Quantity: r.Quantity, Buyer: r.Buyer, Passengers: r.Passengers, Reference: r.Reference,
	}}
	if c.Order, err = sale.ParseNumber(number); err != nil || r.Order == "" {
		return c, err
	}
	if !reflect.DeepEqual(r, ExchangeRequest{Tickets: r.Tickets, Order: r.Order}) {
		return c, sale.Refusal{Code: sale.Invalid, Field: "order", Detail: "a held order has its own sale, journey and seats; send only tickets with it"}
	}
	held, err := sale.ParseNumber(r.Order)
	c.Held = &held
	return c, inField("order", err)
}

// inField names the part of the request that a refusal is about.
func inField(field string, err error) error {
	if refusal, ok := errors.AsType[sale.Refusal](err); ok {
		refusal.Field = field
		return refusal
	}
	return err
}

func (a *API) confirmAll(c *call, in *struct{ Body ConfirmRequest }) (_ ConfirmedOrders, err error) {
	numbers := make([]sale.Number, len(in.Body.Orders))
	for i, text := range in.Body.Orders {
		if numbers[i], _, err = a.locate(c, &orderPath{text}); err != nil {
			return ConfirmedOrders{}, inField(fmt.Sprintf("orders[%d]", i), err)
		}
	}
	outcome, err := a.office.ConfirmAll(c.ctx, numbers)
	return ConfirmedOrders{outcome.Orders}, err
}

func (a *API) checkIn(c *call, in *struct {
	Ticket string `path:"ticket"`
	Key    string `header:"Idempotency-Key" doc:"The gate's id for this scan. Without it, a repeat counts as a second scan"`
}) (sale.Ticket, error) {
	number, index, err := sale.ParseTicket(in.Ticket)
	if err != nil {
		return sale.Ticket{}, err
	}
	name, err := a.office.SaleOf(c.ctx, number)
	if err != nil {
		return sale.Ticket{}, err
	}
	outcome, err := a.office.Do(c.ctx, name, sale.CheckIn{Order: number, Ticket: index, Key: in.Key})
	if err != nil {
		return sale.Ticket{}, err
	}
	if !outcome.Changed {
		c.setHeader(replayedHeader, "true")
	}
	return outcome.Order.Tickets[index], nil
}

func (a *API) manifest(c *call, in *struct {
	salePath
	Car   string `query:"car" doc:"Only the tickets in this car"`
	From  string `query:"from" doc:"Only those that travel on some leg after this stop"`
	To    string `query:"to" doc:"Only those that travel on some leg before this stop"`
	After int    `query:"after" minimum:"0" empty:"ok"`
	pageSize
}) (page Manifest, refusal error) {
	round := sale.Round{Car: in.Car, From: in.From, To: in.To, After: in.After, Limit: in.Limit}
	if err := a.office.View(c.ctx, in.Sale, func(s *sale.Sale) { page.Tickets, page.Next, refusal = s.Manifest(round) }); err != nil {
		return Manifest{}, err
	}
	return page, refusal
}

func (a *API) withdraw(c *call, in *selectionInput) (*sale.Reseating, error) {
	outcome, err := a.office.Do(c.ctx, in.Sale, sale.Withdraw(in.Body))
	return outcome.Reseating, err
}

func (a *API) cancelSale(c *call, in *struct {
	salePath
	Body sale.CancelSale
}) (sale.Summary, error) {
	return a.changeSale(c, in.Sale, in.Body)
}
