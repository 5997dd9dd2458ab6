package audit

import (
	"encoding/hex"
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/ticketlock/ticketlock/internal/ticketd/ledger"
)

func soundLedger() [][]byte {
	return [][]byte{
		at(0, defined(classes), uints(block, 0, 1, 0)),
		at(0, train(`,"max_per_buyer":2,"opens_at":"2027-01-02T09:00:00Z"`), uints(block, 0, 1, 3)),
		at(0, seated(1, 0, 1, 0, 1).by("li").keyed(1).placed(), seated(2, 1, 2, 0).by("wu").keyed(2).placed()),
		at(1, standing(3, 0, 1, 2).by("an").placed(), standing(4, 1, 2, 2).by("bo").placed(), waiter(5, 2).by("xu").placed()),
		at(2, uints(confirm, 1), uints(refund, 1, 1, 1), uints(unblock, 0, 1, 3), uints(serve, 5, 5000, 2, 1, 3)),
		at(3, uints(cancel, 3), standing(6, 0, 1, 1).by("li").placed(), uints(extend, 4, 2000)),
		at(1000, uints(pause), uints(expire, 2), uints(confirm, 6), uints(refund, 6, 1, 0), uints(resume)),
		at(2002, uints(confirm, 4), train(`,"max_per_buyer":1`), waiter(7, 1).by("wu").placed()),
	}
}

func TestSoundLedgerIsCleanAndCounted(t *testing.T) {
	r, err := auditOf(t, soundLedger()...)
	if err != nil || !r.Clean() || r.Entries != 8 {
		t.Fatalf("report = %+v, %v", r, err)
	}
	orders := Counts{Waiting: 1, Held: 1, Confirmed: 2, Cancelled: 1, Expired: 1, Refunded: 1}
	tickets := Counts{Waiting: 1, Held: 2, Confirmed: 3, Cancelled: 2, Expired: 1, Refunded: 2}
	if r.Orders != orders || r.Tickets != tickets || r.Orders.Total() != 7 {
		t.Fatalf("orders %+v and tickets %+v, want %+v and %+v", r.Orders, r.Tickets, orders, tickets)
	}
}

func TestExampleOfTheFormatDocument(t *testing.T) {
	example, _ := hex.DecodeString("0180a582adad3406010000000202a0f73600026c69020001")
	r, err := auditOf(t, at(0, train("")), example)
	if err != nil || !r.Clean() {
		t.Fatalf("report = %+v, %v", r, err)
	}
	want := []Order{{Number: "2027010209000000000007000000001", State: "held", Buyer: "li", Class: "second", To: 2, Quantity: 2, Seats: []int{0, 1}}}
	if got := slices.Collect(r.All()); !reflect.DeepEqual(got, want) {
		t.Fatalf("orders = %+v, want %+v", got, want)
	}
}

// Each forged entry follows one in which order 1 has confirmed seat 0 from A
// to B, order 2 holds seat 0 from B to C, order 3 holds all standing room from
// A to B, and order 4 waits.
func TestEveryForgeryIsFound(t *testing.T) {
	before := at(0, train(""), seated(1, 0, 1, 0).by("li").keyed(1).placed(), uints(confirm, 1),
		seated(2, 1, 2, 0).placed(), standing(3, 0, 1, 2).placed(), waiter(4, 1).by("wu").placed())
	next := seated(5, 0, 2, 1)
	for _, forged := range []struct {
		rule   Rule
		detail string
		entry  []byte
	}{
		{SeatSoldTwice, "while order 1 has it", at(0, seated(5, 0, 1, 0).placed())},
		{SeatSoldTwice, "while order 2 has it", at(0, uints(refund, 1, 1, 0), seated(5, 0, 2, 0).placed())},
		{SeatSoldTwice, "while order 1 has it", at(0, uints(cancel, 2), uints(serve, 4, 1000, 1, 0))},
		{SeatSoldTwice, "while order 2 has it", at(5000, seated(5, 1, 2, 0).placed())},
		{SeatSoldTwice, "while order 5 has it", at(0, seated(5, 0, 2, 1, 1).placed())},
		{Oversold, "3 tickets on leg 0", at(0, standing(5, 0, 2, 1).placed())},
		{Oversold, "set to 1", at(0, defined(stops+","+strings.Replace(classes, `"stock":2`, `"stock":1`, 1)))},
		{RepeatedNumber, "sequence 4", at(0, seated(4, 0, 2, 1).placed())},
		{RepeatedNumber, "sale number 8", at(0, uints(define, 8), train("")[2:])},
		{RepeatedKey, "of order 1", at(0, next.keyed(1).placed())},
		{IllegalChange, "which is waiting", at(0, uints(confirm, 4))},
		{IllegalChange, "which is confirmed", at(0, uints(cancel, 1))},
		{IllegalChange, "which is cancelled", at(0, uints(cancel, 3), uints(cancel, 3))},
		{IllegalChange, "which is expired", at(1000, uints(expire, 2), uints(confirm, 2))},
		{IllegalChange, "which is held", at(0, uints(refund, 2, 1, 0))},
		{IllegalChange, "which is held", at(0, uints(serve, 2, 1000, 1, 1))},
		{IllegalChange, "which is refunded", at(0, uints(refund, 1, 1, 0), uints(refund, 1, 1, 0))},
		{IllegalChange, "refunded twice", at(0, uints(confirm, 3), uints(refund, 3, 1, 1), uints(refund, 3, 1, 1))},
		{IllegalChange, "no ticket", at(0, uints(refund, 1, 0))},
		{IllegalChange, "deadline later", at(0, uints(extend, 2, 1000))},
		{IllegalChange, "alternate", at(0, uints(resume))},
		{IllegalChange, "while a ticket has it", at(0, uints(block, 0, 1, 0))},
		{IllegalChange, "twice", at(0, uints(block, 0, 2, 1, 1))},
		{IllegalChange, "no seat", at(0, uints(unblock, 0, 0))},
		{IllegalChange, "while it waits", at(0, forgedOrder{sequence: 5, flags: waits, to: 1, quantity: 1, seats: []int{1}}.placed())},
		{IllegalChange, "after the first order", at(0, defined(classes))},
		{IllegalChange, "after the first order", at(0, defined(stops+","+strings.Replace(classes, `"AB"`, `"BA"`, 1)))},
		{BrokenLimit, "max_per_order", at(0, train(`,"max_per_order":1`), seated(5, 0, 2, 1, 2).placed())},
		{BrokenLimit, "to 2 tickets", at(0, train(`,"max_per_buyer":1`), next.by("li").placed())},
		{BrokenLimit, "to 2 tickets", at(0, train(`,"max_per_buyer":1`), next.by("wu").placed())},
		{BrokenLimit, "no buyer", at(0, train(`,"max_per_buyer":1`), next.placed())},
		{BrokenLimit, "0 tickets", at(0, standing(5, 1, 2, 0).placed())},
		{BrokenLimit, "1001 tickets", at(0, waiter(5, 1001).placed())},
		{BrokenLimit, "0 seats", at(0, uints(serve, 4, 1000, 0))},
		{BrokenLimit, "blocked", at(0, uints(block, 0, 1, 1), train(""), next.placed())},
		{BrokenLimit, "second time", at(0, uints(extend, 2, 2000), uints(extend, 2, 3000))},
		{WrongTime, "previous entry", at(-1, uints(pause))},
		{WrongTime, "1 ms before its deadline", at(999, uints(expire, 2))},
		{WrongTime, "after its deadline", at(1000, uints(confirm, 2))},
		{WrongTime, "after its deadline", at(1000, uints(serve, 4, 1000, 1, 1))},
		{WrongTime, "placed while", at(0, uints(pause), next.placed())},
		{WrongTime, "served while", at(0, uints(pause), uints(serve, 4, 1000, 1, 1))},
		{WrongTime, "opens", at(0, train(`,"opens_at":"2027-01-02T09:00:00.001Z"`), next.placed())},
		{WrongTime, "closed", at(0, train(`,"closes_at":"2027-01-02T17:00:00+08:00"`), next.placed())},
		{NoSuchThing, "jumps to 6", at(0, seated(6, 0, 2, 1).placed())},
		{NoSuchThing, "order 5", at(0, uints(cancel, 5))},
		{NoSuchThing, "no seat 4", at(0, seated(5, 0, 2, 4).placed())},
		{NoSuchThing, "no class 2", at(0, uints(block, 2, 1, 0))},
		{NoSuchThing, "to stop 3", at(0, seated(5, 0, 3, 1).placed())},
		{NoSuchThing, "no ticket 2", at(0, uints(refund, 1, 1, 1))},
	} {
		r, err := auditOf(t, before, forged.entry)
		if err != nil || r.Clean() || len(r.Findings) != 1 {
			t.Errorf("%s %q: report = %+v, %v; want one finding", forged.rule, forged.detail, r, err)
		} else if f := r.Findings[0]; f.Position != 2 || f.Rule != forged.rule || !strings.Contains(f.Detail, forged.detail) {
			t.Errorf("found %v; want position 2, %s, %q", f, forged.rule, forged.detail)
		}
	}
}

// Each forged entry follows one in which order 1 has confirmed seat 0 from A to
// B for passenger p. The train leaves A 10 seconds after the start.
func TestEveryForgeryOfFormat2IsFound(t *testing.T) {
	dated := func(more string) []byte {
		return defined(`"date":"2027-01-02","time_zone":"Asia/Shanghai","cutoff":"2s",` + classes + more +
			`,"stops":[{"name":"A","depart":"17:00:10"},{"name":"B","depart":"18:00"},{"name":"C","depart":"19:00","no_pickup":true},{"name":"D","arrive":"01:00+1"}]`)
	}
	before := at2(0, dated(""), seated(1, 0, 1, 0).carrying("p").placed(), uints(confirm, 1))
	next, used := seated(2, 0, 1, 1), append(uints(checkIn, 1, 1, 0), make([]byte, 8)...)
	wait := forgedOrder{sequence: 2, flags: waits, class: 1, to: 2, quantity: 2}
	for _, forged := range []struct {
		rule   Rule
		detail string
		entry  []byte
	}{
		{TwoTickets, `"p"`, at2(0, next.carrying("p").placed())},
		{TwoTickets, `"p"`, at2(0, next.placed(), uints(replace, 2, 1, 8, 1, 1), text("p"))},
		{BrokenLimit, "2 passengers", at2(0, next.carrying("q", "r").placed())},
		{BrokenLimit, "get on or off", at2(0, seated(2, 2, 3, 1).placed())},
		{BrokenLimit, "quota keeps 3", at2(0, dated(`,"quotas":[{"class":"second","keep":3}]`), next.placed())},
		{BrokenLimit, "quota keeps 2", at2(0, dated(`,"quotas":[{"class":"standing","to":"C","keep":2}]`), standing(2, 1, 3, 1).placed())},
		{BrokenLimit, "wait for 2", at2(0, dated(`,"waiters_first":true`), wait.placed(), standing(3, 1, 2, 1).placed())},
		{BrokenLimit, "wait for 2", at2(0, dated(`,"waiters_first":true`), wait.placed(),
			forgedOrder{sequence: 3, flags: waits, class: 1, to: 1, quantity: 1}.placed(), uints(serve, 3, 500, 0))},
		{WrongTime, "closed", at2(8000, next.placed())},
		{WrongTime, "served after", at2(7500, waiter(2, 1).placed(), uints(retime, 2, 5000), dated(`,"closes_at":"2027-01-02T09:00:07Z"`), uints(serve, 2, 500, 1, 1))},
		{WrongTime, "until after its train", at2(7500, next.placed(), uints(extend, 2, 3000))},
		{WrongTime, "opens", at2(0, dated(`,"opens":{"days_before":0,"at":"17:00:01"}`), next.placed())},
		{WrongTime, "cancelled", at2(0, uints(cancelSale), text("snow"), next.placed())},
		{WrongTime, "cancelled", at2(0, next.placed(), uints(cancelSale), text("snow"), uints(confirm, 2))},
		{IllegalChange, "made longer", at2(0, next.placed(), uints(retime, 2, 1001))},
		{IllegalChange, "used twice", at2(0, used, used)},
		{IllegalChange, "not on a blocked seat", at2(0, uints(move, 1, 1, 1))},
		{SeatSoldTwice, "while order 2 has it", at2(0, next.placed(), uints(block, 0, 1, 0), uints(move, 1, 1, 1))},
	} {
		r, err := auditOf(t, before, forged.entry)
		if err != nil || len(r.Findings) != 1 || r.Findings[0].Rule != forged.rule || !strings.Contains(r.Findings[0].Detail, forged.detail) {
			t.Errorf("%s %q: report = %+v, %v; want that one finding", forged.rule, forged.detail, r, err)
		}
	}
}

func TestAWrongSnapshotIsFound(t *testing.T) {
	stored := forgery{payloads: soundLedger()}
	r, _ := auditOf(t, stored.payloads[:3]...)
	for position, clean := range map[int64]bool{3: true, 4: false} {
		stored.snapshot = ledger.Snapshot{At: ledger.Mark{Position: position}, Data: r.sale.snapshot()}
		if r, err := Sale(t.Context(), stored, Listing{Number: 7}, nil); err != nil || r.Clean() != clean {
			t.Errorf("with the snapshot of entry 3 at %d: %+v, %v", position, r, err)
		}
	}
}

func TestLastLegOfTheLongestTrain(t *testing.T) {
	long := defined(`"stops":[` + strings.Repeat(`{},`, maxStops-1) + `{}],` + classes)
	r, err := auditOf(t, at(0, long, seated(1, 64, 127, 0).placed(), seated(2, 0, 64, 0).placed()), at(0, seated(3, 126, 127, 0).placed()))
	if err != nil || len(r.Findings) != 1 || r.Findings[0].Position != 2 {
		t.Fatalf("report = %+v, %v", r, err)
	}
}

func TestFindingsAreBounded(t *testing.T) {
	r, err := auditOf(t, at(0, train(""), slices.Repeat(uints(resume), 500)))
	if err != nil || r.Violations != 500 || len(r.Findings) != MaxFindings {
		t.Fatalf("report = %+v, %v", r, err)
	}
}

func TestUnreadableEntryIsNamed(t *testing.T) {
	for want, entry := range map[string][]byte{
		"version 3":       {3},
		"unknown kind 13": at(0, uints(13)),
		"unknown field":   at(0, train(`,"min_age":18`)),
		"unknown flags":   at(0, forgedOrder{flags: 8}.placed()),
		"ends inside":     at(0, uints(refund, 1, 1<<40)),
		"out of range":    at(0, uints(confirm, 1<<60)),
		"more than any":   at(0, defined(`"classes":[{"cars":[{"seats":4000000000}]}]`)),
	} {
		if _, err := auditOf(t, at(0, train("")), entry); err == nil || !strings.Contains(err.Error(), "position 2") || !strings.Contains(err.Error(), want) {
			t.Errorf("error = %v, want position 2 and %q", err, want)
		}
	}
}

func TestScrambledLedgerGivesAnErrorOrAReport(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 5000 {
		entries := soundLedger()
		for range 3 {
			e := entries[2+random.IntN(len(entries)-2)]
			e[random.IntN(len(e))] = byte(random.IntN(14))
		}
		if r, err := auditOf(t, entries...); err == nil && int64(len(slices.Collect(r.All()))) != r.Orders.Total() {
			t.Fatalf("the orders of %x do not add up to %+v", entries, r.Orders)
		}
	}
}

func TestCatalogue(t *testing.T) {
	listed := func(kind, number int, name string) []byte { return append(uints(1, kind, number), text(name)...) }
	sound := [][]byte{listed(1, 1, "a"), listed(3, 5, "b"), append(listed(1, 5, "b"), listed(5, 1, "a")[1:]...), listed(1, 1, "a"), listed(2, 1, "a")}
	c, err := Catalogue(t.Context(), forgery{payloads: sound})
	if a, _ := c.Lookup("a"); err != nil || !c.Clean() || !a.Archived || c.Sales[1].Ledger() != "sale/00000005/b" {
		t.Fatalf("report = %+v, %v", c, err)
	}
	for _, forged := range [][]byte{listed(1, 1, "c"), listed(1, 6, "a"), listed(1, 0, "c"), listed(2, 1, "b"), listed(1, 5, "b"), listed(3, 5, "c"), listed(1, 1, "a"), listed(5, 1, "a")} {
		if c, err := Catalogue(t.Context(), forgery{payloads: append(sound, forged)}); err != nil || c.Clean() {
			t.Errorf("with %q: report = %+v, %v", forged, c, err)
		}
	}
}

func BenchmarkMillionOrders(b *testing.B) {
	entries := [][]byte{at(0, defined(stops+`,"max_per_buyer":2,"classes":[{"cars":[{"seats":500000}]}]`))}
	for i := range 1_000_000 {
		entries = append(entries, at(i, seated(i+1, i%2, i%2+1, i/2).by(fmt.Sprint("buyer", i)).keyed(i).placed(), uints(confirm, i+1)))
	}
	for b.Loop() {
		if r, err := auditOf(b, entries...); err != nil || !r.Clean() {
			b.Fatalf("report = %+v, %v", r, err)
		}
	}
}
