package console

import (
	"context"
	"crypto/rand"
	"net/http"
	"net/url"
	"time"

	"github.com/ticketlock/ticketlock/internal/ticketd/audit"
	"github.com/ticketlock/ticketlock/internal/ticketd/office"
	"github.com/ticketlock/ticketlock/internal/ticketd/request"
	"github.com/ticketlock/ticketlock/internal/ticketd/sale"
)

// auditTime is as long as a proxy usually waits for a page.
const auditTime = time.Minute

// act carries out a form of a sale's page, and leads back to that page.
func (c *Console) act(w http.ResponseWriter, r *http.Request) {
	view, err := parse[saleView](r, nil)
	var body []byte
	if err == nil {
		body, err = request.ReadBody(r, maxForm, nil)
	}
	if err != nil {
		c.renderBadRequest(w, err)
		return
	}
	sent, _ := url.ParseQuery(string(body)) // to choose the form, and to refill it; parseForm checks it
	p, action := newSalePage(r, view), sent.Get("action")
	command, err := parseForm(action, r, body)
	if err == nil {
		err = c.perform(r, p, action, command)
	}
	switch {
	case err != nil:
		if action == "buy" {
			p.refill(sent, err)
		}
		t := explain(err)
		p.Trouble = t.Text
		c.renderSale(w, r, t.Status, p)
	case p.Audit != nil:
		c.renderSale(w, r, http.StatusOK, p)
	default:
		http.Redirect(w, r, p.With(), http.StatusSeeOther)
	}
}

// perform carries out an action, and opens the order that it concerns.
func (c *Console) perform(r *http.Request, p *salePage, action string, command sale.Command) (err error) {
	switch action {
	case "audit":
		p.Audit, err = c.audit(r.Context(), p.Name)
		return err
	case "crowd":
		return c.sendCrowd(r.Context(), p.Name)
	}
	out, err := c.Office.Do(r.Context(), p.Name, command)
	if err != nil {
		return err
	}
	c.Log.Info("console change", "action", action, "sale", p.Name, "order", out.Order.Number, "peer", r.RemoteAddr)
	if out.Order.Number != "" {
		p.query.Set("order", out.Order.Number)
		p.query.Del("seat")
	}
	return nil
}

// refill shows a refused purchase form again. It keeps its key, which only
// success binds, unless that key has placed another order.
func (p *salePage) refill(sent url.Values, refusal error) {
	if sent.Get("key") == "" || office.Classify(refusal).Code == sale.KeyReused {
		sent.Set("key", rand.Text())
	}
	p.Form = sent
}

// WaitUntil is the end of a wait that the purchase form offers. The form holds a
// time and not a length, so that sending it twice is the same request.
func (p *salePage) WaitUntil() string {
	if p.Form.Has("wait_until") {
		return p.Form.Get("wait_until")
	}
	return time.Now().Add(24 * time.Hour).UTC().Format(time.RFC3339)
}

func (c *Console) sendCrowd(ctx context.Context, name string) error {
	ctx, cancel := context.WithTimeout(ctx, request.ReadTime)
	defer cancel()
	summary, err := c.Office.Summary(ctx, name)
	if err != nil {
		return err
	}
	return c.Demo.SendCrowd(summary, c.audit)
}

func (c *Console) audit(ctx context.Context, name string) (*audit.Report, error) {
	select {
	case c.auditing <- struct{}{}:
		defer func() { <-c.auditing }()
	default:
		return nil, invalid("", "another audit is running on this replica; try again when it has ended")
	}
	ctx, cancel := context.WithTimeout(ctx, auditTime)
	defer cancel()
	listing, err := c.Office.Lookup(ctx, name)
	if err != nil {
		return nil, err
	}
	report, err := audit.Sale(ctx, c.Store, audit.Listing{Name: listing.Name, Number: int64(listing.Number)}, nil)
	if ctx.Err() != nil {
		return nil, invalid("", "the audit did not end within a minute; ticketd audit has no such limit")
	}
	return report, err
}
