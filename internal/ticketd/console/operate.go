package console

import (
	"context"
	"net/http"
	"strconv"
	"strings"

	"github.com/ticketlock/ticketlock/internal/ticketd/sale"
)

// This file has what an operator does to a sale as a whole.

type saleForm struct {
	ofSale
	Action string `form:"action" required:"true" enum:"pause,resume"`
}

func (c *Console) steerSale(r *http.Request, form saleForm) (string, error) {
	commands := map[string]sale.Command{"pause": sale.Pause{}, "resume": sale.Resume{}}
	_, err := c.do(r, form.Sale, commands[form.Action])
	return salePath(form.Sale), err
}

// A seatChoice is some seats of one class's part of a car, or all of them.
type seatChoice struct {
	ofSale
	Class string   `query:"class" required:"true"`
	Car   string   `query:"car" required:"true"`
	Seats []string `query:"seat"`
	Whole bool     `query:"whole"`
}

type seatsForm struct {
	ofSale
	Action string   `form:"action" required:"true" enum:"block,unblock,withdraw"`
	Class  string   `form:"class" required:"true"`
	Car    string   `form:"car" required:"true"`
	Seats  []string `form:"seat"`
	Whole  bool     `form:"whole"`
}

func (s seatChoice) selection() (sale.Selection, error) {
	switch {
	case s.Whole:
		return sale.Selection{Class: s.Class, Car: s.Car}, nil
	case len(s.Seats) == 0:
		return sale.Selection{}, invalid("", "tick some seats, or all of them")
	}
	return sale.Selection{Class: s.Class, Seats: seatsOf(s.Seats)}, nil
}

func (s seatChoice) page(moved string) string {
	return address(salePath(s.Sale), nil, "class", s.Class, "car", s.Car, "moved", moved) + "#map"
}

func (c *Console) changeSeats(r *http.Request, form seatsForm) (string, error) {
	choice := seatChoice{form.ofSale, form.Class, form.Car, form.Seats, form.Whole}
	seats, err := choice.selection()
	if err != nil {
		return "", err
	}
	commands := map[string]sale.Command{"block": sale.Block(seats), "unblock": sale.Unblock(seats), "withdraw": sale.Withdraw(seats)}
	out, err := c.do(r, form.Sale, commands[form.Action])
	if out.Reseating != nil && len(out.Reseating.Moved) > 0 {
		return choice.page(strconv.Itoa(len(out.Reseating.Moved))), err
	}
	return choice.page(""), err
}

func (c *Console) askToWithdraw(ctx context.Context, f frame, choice seatChoice) (question, error) {
	seats, err := choice.selection()
	if err != nil {
		return question{}, err
	}
	summary, err := c.Office.Summary(ctx, choice.Sale)
	names, what := []string{}, "all the “"+choice.Class+"” seats"
	for _, seat := range seats.Seats {
		names, what = append(names, seat.Seat), plural(len(seats.Seats), "seat")
	}
	where := choice.Car
	if len(summary.Definition.Stops) > 0 {
		where = "car " + where
	}
	f.query.Set("action", "withdraw")
	return question{
		frame: f.still("Withdraw " + what + " in " + where + "?"),
		Text: "On " + titleOf(summary) + ", these seats are blocked, and their travellers move to free seats of the same class. " +
			"A ticket for which there is none stays valid where it is. Unblocking moves nobody back.",
		Items: names, Yes: "Withdraw and reseat", Post: salePath(choice.Sale) + "/seats", Fields: f.query, Back: choice.page(""),
	}, err
}

type quotaForm struct {
	ofSale
	Class string `form:"class" empty:"ok"`
	From  string `form:"from" empty:"ok"`
	To    string `form:"to" empty:"ok"`
	Keep  int    `form:"keep" required:"true" minimum:"0"`
	Until string `form:"until" empty:"ok"`
}

func (c *Console) setQuota(r *http.Request, form quotaForm) (string, error) {
	_, err := c.do(r, form.Sale, sale.SetQuota{Class: form.Class, From: form.From, To: form.To, Keep: form.Keep, Until: strings.TrimSpace(form.Until)})
	return salePath(form.Sale), err
}

func (c *Console) askToCancelSale(ctx context.Context, f frame, view ofSale) (question, error) {
	summary, err := c.Office.Summary(ctx, view.Sale)
	return question{
		frame: f.still("Cancel " + titleOf(summary) + "?"),
		Text: "Every hold and wait of " + view.Sale + " is cancelled, every confirmed order is refunded, and nothing is sold again. " +
			"It has taken " + plural(summary.Orders, "order") + ".",
		Yes: "Cancel it for good", Post: f.Path, NeedsReason: true, Back: salePath(view.Sale),
	}, err
}

type cancelForm struct {
	ofSale
	Reason string `form:"reason" empty:"ok"`
}

func (c *Console) cancelSale(r *http.Request, form cancelForm) (string, error) {
	_, err := c.do(r, form.Sale, sale.CancelSale{Reason: form.Reason})
	return salePath(form.Sale), err
}
