package console

import (
	"context"
	"fmt"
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
	Trains         []trainRow
	Refusal        error
	Day            time.Time
	Earlier, Later string   // the dates beside Day
	Open           saleList // until there is a search
}

type trainRow struct {
	*office.Journey
	Standing string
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
	journeys, err := c.Office.Search(ctx, office.Query{From: []string{view.From}, To: []string{view.To}, Date: view.Date})
	if isRefusal(err) {
		p.Refusal = err
		return p, nil
	}
	for _, j := range journeys {
		anyLeft := slices.ContainsFunc(j.Classes, func(class office.SeatsLeft) bool { return class.Available > 0 })
		p.Trains = append(p.Trains, trainRow{j, standing(j.Status, anyLeft)})
	}
	if day, err := sale.ParseDate("date", view.Date); err == nil { // a date field takes one spelling only
		p.Day, p.View.Date = day, day.Format(time.DateOnly)
		p.Earlier, p.Later = day.AddDate(0, 0, -1).Format(time.DateOnly), day.AddDate(0, 0, 1).Format(time.DateOnly)
	}
	return p, err
}

// Choose returns the address at which exactly this journey is sold.
func (p *counterPage) Choose(t trainRow, class string) string {
	return address(salePath(t.Sale)+"/sell", p.View.query(), "from", t.From, "to", t.To, "class", class)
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
