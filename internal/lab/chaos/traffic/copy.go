package traffic

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/ticketlock/ticketlock/internal/lab/rig"
	"github.com/ticketlock/ticketlock/internal/ticketd/audit"
	"github.com/ticketlock/ticketlock/internal/ticketd/ledger"
)

// copyPage is small enough for pages to end within entries.
const copyPage = 97

// A feedEvent is what a shop's copy takes from an event.
type feedEvent struct {
	Type, Sale, Order, Buyer, Class string
	Quantity                        int
	Tickets                         []struct{ Seat string }
}

// A copiedOrder is an order as the feed and a ledger must agree on it.
type copiedOrder struct {
	Sale, State, Buyer, Class string
	Quantity, Returned        int
	Seats                     string // by ticket, as seatNames writes them
}

// A feedCopy has the orders of all sales, by number.
type feedCopy map[string]copiedOrder

// add reports false for an event that the order's state rules out, as one that is repeated.
func (c feedCopy) add(e feedEvent) bool {
	kind, ofOrder := strings.CutPrefix(e.Type, "order.")
	if !ofOrder {
		return true
	}
	o, known := c[e.Order]
	if !known {
		o = copiedOrder{Sale: e.Sale, Buyer: e.Buyer, Class: e.Class, Quantity: e.Quantity}
	}
	fits := known || kind == "held" || kind == "waiting"
	if kind == "held" || kind == "moved" {
		o.Seats = ""
		for _, t := range e.Tickets {
			o.Seats = strings.TrimSpace(o.Seats + " " + t.Seat)
		}
	}
	switch kind {
	case "waiting", "held", "confirmed", "cancelled", "expired":
		fits, o.State = fits && o.State != kind, kind
	case "refunded", "exchanged": // the campaign never does both to one order
		if o.Returned += len(e.Tickets); o.Returned == o.Quantity {
			o.State = kind
		}
	}
	c[e.Order] = o
	return fits
}

// seatNames names seats of the campaign's only car, which are counted from 0.
func seatNames(seats []int) string {
	letters, names := strings.ReplaceAll(seatRow, "|", ""), make([]string, len(seats))
	for i, seat := range seats {
		names[i] = fmt.Sprintf("%d%c", 1+seat/len(letters), letters[seat%len(letters)])
	}
	return strings.Join(names, " ")
}

// copyFromFeed reads the feed of all sales, each page from the next replica.
func copyFromFeed(ctx context.Context, replicas []*rig.Replica) (orders feedCopy, findings []string, err error) {
	orders = feedCopy{}
	for turn, after, more := 0, "", true; more; turn++ {
		var page struct {
			Events []feedEvent
			Next   string
			More   bool
		}
		path := fmt.Sprintf("/v1/events?limit=%d&after=%s", copyPage, after)
		if err := replicas[turn%len(replicas)].Call(ctx, rig.Request{Method: http.MethodGet, Path: path}, &page); err != nil {
			return nil, nil, err
		}
		for _, e := range page.Events {
			if !orders.add(e) {
				findings = append(findings, fmt.Sprintf("the feed has %s of order %s out of turn", e.Type, e.Order))
			}
		}
		after, more = page.Next, page.More
	}
	return orders, findings, nil
}

// compareFeed says how a copy that is built from the feed alone differs from the ledgers.
func (c *Crowd) compareFeed(ctx context.Context, store ledger.Store, catalogue *audit.CatalogueReport) ([]string, error) {
	replicas := slices.DeleteFunc(slices.Clone(c.replicas), func(r *rig.Replica) bool { return c.Refusing(r.Name()) })
	if len(replicas) == 0 {
		return nil, nil
	}
	before, err := store.Status(ctx)
	if err != nil {
		return nil, err
	}
	copied, findings, err := copyFromFeed(ctx, replicas)
	if err != nil {
		return nil, err
	}
	for _, listing := range catalogue.Sales {
		report, err := audit.Sale(ctx, store, listing, nil)
		if err != nil {
			return nil, err
		}
		for o := range report.All() {
			if want := (copiedOrder{listing.Name, o.State, o.Buyer, o.Class, o.Quantity, o.Refunded, seatNames(o.Seats)}); copied[o.Number] != want {
				findings = append(findings, fmt.Sprintf("order %s is %+v by the feed, and %+v by its ledger", o.Number, copied[o.Number], want))
			}
			delete(copied, o.Number)
		}
	}
	for number := range copied {
		findings = append(findings, fmt.Sprintf("the feed has order %s, which no ledger has", number))
	}
	after, err := store.Status(ctx)
	if err == nil && len(findings) > 0 && !after.Head.Equal(before.Head) {
		err = errors.New("the ledgers grew while the feed was read")
	}
	return findings, err
}
