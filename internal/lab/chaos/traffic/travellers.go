package traffic

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"

	"github.com/ticketlock/ticketlock/internal/lab/chaos/history"
	"github.com/ticketlock/ticketlock/internal/lab/rig"
	"github.com/ticketlock/ticketlock/internal/sleep"
	"github.com/ticketlock/ticketlock/internal/ticketd/audit"
	"github.com/ticketlock/ticketlock/internal/ticketd/ledger"
)

// Travellers have two trains of their own. They never give a ticket back, so in
// the end the ledgers show whoever was left with two, or with none.
const (
	travellers       = 2
	exchangesPerTrip = 3
	tripDefinition   = `{"hold":"%v", "classes":[{"name":"open","stock":100000000}, {"name":"full","stock":0}]}`
)

var tripSales = [2]string{"east", "west"}

// A traveller makes one return trip after another. Each is a hold on both trains,
// a joint confirmation, and some exchanges of the outward ticket.
type traveller struct {
	*Crowd
	name   string
	random *rand.Rand
	trip   history.Trip
}

func (t *traveller) travel(ctx context.Context) {
	for n := 1; ctx.Err() == nil; n++ {
		t.trip = history.Trip{Began: history.Now()}
		for i, way := range [...]string{"out", "back"} {
			t.trip.Passengers[i] = fmt.Sprintf("%s/%d/%s", t.name, n, way)
		}
		if t.book(ctx) {
			for i := 0; i < exchangesPerTrip && !t.trip.Unanswered; i++ {
				t.exchange(ctx, i)
			}
		}
		t.trip.Ended = history.Now()
		t.journal.Record(history.Event{Trip: &t.trip})
	}
}

// book reports whether the trip was confirmed.
func (t *traveller) book(ctx context.Context) bool {
	var held [2]rig.Order
	for i, passenger := range t.trip.Passengers {
		if !t.post(ctx, rig.OrdersPath(tripSales[i]), fmt.Sprintf(`{"class":"open","passengers":[%q]}`, passenger), passenger, &held[i]) {
			return false
		}
	}
	if t.random.IntN(5) == 0 { // and then neither half may be confirmed
		t.post(ctx, "/v1/orders/"+held[t.random.IntN(2)].Number+"/cancel", "", "", nil)
	}
	if !t.post(ctx, "/v1/confirm", fmt.Sprintf(`{"orders":[%q,%q]}`, held[0].Number, held[1].Number), "", nil) {
		return false
	}
	t.trip.Orders = [2]string{held[0].Number, held[1].Number}
	return true
}

// exchange is mostly for the other train. It may also be within the same one, for a
// class that is sold out, or for an order that is held first.
func (t *traveller) exchange(ctx context.Context, n int) {
	target := tripSales[(t.trip.Exchanges+1)%2]
	body := fmt.Sprintf(`{"sale":%q}`, target)
	switch t.random.IntN(6) {
	case 0:
		body = "{}"
	case 1:
		body = fmt.Sprintf(`{"sale":%q,"class":"full"}`, target)
	case 2:
		var held rig.Order
		if !t.post(ctx, rig.OrdersPath(target), `{"class":"open"}`, fmt.Sprint(t.trip.Passengers[0], "/", n), &held) {
			return
		}
		body = fmt.Sprintf(`{"order":%q}`, held.Number)
	}
	var next rig.Order
	if t.post(ctx, "/v1/orders/"+t.trip.Orders[0]+"/exchange", body, "", &next) {
		t.trip.Orders[0] = next.Number
		t.trip.Exchanges++
	}
}

// post repeats a request until its answer is final, and reports whether it succeeded.
func (t *traveller) post(ctx context.Context, path, body, key string, into *rig.Order) bool {
	for sleep.For(ctx, Between(t.random, 0, callPause)) {
		call, cancel := context.WithTimeout(ctx, callLimit)
		answer, err := t.replicas[t.random.IntN(len(t.replicas))].Do(call, rig.Request{Method: http.MethodPost, Path: path, Body: body, Key: key})
		cancel()
		if t.trip.Unanswered = err != nil || answer.Status >= 500; t.trip.Unanswered {
			continue
		}
		if into == nil {
			into = new(rig.Order)
		}
		return answer.Decode(into) == nil
	}
	return false
}

// closeTrips adds the audit of the travellers' trains to a closing.
func closeTrips(ctx context.Context, store ledger.Store, catalogue *audit.CatalogueReport, closing *history.Closing) error {
	var exchanges audit.Exchanges
	var findings []audit.Finding
	entries := map[string]int64{}
	closing.Valid = map[string][]string{}
	for _, name := range tripSales {
		listing, found := catalogue.Lookup(name)
		if !found {
			return errors.New("the catalogue has lost a sale")
		}
		report, err := audit.Sale(ctx, store, listing, nil)
		if err != nil {
			return err
		}
		exchanges.Add(report)
		findings, entries[listing.Ledger()] = append(findings, report.Findings...), report.Entries
		for o := range report.All() {
			if o.State == "confirmed" && len(o.Travelling) > 0 {
				closing.Valid[o.Travelling[0]] = append(closing.Valid[o.Travelling[0]], o.Number)
			}
		}
	}
	verdict, err := exchanges.Check(ctx, store)
	if err != nil {
		return err
	}
	for _, finding := range append(findings, verdict.Findings...) {
		closing.Findings = append(closing.Findings, finding.String())
	}
	for name, audited := range entries {
		if head, err := store.Head(ctx, name); err != nil || head.Position != audited {
			return errors.Join(errors.New("the two trains were not read at one moment"), err)
		}
	}
	return nil
}
