package sale

import (
	"context"
	"flag"
	"fmt"
	"reflect"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/ticketlock/ticketlock/internal/ticketd/audit"
	"github.com/ticketlock/ticketlock/internal/ticketd/ledger"
)

// Each run is also replayed, audited, and copied from its feed.
func TestSaleAgreesWithTheModel(t *testing.T) {
	if seed := flag.Lookup("rapid.seed"); seed.Value.String() == "0" { // pass -rapid.seed to try others
		if err := seed.Value.Set("1304"); err != nil {
			t.Fatal(err)
		}
	}
	rapid.Check(t, func(rt *rapid.T) {
		m := &model{definition: drawDefinition(rt), blocked: map[Seat]bool{}, now: opening}
		c := open(t, m.definition)
		for range 25 {
			c.now = c.now.Add(time.Duration(rapid.IntRange(-2, 5).Draw(rt, "minutes")) * time.Minute)
			m = runBatch(rt, c, m)
			compare(rt, c.Sale, m)
		}
		live := snapshotOf(c.Sale)
		if replayed := snapshotOf(replay(rt, c.ledger)); !reflect.DeepEqual(live, replayed) {
			rt.Fatalf("live   %+v\nreplay %+v", live, replayed)
		}
		if findings := auditOf(rt, c.ledger); len(findings) > 0 {
			rt.Fatalf("the audit found %v", findings)
		}
		if copied, want := copyFromFeed(rt, c), lastingParts(live.Orders); !reflect.DeepEqual(copied, want) {
			rt.Fatalf("copy %+v\nwant %+v", copied, want)
		}
	})
}

// runBatch sometimes throws its entry away, as after a failed append.
func runBatch(t *rapid.T, c *counter, committed *model) *model {
	before, m := snapshotOf(c.Sale), committed.clone()
	if m.clock = c.now; c.now.After(m.now) {
		m.now = c.now
	}
	b := c.Begin(c.now)
	m.catchUp(t, c.Sale)
	for range rapid.IntRange(0, 6).Draw(t, "commands") {
		if joint := drawJoint(t, c.Sale, m); joint != nil {
			runJoint(t, b, m, joint)
		} else {
			runCommand(t, b, m, drawCommand(t, c.Sale, m))
		}
		m.catchUp(t, c.Sale)
	}
	decided := snapshotOf(c.Sale)
	entry, deadline := b.End()
	if after := snapshotOf(c.Sale); !reflect.DeepEqual(after, before) {
		t.Fatalf("a batch left traces:\nbefore %+v\nafter  %+v", before, after)
	}
	if entry == nil || rapid.IntRange(0, 5).Draw(t, "lost") == 5 {
		return committed
	}
	decided.Deadline = deadline
	if err := c.Apply(entry); err != nil || !reflect.DeepEqual(snapshotOf(c.Sale), decided) {
		t.Fatalf("the entry (%v) does not give what was decided", err)
	}
	c.ledger = append(c.ledger, entry)
	return m
}

func runCommand(t *rapid.T, b *Batch, m *model, command Command) {
	s := b.sale
	_, isProcedure := command.(procedure)
	mayScreen := !isProcedure && !s.Due(m.clock)
	_, answered, screened := s.Screen(command, m.clock)
	out, err := b.Decide(command)
	if want := m.decide(t, s, command, out); codeOf(err) != want {
		t.Fatalf("%T%+[1]v: %v, want code %q", command, err, want)
	}
	if mayScreen && (answered == out.Changed || codeOf(screened) != codeOf(err)) {
		t.Fatalf("%T%+[1]v: screened as %v, %v but decided as %+v, %v", command, answered, screened, out, err)
	}
}

// runJoint also repeats the command, which must change nothing.
func runJoint(t *rapid.T, b *Batch, m *model, command Joint) {
	batches, before := map[int]*Batch{b.sale.number: b}, snapshotOf(b.sale)
	out, err := DecideJoint(command, batches)
	if x, isExchange := command.(*Exchange); isExchange && err == nil && !out.Changed {
		if out.Orders[0].Replaces != x.Order.String() || !reflect.DeepEqual(snapshotOf(b.sale), before) {
			t.Fatalf("%+v was taken for a repeat of %+v", x, out)
		}
		return
	}
	if want := m.decideJoint(t, command, out); codeOf(err) != want {
		t.Fatalf("%T%+[1]v: %v, want code %q", command, err, want)
	}
	if err != nil && !reflect.DeepEqual(snapshotOf(b.sale), before) {
		t.Fatalf("%T%+[1]v was refused, and changed the sale", command)
	}
	if again, againErr := DecideJoint(command, batches); again.Changed || codeOf(againErr) != codeOf(err) || !reflect.DeepEqual(again.Orders, out.Orders) {
		t.Fatalf("%T%+[1]v gave %+v, then %+v, %v", command, out, again, againErr)
	}
}

func compare(t *rapid.T, s *Sale, m *model) {
	if s.Len() != len(m.orders) {
		t.Fatalf("%d orders, want %d", s.Len(), len(m.orders))
	}
	filter := Filter{Passenger: "p1", State: rapid.SampledFrom(states[:]).Draw(t, "state"), Limit: len(m.orders)}
	picked := []Order{}
	for i, want := range m.orders {
		got := s.view(uint32(i + 1))
		if got.State != want.state || !slices.Equal(ticketsOf(got), want.tickets) || !slices.Equal(got.Passengers, want.Passengers) ||
			got.ExpiresAt != nil && !got.ExpiresAt.Equal(want.deadline) {
			t.Fatalf("order %d is %+v, want %+v", i+1, got, want)
		}
		if got.State == filter.State && slices.Contains(got.Passengers, filter.Passenger) {
			picked = append(picked, got)
		}
	}
	oldest, _ := s.Orders(filter)
	newest, _ := s.Newest(filter)
	if slices.Reverse(newest); !reflect.DeepEqual(oldest, picked) || !reflect.DeepEqual(newest, picked) {
		t.Fatalf("%+v picks %+v and %+v, want %+v", filter, oldest, newest, picked)
	}
	from, to := drawJourney(t, m.definition)
	counts, _ := s.Availability(from, to)
	restored, err := ParseSnapshot(s.name, s.number, s.Snapshot())
	if err != nil {
		t.Fatal(err)
	}
	if again, _ := restored.Availability(from, to); !slices.Equal(again, counts) || !reflect.DeepEqual(restored.Summary(m.now), s.Summary(m.now)) {
		t.Fatalf("%s-%s: the snapshot has %+v, and the sale %+v", from, to, again, counts)
	}
	for _, got := range counts {
		if _, want := m.onOffer(Purchase{Class: got.Name, From: from, To: to}, m.waiters()); got.Available != want && !m.cancelled {
			t.Fatalf("%s-%s: %+v, want %d available", from, to, got, want)
		}
	}
}

// A oneLedger is a store that can only be read.
type oneLedger struct {
	ledger.Store
	payloads [][]byte
	snapshot []byte
}

func (l oneLedger) Snapshot(context.Context, string) (ledger.Snapshot, error) {
	return ledger.Snapshot{At: ledger.Mark{Position: int64(len(l.payloads))}, Data: l.snapshot}, nil
}

func (l oneLedger) Read(_ context.Context, _ string, after ledger.Mark, _ int) (ledger.Page, error) {
	page := ledger.Page{After: after, Head: int64(len(l.payloads))}
	for _, payload := range l.payloads[after.Position:] {
		page.Entries = append(page.Entries, ledger.Entry{Payload: payload})
	}
	return page, nil
}

func auditOf(t interface{ Fatal(...any) }, entries [][]byte) []audit.Finding {
	report, err := audit.Sale(context.Background(), oneLedger{payloads: entries, snapshot: replay(t, entries).Snapshot()}, audit.Listing{Name: "test", Number: 7}, nil)
	if err != nil {
		t.Fatal(err)
	}
	var exchanges audit.Exchanges
	exchanges.Add(report)
	verdict, err := exchanges.Check(context.Background(), oneLedger{})
	if err != nil {
		t.Fatal(err)
	}
	return append(report.Findings, verdict.Findings...)
}

// drawDefinition gives a seated class and a counted one. Half of the trains have
// a date, and leave their stops while the test runs.
func drawDefinition(t *rapid.T) Definition {
	row := rapid.SampledFrom([]string{"AB|C", "ABC|DF", "ABC"}).Draw(t, "row")
	// Cars of 62 put rows across the boundary between two words of a grid.
	seats := rapid.SliceOfN(rapid.SampledFrom([]int{5, 6, 7, 8, 11, 62}), 1, 2).Draw(t, "cars")
	d := train(rapid.IntRange(2, 5).Draw(t, "stops"), row, seats...)
	d.Classes = append(d.Classes, counted(rapid.IntRange(0, 5).Draw(t, "stock")).Classes...)
	d.Hold, d.Extension = modelHold.String(), modelExtension.String()
	d.MaxPerBuyer = rapid.SampledFrom([]int{0, 0, 8}).Draw(t, "limit")
	d.WaitersFirst = rapid.IntRange(0, 2).Draw(t, "waiters first") == 2
	if rapid.Bool().Draw(t, "dated") {
		d.Date, d.TimeZone, d.Cutoff = opening.Format(time.DateOnly), "UTC", modelCutoff.String()
		drawTimes(t, &d)
	}
	return d
}

func drawTimes(t *rapid.T, d *Definition) {
	d.Stops, d.Quotas = slices.Clone(d.Stops), nil
	first := rapid.SampledFrom([]int{40, 25, 90}).Draw(t, "departure")
	for i := range d.Stops {
		d.Stops[i].Depart = opening.Add(time.Duration(first+7*i) * time.Minute).Format("15:04")
	}
	if class := rapid.SampledFrom([]string{"second", "general", ""}).Draw(t, "quota"); class != "" {
		from, to := drawJourney(t, *d)
		d.Quotas = []Quota{{class, from, to, rapid.IntRange(1, 6).Draw(t, "keep"), "15m"}}
	}
}

func drawJourney(t *rapid.T, d Definition) (from, to string) {
	first := rapid.IntRange(0, len(d.Stops)-2).Draw(t, "from")
	return stopName(first), stopName(rapid.IntRange(first+1, len(d.Stops)-1).Draw(t, "to"))
}

// drawOrder mostly picks a recent order in the given state.
func drawOrder(t *rapid.T, s *Sale, state State) Number {
	if orders, _ := s.Newest(Filter{State: state, Limit: 4}); len(orders) > 0 && rapid.IntRange(0, 4).Draw(t, "any state") < 4 {
		return numberOf(orders[rapid.IntRange(0, len(orders)-1).Draw(t, "order")])
	}
	return s.numberOf(uint32(s.Len() - rapid.IntRange(0, s.Len()-1).Draw(t, "order")))
}

func drawTickets(t *rapid.T, m *model, n Number) []string {
	if rapid.Bool().Draw(t, "all tickets") {
		return nil
	}
	return []string{n.ticketID(*m.orders[n.Sequence-1].Quantity / 2)}
}

// drawJoint mostly returns nil.
func drawJoint(t *rapid.T, s *Sale, m *model) Joint {
	action := rapid.IntRange(0, 11).Draw(t, "joint")
	if s.Len() == 0 || action < 8 {
		return nil
	}
	if action == 8 {
		return ConfirmAll{[]Number{drawOrder(t, s, Held), drawOrder(t, s, Held)}}
	}
	c := &Exchange{Order: drawOrder(t, s, Confirmed), Sale: s.number, Admin: rapid.Bool().Draw(t, "admin")}
	if c.Tickets = drawTickets(t, m, c.Order); action == 9 {
		c.Held = new(drawOrder(t, s, Held))
		return c
	}
	c.Terms.Class = rapid.SampledFrom([]string{"second", "second", "general"}).Draw(t, "class")
	c.Terms.From, c.Terms.To = drawJourney(t, m.definition)
	return c
}

func drawCommand(t *rapid.T, s *Sale, m *model) Command {
	action := rapid.SampledFrom([]string{
		"buy", "confirm", "buy", "cancel", "buy", "refund", "buy", "confirm", "check in", "buy", "retry", "extend", "resume", "block", "unblock",
		"define", "buy", "reset", "buy", "resume", "withdraw", "buy", "pause", "call off", "buy", "confirm",
	}).Draw(t, "action")
	if action == "buy" || s.Len() == 0 {
		return drawPurchase(t, m)
	}
	held, sold, seat := drawOrder(t, s, Held), drawOrder(t, s, Confirmed), rapid.SampledFrom(m.seats()).Draw(t, "seat").Seat
	if earlier := m.orders[held.Sequence-1].asked; action == "retry" && earlier != nil && earlier.Key != "" {
		return earlier
	}
	if action == "call off" && s.Len() > 20 {
		return CancelSale{"snow"}
	}
	return map[string]Command{
		"cancel": Cancel{held}, "confirm": Confirm{held}, "extend": Extend{held}, "retry": ExpireDue{}, "call off": ExpireDue{},
		"refund":   Refund{sold, drawTickets(t, m, sold), rapid.Bool().Draw(t, "admin")},
		"check in": CheckIn{Order: sold, Ticket: *m.orders[sold.Sequence-1].Quantity / 2},
		"block":    Block{Class: "second", Seats: []Seat{seat}}, "unblock": Unblock{Class: "second", Seats: []Seat{seat}}, "withdraw": Withdraw{Car: seat.Car},
		"pause": Pause{}, "resume": Resume{}, "reset": ResetClock{}, "define": Define{drawAmendment(t, m.definition)},
	}[action]
}

func drawAmendment(t *rapid.T, d Definition) Definition {
	d.Classes = slices.Clone(d.Classes)
	d.Classes[1].Stock = new(rapid.IntRange(0, 8).Draw(t, "stock"))
	if cars := d.Classes[0].Cars; len(cars) < 3 && rapid.Bool().Draw(t, "add a car") {
		d.Classes[0].Cars = append(slices.Clone(cars), Car{Name: fmt.Sprint(len(cars) + 1), Seats: 5, Row: cars[0].Row})
	}
	if d.ClosesAt = rapid.SampledFrom([]string{"", "2027-01-02T09:30:00Z", "2027-01-02T09:50:00Z"}).Draw(t, "closes"); d.Date != "" {
		drawTimes(t, &d)
	}
	return d
}

func drawPurchase(t *rapid.T, m *model) *Purchase {
	p := &Purchase{
		Buyer:    rapid.SampledFrom([]string{"li", "wang", "zhao"}).Draw(t, "buyer"),
		Class:    rapid.SampledFrom([]string{"second", "second", "general"}).Draw(t, "class"),
		Quantity: new(rapid.SampledFrom([]int{1, 2, 3, 1, 2, 4, 6, 55}).Draw(t, "quantity")),
		Key:      rapid.SampledFrom([]string{"", "", fmt.Sprint(len(m.orders)), "1"}).Draw(t, "key"),
	}
	p.From, p.To = drawJourney(t, m.definition)
	if p.Class == "second" && rapid.IntRange(0, 4).Draw(t, "exact") == 4 {
		p.Seats, p.Quantity = []Seat{rapid.SampledFrom(m.seats()).Draw(t, "seat").Seat}, new(1)
		return p
	}
	for i, first := 0, rapid.IntRange(-6, 6).Draw(t, "passengers"); first >= 0 && i < *p.Quantity; i++ {
		p.Passengers = append(p.Passengers, fmt.Sprint("p", first+i))
	}
	if p.Together = rapid.Bool().Draw(t, "together"); p.Class == "second" {
		p.Letters = rapid.SampledFrom([]string{"", "", "C", "AC"}).Draw(t, "letters")
	}
	if rapid.Bool().Draw(t, "waits") {
		p.WaitUntil = new(m.now.Add(time.Duration(rapid.IntRange(1, 40).Draw(t, "patience")) * time.Minute))
	}
	return p
}
