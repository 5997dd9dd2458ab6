package sale

import (
	"maps"
	"reflect"
	"slices"
	"time"

	"pgregory.net/rapid"
)

// A model is a sale written the slow, plain way: a list of orders, from which
// everything is counted afresh. It does not choose seats, but judges the
// choices of the real sale.
type model struct {
	definition        Definition
	orders            []modelOrder
	blocked           map[Seat]bool
	paused, cancelled bool
	now, clock        time.Time // the sale's time, and the caller's
}

type modelOrder struct {
	Purchase
	asked    *Purchase // as it was sent, if it was
	state    State
	deadline time.Time
	tickets  []modelTicket // empty until it is issued some
	extended bool
}

type modelTicket struct {
	seat              Seat
	gone, used, swaps bool // swaps: it went in an exchange
}

const modelHold, modelExtension, modelCutoff = 10 * time.Minute, 5 * time.Minute, 2 * time.Minute

func (m *model) clone() *model {
	c := *m
	c.orders, c.blocked = slices.Clone(m.orders), maps.Clone(m.blocked)
	for i := range c.orders {
		c.orders[i].tickets = slices.Clone(c.orders[i].tickets)
	}
	return &c
}

func (o *modelOrder) live() bool {
	return o.state == Waiting || o.state == Held || o.state == Confirmed
}

// travelling lists the indexes of the tickets that the order has, or waits for.
func (o *modelOrder) travelling() (tickets []int) {
	for i := 0; i < *o.Quantity && o.live(); i++ {
		if o.state == Waiting || !o.tickets[i].gone {
			tickets = append(tickets, i)
		}
	}
	return tickets
}

func overlap(a, b *Purchase) bool { return a.From < b.To && b.From < a.To }

func earliest(times ...time.Time) time.Time { return slices.MinFunc(times, time.Time.Compare) }

func (m *model) leaves(stop string) time.Time {
	if m.definition.Date == "" {
		return opening.AddDate(1, 0, 0)
	}
	at, _ := time.Parse(time.DateOnly+"15:04", m.definition.Date+m.definition.Stops[stop[0]-'A'].Depart)
	return at
}

func (m *model) closes(stop string) time.Time {
	closes := m.leaves(stop).Add(-modelCutoff)
	if at, err := time.Parse(time.RFC3339, m.definition.ClosesAt); err == nil {
		return earliest(at, closes)
	}
	return closes
}

// catchUp does what a sale does by itself.
func (m *model) catchUp(t *rapid.T, s *Sale) {
	for i := range m.orders {
		switch o := &m.orders[i]; {
		case (o.state == Held || o.state == Waiting) && !o.deadline.After(m.now):
			o.state = Expired
		case m.cancelled && o.state == Confirmed:
			o.giveBack(o.travelling(), false)
		case m.cancelled && o.live():
			o.state = Cancelled
		}
	}
	var passedOver []modelOrder
	for i := range m.orders {
		o := &m.orders[i]
		sameLine := func(other modelOrder) bool {
			return other.state == Waiting && other.Class == o.Class && other.From == o.From && other.To == o.To &&
				*other.Quantity == *o.Quantity && (other.Together == o.Together || o.Class == "general")
		}
		switch {
		case o.state != Waiting || m.paused || slices.ContainsFunc(passedOver, sameLine):
		case m.shortage(o.Purchase, passedOver) == "":
			m.issue(t, o, s.view(uint32(i+1)), passedOver)
		case m.definition.WaitersFirst:
			passedOver = append(passedOver, slices.DeleteFunc(slices.Clone(m.orders), func(other modelOrder) bool { return !sameLine(other) })...)
		}
	}
}

// waiters lists those who come before a new buyer.
func (m *model) waiters() []modelOrder {
	return slices.DeleteFunc(slices.Clone(m.orders), func(o modelOrder) bool { return o.state != Waiting || !m.definition.WaitersFirst })
}

// decide returns the code with which the sale should have refused a command.
func (m *model) decide(t *rapid.T, s *Sale, command Command, out Outcome) Code {
	switch c := command.(type) {
	case *Purchase:
		return m.purchase(t, *c, out.Order)
	case Confirm:
		return m.orders[c.Order.Sequence-1].confirm()
	case Cancel:
		return m.orders[c.Order.Sequence-1].move(Cancelled, Waiting, Held, Cancelled)
	case Extend:
		return m.extend(&m.orders[c.Order.Sequence-1])
	case Refund:
		return m.orders[c.Order.Sequence-1].refund(c)
	case CheckIn:
		return m.orders[c.Order.Sequence-1].checkIn(c.Ticket)
	case Block:
		if !m.blocked[c.Seats[0]] && !containsAll(m.freeSeats("A", m.lastStop()), c.Seats) {
			return SeatTaken
		}
		m.blocked[c.Seats[0]] = true
	case Unblock:
		delete(m.blocked, c.Seats[0])
	case Withdraw:
		m.withdraw(t, s, c.Car, out.Reseating)
	case Pause, Resume:
		m.paused = c == Pause{}
	case CancelSale:
		m.cancelled = true
	case ResetClock:
		m.resetClock()
	case Define:
		return m.define(c.Definition)
	}
	return ""
}

func (m *model) define(d Definition) Code {
	if *d.Classes[1].Stock < *m.definition.Classes[1].Stock-m.available("general", "A", m.lastStop()) {
		return BelowCommitted
	}
	m.definition = d
	for i := range m.orders {
		o := &m.orders[i]
		switch o.state {
		case Waiting:
			o.deadline = earliest(*o.WaitUntil, m.closes(o.From))
		case Held:
			o.deadline = earliest(o.deadline, m.leaves(o.From))
		case Confirmed, Cancelled, Expired, Refunded, Exchanged:
		}
		if o.live() && o.deadline.Before(m.now) {
			o.deadline = m.now
		}
	}
	return ""
}

func (m *model) resetClock() {
	if !m.clock.Before(m.now) {
		return
	}
	m.now = m.clock
	for i := range m.orders {
		if o := &m.orders[i]; o.state == Held && o.extended {
			o.deadline = earliest(o.deadline, m.now.Add(modelHold+modelExtension))
		} else if o.state == Held {
			o.deadline = earliest(o.deadline, m.now.Add(modelHold))
		}
	}
}

func (m *model) extend(o *modelOrder) Code {
	if o.state == Held && !o.extended {
		if !o.deadline.Before(m.leaves(o.From)) {
			return NoExtension
		}
		o.deadline, o.extended = earliest(o.deadline.Add(modelExtension), m.leaves(o.From)), true
	}
	return o.move(Held, Held)
}

func (o *modelOrder) move(to State, from ...State) Code {
	if !slices.Contains(from, o.state) {
		return Code("order_" + o.state)
	}
	o.state = to
	return ""
}

func (o *modelOrder) confirm() Code {
	if o.state == Expired && o.tickets != nil {
		return HoldExpired
	}
	return o.move(Confirmed, Held, Confirmed)
}

// spent says why a ticket can no longer be given back or used.
func (t modelTicket) spent(admin bool) Code {
	switch {
	case t.swaps:
		return TicketExchanged
	case t.gone:
		return TicketRefunded
	case t.used && !admin:
		return TicketUsed
	}
	return ""
}

// named returns the one ticket that ids has, or else all that are left.
func (o *modelOrder) named(ids []string) []int {
	if ids == nil {
		return o.travelling()
	}
	_, index, _ := ParseTicket(ids[0])
	return []int{index}
}

func (o *modelOrder) refund(c Refund) Code {
	if o.state != Confirmed && o.state != Refunded {
		return Code("order_" + o.state)
	}
	for _, i := range o.named(c.Tickets) {
		if code := o.tickets[i].spent(c.Admin); code != "" && code != TicketRefunded {
			return code
		}
	}
	o.giveBack(o.named(c.Tickets), false)
	return ""
}

func (o *modelOrder) giveBack(tickets []int, swaps bool) {
	for _, i := range tickets {
		o.tickets[i].gone, o.tickets[i].swaps = true, swaps
	}
	if !slices.ContainsFunc(o.tickets, func(t modelTicket) bool { return !t.swaps }) {
		o.state = Exchanged
	} else if o.travelling() == nil {
		o.state = Refunded
	}
}

func (o *modelOrder) checkIn(ticket int) Code {
	if o.state != Confirmed && o.state != Refunded && o.state != Exchanged {
		return Code("order_" + o.state)
	}
	code := o.tickets[ticket].spent(false)
	o.tickets[ticket].used = o.tickets[ticket].used || code == ""
	return code
}

func (m *model) ticketsOf(buyer string) (tickets int) {
	for _, o := range m.orders {
		if o.Buyer == buyer {
			tickets += len(o.travelling())
		}
	}
	return tickets
}

func (m *model) anyTravels(p Purchase) bool {
	return slices.ContainsFunc(m.orders, func(o modelOrder) bool {
		return o.Passengers != nil && overlap(&o.Purchase, &p) &&
			slices.ContainsFunc(o.travelling(), func(i int) bool { return slices.Contains(p.Passengers, o.Passengers[i]) })
	})
}

// forbids says why a purchase is refused whatever the stock.
func (m *model) forbids(p Purchase) Code {
	switch limit := m.definition.MaxPerBuyer; {
	case m.cancelled:
		return SaleCancelled
	case !m.now.Before(m.closes(p.From)):
		return Closed
	case m.paused:
		return Paused
	case limit > 0 && m.ticketsOf(p.Buyer)+*p.Quantity > limit:
		return BuyerLimit
	case m.anyTravels(p):
		return PassengerBusy
	}
	return ""
}

func (m *model) purchase(t *rapid.T, p Purchase, actual Order) Code {
	if i := slices.IndexFunc(m.orders, func(o modelOrder) bool { return p.Key != "" && o.Key == p.Key }); i >= 0 {
		if !reflect.DeepEqual(*m.orders[i].asked, p) {
			return KeyReused
		}
		if actual.Number == "" || numberOf(actual).Sequence != i+1 {
			t.Fatalf("a retry of order %d gave %+v", i+1, actual)
		}
		return ""
	}
	if code := m.forbids(p); code != "" {
		return code
	}
	o, shortage := modelOrder{Purchase: p, asked: &p}, m.shortage(p, m.waiters())
	switch capacity := m.capacity(p.Class); {
	case shortage == "":
		m.issue(t, &o, actual, m.waiters())
	case p.WaitUntil == nil:
		return shortage
	case *p.Quantity > capacity && capacity > 0:
		return SoldOut
	case p.Together && p.Class == "second" && closest(m.seats(), *p.Quantity, m.rowWidth()) > adjoiningRows:
		return NotTogether
	default:
		o.state, o.deadline = Waiting, earliest(*p.WaitUntil, m.closes(p.From))
	}
	m.orders = append(m.orders, o)
	return ""
}

// decideJoint is decide for a command that changes nothing if it is refused.
func (m *model) decideJoint(t *rapid.T, command Joint, out JointOutcome) (code Code) {
	trial := m.clone()
	switch c := command.(type) {
	case ConfirmAll:
		for _, n := range c.Orders {
			if code == "" {
				code = trial.orders[n.Sequence-1].confirm()
			}
		}
	case *Exchange:
		code = trial.exchange(t, c, out)
	}
	if code == "" {
		*m = *trial
	}
	return code
}

func (m *model) exchange(t *rapid.T, c *Exchange, out JointOutcome) Code {
	old := &m.orders[c.Order.Sequence-1]
	if c.Tickets != nil && old.tickets != nil && old.tickets[old.named(c.Tickets)[0]].spent(c.Admin) != "" {
		return old.tickets[old.named(c.Tickets)[0]].spent(c.Admin)
	}
	if old.state != Confirmed {
		return Code("order_" + old.state)
	}
	tickets := old.named(c.Tickets)
	p := Purchase{Buyer: old.Buyer, Class: c.Terms.Class, From: c.Terms.From, To: c.Terms.To, Quantity: new(len(tickets)), Together: old.Together && old.Class == "second"}
	for _, i := range tickets {
		if code := old.tickets[i].spent(c.Admin); code != "" {
			return code
		}
		if old.Passengers != nil {
			p.Passengers = append(p.Passengers, old.Passengers[i])
		}
	}
	old.giveBack(tickets, true)
	if c.Held != nil {
		return m.takeOver(&m.orders[c.Held.Sequence-1], p)
	}
	if code := m.forbids(p); code != "" {
		return code
	}
	var ahead []modelOrder
	if p.Class != old.Class {
		ahead = m.waiters()
	} else if m.leftBeside(p, m.waiters(), &old.Purchase) < *p.Quantity {
		return SoldOut
	}
	if code := m.shortage(p, ahead); code != "" {
		return code
	}
	if len(out.Orders) != 1 || out.Orders[0].Replaces != c.Order.String() {
		t.Fatalf("%+v gave %+v", c, out)
	}
	o := modelOrder{Purchase: p, state: Confirmed, tickets: ticketsOf(out.Orders[0])}
	if p.Class == "second" && !containsAll(m.freeSeats(p.From, p.To), seatsIn(o.tickets)) {
		t.Fatalf("%+v got %v, which were not free", c, o.tickets)
	}
	m.orders = append(m.orders, o)
	return ""
}

func (m *model) takeOver(held *modelOrder, p Purchase) Code {
	if held.state == Confirmed {
		return "order_confirmed"
	}
	if code := held.confirm(); code != "" {
		return code
	}
	if p.From, p.To = held.From, held.To; *held.Quantity != *p.Quantity {
		return Invalid
	}
	if held.Passengers == nil && m.anyTravels(p) {
		return PassengerBusy
	} else if held.Passengers == nil {
		held.Passengers = p.Passengers
	}
	return ""
}
