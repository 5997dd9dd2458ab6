package console

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/ticketlock/ticketlock/internal/ticketd/sale"
)

// A sellView is the address of the form that sells a journey. The script keeps it
// equal to the form, so that choosing a class or a car loads no page and loses nothing.
type sellView struct {
	ofSale
	From  string `query:"from" empty:"ok"`
	To    string `query:"to" empty:"ok"`
	Class string `query:"class" empty:"ok"`
	Car   string `query:"car" empty:"ok"`
	Page  int    `query:"page" minimum:"0"`
	exchangeView
}

type sellPage struct {
	frame
	sale.Summary
	View     sellView
	Exchange *exchanging

	Calls    []call
	From, To call
	Offer    sale.Offer
	Refusal  error       // of the journey
	Cars     []sale.Plan // of the class
	Open     *openCar
	Pager    pager
}

// A call is one stop, with the name that means no other.
type call struct {
	sale.Stop
	Value string
	index int
}

func callsOf(stops []sale.Stop) []call {
	calls, all, so := make([]call, len(stops)), map[string]int{}, map[string]int{}
	for _, stop := range stops {
		all[stop.Name]++
	}
	for i, stop := range stops {
		calls[i] = call{stop, stop.Name, i}
		if so[stop.Name]++; all[stop.Name] > 1 {
			calls[i].Value = fmt.Sprint(stop.Name, "#", so[stop.Name])
		}
	}
	return calls
}

// findCalls takes the names of calls, or those that a search gives a journey.
func (p *sellPage) findCalls() error {
	if p.Calls = callsOf(p.Definition.Stops); len(p.Calls) == 0 {
		return nil
	}
	means := func(c call, name string, end int) bool { return c.Value == name || name == "" && c.index == end }
	for _, p.From = range p.Calls {
		for _, p.To = range p.Calls {
			if means(p.From, p.View.From, 0) && means(p.To, p.View.To, len(p.Calls)-1) {
				return nil
			}
			if p.From.index < p.To.index && strings.HasPrefix(p.View.From, p.From.Name) && strings.HasPrefix(p.View.To, p.To.Name) {
				if from, to := p.Definition.JourneyNames(p.From.index, p.To.index); from == p.View.From && to == p.View.To {
					return nil
				}
			}
		}
	}
	return invalid("", "the train makes no such journey")
}

func (c *Console) sell(ctx context.Context, f frame, view sellView) (p *sellPage, err error) {
	p = &sellPage{frame: f, View: view}
	if p.Exchange, err = c.exchanging(ctx, view.exchangeView); err != nil {
		return nil, err
	}
	if p.Summary, err = c.Office.Summary(ctx, view.Sale); err != nil {
		return nil, err
	}
	if err := p.findCalls(); err != nil {
		return nil, err
	}
	if p.Heading = titleOf(p.Summary); len(p.Availability) == 1 {
		p.View.Class = p.Availability[0].Name
	}
	if p.Offer, err = c.Office.Offer(ctx, view.Sale, p.From.Value, p.To.Value); isRefusal(err) {
		p.Refusal = err
		return p, nil
	} else if err != nil || p.View.Class == "" {
		return p, err
	}
	seats, err := c.Office.SeatMap(ctx, view.Sale, p.View.Class)
	p.Cars = seats.Plans()
	if plan := findCar(p.Cars, p.View.Class, view.Car); plan != nil {
		p.Open, p.Pager = newOpenCar(plan, p.Definition.Stops, stretch{p.From.index, max(p.To.index, 1)}, view.Page)
	}
	return p, err
}

// Standing is the word on the journey's badge.
func (p *sellPage) Standing() string {
	return standing(p.Offer.Status, slices.ContainsFunc(p.Offer.Classes, func(class sale.Availability) bool { return class.Available > 0 }))
}

// OtherTrains returns the address of the counter, with this journey's search.
func (p *sellPage) OtherTrains() string {
	date := p.Definition.Date
	if !p.Offer.DepartsAt.IsZero() {
		date = p.Offer.DepartsAt.Format(time.DateOnly)
	}
	return address(Root, p.View.query(), "from", p.From.Name, "to", p.To.Name, "date", date)
}

// WaitUntil is the end of a wait that the form offers. The form holds a time and
// not a length, so that sending it twice is the same request.
func (*sellPage) WaitUntil() string { return time.Now().Add(24 * time.Hour).UTC().Format(time.RFC3339) }

// A journeyForm is what a purchase and an exchange have in common.
type journeyForm struct {
	ofSale
	From    string   `form:"from"`
	To      string   `form:"to"`
	Class   string   `form:"class"`
	Car     string   `form:"car" empty:"ok"`
	Page    int      `form:"page"` // of the car's seats, which only the view needs
	Seats   []string `form:"seat"`
	Seating string   `form:"seating" empty:"ok" enum:"together,apart"` // an exchange without one keeps the old order's
}

func (f journeyForm) purchase() (sale.Purchase, error) {
	if f.Car != "" && len(f.Seats) == 0 {
		return sale.Purchase{}, invalid("", "tick the seats in "+f.Car+", or choose them anywhere")
	}
	return sale.Purchase{Class: f.Class, From: f.From, To: f.To, Seats: seatsOf(f.Seats), Together: f.Seating == "together" && len(f.Seats) == 0}, nil
}

type purchaseForm struct {
	journeyForm
	Key        string     `form:"key" required:"true"`
	Buyer      string     `form:"buyer" empty:"ok"`
	Passengers string     `form:"passengers" empty:"ok"` // one on each line
	Quantity   *int       `form:"quantity" empty:"ok"`
	WaitUntil  *time.Time `form:"wait_until"`
}

func (c *Console) hold(r *http.Request, form purchaseForm) (string, error) {
	p, err := form.purchase()
	if err != nil {
		return "", err
	}
	p.Key, p.Buyer, p.Quantity, p.WaitUntil = form.Key, strings.TrimSpace(form.Buyer), form.Quantity, form.WaitUntil
	for line := range strings.Lines(form.Passengers) {
		if passenger := strings.TrimSpace(line); passenger != "" {
			p.Passengers = append(p.Passengers, passenger)
		}
	}
	out, err := c.do(r, form.Sale, &p)
	return orderPath(out.Order.Number), err
}
