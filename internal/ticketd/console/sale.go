package console

import (
	"context"
	"crypto/rand"
	"maps"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/ticketlock/ticketlock/internal/ticketd/audit"
	"github.com/ticketlock/ticketlock/internal/ticketd/office"
	"github.com/ticketlock/ticketlock/internal/ticketd/sale"
	"github.com/ticketlock/ticketlock/lock"
)

const ordersPerPage = 12

// A salePage is a sale at one moment. Its query says which parts are shown.
type salePage struct {
	sale.Summary
	Query url.Values

	Gauge         gauge
	Classes       []classRow
	Free, Waiting int // tickets
	Chart         chart
	Map           seatMap
	Rows          []sale.Order
	NextRows      int
	Order         *sale.Order // the one that is open

	Claims      []lock.Claim
	LockTrouble bool
	Crowd       *crowdReport // nil unless one may be sent

	// These answer a form.
	Trouble string
	Audit   *audit.Report
	Form    url.Values // what the purchase form holds
}

type classRow struct {
	sale.Availability
	Gauge gauge
}

func newSalePage(r *http.Request) *salePage {
	return &salePage{Query: r.URL.Query(), Form: url.Values{"key": {rand.Text()}}}
}

func (c *Console) showSale(w http.ResponseWriter, r *http.Request) {
	c.renderSale(w, r, http.StatusOK, newSalePage(r))
}

func (c *Console) renderSale(w http.ResponseWriter, r *http.Request, status int, p *salePage) {
	var seats sale.SeatMap
	err := c.Office.View(r.Context(), r.PathValue("sale"), func(s *sale.Sale) {
		p.read(s, time.Now())
		seats, _ = s.SeatMap("") // only an unknown class fails
	})
	if err != nil {
		t := explain(err)
		if p.Trouble != "" { // what became of the form matters more
			t = trouble{status, p.Trouble}
		}
		c.render(w, t.Status, "trouble", t)
		return
	}
	p.Map = newSeatMap(seats.Plans(), p)
	p.Crowd = c.demo.report(p.Summary)

	ctx, cancel := context.WithTimeout(r.Context(), briefWait)
	defer cancel()
	p.Claims, err = c.Locks.Inspect(ctx, p.LockName())
	p.LockTrouble = err != nil
	c.render(w, status, "sale", p)
}

func (p *salePage) read(s *sale.Sale, now time.Time) {
	p.Summary, p.Chart = s.Summary(now), newChart(s, now, p.Query.Get("span"))
	for i, usage := range s.Usage() {
		class := p.Availability[i]
		p.Gauge.add(usage)
		p.Classes = append(p.Classes, classRow{class, gauge(usage)})
		p.Free, p.Waiting = p.Free+class.Available, p.Waiting+class.Waiting
	}
	p.Order = findOrder(s, p.Query.Get("order"))
	p.Rows, p.NextRows = p.search(s)
}

func (p *salePage) search(s *sale.Sale) (orders []sale.Order, next int) {
	text := strings.TrimSpace(p.Query.Get("q"))
	if order := findOrder(s, text); order != nil {
		return []sale.Order{*order}, 0
	}
	filter := sale.Filter{Buyer: text, State: sale.State(p.Query.Get("state")), After: p.number("after"), Limit: ordersPerPage}
	if filter.State == sale.Waiting {
		return s.Orders(filter) // a queue is read from its front
	}
	return s.Newest(filter)
}

// findOrder takes an order's number or a ticket's id, and returns nil for anything else.
func findOrder(s *sale.Sale, text string) *sale.Order {
	text, _, _ = strings.Cut(text, "-")
	number, err := sale.ParseNumber(text)
	if err != nil {
		return nil
	}
	order, err := s.Order(number)
	if err != nil {
		return nil
	}
	return &order
}

// number returns a count from the query, or 0.
func (p *salePage) number(name string) int {
	n, _ := strconv.ParseInt(p.Query.Get(name), 10, 32)
	return max(int(n), 0)
}

// With returns the page's address with pairs of names and values changed in its
// query. An empty value removes the name.
func (p *salePage) With(pairs ...string) string {
	query := maps.Clone(p.Query)
	for i := 0; i < len(pairs); i += 2 {
		if query.Set(pairs[i], pairs[i+1]); pairs[i+1] == "" {
			query.Del(pairs[i])
		}
	}
	return strings.TrimSuffix(salePath(p.Name)+"?"+query.Encode(), "?")
}

// LockName returns the name of the sale's lock.
func (p *salePage) LockName() string { return office.LockName(p.Name) }

// Journeys reports whether buyers choose where to board and alight.
func (p *salePage) Journeys() bool { return len(p.Definition.Stops) > 2 }

// LastStop returns where the line ends. There must be stops.
func (p *salePage) LastStop() string { return p.Definition.Stops[len(p.Definition.Stops)-1].Name }

type tab struct{ Value, Label string }

// StateTabs lists the filters of the list of orders.
func (*salePage) StateTabs() []tab {
	return []tab{
		{"", "All"}, {"waiting", "Waitlist"}, {"held", "Held"}, {"confirmed", "Confirmed"},
		{"cancelled", "Cancelled"}, {"expired", "Expired"}, {"refunded", "Refunded"},
	}
}
