package console

import (
	"context"
	"net/http"
	"net/url"
	"strconv"

	"github.com/ticketlock/ticketlock/internal/ticketd/sale"
)

// An exchangeView is carried from an order through the counter to the form that
// sells, and turns that sale into an exchange.
type exchangeView struct {
	Order   string `query:"exchange"`
	Tickets []int  `query:"ticket" minimum:"1"` // counted from 1. None means all that are left
}

func (v exchangeView) query() url.Values {
	query := url.Values{}
	if v.Order != "" {
		query.Set("exchange", v.Order)
	}
	for _, n := range v.Tickets {
		query.Add("ticket", strconv.Itoa(n))
	}
	return query
}

// exchanging is the tickets that are to be given up.
type exchanging struct {
	Order   sale.Order
	Tickets []sale.Ticket
	Query   url.Values
}

// exchanging returns nil if the view is of no exchange.
func (c *Console) exchanging(ctx context.Context, view exchangeView) (*exchanging, error) {
	if view.Order == "" {
		return nil, nil
	}
	order, tickets, err := c.chosenTickets(ctx, ticketChoice{ofOrder{view.Order}, view.Tickets})
	return &exchanging{order, tickets, view.query()}, err
}

// beginExchange leads to the order's own journey, from which another can be chosen.
func (c *Console) beginExchange(w http.ResponseWriter, r *http.Request, choice ticketChoice) {
	order, _, err := c.chosenTickets(r.Context(), choice)
	var from, to string
	if err == nil {
		number, _ := sale.ParseNumber(order.Number)
		err = c.Office.View(r.Context(), order.Sale, func(s *sale.Sale) { from, to, _ = s.JourneyOf(number) })
	}
	if err != nil {
		c.fail(w, r, explain(err))
		return
	}
	query := exchangeView{order.Number, choice.Tickets}.query()
	lead(w, r, address(salePath(order.Sale)+"/sell", query, "from", from, "to", to, "class", order.Class))
}

type exchangeForm struct {
	journeyForm
	Order   string   `form:"order" required:"true"`
	Tickets []string `form:"ticket" required:"true"`
}

func (c *Console) exchange(r *http.Request, form exchangeForm) (string, error) {
	number, err := sale.ParseNumber(form.Order)
	if err != nil {
		return "", err
	}
	terms, err := form.purchase()
	if err != nil {
		return "", err
	}
	out, err := c.Office.Exchange(r.Context(), sale.Exchange{Order: number, Tickets: form.Tickets, Admin: true, Terms: terms, Apart: form.Seating == "apart"}, form.Sale)
	if c.logChange(r, "sale.Exchange", form.Sale, form.Order, err); err != nil {
		return "", err
	}
	return orderPath(out.Orders[0].Number), nil
}
