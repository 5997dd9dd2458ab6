package sale

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"
)

var opening = time.Date(2027, 1, 2, 9, 0, 0, 0, time.UTC)

// A counter runs a sale as an office would, one batch for each command.
type counter struct {
	testing.TB
	*Sale
	now    time.Time
	ledger [][]byte
}

func open(t testing.TB, d Definition) *counter {
	t.Helper()
	return openNumber(t, 7, d)
}

func openNumber(t testing.TB, number int, d Definition) *counter {
	t.Helper()
	c := &counter{TB: t, Sale: New("test", number), now: opening}
	c.must(Define{d})
	return c
}

func (c *counter) try(command Command) (Outcome, error) {
	c.Helper()
	for {
		b := c.Begin(c.now)
		if b.Full() {
			c.commit(b)
			continue
		}
		out, err := b.Decide(command)
		c.commit(b)
		return out, err
	}
}

func (c *counter) commit(b *Batch) {
	if entry, _ := b.End(); entry != nil {
		if err := c.Apply(entry); err != nil {
			c.Fatal(err)
		}
		c.ledger = append(c.ledger, entry)
	}
}

func (c *counter) must(command Command) Order {
	c.Helper()
	out, err := c.try(command)
	if err != nil {
		c.Fatalf("%T%+[1]v: %v", command, err)
	}
	return out.Order
}

func (c *counter) refuses(code Code, command Command) {
	c.Helper()
	if _, err := c.try(command); codeOf(err) != code {
		c.Fatalf("%T%+[1]v: error %v with code %q, want %q", command, err, codeOf(err), code)
	}
}

// jointly decides a command in c and the others, and commits them all.
func (c *counter) jointly(command Joint, others ...*counter) (JointOutcome, error) {
	batches := map[int]*Batch{}
	for _, each := range append(others, c) {
		batches[each.number] = each.Begin(each.now)
		defer each.commit(batches[each.number])
	}
	return DecideJoint(command, batches)
}

func (c *counter) mustJointly(command Joint, others ...*counter) Order {
	c.Helper()
	out, err := c.jointly(command, others...)
	if err != nil {
		c.Fatalf("%T%+[1]v: %v", command, err)
	}
	return out.Orders[0]
}

// sell places an order and confirms it.
func (c *counter) sell(p *Purchase) Order {
	c.Helper()
	return c.must(Confirm{numberOf(c.must(p))})
}

func (c *counter) pass(d time.Duration) {
	c.now = c.now.Add(d)
	c.must(ExpireDue{})
}

func (c *counter) wantState(o Order, want State) Order {
	c.Helper()
	now, err := c.Order(numberOf(o))
	if err != nil || now.State != want {
		c.Fatalf("order %s is %s (%v), want %s", o.Number, now.State, err, want)
	}
	return now
}

func (c *counter) wantAvailable(from, to string, want int) {
	c.Helper()
	if counts, err := c.Availability(from, to); err != nil || counts[0].Available != want {
		c.Fatalf("availability %s-%s = %+v, %v; want %d", from, to, counts, err, want)
	}
}

func (c *counter) wantSeats(p *Purchase, want string) {
	c.Helper()
	if got := seatsOf(c.must(p)); got != want {
		c.Fatalf("%+v got seats %s, want %s", p, got, want)
	}
}

func (c *counter) inAnHour() *time.Time { return new(c.now.Add(time.Hour)) }

func codeOf(err error) Code {
	refusal, _ := errors.AsType[Refusal](err)
	return refusal.Code
}

func numberOf(o Order) Number {
	n, err := ParseNumber(o.Number)
	if err != nil {
		panic(err)
	}
	return n
}

func seatsOf(o Order) string {
	var names []string
	for _, t := range o.Tickets {
		names = append(names, t.Car+"/"+t.Seat)
	}
	return strings.Join(names, " ")
}

// named reads seats as seatsOf writes them.
func named(list string) (seats []Seat) {
	for name := range strings.FieldsSeq(list) {
		car, seat, _ := strings.Cut(name, "/")
		seats = append(seats, Seat{car, seat})
	}
	return seats
}

func counted(stock int) Definition {
	return Definition{Classes: []Class{{Name: "general", Stock: &stock}}}
}

// train has stops named A, B, C and so on, and cars named 1, 2, 3.
func train(stops int, row string, seats ...int) Definition {
	d := Definition{Classes: []Class{{Name: "second"}}}
	for i := range stops {
		d.Stops = append(d.Stops, Stop{Name: stopName(i)})
	}
	for i, n := range seats {
		d.Classes[0].Cars = append(d.Classes[0].Cars, Car{Name: fmt.Sprint(i + 1), Seats: n, Row: row})
	}
	return d
}

func stopName(i int) string {
	if i < 26 {
		return string(rune('A' + i))
	}
	return fmt.Sprint("S", i)
}
