package console

import (
	"context"
	"crypto/rand"
	"maps"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/ticketlock/ticketlock/internal/ticketd/audit"
	"github.com/ticketlock/ticketlock/internal/ticketd/demo"
	"github.com/ticketlock/ticketlock/internal/ticketd/office"
	"github.com/ticketlock/ticketlock/internal/ticketd/request"
	"github.com/ticketlock/ticketlock/internal/ticketd/sale"
	"github.com/ticketlock/ticketlock/lock"
)

const ordersPerPage = 12

// A saleView is the address of a sale's page. Its query says which parts are shown.
type saleView struct {
	Sale string `path:"sale"`
	Span string `query:"span" enum:"minute,hour,day"`

	// The seat map.
	OpenClass string `query:"class"`
	OpenCar   string `query:"car"`
	Seat      string `query:"seat"`
	Page      int    `query:"page" minimum:"0"`

	// The list of orders. Its search form sends empty fields.
	Search    string     `query:"q" empty:"ok"`
	State     sale.State `query:"state" empty:"ok" enum:"waiting,held,confirmed,cancelled,expired,refunded,exchanged"`
	After     int        `query:"after" minimum:"0"`
	OpenOrder string     `query:"order"`
}

// A salePage is a sale at one moment.
type salePage struct {
	sale.Summary
	View  saleView
	query url.Values // the view's, for links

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
	Crowd       *demo.Report // nil unless one may be sent

	// These answer a form.
	Trouble string
	Audit   *audit.Report
	Form    url.Values // what the purchase form holds
}

type classRow struct {
	sale.Availability
	Gauge gauge
}

func newSalePage(r *http.Request, view saleView) *salePage {
	return &salePage{Summary: sale.Summary{Name: view.Sale}, View: view, query: r.URL.Query(), Form: url.Values{"key": {rand.Text()}}}
}

func (c *Console) showSale(w http.ResponseWriter, r *http.Request, view saleView) {
	c.renderSale(w, r, http.StatusOK, newSalePage(r, view))
}

func (c *Console) renderSale(w http.ResponseWriter, r *http.Request, status int, p *salePage) {
	ctx, cancel := context.WithTimeout(r.Context(), request.ReadTime)
	defer cancel()
	var seats sale.SeatMap
	err := c.Office.View(ctx, p.Name, func(s *sale.Sale) {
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
	if err := p.checkView(); err != nil && p.Trouble == "" {
		status, p.Trouble = http.StatusNotFound, err.Error()
	}
	p.Crowd = c.Demo.Report(p.Summary)
	p.Claims, p.LockTrouble = c.claims(ctx, p.LockName())
	c.render(w, status, "sale", p)
}

func (c *Console) claims(ctx context.Context, name string) (claims []lock.Claim, failed bool) {
	locks := c.Office.Locks()
	if locks == nil {
		return nil, true
	}
	ctx, cancel := context.WithTimeout(ctx, briefWait)
	defer cancel()
	claims, err := locks.Inspect(ctx, name)
	return claims, err != nil
}

// checkView names a part that the address asks for and the sale lacks.
func (p *salePage) checkView() error {
	switch v := p.View; {
	case v.OpenOrder != "" && p.Order == nil:
		return invalid("order", "the sale has no such order")
	case v.OpenClass+v.OpenCar+v.Seat != "" && p.Map.Open == nil:
		return invalid("car", "the sale has no such car in that class")
	}
	return nil
}

func (p *salePage) read(s *sale.Sale, now time.Time) {
	p.Summary, p.Chart = s.Summary(now), newChart(s, now, p.View.Span)
	for i, usage := range s.Usage() {
		class := p.Availability[i]
		p.Gauge.add(usage)
		p.Classes = append(p.Classes, classRow{class, gauge(usage)})
		p.Free, p.Waiting = p.Free+class.Available, p.Waiting+class.Waiting
	}
	p.Order = findOrder(s, p.View.OpenOrder)
	p.Rows, p.NextRows = p.search(s)
}

func (p *salePage) search(s *sale.Sale) (orders []sale.Order, next int) {
	text := strings.TrimSpace(p.View.Search)
	if order := findOrder(s, text); order != nil {
		return []sale.Order{*order}, 0
	}
	filter := sale.Filter{Buyer: text, State: p.View.State, After: p.View.After, Limit: ordersPerPage}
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

// With returns the page's address with pairs of names and values changed in its
// query. An empty value removes the name.
func (p *salePage) With(pairs ...string) string {
	query := maps.Clone(p.query)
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
