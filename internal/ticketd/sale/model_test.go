package sale

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"time"

	"pgregory.net/rapid"
)

// A model is a sale written the slow, plain way: a list of orders, from which
// everything is counted afresh. It does not choose seats, but judges the
// choices of the real sale.
type model struct {
	definition Definition
	orders     []modelOrder
	blocked    map[Seat]bool
	paused     bool
	now        time.Time
}

type modelOrder struct {
	Purchase
	state    State
	deadline time.Time
	seats    []Seat
	refunded []bool // has an element for each ticket that was issued
	extended bool
}

type modelSeat struct {
	Seat
	row, bench, column int
}

const modelHold, modelExtension = 10 * time.Minute, 5 * time.Minute

func (m *model) clone() *model {
	c := *m
	c.orders, c.blocked = slices.Clone(m.orders), maps.Clone(m.blocked)
	for i := range c.orders {
		c.orders[i].refunded = slices.Clone(c.orders[i].refunded)
	}
	return &c
}

func (m *model) seats() (seats []modelSeat) {
	for _, car := range m.definition.Classes[0].Cars {
		letters := strings.ReplaceAll(car.Row, "|", "")
		for i := range car.Seats {
			row, letter := i/len(letters)+1, letters[i%len(letters)]
			bench := strings.Count(car.Row[:strings.IndexByte(car.Row, letter)], "|")
			seats = append(seats, modelSeat{Seat{car.Name, fmt.Sprintf("%d%c", row, letter)}, row, bench, i % len(letters)})
		}
	}
	return seats
}

// taken lists a class's live tickets on the leg that begins at a stop.
func (m *model) taken(class, stop string) (seats []Seat) {
	for _, o := range m.orders {
		if (o.state == Held || o.state == Confirmed) && o.Class == class && o.From <= stop && stop < o.To {
			for i, refunded := range o.refunded {
				if !refunded {
					seats = append(seats, o.seats[i])
				}
			}
		}
	}
	return seats
}

func (m *model) freeSeats(from, to string) []modelSeat {
	free := slices.DeleteFunc(m.seats(), func(s modelSeat) bool { return m.blocked[s.Seat] })
	for stop := from[0]; stop < to[0]; stop++ {
		taken := m.taken("second", string(stop))
		free = slices.DeleteFunc(free, func(s modelSeat) bool { return slices.Contains(taken, s.Seat) })
	}
	return free
}

func (m *model) available(class, from, to string) int {
	if class == "second" {
		return len(m.freeSeats(from, to))
	}
	most := 0
	for stop := from[0]; stop < to[0]; stop++ {
		most = max(most, len(m.taken(class, string(stop))))
	}
	return *m.definition.Classes[1].Stock - most
}

// closest returns how close a party can sit, given these seats to choose from.
func closest(seats []modelSeat, party int) closeness {
	best := anywhere
	for _, a := range seats {
		var beside, inRow, inCar int
		for _, b := range seats {
			if b.Car != a.Car {
				continue
			}
			if inCar++; b.row == a.row {
				if inRow++; b.bench == a.bench && b.column >= a.column && b.column < a.column+party {
					beside++
				}
			}
		}
		for c, count := range []int{beside, inRow, inCar} {
			if count >= party {
				best = min(best, closeness(c))
			}
		}
	}
	return best
}

func (m *model) shortage(p Purchase) Code {
	if m.available(p.Class, p.From, p.To) < *p.Quantity {
		return SoldOut
	}
	if p.Together && p.Class == "second" {
		need := sameCar
		if closest(m.seats(), *p.Quantity) <= sameRow {
			need = sameRow
		}
		if closest(m.freeSeats(p.From, p.To), *p.Quantity) > need {
			return NotTogether
		}
	}
	return ""
}

// gap counts the free legs of a seat that adjoin a journey.
func (m *model) gap(seat Seat, p Purchase) (legs int) {
	free := func(stop byte) bool { return !slices.Contains(m.taken("second", string(stop)), seat) }
	for stop := p.From[0] - 1; stop >= 'A' && free(stop); stop-- {
		legs++
	}
	for stop := p.To[0]; int(stop-'A') < len(m.definition.Stops)-1 && free(stop); stop++ {
		legs++
	}
	return legs
}

// issue takes over the seats that the real sale chose, if they were a right choice.
func (m *model) issue(t *rapid.T, o *modelOrder, actual Order) {
	if len(actual.Tickets) != *o.Quantity {
		t.Fatalf("the model issues tickets to %+v, but the sale has %+v", o, actual)
	}
	seats := make([]Seat, len(actual.Tickets))
	for i, ticket := range actual.Tickets {
		seats[i] = Seat{ticket.Car, ticket.Seat}
	}
	if o.Class == "second" {
		m.judge(t, o.Purchase, seats)
	}
	o.state, o.deadline, o.seats, o.refunded = Held, m.now.Add(modelHold), seats, make([]bool, len(seats))
}

func (m *model) judge(t *rapid.T, p Purchase, seats []Seat) {
	party, free := len(seats), m.freeSeats(p.From, p.To)
	chosen := slices.DeleteFunc(slices.Clone(free), func(s modelSeat) bool { return !slices.Contains(seats, s.Seat) })
	if len(chosen) != party || p.Seats != nil && !slices.Equal(seats, p.Seats) {
		t.Fatalf("%+v got %v, but only %v were free", p, seats, free)
	}
	if p.Seats != nil {
		return
	}
	unlettered := func(s modelSeat) bool { return !strings.Contains(p.Letters, s.Seat.Seat[len(s.Seat.Seat)-1:]) }
	lettered, best := slices.DeleteFunc(slices.Clone(free), unlettered), closest(free, party)
	if len(lettered) >= party && closest(lettered, party) <= max(best, sameRow) {
		if free, best = lettered, max(best, sameRow); slices.ContainsFunc(chosen, unlettered) {
			t.Fatalf("%+v got %v, though %v have its letters", p, seats, lettered)
		}
	}
	if closest(chosen, party) > best {
		t.Fatalf("%+v got %v, but could sit closer among %v", p, seats, free)
	}
	if party == 1 && slices.ContainsFunc(free, func(s modelSeat) bool { return m.gap(s.Seat, p) < m.gap(seats[0], p) }) {
		t.Fatalf("%+v got %v, which is not the best fit among %v", p, seats, free)
	}
}

func (m *model) expire() {
	for i := range m.orders {
		if o := &m.orders[i]; (o.state == Held || o.state == Waiting) && !o.deadline.After(m.now) {
			o.state = Expired
		}
	}
}

func (m *model) serve(t *rapid.T, s *Sale) {
	for i := range m.orders {
		if o := &m.orders[i]; o.state == Waiting && !m.paused && m.shortage(o.Purchase) == "" {
			m.issue(t, o, s.view(uint32(i+1)))
		}
	}
}

// decide returns the code with which the sale should have refused a command.
func (m *model) decide(t *rapid.T, command Command, out Outcome) Code {
	switch c := command.(type) {
	case *Purchase:
		return m.purchase(t, *c, out.Order)
	case Confirm:
		o := &m.orders[c.Order.Sequence-1]
		if o.state == Expired && o.seats != nil {
			return HoldExpired
		}
		return o.move(Confirmed, Held, Confirmed)
	case Cancel:
		return m.orders[c.Order.Sequence-1].move(Cancelled, Waiting, Held, Cancelled)
	case Extend:
		o := &m.orders[c.Order.Sequence-1]
		if o.state == Held && !o.extended {
			o.deadline, o.extended = o.deadline.Add(modelExtension), true
		}
		return o.move(Held, Held)
	case Refund:
		return m.orders[c.Order.Sequence-1].refund(c)
	case Block:
		if !m.blocked[c.Seats[0]] && !m.areFree(c.Seats, "A", stopName(len(m.definition.Stops)-1)) {
			return SeatTaken
		}
		m.blocked[c.Seats[0]] = true
	case Unblock:
		delete(m.blocked, c.Seats[0])
	case Pause, Resume:
		m.paused = c == Pause{}
	case Define:
		if *c.Definition.Classes[1].Stock < *m.definition.Classes[1].Stock-m.available("general", "A", stopName(len(m.definition.Stops)-1)) {
			return BelowCommitted
		}
		m.definition = c.Definition
	}
	return ""
}

func (m *model) areFree(seats []Seat, from, to string) bool {
	return len(slices.DeleteFunc(m.freeSeats(from, to), func(s modelSeat) bool { return !slices.Contains(seats, s.Seat) })) == len(seats)
}

func (o *modelOrder) move(to State, from ...State) Code {
	if !slices.Contains(from, o.state) {
		return Code("order_" + o.state)
	}
	o.state = to
	return ""
}

func (o *modelOrder) refund(c Refund) Code {
	if o.state != Confirmed && o.state != Refunded {
		return Code("order_" + o.state)
	}
	for i := range o.refunded {
		o.refunded[i] = o.refunded[i] || c.Tickets == nil || slices.Contains(c.Tickets, c.Order.ticketID(i))
	}
	if !slices.Contains(o.refunded, false) {
		o.state = Refunded
	}
	return ""
}

func (m *model) ticketsOf(buyer string) (tickets int) {
	for _, o := range m.orders {
		if o.Buyer == buyer && (o.state == Waiting || o.state == Held || o.state == Confirmed) {
			tickets += *o.Quantity - len(slices.DeleteFunc(slices.Clone(o.refunded), func(refunded bool) bool { return !refunded }))
		}
	}
	return tickets
}

func (m *model) purchase(t *rapid.T, p Purchase, actual Order) Code {
	if i := slices.IndexFunc(m.orders, func(o modelOrder) bool { return p.Key != "" && o.Key == p.Key }); i >= 0 {
		if !reflect.DeepEqual(m.orders[i].Purchase, p) {
			return KeyReused
		}
		if actual.Number == "" || numberOf(actual).Sequence != i+1 {
			t.Fatalf("a retry of order %d gave %+v", i+1, actual)
		}
		return ""
	}
	o, shortage := modelOrder{Purchase: p}, m.shortage(p)
	switch limit := m.definition.MaxPerBuyer; {
	case m.paused:
		return Paused
	case limit > 0 && m.ticketsOf(p.Buyer)+*p.Quantity > limit:
		return BuyerLimit
	case p.Seats != nil && !m.areFree(p.Seats, p.From, p.To):
		return SeatTaken
	case shortage == "":
		m.issue(t, &o, actual)
	case p.WaitUntil == nil:
		return shortage
	default:
		o.state, o.deadline = Waiting, *p.WaitUntil
	}
	m.orders = append(m.orders, o)
	return ""
}
