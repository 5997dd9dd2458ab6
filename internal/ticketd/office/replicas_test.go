package office

import (
	"fmt"
	"maps"
	"testing"
	"time"

	"github.com/ticketlock/ticketlock/internal/ticketd/index"
	"github.com/ticketlock/ticketlock/internal/ticketd/sale"
	"github.com/ticketlock/ticketlock/lock/memory"
)

type results = map[sale.Code]int

func wantResults(t *testing.T, got, want results) {
	t.Helper()
	maps.DeleteFunc(want, func(_ sale.Code, n int) bool { return n == 0 })
	if !maps.Equal(got, want) {
		t.Fatalf("results = %v, want %v", got, want)
	}
}

func TestARushBuysExactlyTheStock(t *testing.T) {
	for _, stock := range []int{0, 1, 200} {
		s := newScene(t, 3, counted(stock))
		wantResults(t, s.race(600, oneTicket), results{"changed": stock, sale.SoldOut: 600 - stock})
		if held := s.audit().Tickets.Held; held != int64(stock) {
			t.Fatalf("the ledger holds %d of %d", held, stock)
		}
	}
}

func TestTheAppendAloneKeepsReplicasFromOverselling(t *testing.T) {
	s := newScene(t, 1, counted(100))
	for range 3 {
		s.offices = append(s.offices, s.startOn(memory.New(), Options{})) // a lock that excludes nobody
	}
	sold := 0
	for range 10 {
		sold += s.race(20, oneTicket)["changed"]
	}
	if held := s.audit().Tickets.Held; sold != 100 || held != 100 {
		t.Fatalf("buyers got %d tickets, and the ledger holds %d", sold, held)
	}
}

func TestOneBuyerCannotRaceTheLimit(t *testing.T) {
	d := counted(100)
	d.MaxPerBuyer = 2
	s := newScene(t, 3, d)
	got := s.race(50, func(int) sale.Command { return &sale.Purchase{Buyer: "li"} })
	wantResults(t, got, results{"changed": 2, sale.BuyerLimit: 48})
}

func TestACancelledTicketIsSoldOnceByAnyReplica(t *testing.T) {
	s := newScene(t, 3, counted(1))
	order := s.must(s.offices[0], &sale.Purchase{})
	for i := range s.offices {
		wantResults(t, s.race(3, oneTicket), results{sale.SoldOut: 3})
		s.must(s.offices[i], sale.Cancel{Order: numberOf(order)})
		order = s.must(s.offices[(i+1)%3], &sale.Purchase{}) // which last saw the sale sold out
	}
	s.must(s.offices[0], sale.Cancel{Order: numberOf(order)})
	wantResults(t, s.race(30, oneTicket), results{"changed": 1, sale.SoldOut: 29})
}

func TestRacingRefundsReturnStockOnce(t *testing.T) {
	s := newScene(t, 3, counted(2))
	n := numberOf(s.must(s.offices[0], &sale.Purchase{Quantity: new(2)}))
	s.must(s.offices[1], sale.Confirm{Order: n})
	got := s.race(30, func(i int) sale.Command { return []sale.Command{sale.Refund{Order: n}, sale.Cancel{Order: n}}[i%2] })
	if got["changed"] != 1 || got[""] != 14 {
		t.Fatalf("results = %v", got)
	}
	s.wantAvailable(2)
}

func TestConfirmCancelAndExpiryHaveOneOutcome(t *testing.T) {
	s := newScene(t, 3, counted(10))
	confirmed := 0
	for round := range 10 {
		order := s.must(s.offices[0], &sale.Purchase{})
		n := numberOf(order)
		s.pass(15*time.Minute - time.Millisecond)
		got := s.race(12, func(i int) sale.Command {
			if i == round {
				s.pass(time.Millisecond)
			}
			return []sale.Command{sale.Confirm{Order: n}, sale.Cancel{Order: n}}[i%2]
		})
		end, err := s.offices[1].Order(t.Context(), n)
		check(t, err)
		wantResults(t, got, map[sale.State]results{
			sale.Confirmed: {"changed": 1, "": 5, "order_confirmed": 6},
			sale.Cancelled: {"changed": 1, "": 5, "order_cancelled": 6},
			sale.Expired:   {sale.HoldExpired: 6, "order_expired": 6},
		}[end.State])
		if end.State == sale.Confirmed {
			confirmed++
		}
		s.wantAvailable(10 - confirmed)
	}
	s.audit()
}

func TestAWaiterBeatsNewBuyersToAFreedTicket(t *testing.T) {
	s := newScene(t, 3, counted(1))
	holder := s.must(s.offices[0], &sale.Purchase{})
	for round := range 6 {
		waiter := s.must(s.offices[1], &sale.Purchase{WaitUntil: new(s.now().Add(time.Hour))})
		s.race(30, func(i int) sale.Command {
			if i == 10 && round%2 == 0 {
				return sale.Cancel{Order: numberOf(holder)}
			} else if i == 10 {
				s.pass(15 * time.Minute)
			}
			return &sale.Purchase{}
		})
		s.wantState(s.offices[2], waiter, sale.Held)
		holder = waiter
	}
	if orders := s.audit().Orders.Total(); orders != 7 {
		t.Fatalf("%d orders, want 7", orders)
	}
}

func TestRetriesOfTheLastOrderReturnIt(t *testing.T) {
	s := newScene(t, 3, counted(1))
	retry := func(int) sale.Command { return &sale.Purchase{Key: "k"} }
	wantResults(t, s.race(30, retry), results{"changed": 1, "": 29})
	first := s.must(s.offices[0], retry(0))
	if again := s.must(s.start(Options{}), retry(0)); again.Number != first.Number {
		t.Fatalf("a new replica gave order %s, not %s", again.Number, first.Number)
	}
	s.fails(s.offices[1], sale.KeyReused, &sale.Purchase{Key: "k", Buyer: "other"})
}

func TestTheClockTurnedBackRepeatsAndRevivesNothing(t *testing.T) {
	s := newScene(t, 1, counted(5))
	lapsed := s.must(s.offices[0], &sale.Purchase{})
	s.pass(time.Hour)
	s.wantState(s.offices[0], lapsed, sale.Expired)
	s.pass(-2 * time.Hour)
	previous := lapsed
	for _, o := range []*Office{s.offices[0], s.start(Options{})} {
		s.fails(o, sale.HoldExpired, sale.Confirm{Order: numberOf(lapsed)})
		order := s.must(o, &sale.Purchase{})
		if order.Number <= previous.Number {
			t.Fatalf("order %s follows %s", order.Number, previous.Number)
		}
		previous = order
	}
	s.audit()
}

func TestHoldsExpireAndWaitersAreServedWithoutTraffic(t *testing.T) {
	s := newScene(t, 1, counted(1))
	s.must(s.offices[0], &sale.Purchase{})
	s.must(s.offices[0], &sale.Purchase{WaitUntil: new(s.now().Add(time.Hour))})
	s.offices[0].Close()
	s.pass(15*time.Minute + unloadedGrace)
	s.start(Options{})
	s.await("the hold to expire", func() bool { return s.audit().Orders.Expired == 1 })
	if orders := s.audit().Orders; orders.Held != 1 {
		t.Fatalf("orders = %+v", orders)
	}
}

func TestRacingDefinitionsGiveEachSaleOneNumber(t *testing.T) {
	s := newScene(t, 3, counted(1))
	created := make(chan bool)
	for i := range 24 {
		go func() {
			out, err := s.offices[i%3].Define(t.Context(), fmt.Sprint("sale-", i%8), counted(1))
			if err != nil {
				t.Error(err)
			}
			created <- out.Created
		}()
	}
	count := map[bool]int{}
	for range 24 {
		count[<-created]++
	}
	list, err := s.offices[1].List(t.Context(), index.Filter{Limit: 100}, false)
	check(t, err)
	sales, numbers := list.Sales, map[int]bool{}
	for _, listing := range sales {
		numbers[listing.Number] = true
	}
	if count[true] != 8 || len(sales) != 9 || len(numbers) != 9 {
		t.Fatalf("%d were created, and the list is %v", count[true], sales)
	}
}
