package sale

import (
	"errors"
	"reflect"
	"strings"
	"testing"
	"time"
)

func TestAPassengerHasOneTicketOnEachLeg(t *testing.T) {
	c := open(t, train(4, "ABC", 9))
	family := c.must(&Purchase{Buyer: "li", Reference: "cart-1", To: "C", Passengers: []string{"p1", "p2", "p3"}})
	_, err := c.try(&Purchase{From: "B", Passengers: []string{"p4", "p2"}})
	if codeOf(err) != PassengerBusy || !strings.Contains(err.Error(), `passengers[1]: passenger "p2"`) || !strings.HasSuffix(err.Error(), "from B to C") {
		t.Fatalf("an overlap gave %v", err)
	}
	onward := c.must(&Purchase{From: "C", Passengers: []string{"p2"}})
	c.refuses(Invalid, &Purchase{Passengers: []string{"p5", "p5"}})
	c.refuses(Invalid, &Purchase{Passengers: []string{"p5"}, Quantity: new(2)})
	byPassenger, _ := c.Orders(Filter{Passenger: "p2", Limit: 9})
	byReference, _ := c.Orders(Filter{Reference: "cart-1", Limit: 9})
	if !reflect.DeepEqual(byPassenger, []Order{family, onward}) || !reflect.DeepEqual(byReference, []Order{family}) {
		t.Fatalf("found %+v and %+v", byPassenger, byReference)
	}
}

func TestAnExchangeBetweenTrainsIsOneStep(t *testing.T) {
	early, late := open(t, train(3, "AB", 2)), openNumber(t, 8, train(3, "AB", 2))
	old := early.sell(&Purchase{Buyer: "li", To: "B", Passengers: []string{"p1", "p2"}})
	waiter := early.must(&Purchase{WaitUntil: early.inAnHour()})
	late.must(&Purchase{})

	entries := len(early.ledger) + len(late.ledger)
	if _, err := early.jointly(&Exchange{Order: numberOf(old), Sale: 8}, late); codeOf(err) != SoldOut || len(early.ledger)+len(late.ledger) != entries {
		t.Fatalf("two into one free seat gave %v, or wrote something", err)
	}
	one := &Exchange{Order: numberOf(old), Sale: 8, Tickets: []string{old.Tickets[1].ID}}
	for range 2 {
		o := early.mustJointly(one, late)
		if o.State != Confirmed || o.Replaces != old.Number || o.Buyer != "li" || o.To != "B" || o.Tickets[0].Passenger != "p2" || late.Len() != 2 {
			t.Fatalf("the new order is %+v", o)
		}
		if was := early.wantState(old, Confirmed).Tickets[1]; !was.Refunded || was.ExchangedFor != o.Number {
			t.Fatalf("the old ticket is %+v", was)
		}
	}
	early.wantState(waiter, Held)
	early.refuses(TicketExchanged, Refund{Order: numberOf(old), Tickets: one.Tickets})
	if one.Terms.To = "C"; codeOf(second(early.jointly(one, late))) != TicketExchanged {
		t.Fatal("a ticket was exchanged twice")
	}
	if findings := auditOf(t, early.ledger); len(findings) > 0 {
		t.Fatalf("without the other ledger the audit finds %v", findings)
	}
}

func second[T any](_ T, err error) error { return err }

func TestATripIsLengthenedOnAFullTrainBeforeAWaiterGetsTheSeat(t *testing.T) {
	for _, waitersFirst := range []bool{false, true} {
		d := train(3, "AB", 2)
		d.WaitersFirst, d.MaxPerBuyer = waitersFirst, 1
		c := open(t, d)
		c.sell(&Purchase{Buyer: "wu"})
		short := c.sell(&Purchase{Buyer: "li", To: "B", Passengers: []string{"p"}})
		waiter := c.must(&Purchase{Buyer: "an", To: "B", WaitUntil: c.inAnHour()})
		if long := c.mustJointly(&Exchange{Order: numberOf(short), Sale: 7, Terms: Purchase{To: "C"}}); seatsOf(long) != seatsOf(short) {
			t.Fatalf("the traveller moves from %s to %s", seatsOf(short), seatsOf(long))
		}
		c.wantState(short, Exchanged)
		c.wantState(waiter, Waiting)
	}
}

func TestAReturnTripIsConfirmedWholeOrNotAtAll(t *testing.T) {
	brief := counted(2)
	brief.Hold = "1m"
	out, back := open(t, counted(2)), openNumber(t, 8, brief)
	there := out.must(&Purchase{})
	trip := ConfirmAll{[]Number{numberOf(there), numberOf(back.must(&Purchase{}))}}
	back.now = back.now.Add(time.Minute)
	if refusal, _ := errors.AsType[Refusal](second(out.jointly(trip, back))); refusal.Code != HoldExpired || refusal.Field != "orders[1]" {
		t.Fatalf("refusal = %+v", refusal)
	}
	out.wantState(there, Held)
	again := back.must(&Purchase{})
	trip.Orders[1] = numberOf(again)
	out.mustJointly(trip, back)
	out.wantState(there, Confirmed)
	back.wantState(again, Confirmed)
}

func TestATicketIsUsedOnce(t *testing.T) {
	c := open(t, train(3, "AB", 2, 2))
	o := c.sell(&Purchase{To: "B", Seats: named("1/1A 2/1A")})
	scan := CheckIn{Order: numberOf(o), Ticket: 1, Key: "gate-4"}
	c.must(scan)
	c.pass(time.Minute)
	c.must(scan)
	scan.Key = "gate-5"
	if refusal, _ := errors.AsType[Refusal](second(c.try(scan))); refusal.Code != TicketUsed || !refusal.UsedAt.Equal(opening) {
		t.Fatalf("a second scan gave %+v", refusal)
	}
	for round, want := range map[Round]string{{Car: "2"}: "2/1A", {To: "B"}: "1/1A 2/1A", {From: "B"}: ""} {
		round.Limit = 9
		if tickets, _, err := c.Manifest(round); err != nil || seatsOf(Order{Tickets: tickets}) != want {
			t.Errorf("%+v lists %+v, %v; want %s", round, tickets, err, want)
		}
	}
	c.refuses(TicketUsed, Refund{Order: scan.Order})
	c.must(Refund{Order: scan.Order, Admin: true})
}

func TestAWithdrawnCarsTravellersMoveOrAreNamed(t *testing.T) {
	c := open(t, train(0, "ABC", 3, 6))
	c.sell(&Purchase{Seats: named("2/1A 2/1C 2/2A")})
	pair, single := c.sell(&Purchase{Seats: named("1/1A 1/1B")}), c.must(&Purchase{Seats: named("1/1C")})
	blocker := c.must(&Purchase{Seats: named("2/1B")})
	out, err := c.try(Withdraw{Car: "1"})
	if err != nil || seatsOf(c.wantState(pair, Confirmed)) != "2/2B 2/2C" || len(out.Reseating.Unplaced) != 1 || !out.Reseating.Unplaced[0].Withdrawn {
		t.Fatalf("outcome = %+v, %v", out.Reseating, err)
	}
	c.wantAvailable("", "", 0)
	c.must(Cancel{numberOf(blocker)})
	if c.must(Withdraw{Car: "1"}); seatsOf(c.wantState(single, Held)) != "2/1B" {
		t.Fatalf("the repeat left %+v", c.wantState(single, Held))
	}
	c.refuses(UnknownSeat, Withdraw{Car: "3"})
}

func TestAHoldThatRunsOutWhileASaleIsCancelledHasNoReason(t *testing.T) {
	c := open(t, counted(batchEvents))
	var last Order
	for range batchEvents {
		last = c.must(&Purchase{})
	}
	c.must(CancelSale{"snow"}) // whose batch has no room for the last order
	c.now = c.now.Add(24 * time.Hour)
	c.refuses(SaleCancelled, &Purchase{})
	if o := c.wantState(last, Expired); o.Reason != "" {
		t.Fatalf("the feed gives no reason, and the order is %+v", o)
	}
}

func TestACancelledSaleEndsEveryOrderBeforeItIsSeen(t *testing.T) {
	c := open(t, counted(2*batchEvents))
	for range batchEvents {
		c.sell(&Purchase{})
		c.must(&Purchase{})
	}
	waiter := c.must(&Purchase{WaitUntil: c.inAnHour()})
	if c.must(CancelSale{"snow"}); !c.Due(c.now) {
		t.Fatal("the rest of the orders are not due")
	}
	c.refuses(SaleCancelled, &Purchase{})
	sold, _ := c.Order(c.numberOf(2*batchEvents - 1))
	if c.firstLive() != 0 || sold.State != Refunded || sold.Reason != "snow" || c.wantState(waiter, Cancelled).Reason != "snow" || !c.Deadline().IsZero() {
		t.Fatalf("order %d is live, and a sold one is %+v", c.firstLive(), sold)
	}
	if offer := c.wantStatus("", "", StatusCancelled); offer.Classes[0].Available != 0 {
		t.Fatalf("offer = %+v", offer)
	}
}
