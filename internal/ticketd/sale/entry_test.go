package sale

import (
	"encoding/hex"
	"errors"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"
)

func TestEntriesAreAsDocumented(t *testing.T) {
	c := open(t, train(3, "AB", 4))
	o := c.must(&Purchase{Buyer: "li", Quantity: new(2)})
	const want = "02 80a582adad34 060100 00000202 a0f73600 026c69 020001"
	if got := hex.EncodeToString(c.ledger[1]); got != strings.ReplaceAll(want, " ", "") {
		t.Errorf("entry = %s, want %s", got, want)
	}
	if o.Number != "20270102090000"+"00000007"+"000000001" || o.Tickets[1].ID != o.Number+"-2" {
		t.Errorf("order = %+v", o)
	}
}

// A retry must still match the order that an earlier release recorded.
func TestFingerprintsNeverChange(t *testing.T) {
	p := Purchase{Buyer: "li", Quantity: new(2), Class: "second", From: "A", To: "C", Together: true, Letters: "AF", Seats: named("1/1A"), WaitUntil: &opening}
	if got := p.fingerprint(); got != 0x7730d189817d8a70 {
		t.Fatalf("fingerprint = %#x", got)
	}
}

// everyKind returns a sale whose ledger has each kind of event.
func everyKind(t testing.TB) *counter {
	c := open(t, train(3, "AB", 3))
	c.must(Block{Seats: named("1/2A")})
	c.must(Pause{})
	c.must(Resume{})
	pair := numberOf(c.must(&Purchase{Buyer: "li", Key: "k", Quantity: new(2), Together: true}))
	waiter := numberOf(c.must(&Purchase{To: "B", Letters: "A", WaitUntil: c.inAnHour()}))
	c.must(Unblock{Seats: named("1/2A")})
	c.must(Extend{pair})
	c.must(Confirm{pair})
	c.must(Refund{Order: pair, Tickets: []string{pair.ticketID(1)}})
	c.must(Cancel{waiter})
	c.must(&Purchase{})
	c.pass(time.Hour)
	c.mustJointly(&Exchange{Order: pair, Sale: c.number, Terms: Purchase{To: "B", Passengers: []string{"p"}, Reference: "r"}})
	c.must(CheckIn{Order: c.numberOf(4)})
	c.must(Withdraw{Seats: named("1/1A")})
	c.must(&Purchase{})
	c.now = opening
	c.must(ResetClock{})
	c.must(CancelSale{"snow"})
	return c
}

func replay(t interface{ Fatal(...any) }, entries [][]byte) *Sale {
	s := New("test", 7)
	for _, entry := range entries {
		if err := s.Apply(entry); err != nil {
			t.Fatal(err)
		}
	}
	return s
}

// A snapshot is all that can be seen of a sale.
type snapshot struct {
	Summary  Summary
	Orders   []Order
	Cars     []carMap
	Deadline time.Time
}

type carMap struct {
	Class string      `json:"class"`
	Car   string      `json:"car"`
	Row   string      `json:"row,omitempty"`
	Seats []seatState `json:"seats"`
}

type seatState struct {
	Seat string `json:"seat"`
	Legs string `json:"legs"`
}

func spellOut(seats SeatMap) []carMap {
	cars := []carMap{}
	for _, plan := range seats.Plans() {
		car := carMap{Class: plan.Class, Car: plan.Name, Row: plan.Row}
		for seat := range plan.Seats {
			legs := make([]byte, plan.Legs)
			for leg := range legs {
				legs[leg] = plan.State(seat, leg)
			}
			car.Seats = append(car.Seats, seatState{plan.SeatName(seat), string(legs)})
		}
		cars = append(cars, car)
	}
	return cars
}

func snapshotOf(s *Sale) snapshot {
	if !s.Exists() {
		return snapshot{}
	}
	orders, _ := s.Orders(Filter{Limit: s.Len()})
	seats, _ := s.SeatMap("")
	return snapshot{s.Summary(time.Time{}), orders, spellOut(seats), s.Deadline()}
}

func TestNoticesTellEachEventAsItWas(t *testing.T) {
	c := everyKind(t)
	var told []string
	for _, entry := range c.ledger {
		notices, more, err := c.Notices(entry, 0, 10)
		if err != nil || more {
			t.Fatal(more, err)
		}
		for _, n := range notices {
			told = append(told, strings.TrimSpace(n.Type+" "+seatsOf(Order{Tickets: n.Tickets})))
			if n.Type == "order.held" && n.Tickets[len(n.Tickets)-1].Refunded {
				t.Errorf("%+v shows a refund that came later", n)
			}
		}
	}
	const want = "sale.defined, seats.blocked, sale.paused, sale.resumed, order.held 1/1A 1/1B, order.waiting, seats.unblocked, order.held 1/2A, " +
		"order.extended, order.confirmed, order.refunded 1/1B, order.cancelled, order.held 1/1B, order.expired, " +
		"order.exchanged 1/1A, order.held 1/1A, order.confirmed, order.checked_in /, seats.blocked, order.moved 1/1B, order.held 1/2A, " +
		"sale.clock_reset, order.retimed, sale.cancelled, order.cancelled, order.refunded 1/1B"
	if got := strings.Join(told, ", "); got != want {
		t.Fatalf("got  %s\nwant %s", got, want)
	}
}

func TestAForgedEntryIsRefusedWhole(t *testing.T) {
	c := open(t, train(3, "AB", 4))
	c.must(&Purchase{})
	before := snapshotOf(c.Sale)
	place := func(seq, seat uint32) *event {
		return &event{kind: placed, order: seq, demand: demand{journey: journey{0, 1}, quantity: 1}, term: 1, list: []uint32{seat}}
	}
	sound := place(2, 1).appendTo(appendHeader(nil, c.stamp))
	for name, e := range map[string]*event{
		"a seat sold twice":        place(3, 0),
		"no such seat":             place(3, 4),
		"a repeated number":        place(2, 2),
		"a refunded hold":          {kind: refunded, order: 1, list: []uint32{0}},
		"a move onto a taken seat": {kind: moved, order: 2, list: []uint32{0}},
	} {
		if err := c.Apply(e.appendTo(sound)); err == nil || !reflect.DeepEqual(snapshotOf(c.Sale), before) {
			t.Errorf("%s: error %v, or the sale changed", name, err)
		}
	}
	unknownRule := event{kind: defined, order: 7, text: `{"min_age":18,` + c.venue.encoded[1:]}
	for name, newer := range map[string][]byte{
		"version": append([]byte{FormatVersion + 1}, sound[1:]...),
		"kind":    append(slices.Clone(sound), byte(lastKind+1)),
		"flag":    append(slices.Clone(sound), byte(placed), 3, allFlags+1),
		"member":  unknownRule.appendTo(slices.Clone(sound)),
	} {
		if err := c.Apply(newer); !errors.Is(err, ErrNewerFormat) {
			t.Errorf("an unknown %s gave %v", name, err)
		}
	}
	if err := c.Apply(sound); err != nil {
		t.Error(err)
	}
}

func FuzzEntry(f *testing.F) {
	entries := everyKind(f).ledger
	for i, entry := range entries {
		f.Add(uint8(i), entry)
	}
	f.Fuzz(func(t *testing.T, position uint8, entry []byte) {
		s := replay(t, entries[:int(position)%len(entries)])
		before := snapshotOf(s)
		if err := s.Apply(entry); err != nil {
			if !reflect.DeepEqual(snapshotOf(s), before) {
				t.Fatalf("a refused entry changed the sale: %v", err)
			}
			return
		}
		if _, _, err := s.Notices(entry, 0, 100); err != nil {
			t.Fatalf("an applied entry has no notices: %v", err)
		}
		for _, class := range snapshotOf(s).Summary.Availability {
			if class.Available < 0 || class.Held < 0 || class.Sold < 0 {
				t.Fatalf("the entry oversold: %+v", class)
			}
		}
	})
}

func FuzzNumber(f *testing.F) {
	for _, seed := range []string{"2027010209000000000007000000001", "", "+027010209000000000007000000001", "20270102090000 0000007000000001", strings.Repeat("9", 31)} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		n, err := ParseNumber(text)
		if err == nil && n.String() != text || err != nil && codeOf(err) != OrderNotFound {
			t.Fatalf("%q gave %v, %v", text, n, err)
		}
	})
}
