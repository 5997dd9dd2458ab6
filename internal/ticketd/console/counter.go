package console

import (
	"context"
	"fmt"
	"net/url"
	"slices"
	"time"

	"github.com/ticketlock/ticketlock/internal/ticketd/index"
	"github.com/ticketlock/ticketlock/internal/ticketd/office"
	"github.com/ticketlock/ticketlock/internal/ticketd/sale"
)

const salesAtTheCounter = 8

// A counterView is the address of the home page.
type counterView struct {
	From string `query:"from" empty:"ok"`
	To   string `query:"to" empty:"ok"`
	Date string `query:"date" empty:"ok"`
	exchangeView
}

type counterPage struct {
	frame
	View     counterView
	Stations []string
	Exchange *exchanging

	Searched       bool
	Trains, Closed []trainRow
	Nearby         bool // they serve stations whose names only begin as was typed
	Refusal        error
	Day            time.Time
	Earlier, Later string   // the dates beside Day
	Open           saleList // until there is a search
}

type trainRow struct {
	*office.Journey
	Standing string
	query    url.Values // of an exchange
}

func (c *Console) counter(ctx context.Context, f frame, view counterView) (p *counterPage, err error) {
	p = &counterPage{frame: f.titled("Counter"), View: view, Searched: view.From+view.To != ""}
	p.Every = 3000
	if p.Stations, err = c.Office.Stations(ctx, ""); err != nil {
		return nil, err
	}
	if p.Exchange, err = c.exchanging(ctx, view.exchangeView); err != nil {
		return nil, err
	}
	if !p.Searched {
		p.Open, err = c.list(ctx, index.Filter{Status: sale.StatusOpen, Limit: salesAtTheCounter})
		return p, err
	}
	journeys, err := c.search(ctx, p)
	if isRefusal(err) {
		p.Refusal = err
		return p, nil
	}
	for _, j := range journeys {
		anyLeft := slices.ContainsFunc(j.Classes, func(class office.SeatsLeft) bool { return class.Available > 0 })
		if row := (trainRow{j, standing(j.Status, anyLeft), view.query()}); j.Status == sale.StatusClosed {
			p.Closed = append(p.Closed, row)
		} else {
			p.Trains = append(p.Trains, row)
		}
	}
	if day, err := sale.ParseDate("date", p.View.Date); err == nil { // a date field takes one spelling only
		p.Day, p.View.Date = day, day.Format(time.DateOnly)
		p.Earlier, p.Later = day.AddDate(0, 0, -1).Format(time.DateOnly), day.AddDate(0, 0, 1).Format(time.DateOnly)
	}
	return p, err
}

// search turns to all the stations whose names begin as was typed, if those names
// themselves have no train. People say a city, and its trains may leave from "City South".
func (c *Console) search(ctx context.Context, p *counterPage) ([]*office.Journey, error) {
	ask := func(from, to []string) (journeys []*office.Journey, err error) {
		if p.View.Date == "" {
			if p.View.Date, err = c.Office.Today(ctx, "from", from[0]); err != nil {
				return nil, err
			}
		}
		return c.Office.Search(ctx, office.Query{From: from, To: to, Date: p.View.Date})
	}
	journeys, err := ask([]string{p.View.From}, []string{p.View.To})
	if len(journeys) > 0 || err != nil && !isRefusal(err) {
		return journeys, err
	}
	// Should any of this fail, the first answer stands.
	from, _ := c.Office.Stations(ctx, p.View.From)
	to, _ := c.Office.Stations(ctx, p.View.To)
	if len(from) > 0 && p.View.From != "" && p.View.To != "" {
		if nearby, _ := ask(from, to); len(nearby) > 0 {
			p.Nearby = true
			return nearby, nil
		}
	}
	return nil, err
}

// Choose returns the address at which exactly this journey is sold.
func (t trainRow) Choose(class string) string {
	return address(salePath(t.Sale)+"/sell", t.query, "from", t.From, "to", t.To, "class", class)
}

// Takes says how long the journey is.
func (t trainRow) Takes() string {
	minutes := int(t.ArrivesAt.Sub(t.DepartsAt).Minutes())
	if minutes < 60 {
		return fmt.Sprintf("%d min", minutes)
	}
	return fmt.Sprintf("%d h %02d", minutes/60, minutes%60)
}

// Nights counts the local midnights on the way.
func (t trainRow) Nights() int {
	day := func(t time.Time) time.Time { return time.Date(t.Year(), t.Month(), t.Day(), 0, 0, 0, 0, time.UTC) }
	return int(day(t.ArrivesAt).Sub(day(t.DepartsAt)) / (24 * time.Hour))
}
