package console

import (
	"context"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"golang.org/x/text/unicode/norm"

	"github.com/ticketlock/ticketlock/internal/ticketd/office"
	"github.com/ticketlock/ticketlock/internal/ticketd/sale"
)

// shorten returns the form of an order's number or a ticket's id that lists show:
// 7/42 for order 42 of sale 7, and 7/42-1 for its first ticket. It is as unique as the long one.
func shorten(id string) string {
	text, ticket, isTicket := strings.Cut(id, "-")
	n, _ := sale.ParseNumber(text) // it comes from a sale
	if isTicket {
		return fmt.Sprintf("%d/%d-%s", n.Sale, n.Sequence, ticket)
	}
	return fmt.Sprintf("%d/%d", n.Sale, n.Sequence)
}

var citationForm = regexp.MustCompile(`^(?:(\d{31})|(\d{1,8})/(\d{1,9}))(?:-(\d+))?$`)

// A citation is an order's number or a ticket's id as someone typed it, long or short.
type citation struct {
	text   string
	number sale.Number // a short one has no Placed
	ticket string      // what follows the hyphen
}

func parseCitation(text string) (c citation, ok bool) {
	c.text = strings.Join(strings.Fields(norm.NFKC.String(text)), "")
	parts := citationForm.FindStringSubmatch(c.text)
	if parts == nil {
		return c, false
	}
	if c.ticket = parts[4]; parts[1] != "" {
		c.number, _ = sale.ParseNumber(parts[1])
	} else {
		c.number.Sale, _ = strconv.Atoi(parts[2])
		c.number.Sequence, _ = strconv.Atoi(parts[3])
	}
	return c, true
}

// A finding is what a citation leads to: an order and perhaps one of its tickets, or neither.
type finding struct {
	Order   *sale.Order
	Ticket  *sale.Ticket
	Missing string // says what does not exist
}

// in looks the citation up in the sale that has its number.
func (c citation) in(s *sale.Sale) *finding {
	orders, _ := s.Orders(sale.Filter{After: c.number.Sequence - 1, Limit: 1})
	if len(orders) == 0 || shorten(orders[0].Number) != fmt.Sprintf("%d/%d", c.number.Sale, c.number.Sequence) ||
		c.number.Placed != 0 && orders[0].Number != c.number.String() {
		return c.missing()
	}
	order := &orders[0]
	if c.ticket == "" {
		return &finding{Order: order}
	}
	if n, _ := strconv.Atoi(c.ticket); n >= 1 && n <= len(order.Tickets) {
		return &finding{Order: order, Ticket: &order.Tickets[n-1]}
	}
	return &finding{Missing: fmt.Sprintf("there is no ticket %s: order %s has %s", c.text, shorten(order.Number), plural(len(order.Tickets), "ticket"))}
}

func (c citation) missing() *finding {
	return &finding{Missing: "there is no order or ticket " + c.text}
}

// find returns nil for a text that is no citation.
func (c *Console) find(ctx context.Context, text string) (found *finding, err error) {
	cited, ok := parseCitation(text)
	if !ok {
		return nil, nil
	}
	name, err := c.Office.SaleOf(ctx, cited.number)
	if err == nil {
		err = c.Office.View(ctx, name, func(s *sale.Sale) { found = cited.in(s) })
	}
	switch {
	case office.Classify(err).Kind == office.NotFound:
		return cited.missing(), nil
	case isRefusal(err):
		return &finding{Missing: explain(err).Text}, nil
	}
	return found, err
}
