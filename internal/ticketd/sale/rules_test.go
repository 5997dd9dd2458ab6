package sale

import (
	"fmt"
	"strings"
	"testing"
	"time"
)

func TestExactlyTheStockIsSold(t *testing.T) {
	for _, stock := range []int{0, 1, 50} {
		c := open(t, counted(stock))
		c.refuses(SoldOut, &Purchase{Quantity: new(stock + 1)})
		for range stock {
			c.must(&Purchase{})
		}
		c.refuses(SoldOut, &Purchase{})
	}
}

func TestBadPurchasesAreRefusedByCause(t *testing.T) {
	d := train(3, "AB|C", 6)
	d.Classes = append(d.Classes, counted(5).Classes...)
	d.MaxPerOrder = 4
	c := open(t, d)
	for code, purchases := range map[Code][]Purchase{
		Invalid: {
			{},
			{Class: "second", Quantity: new(0)},
			{Class: "second", Quantity: new(-1)},
			{Class: "second", Quantity: new(1 << 30)},
			{Class: "second", From: "B", To: "B"},
			{Class: "second", From: "C"},
			{Class: "second", Buyer: "a\nb"},
			{Class: "second", Buyer: "\xff"},
			{Class: "second", Buyer: strings.Repeat("x", MaxText+1)},
			{Class: "second", Key: strings.Repeat("x", MaxText+1)},
			{Class: "second", Letters: "F"},
			{Class: "second", Seats: named("1/1A 1/1a")},
			{Class: "second", Seats: named("1/1A"), Quantity: new(2)},
			{Class: "second", Seats: named("1/1A"), WaitUntil: c.inAnHour()},
			{Class: "general", Seats: named("1/1A")},
			{Class: "general", Letters: "A"},
		},
		UnknownClass: {{Class: "third"}},
		UnknownStop:  {{Class: "second", To: "Z"}},
		UnknownSeat: {
			{Class: "second", Seats: named("1/3A")}, {Class: "second", Seats: named("2/1A")},
			{Class: "second", Seats: named("1/2F")}, {Class: "second", Seats: named("1/01A")}, {Class: "second", Seats: named("1/")},
		},
		OrderLimit: {{Class: "second", Quantity: new(5)}},
	} {
		for _, p := range purchases {
			c.refuses(code, &p)
		}
	}
}

func TestASeatIsResoldByLeg(t *testing.T) {
	standing := counted(1)
	standing.Stops = train(3, "").Stops
	for _, d := range []Definition{train(3, "", 1), standing} {
		c := open(t, d)
		first, second := c.must(&Purchase{From: "A", To: "B"}), c.must(&Purchase{From: "B", To: "C"})
		c.must(Cancel{numberOf(first)})
		c.wantAvailable("A", "B", 1)
		c.wantAvailable("A", "C", 0)
		c.refuses(SoldOut, &Purchase{})
		c.must(Cancel{numberOf(second)})
		c.must(&Purchase{})
	}
}

func TestTheLongestLineWorksAtBothEnds(t *testing.T) {
	c := open(t, train(MaxStops, "", 2))
	c.wantSeats(&Purchase{From: stopName(MaxStops - 2)}, "1/1")
	c.wantSeats(&Purchase{To: "B"}, "1/1")
	c.wantSeats(&Purchase{}, "1/2")
	c.wantAvailable("B", stopName(MaxStops-2), 1)
}

func TestShortJourneysFillGapsBeforeTheyBreakWholeSeats(t *testing.T) {
	c := open(t, train(4, "", 3))
	c.must(&Purchase{To: "B", Seats: named("1/2")})
	c.must(&Purchase{To: "C", Seats: named("1/3")})
	c.wantSeats(&Purchase{From: "C"}, "1/3")
	c.wantSeats(&Purchase{From: "C"}, "1/2")
	c.wantSeats(&Purchase{}, "1/1")
}

func TestPartiesSitAsCloseAsTheyCan(t *testing.T) {
	c := open(t, train(0, "ABC|DF", 13, 5))
	c.must(&Purchase{Seats: named("1/1B 1/2A 1/2B 1/2D 2/1A 2/1B 2/1C 2/1D")})
	c.wantSeats(&Purchase{Quantity: new(2)}, "1/1D 1/1F")
	c.wantSeats(&Purchase{Quantity: new(3)}, "1/3A 1/3B 1/3C")
	c.refuses(NotTogether, &Purchase{Quantity: new(3), Together: true})
	c.refuses(NotTogether, &Purchase{Quantity: new(2), Together: true})
	pair := c.must(&Purchase{Quantity: new(2)})
	if got := seatsOf(pair); got != "1/1A 1/1C" {
		t.Fatalf("a pair got %s", got)
	}
	c.must(Cancel{numberOf(pair)})
	c.wantSeats(&Purchase{Quantity: new(3)}, "1/1A 1/1C 1/2C")
	c.wantSeats(&Purchase{Quantity: new(2)}, "1/2F 2/1F")
}

func TestTogetherLeavesNoStrangerBetween(t *testing.T) {
	c := open(t, train(0, "ABC|DF", 5))
	stranger := c.must(&Purchase{Seats: named("1/1C")})
	c.refuses(NotTogether, &Purchase{Quantity: new(3), Together: true})
	c.must(Cancel{numberOf(stranger)})
	c.must(&Purchase{Seats: named("1/1B")})
	c.wantSeats(&Purchase{Quantity: new(3), Together: true}, "1/1C 1/1D 1/1F")

	c = open(t, train(0, "30", 30))
	c.wantSeats(&Purchase{Quantity: new(2), Together: true}, "1/R1S1 1/R1S2")
	c.must(&Purchase{Quantity: new(27)})
	c.must(Cancel{c.numberOf(1)})
	c.must(&Purchase{Seats: named("1/R1S2")})
	c.refuses(NotTogether, &Purchase{Quantity: new(2), Together: true})

	c = open(t, train(0, "ABC|DF", 10))
	c.wantSeats(&Purchase{Quantity: new(2), Together: true, Letters: "AF"}, "1/1A 1/1B")
}

func TestAPartyLargerThanARowIsTogetherInAdjoiningRows(t *testing.T) {
	c := open(t, train(0, "AB|C", 12))
	middle := c.must(&Purchase{Seats: named("1/2A 1/2B 1/2C")})
	c.must(&Purchase{Seats: named("1/3C 1/4A 1/4B 1/4C")})
	c.refuses(NotTogether, &Purchase{Quantity: new(4), Together: true})
	waiter := c.must(&Purchase{Quantity: new(4), Together: true, WaitUntil: c.inAnHour()})
	c.must(Cancel{numberOf(middle)})
	if got := seatsOf(c.wantState(waiter, Held)); got != "1/1A 1/1B 1/1C 1/2A" {
		t.Fatalf("the party got %s", got)
	}
}

func TestBerthsShareTheRowsOfACar(t *testing.T) {
	berths := func(name, row string) Class {
		return Class{Name: name, Cars: []Car{{Name: "9", Seats: 4, Row: row, FirstRow: 1}}}
	}
	c := open(t, Definition{Classes: []Class{berths("lower", "AB"), berths("upper", "CD")}})
	c.wantSeats(&Purchase{Class: "lower"}, "9/1A")
	c.wantSeats(&Purchase{Class: "upper"}, "9/1C")
	c.refuses(Invalid, Define{Definition{Classes: []Class{berths("lower", "AB"), berths("upper", "BC")}}})
}

func TestAQuotedKeyIsTheBareOne(t *testing.T) {
	c := open(t, counted(9))
	for _, spellings := range [][2]string{{`k`, `"k"`}, {`"a\"b\\"`, `a"b\`}} {
		first := c.must(&Purchase{Key: spellings[0]})
		if again := c.must(&Purchase{Key: spellings[1]}); again.Number != first.Number {
			t.Errorf("%q placed two orders", spellings)
		}
		c.refuses(KeyReused, &Purchase{Key: spellings[1], Buyer: "other"})
	}
	c.refuses(Invalid, &Purchase{Key: `""`})
}

func TestKeysOfFormat1StillReplay(t *testing.T) {
	c := open(t, counted(9))
	entry := appendUints([]byte{1}, uint64(c.stamp))
	for i, key := range []string{`"only"`, `both`, `"both"`} {
		e := event{kind: placed, order: uint32(i + 1), demand: demand{journey: journey{0, 1}, quantity: 1}, term: 1000}
		e.keyed, e.key, e.digest = true, digestKey(key), new(Purchase).fingerprint()
		entry = e.appendTo(entry)
	}
	if err := c.Apply(entry); err != nil {
		t.Fatal(err)
	}
	for key, want := range map[string]int{`"only"`: 1, `only`: 1, `both`: 2, `"both"`: 3} {
		if got := numberOf(c.must(&Purchase{Key: key})).Sequence; got != want {
			t.Errorf("key %s gave order %d, want %d", key, got, want)
		}
	}
}

func TestLettersArePreferredButNotRequired(t *testing.T) {
	c := open(t, train(0, "ABC|DF", 10))
	c.wantSeats(&Purchase{Letters: "f"}, "1/1F")
	c.wantSeats(&Purchase{Letters: "AF", Quantity: new(2)}, "1/2A 1/2F")
	c.wantSeats(&Purchase{Letters: "F"}, "1/1A")
}

func TestSeatsAreNamedByTheirRow(t *testing.T) {
	c := open(t, Definition{Classes: []Class{
		{Name: "first", Cars: []Car{{Name: "1", Seats: 6, Row: "AC|DF"}}},
		{Name: "second", Cars: []Car{{Name: "1", Seats: 5, Row: "ABC|DF"}}},
		{Name: "stalls", Cars: []Car{{Name: "S", Seats: 50, Row: "10|20", FirstRow: 4}}},
	}})
	c.wantSeats(&Purchase{Class: "second"}, "1/3A")
	c.wantSeats(&Purchase{Class: "stalls", Seats: named("S/r5s20 S/R4S1")}, "S/R5S20 S/R4S1")
	c.refuses(UnknownSeat, &Purchase{Class: "stalls", Seats: named("S/R5S21")})
	c.refuses(UnknownSeat, &Purchase{Class: "first", Seats: named("1/2D")})
	c.refuses(SeatTaken, &Purchase{Class: "stalls", Seats: named("S/R4S2 S/R4S1")})
}

func TestAKeyIsBoundOnlyBySuccess(t *testing.T) {
	c := open(t, counted(1))
	c.refuses(SoldOut, &Purchase{Key: "k", Quantity: new(2)})
	first := c.must(&Purchase{Key: "k"})
	c.must(Pause{})
	if again, err := c.try(&Purchase{Key: "k", Quantity: new(1)}); err != nil || again.Changed || again.Order.Number != first.Number {
		t.Fatalf("the retry gave %+v, %v", again, err)
	}
	c.refuses(KeyReused, &Purchase{Key: "k", Buyer: "other"})
}

func TestWaitersAreServedInOrderAndBlockNobody(t *testing.T) {
	c := open(t, counted(3))
	one, two := c.must(&Purchase{}), c.must(&Purchase{Quantity: new(2)})
	wait := func(quantity int) Order { return c.must(&Purchase{Quantity: &quantity, WaitUntil: c.inAnHour()}) }
	large, early, late := wait(2), wait(1), wait(1)

	c.must(Cancel{numberOf(one)})
	c.wantState(large, Waiting)
	c.wantState(early, Held)
	c.wantState(late, Waiting)
	c.refuses(SoldOut, &Purchase{})

	c.pass(15 * time.Minute) // early and two expire together
	c.wantState(two, Expired)
	c.wantState(late, Held)
	if served := c.wantState(large, Held); len(served.Tickets) != 2 || !served.ExpiresAt.Equal(c.now.Add(15*time.Minute)) {
		t.Fatalf("the served order is %+v", served)
	}
}

func TestAWaitEndsAtItsDeadlineOrAtClosing(t *testing.T) {
	d := counted(0)
	d.ClosesAt = "2027-01-02T09:30:00Z"
	c := open(t, d)
	c.refuses(SoldOut, &Purchase{WaitUntil: &c.now})
	short, long := c.must(&Purchase{WaitUntil: new(c.now.Add(time.Minute))}), c.must(&Purchase{WaitUntil: c.inAnHour()})
	c.pass(time.Minute)
	c.wantState(short, Expired)
	c.refuses("order_expired", Confirm{numberOf(short)})
	c.refuses("order_waiting", Confirm{numberOf(long)})
	c.pass(29 * time.Minute)
	c.wantState(long, Expired)
}

func TestWaitsFollowAChangeOfClosing(t *testing.T) {
	closingAt := func(clock string) Define {
		d := counted(1)
		d.ClosesAt = "2027-01-02T" + clock + "Z"
		return Define{d}
	}
	c := open(t, closingAt("09:05").Definition)
	taken, waiter := c.must(&Purchase{}), c.must(&Purchase{WaitUntil: c.inAnHour()})
	for _, step := range [][2]string{{"09:30", "09:30"}, {"11:00", "10:00"}, {"09:02", "09:02"}, {"09:40", "09:40"}} {
		if c.must(closingAt(step[0])); c.wantState(waiter, Waiting).ExpiresAt.Format("15:04") != step[1] {
			t.Fatalf("with closing at %s the wait is %+v", step[0], c.wantState(waiter, Waiting))
		}
	}
	c.pass(10 * time.Minute)
	c.must(closingAt("09:10"))
	c.wantState(waiter, Expired)
	c.must(Cancel{numberOf(taken)})
	c.wantAvailable("", "", 1)
}

func TestAWaitOfFormat1IsNotServedAfterClosing(t *testing.T) {
	c := open(t, counted(1))
	taken, waiter := c.must(&Purchase{}), c.must(&Purchase{WaitUntil: c.inAnHour()})
	closeEarly := event{kind: defined, order: 7, text: `{"closes_at":"2027-01-02T09:00:00Z",` + c.venue.encoded[1:]}
	c.ledger = append(c.ledger, closeEarly.appendTo(appendUints([]byte{1}, uint64(c.stamp))))
	c.Sale = replay(t, c.ledger)
	c.must(Cancel{numberOf(taken)})
	if c.wantState(waiter, Expired); len(auditOf(t, c.ledger)) > 0 {
		t.Fatal(auditOf(t, c.ledger))
	}
}

func TestAWaitKeepsNoTicketsAndMustBePossible(t *testing.T) {
	c := open(t, counted(5))
	c.refuses(SoldOut, &Purchase{Quantity: new(6), WaitUntil: c.inAnHour()})

	c = open(t, train(0, "", MaxQuantity))
	c.must(&Purchase{})
	before := liveMegabytes()
	for range 5000 {
		c.must(&Purchase{Quantity: new(MaxQuantity), WaitUntil: c.inAnHour()})
	}
	if grown := liveMegabytes() - before; grown > 5 || c.waitlist.orders != 5000 {
		t.Fatalf("%d waits take %.0f MB", c.waitlist.orders, grown)
	}
}

func TestASaleThatIsAheadComesBack(t *testing.T) {
	d := counted(5)
	d.ClosesAt = "2027-01-03T09:30:00Z"
	c := open(t, d)
	c.pass(24*time.Hour + 20*time.Minute)
	held := c.must(&Purchase{})
	c.now = c.now.Add(10 * time.Minute)
	c.must(Extend{numberOf(held)})

	c.now = opening.Add(time.Minute)
	c.refuses(Closed, &Purchase{})
	if c.must(ResetClock{}); c.stamp != c.now.UnixMilli() {
		t.Fatalf("the sale's time is %v, want %v", time.UnixMilli(c.stamp), c.now)
	}
	later := c.must(&Purchase{})
	if got := c.PlacedBefore(opening.Add(time.Hour)); got != 1 || later.Number == held.Number {
		t.Fatalf("%d orders in the first hour, and the numbers %s and %s", got, held.Number, later.Number)
	}
	c.pass(30 * time.Minute)
	c.wantState(held, Expired)
}

func TestMassExpirySpansBatchesAndServesNoLapsedWaiter(t *testing.T) {
	const holds = 2*batchEvents + 10
	c := open(t, counted(holds))
	for range holds {
		c.must(&Purchase{})
	}
	lapsed := c.must(&Purchase{WaitUntil: new(c.now.Add(20 * time.Minute))})
	patient := c.must(&Purchase{WaitUntil: c.inAnHour()})
	entries := len(c.ledger)
	c.pass(30 * time.Minute)
	c.wantState(lapsed, Expired)
	c.wantState(patient, Held)
	c.wantAvailable("", "", holds-1)
	if got := len(c.ledger) - entries; got != 3 {
		t.Fatalf("expiry took %d entries, want 3", got)
	}
}

func TestOrdersAreTakenOnlyWhileOpen(t *testing.T) {
	d := counted(5)
	d.OpensAt, d.ClosesAt = "2027-01-02T17:01:00+08:00", "2027-01-02T09:02:00Z"
	c := open(t, d)
	c.refuses(NotOpen, &Purchase{})
	c.pass(time.Minute)
	held := c.must(&Purchase{})
	c.must(Pause{})
	c.refuses(Paused, &Purchase{})
	c.must(Resume{})
	c.must(&Purchase{})
	c.pass(time.Minute)
	c.refuses(Closed, &Purchase{})
	c.must(Confirm{numberOf(held)})
}

func TestAHoldIsExtendedOnceAndEndsAtItsDeadline(t *testing.T) {
	d := counted(2)
	d.Hold, d.Extension = "10m", "5m"
	c := open(t, d)
	early, late := numberOf(c.must(&Purchase{})), numberOf(c.must(&Purchase{}))
	for _, n := range []Number{early, late, late} {
		if o := c.must(Extend{n}); !o.ExpiresAt.Equal(opening.Add(15 * time.Minute)) {
			t.Fatalf("extended to %v", o.ExpiresAt)
		}
	}
	c.now = opening.Add(15*time.Minute - time.Millisecond)
	c.must(Confirm{early})
	c.now = opening.Add(15 * time.Minute)
	c.refuses(HoldExpired, Confirm{late})

	d.Extension = "0s"
	c.must(Define{d})
	c.refuses(NoExtension, Extend{numberOf(c.must(&Purchase{}))})
}

func TestARefundReturnsStockOnce(t *testing.T) {
	c := open(t, counted(3))
	o := c.must(&Purchase{Quantity: new(3)})
	n := numberOf(o)
	c.refuses("order_held", Refund{Order: n})
	c.must(Confirm{n})
	c.refuses("order_confirmed", Cancel{n})
	c.refuses(UnknownTicket, Refund{Order: n, Tickets: []string{o.Tickets[0].ID, o.Number + "-4"}})
	c.refuses(Invalid, Refund{Order: n, Tickets: []string{}})
	for range 2 {
		c.must(Refund{Order: n, Tickets: []string{o.Tickets[1].ID, o.Tickets[1].ID}})
		c.wantState(o, Confirmed)
		c.wantAvailable("", "", 1)
	}
	for range 2 {
		c.must(Refund{Order: n})
		c.wantState(o, Refunded)
		c.wantAvailable("", "", 3)
	}
}

func TestADefinitionNeverRefillsOrShrinksBelowWhatIsCommitted(t *testing.T) {
	c := open(t, counted(3))
	c.must(&Purchase{Quantity: new(2)})
	if out, err := c.try(Define{counted(3)}); err != nil || out.Changed || out.Created {
		t.Fatalf("the same definition gave %+v, %v", out, err)
	}
	c.wantAvailable("", "", 1)
	c.refuses(BelowCommitted, Define{counted(1)})
	c.must(Define{counted(2)})
	waiter := c.must(&Purchase{WaitUntil: c.inAnHour()})
	c.must(Define{counted(5)})
	c.wantState(waiter, Held)
	c.wantAvailable("", "", 2)
}

func TestTheLayoutIsFixedByTheFirstOrder(t *testing.T) {
	c := open(t, counted(3))
	c.must(Define{train(3, "AB", 70)})
	c.must(Block{Seats: named("1/1A")})
	c.wantSeats(&Purchase{}, "1/1B")
	for _, d := range []Definition{counted(3), train(4, "AB", 70), train(3, "AB", 71), train(3, "AC", 70)} {
		c.refuses(LayoutFixed, Define{d})
	}
	c.must(Define{train(3, "AB", 70, 70)})
	c.wantAvailable("", "", 138)
	c.refuses(SeatTaken, Block{Seats: named("1/2A 1/1B")})
	c.must(Unblock{Seats: named("1/1A 1/1B")})
	c.wantAvailable("", "", 139)
}

func TestOrdersArePagedByBuyer(t *testing.T) {
	c := open(t, counted(100))
	for i := range 10 {
		c.must(&Purchase{Buyer: fmt.Sprint(i % 3)})
	}
	for _, test := range []struct {
		filter Filter
		want   string
	}{
		{Filter{Buyer: "0", Limit: 2}, "[1 4] 4"},
		{Filter{Buyer: "0", Limit: 2, After: 4}, "[7 10] 0"},
		{Filter{Buyer: "1", Limit: 9, After: 3}, "[5 8] 0"},
		{Filter{Buyer: "nobody", Limit: 9}, "[] 0"},
		{Filter{Limit: 2, After: 7}, "[8 9] 9"},
		{Filter{Limit: 2, After: 99}, "[] 0"},
		{Filter{Limit: 2, State: Confirmed}, "[] 0"},
	} {
		orders, next := c.Orders(test.filter)
		var sequences []int
		for _, o := range orders {
			sequences = append(sequences, numberOf(o).Sequence)
		}
		if got := fmt.Sprint(sequences, next); got != test.want {
			t.Errorf("%+v gave %s, want %s", test.filter, got, test.want)
		}
	}
}
