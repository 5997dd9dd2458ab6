package console

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/ticketlock/ticketlock/internal/ticketd/sale"
)

// ofOrder is part of every address and form that concerns one order.
type ofOrder struct {
	Number string `path:"number"`
}

type orderPage struct {
	frame
	sale.Order
	Of      sale.Summary
	Valid   int // tickets
	History history
}

func (c *Console) readOrder(ctx context.Context, of ofOrder) (sale.Order, error) {
	number, err := sale.ParseNumber(of.Number)
	if err != nil {
		return sale.Order{}, err
	}
	return c.Office.Order(ctx, number)
}

func (c *Console) order(ctx context.Context, f frame, view ofOrder) (p *orderPage, err error) {
	p = &orderPage{frame: f}
	if p.Order, err = c.readOrder(ctx, view); err != nil {
		return nil, err
	}
	p.Heading, p.Valid = "Order "+shorten(p.Number), len(validTickets(p.Order))
	p.History = c.histories.read(ctx, c.Office, p.Order)
	p.Of, err = c.Office.Summary(ctx, p.Sale)
	return p, err
}

// SaleTitle returns what people call the order's sale.
func (p *orderPage) SaleTitle() string { return titleOf(p.Of) }

func validTickets(order sale.Order) []sale.Ticket {
	return slices.DeleteFunc(slices.Clone(order.Tickets), func(t sale.Ticket) bool { return order.StateOf(t) != sale.Confirmed })
}

// changeOrder carries out the command that is made for an order's number.
func (c *Console) changeOrder(r *http.Request, of ofOrder, command func(sale.Number) sale.Command) (string, error) {
	number, err := sale.ParseNumber(of.Number)
	if err != nil {
		return "", err
	}
	name, err := c.Office.SaleOf(r.Context(), number)
	if err == nil {
		_, err = c.do(r, name, command(number))
	}
	return orderPath(of.Number), err
}

type orderForm struct {
	ofOrder
	Action string `form:"action" required:"true" enum:"confirm,extend,cancel"`
}

func (c *Console) steerOrder(r *http.Request, form orderForm) (string, error) {
	return c.changeOrder(r, form.ofOrder, func(n sale.Number) sale.Command {
		return map[string]sale.Command{"confirm": sale.Confirm{Order: n}, "extend": sale.Extend{Order: n}, "cancel": sale.Cancel{Order: n}}[form.Action]
	})
}

type checkInForm struct {
	ofOrder
	Ticket int    `form:"ticket" required:"true" minimum:"1"`
	Key    string `form:"key" required:"true"`
}

func (c *Console) checkIn(r *http.Request, form checkInForm) (string, error) {
	return c.changeOrder(r, form.ofOrder, func(n sale.Number) sale.Command {
		return sale.CheckIn{Order: n, Ticket: form.Ticket - 1, Key: form.Key}
	})
}

// A refundForm names its tickets even if they are all, so that it refunds only those that the question showed.
type refundForm struct {
	ofOrder
	Tickets []string `form:"ticket" required:"true"`
}

func (c *Console) refund(r *http.Request, form refundForm) (string, error) {
	return c.changeOrder(r, form.ofOrder, func(n sale.Number) sale.Command {
		return sale.Refund{Order: n, Tickets: form.Tickets, Admin: true}
	})
}

// A ticketChoice is what was ticked on an order's page.
type ticketChoice struct {
	ofOrder
	Tickets []int `query:"ticket" minimum:"1"` // counted from 1. None means all that are left
}

// chosenTickets returns those of a choice that are valid, and refuses it if none is.
func (c *Console) chosenTickets(ctx context.Context, choice ticketChoice) (sale.Order, []sale.Ticket, error) {
	order, err := c.readOrder(ctx, choice.ofOrder)
	tickets := slices.DeleteFunc(validTickets(order), func(t sale.Ticket) bool {
		_, i, _ := sale.ParseTicket(t.ID)
		return choice.Tickets != nil && !slices.Contains(choice.Tickets, i+1)
	})
	if err == nil && len(tickets) == 0 {
		err = invalid("", fmt.Sprintf("order %s is %s, and none of those tickets is valid", shorten(order.Number), order.State))
	}
	return order, tickets, err
}

func (c *Console) askToRefund(ctx context.Context, f frame, choice ticketChoice) (question, error) {
	order, tickets, err := c.chosenTickets(ctx, choice)
	if err != nil {
		return question{}, err
	}
	what := plural(len(tickets), "ticket")
	if valid := len(validTickets(order)); len(tickets) < valid {
		what = fmt.Sprintf("%s of %s", count(len(tickets)), plural(valid, "ticket"))
	} else if valid > 1 {
		what = "all " + what
	}
	q := question{
		frame: f.still("Refund " + what + "?"), Text: describeOrder(order) + " What is refunded goes back on sale at once.",
		Items: describeTickets(tickets), Yes: "Refund " + what, Post: f.Path, Fields: url.Values{}, Back: orderPath(order.Number),
	}
	for _, t := range tickets {
		q.Fields.Add("ticket", t.ID)
	}
	return q, nil
}

func (c *Console) askToCancelOrder(ctx context.Context, f frame, view ofOrder) (question, error) {
	order, err := c.readOrder(ctx, view)
	return question{
		frame: f.still("Cancel this order?"), Text: describeOrder(order) + " It gives up all its tickets, or its place on the waitlist.",
		Items: describeTickets(order.Tickets), Yes: "Cancel the order",
		Post: orderPath(view.Number), Fields: url.Values{"action": {"cancel"}}, Back: orderPath(view.Number),
	}, err
}

func describeOrder(o sale.Order) string {
	text := "Order " + shorten(o.Number) + " in " + o.Sale
	if o.Buyer != "" {
		text += ", for " + o.Buyer
	}
	return text + "."
}

// seatOf returns "" for a ticket without a seat.
func seatOf(t sale.Ticket) string {
	switch {
	case t.Seat == "":
		return ""
	case t.From != "":
		return "car " + t.Car + ", " + t.Seat
	}
	return t.Car + ", " + t.Seat
}

func describeTickets(tickets []sale.Ticket) (lines []string) {
	for _, t := range tickets {
		parts := []string{shorten(t.ID), t.Class, seatOf(t), t.Passenger}
		if t.UsedAt != nil {
			parts = append(parts, "already checked in")
		}
		lines = append(lines, strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), " · "))
	}
	return lines
}
