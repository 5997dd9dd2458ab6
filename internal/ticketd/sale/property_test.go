package sale

import (
	"flag"
	"fmt"
	"reflect"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"
)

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
		if live, replayed := snapshotOf(c.Sale), snapshotOf(replay(rt, c.ledger)); !reflect.DeepEqual(live, replayed) {
			rt.Fatalf("live   %+v\nreplay %+v", live, replayed)
		}
	})
}

// runBatch sometimes throws its entry away, as after a failed append.
func runBatch(t *rapid.T, c *counter, committed *model) *model {
	before, m := snapshotOf(c.Sale), committed.clone()
	if c.now.After(m.now) {
		m.now = c.now
	}
	b := c.Begin(c.now)
	m.expire()
	m.serve(t, c.Sale)
	for range rapid.IntRange(0, 6).Draw(t, "commands") {
		command := drawCommand(t, c.Sale, m)
		_, answered, screened := c.Screen(command, c.now)
		out, err := b.Decide(command)
		if want := m.decide(t, command, out); codeOf(err) != want {
			t.Fatalf("%T%+[1]v: %v, want code %q", command, err, want)
		}
		if answered == out.Changed || codeOf(screened) != codeOf(err) {
			t.Fatalf("%T%+[1]v: screened as %v, %v but decided as %+v, %v", command, answered, screened, out, err)
		}
		m.serve(t, c.Sale)
	}
	decided := snapshotOf(c.Sale)
	entry, deadline := b.End()
	if after := snapshotOf(c.Sale); !reflect.DeepEqual(after, before) {
		t.Fatalf("a batch left traces:\nbefore %+v\nafter  %+v", before, after)
	}
	if entry == nil || rapid.IntRange(0, 5).Draw(t, "lost") == 5 {
		return committed
	}
	if err := c.Apply(entry); err != nil || !reflect.DeepEqual(snapshotOf(c.Sale), decided) || !deadline.Equal(c.Deadline()) {
		t.Fatalf("the entry (%v) does not give what was decided", err)
	}
	c.ledger = append(c.ledger, entry)
	return m
}

func compare(t *rapid.T, s *Sale, m *model) {
	if s.Len() != len(m.orders) {
		t.Fatalf("%d orders, want %d", s.Len(), len(m.orders))
	}
	for i, want := range m.orders {
		got := s.view(uint32(i + 1))
		sameRefunds := slices.EqualFunc(got.Tickets, want.refunded, func(t Ticket, refunded bool) bool { return t.Refunded == refunded })
		if got.State != want.state || !sameRefunds || got.ExpiresAt != nil && !got.ExpiresAt.Equal(want.deadline) {
			t.Fatalf("order %d is %+v, want %+v", i+1, got, want)
		}
	}
	from, to := drawJourney(t, m)
	counts, _ := s.Availability(from, to)
	for _, got := range counts {
		if want := m.available(got.Name, from, to); got.Available != want {
			t.Fatalf("%s-%s: %+v, want %d available", from, to, got, want)
		}
	}
}

func drawDefinition(t *rapid.T) Definition {
	row := rapid.SampledFrom([]string{"AB|C", "ABC|DF", "ABC"}).Draw(t, "row")
	// Cars of 62 put rows across the boundary between two words of a grid.
	seats := rapid.SliceOfN(rapid.SampledFrom([]int{3, 4, 7, 8, 11, 62}), 1, 2).Draw(t, "cars")
	d := train(rapid.IntRange(2, 5).Draw(t, "stops"), row, seats...)
	d.Classes = append(d.Classes, counted(rapid.IntRange(0, 5).Draw(t, "stock")).Classes...)
	d.Hold, d.Extension = modelHold.String(), modelExtension.String()
	d.MaxPerBuyer = rapid.SampledFrom([]int{0, 0, 8}).Draw(t, "limit")
	return d
}

func drawJourney(t *rapid.T, m *model) (from, to string) {
	first := rapid.IntRange(0, len(m.definition.Stops)-2).Draw(t, "from")
	return stopName(first), stopName(rapid.IntRange(first+1, len(m.definition.Stops)-1).Draw(t, "to"))
}

func drawCommand(t *rapid.T, s *Sale, m *model) Command {
	action := rapid.SampledFrom([]string{
		"buy", "cancel", "buy", "confirm", "buy", "refund", "buy", "confirm", "refund one", "buy", "retry", "extend", "resume", "block", "unblock", "define", "pause", "buy",
	}).Draw(t, "action")
	if action == "buy" || s.Len() == 0 {
		return drawPurchase(t, m)
	}
	seq := s.Len() - rapid.IntRange(0, s.Len()-1).Draw(t, "order")
	n, seat := s.numberOf(uint32(seq)), []Seat{rapid.SampledFrom(m.seats()).Draw(t, "seat").Seat}
	if earlier := m.orders[seq-1].Purchase; action == "retry" && earlier.Key != "" {
		return &earlier
	}
	return map[string]Command{
		"cancel": Cancel{n}, "confirm": Confirm{n}, "extend": Extend{n}, "retry": Settle{},
		"refund": Refund{Order: n}, "refund one": Refund{n, []string{n.ticketID(*m.orders[seq-1].Quantity / 2)}},
		"block": Block{"second", seat}, "unblock": Unblock{"second", seat},
		"pause": Pause{}, "resume": Resume{}, "define": Define{drawAmendment(t, m.definition)},
	}[action]
}

func drawAmendment(t *rapid.T, d Definition) Definition {
	d.Classes = slices.Clone(d.Classes)
	d.Classes[1].Stock = new(rapid.IntRange(0, 8).Draw(t, "stock"))
	if cars := d.Classes[0].Cars; len(cars) < 3 && rapid.Bool().Draw(t, "add a car") {
		d.Classes[0].Cars = append(slices.Clone(cars), Car{Name: fmt.Sprint(len(cars) + 1), Seats: 4, Row: cars[0].Row})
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
	p.From, p.To = drawJourney(t, m)
	if p.Class == "second" && rapid.IntRange(0, 4).Draw(t, "exact") == 4 {
		p.Seats, p.Quantity = []Seat{rapid.SampledFrom(m.seats()).Draw(t, "seat").Seat}, new(1)
		return p
	}
	if p.Together = rapid.Bool().Draw(t, "together"); p.Class == "second" {
		p.Letters = rapid.SampledFrom([]string{"", "", "C", "AC"}).Draw(t, "letters")
	}
	if rapid.Bool().Draw(t, "waits") {
		p.WaitUntil = new(m.now.Add(time.Duration(rapid.IntRange(1, 40).Draw(t, "patience")) * time.Minute))
	}
	return p
}
