package console

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/ticketlock/ticketlock/internal/ticketd/demo"
	"github.com/ticketlock/ticketlock/internal/ticketd/office"
	"github.com/ticketlock/ticketlock/internal/ticketd/sale"
	"github.com/ticketlock/ticketlock/lock"
)

const ordersPerPage = 12

// ofSale is part of every address and form that concerns one sale.
type ofSale struct {
	Sale string `path:"sale"`
}

// A saleView is the address of a sale's page. Its query says which parts are shown.
type saleView struct {
	ofSale
	Span string `query:"span" enum:"minute,hour,day"`

	// The seat map.
	Class string `query:"class"`
	Car   string `query:"car"`
	Page  int    `query:"page" minimum:"0"`
	Moved int    `query:"moved" minimum:"0"` // by the withdrawal that led here

	// The list of orders. A search covers every state.
	Search string     `query:"q" empty:"ok"`
	State  sale.State `query:"state" empty:"ok" enum:"waiting,held,confirmed,cancelled,expired,refunded,exchanged"`
	After  int        `query:"after" minimum:"0"`
}

// A salePage is a sale at one moment.
type salePage struct {
	frame
	sale.Summary
	View saleView

	Gauge         gauge
	Classes       []classRow
	Free, Waiting int // tickets
	Chart         chart
	Map           seatMap
	Stranded      []sale.Ticket // on withdrawn seats of the open car
	Found         *finding
	Rows          []sale.Order
	NextRows      int

	Claims      []lock.Claim
	LockTrouble bool
	Crowd       *demo.Report // nil unless one may be sent
}

type classRow struct {
	sale.Availability
	Gauge gauge
}

func (c *Console) sale(ctx context.Context, f frame, view saleView) (*salePage, error) {
	p := &salePage{frame: f, View: view}
	p.query.Del("moved") // so that no link repeats the news
	var seats sale.SeatMap
	if err := c.Office.View(ctx, view.Sale, func(s *sale.Sale) {
		p.read(s, time.Now())
		seats, _ = s.SeatMap("") // only an unknown class fails
	}); err != nil {
		return nil, err
	}
	if p.Map = newSeatMap(seats.Plans(), p.Definition.Stops, view); p.Map.Open == nil && view.Class+view.Car != "" {
		return nil, invalid("car", "the sale has no such car in that class")
	}
	if p.Crowd = c.Demo.Report(p.Summary); p.Crowd != nil {
		p.Every = 400
	}
	if cited, ok := parseCitation(view.Search); ok && len(p.Rows) == 0 {
		var err error
		if p.Found, err = c.find(ctx, cited.text); err != nil {
			return nil, err
		}
	}
	p.Heading = titleOf(p.Summary)
	p.Claims, p.LockTrouble = c.claims(ctx, p.LockName())
	return p, nil
}

// titleOf returns what people call a sale.
func titleOf(s sale.Summary) string {
	d := s.Definition
	if strings.Contains(d.Title, d.Train) {
		return cmp.Or(d.Title, s.Name)
	}
	return strings.TrimSpace(d.Train + " " + d.Title)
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

func (p *salePage) read(s *sale.Sale, now time.Time) {
	usage := s.Usage()
	p.Summary, p.Chart, p.Gauge = s.Summary(now), newChart(s, now, p.View.Span), totalOf(usage)
	for i, class := range p.Availability {
		p.Classes = append(p.Classes, classRow{class, gauge(usage[i])})
		p.Free, p.Waiting = p.Free+class.Available, p.Waiting+class.Waiting
	}
	p.Stranded, _ = s.Unplaced(sale.Selection{Class: p.View.Class, Car: p.View.Car}) // it refuses when no car is open
	p.Rows, p.NextRows = p.listOrders(s)
}

func (p *salePage) listOrders(s *sale.Sale) (orders []sale.Order, next int) {
	text := strings.TrimSpace(p.View.Search)
	if text == "" {
		filter := sale.Filter{State: p.View.State, After: p.View.After, Limit: ordersPerPage}
		if filter.State == sale.Waiting {
			return s.Orders(filter) // a queue is read from its front
		}
		return s.Newest(filter)
	}
	p.View.State = ""
	for _, filter := range []sale.Filter{{Buyer: text}, {Passenger: text}, {Reference: text}} {
		filter.After, filter.Limit = p.View.After, ordersPerPage+1
		found, _ := s.Newest(filter)
		orders = append(orders, found...)
	}
	sequence := func(o sale.Order) int { n, _ := sale.ParseNumber(o.Number); return n.Sequence }
	slices.SortFunc(orders, func(a, b sale.Order) int { return sequence(b) - sequence(a) })
	if orders = slices.CompactFunc(orders, func(a, b sale.Order) bool { return a.Number == b.Number }); len(orders) > ordersPerPage {
		return orders[:ordersPerPage], sequence(orders[ordersPerPage-1])
	}
	return orders, 0
}

// Standing is the word on the sale's badge.
func (p *salePage) Standing() string { return standing(p.Status, p.Gauge.Percent() < 100) }

// Ended reports whether the sale will take no more orders.
func (p *salePage) Ended() bool {
	return p.Status == sale.StatusClosed || p.Status == sale.StatusCancelled
}

// LockName returns the name of the sale's lock.
func (p *salePage) LockName() string { return office.LockName(p.Name) }

// Journeys reports whether buyers choose where to board and alight.
func (p *salePage) Journeys() bool { return len(p.Definition.Stops) > 2 }

// Calls lists the stops, for a form.
func (p *salePage) Calls() []call { return callsOf(p.Definition.Stops) }

type tab struct{ Value, Label string }

// StateTabs lists the filters of the list of orders.
func (*salePage) StateTabs() []tab {
	return []tab{
		{"", "All"}, {"waiting", "Waitlist"}, {"held", "Held"}, {"confirmed", "Confirmed"},
		{"cancelled", "Cancelled"}, {"expired", "Expired"}, {"refunded", "Refunded"}, {"exchanged", "Exchanged"},
	}
}
