package timings

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/ticketlock/ticketlock/internal/lab/report"
	"github.com/ticketlock/ticketlock/internal/ticketd/catalogue"
	"github.com/ticketlock/ticketlock/internal/ticketd/ledger"
	"github.com/ticketlock/ticketlock/internal/ticketd/sale"
)

// A preparedSale is a sale that already has orders. Buyers use its class "general"; the class
// "crew" keeps a seat free to block.
type preparedSale struct {
	name       string
	definition sale.Definition
	orders     int
	party      int  // the most tickets in an order
	waits      bool // it is sold out, and most of its orders wait

	held []string // the numbers of the orders that were left unpaid
}

func preparedSales(orders int) []*preparedSale {
	counted := sale.Class{Name: "general", Stock: new(sale.MaxStock)}
	return []*preparedSale{
		{name: "small", definition: define(0, counted), orders: 100, party: 1},
		{name: "train", definition: define(16, seated(15, 80, "ABC|DF")), orders: 1000, party: 2},
		{name: "stadium", definition: define(0, seated(100, 1000, "10|20|10")), orders: min(orders/25, 40_000), party: 3},
		{name: "waitlist", definition: define(16, seated(15, 80, "ABC|DF")), orders: 2500 + orders/10, party: 2, waits: true},
		{name: "large", definition: define(0, counted), orders: orders, party: 1},
	}
}

func (s *preparedSale) label() string { return fmt.Sprintf("%s %s", s.name, report.Number(s.orders)) }

func seated(cars, seats int, row string) sale.Class {
	class := sale.Class{Name: "general"}
	for i := range cars {
		class.Cars = append(class.Cars, sale.Car{Name: fmt.Sprint(i + 1), Seats: seats, Row: row})
	}
	return class
}

func define(stops int, general sale.Class) sale.Definition {
	crew := sale.Class{Name: "crew", Cars: []sale.Car{{Name: "crew", Seats: 2, Row: "AB"}}}
	d := sale.Definition{Classes: []sale.Class{general, crew}, Hold: "24h"}
	for i := range stops {
		d.Stops = append(d.Stops, sale.Stop{Name: fmt.Sprint("stop-", i)})
	}
	return d
}

// purchase is from a new buyer with a new key, between any two stops.
func (s *preparedSale) purchase(r *rand.Rand, id string) *sale.Purchase {
	p := &sale.Purchase{Buyer: id, Key: id, Class: "general", Quantity: new(1 + r.IntN(s.party))}
	if stops := s.definition.Stops; len(stops) > 0 {
		ends := r.Perm(len(stops))[:2]
		p.From, p.To = stops[slices.Min(ends)].Name, stops[slices.Max(ends)].Name
	}
	if s.waits {
		p.WaitUntil = new(time.Now().Add(24 * time.Hour))
	}
	return p
}

// build writes the sale straight into a store, a hundred orders to an entry.
func (s *preparedSale) build(ctx context.Context, store ledger.Store, number int) error {
	state, r := sale.New(s.name, number), rand.New(rand.NewPCG(1, 2))
	pending := ledger.Write{Ledger: catalogue.Listing{Name: s.name, Number: number}.Ledger()}
	for state.Len() < s.orders {
		batch := state.Begin(time.Now())
		if !state.Exists() {
			if _, err := batch.Decide(sale.Define{Definition: s.definition}); err != nil {
				return err
			}
		}
		for range min(100, s.orders-state.Len()) {
			if err := s.place(batch, s.purchase(r, fmt.Sprint("customer-", state.Len()))); err != nil {
				return err
			}
		}
		entry, deadline := batch.End()
		if err := state.Apply(entry); err != nil {
			return err
		}
		pending.Entries, pending.Deadline = append(pending.Entries, ledger.Entry{ID: ledger.NewID(), Payload: entry}), deadline
		if len(pending.Entries) == 256 || state.Len() == s.orders {
			if err := store.Commit(ctx, pending); err != nil {
				return err
			}
			pending = ledger.Write{Ledger: pending.Ledger, After: pending.Last()}
		}
	}
	return catalogue.Open(store).Register(ctx, s.name, number)
}

// place pays for every hold but the first few, which the timed calls will confirm or cancel.
func (s *preparedSale) place(batch *sale.Batch, p *sale.Purchase) error {
	out, err := batch.Decide(p)
	if err != nil || out.Order.State != sale.Held {
		return err
	}
	if len(s.held) < 2*repeats {
		s.held = append(s.held, out.Order.Number)
		return nil
	}
	number, err := sale.ParseNumber(out.Order.Number)
	if err == nil {
		_, err = batch.Decide(sale.Confirm{Order: number})
	}
	return err
}
