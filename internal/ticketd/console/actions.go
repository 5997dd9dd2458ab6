package console

import (
	"context"
	"crypto/rand"
	"errors"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/ticketlock/ticketlock/internal/ticketd/audit"
	"github.com/ticketlock/ticketlock/internal/ticketd/sale"
)

// act carries out a form of a sale's page, and leads back to that page.
func (c *Console) act(w http.ResponseWriter, r *http.Request) {
	if err := r.ParseForm(); err != nil {
		c.render(w, http.StatusBadRequest, "trouble", trouble{Text: "The form could not be read: " + err.Error()})
		return
	}
	p, form := newSalePage(r), r.PostForm
	p.Name = r.PathValue("sale")
	var err error
	switch form.Get("action") {
	case "audit":
		if p.Audit, err = c.audit(r.Context(), p.Name); err == nil {
			c.renderSale(w, r, http.StatusOK, p)
			return
		}
	case "crowd":
		err = c.sendCrowd(r.Context(), p.Name)
	default:
		err = c.change(r, p)
	}
	if err == nil {
		http.Redirect(w, r, p.With(), http.StatusSeeOther)
		return
	}
	if form.Get("action") == "buy" {
		p.Form = form // with its key, which only success binds
		if refusal, _ := errors.AsType[sale.Refusal](err); refusal.Code == sale.KeyReused {
			p.Form.Set("key", rand.Text())
		}
	}
	t := explain(err)
	p.Trouble = t.Text
	c.renderSale(w, r, t.Status, p)
}

// change gives the office a form's command, and opens the order that it concerns.
func (c *Console) change(r *http.Request, p *salePage) error {
	command, err := parseCommand(r.PostForm)
	if err != nil {
		return err
	}
	out, err := c.Office.Do(r.Context(), p.Name, command)
	if err != nil {
		return err
	}
	c.Log.Info("console change", "action", r.PostForm.Get("action"), "sale", p.Name, "order", out.Order.Number, "peer", r.RemoteAddr)
	if out.Order.Number != "" {
		p.Query.Set("order", out.Order.Number)
		p.Query.Del("seat")
	}
	return nil
}

func parseCommand(form url.Values) (sale.Command, error) {
	number, err := sale.ParseNumber(form.Get("order"))
	switch form.Get("action") {
	case "buy":
		return parsePurchase(form)
	case "pause":
		return sale.Pause{}, nil
	case "resume":
		return sale.Resume{}, nil
	case "confirm":
		return sale.Confirm{Order: number}, err
	case "cancel":
		return sale.Cancel{Order: number}, err
	case "refund":
		if len(form["ticket"]) == 0 { // which would mean all of them
			return nil, invalid("choose the tickets to refund")
		}
		return sale.Refund{Order: number, Tickets: form["ticket"]}, err
	}
	return nil, invalid("the form names no action that the console knows")
}

func parsePurchase(form url.Values) (*sale.Purchase, error) {
	p := &sale.Purchase{
		Key: form.Get("key"), Buyer: strings.TrimSpace(form.Get("buyer")),
		Class: form.Get("class"), From: form.Get("from"), To: form.Get("to"), Together: form.Has("together"),
	}
	if form.Has("seat") {
		p.Seats = []sale.Seat{{Car: form.Get("car"), Seat: form.Get("seat")}}
		return p, nil
	}
	quantity, err := strconv.Atoi(strings.TrimSpace(form.Get("quantity")))
	if err != nil {
		return nil, invalid("the number of tickets must be a whole number")
	}
	p.Quantity = &quantity
	if form.Has("wait_until") {
		until, err := time.Parse(time.RFC3339, form.Get("wait_until"))
		if err != nil {
			return nil, invalid("the end of the wait is not a time")
		}
		p.WaitUntil = &until
	}
	return p, nil
}

// WaitUntil is the end of a wait that the purchase form offers. The form holds a
// time and not a length, so that sending it twice is the same request.
func (p *salePage) WaitUntil() string {
	if p.Form.Has("wait_until") {
		return p.Form.Get("wait_until")
	}
	return time.Now().Add(24 * time.Hour).UTC().Format(time.RFC3339)
}

func invalid(detail string) error { return sale.Refusal{Code: sale.Invalid, Detail: detail} }

func (c *Console) audit(ctx context.Context, name string) (*audit.Report, error) {
	select {
	case c.auditing <- struct{}{}:
		defer func() { <-c.auditing }()
	default:
		return nil, errors.New("another audit is running on this replica; try again when it has ended")
	}
	listing, err := c.Office.Lookup(ctx, name)
	if err != nil {
		return nil, err
	}
	return audit.Sale(ctx, c.Store, audit.Listing{Name: listing.Name, Number: int64(listing.Number)}, nil)
}
