package sale

import "time"

// An Order is a copy of an order, as it stood at one moment.
type Order struct {
	Number     string     `json:"number" example:"2027011500000100000007000000042"`
	Sale       string     `json:"sale"`
	State      State      `json:"state" enum:"waiting,held,confirmed,cancelled,expired,refunded,exchanged"`
	Buyer      string     `json:"buyer"`
	Reference  string     `json:"reference,omitempty"`
	Class      string     `json:"class"`
	From       string     `json:"from,omitempty"`
	To         string     `json:"to,omitempty"`
	DepartsAt  *time.Time `json:"departs_at,omitempty" doc:"In a dated sale"`
	ArrivesAt  *time.Time `json:"arrives_at,omitempty"`
	Quantity   int        `json:"quantity"`
	Passengers []string   `json:"passengers,omitempty"`
	CreatedAt  time.Time  `json:"created_at"`
	ExpiresAt  *time.Time `json:"expires_at,omitempty" doc:"When the hold or the wait ends, or ended. Absent once confirmed or cancelled"`
	Replaces   string     `json:"replaces,omitempty" doc:"The order whose tickets were exchanged for this one"`
	Reason     string     `json:"reason,omitempty" doc:"Why the sale was cancelled, if that ended the order"`
	Tickets    []Ticket   `json:"tickets" nullable:"false" doc:"Empty until a waiting order is served"`
}

// A Ticket admits one person. It is valid while its order is confirmed, unless
// it is refunded.
type Ticket struct {
	ID           string     `json:"id" doc:"Never issued twice"`
	Class        string     `json:"class"`
	Car          string     `json:"car,omitempty"`
	Seat         string     `json:"seat,omitempty"`
	From         string     `json:"from,omitempty"`
	To           string     `json:"to,omitempty"`
	Passenger    string     `json:"passenger,omitempty"`
	Refunded     bool       `json:"refunded,omitempty" doc:"It was given back, by a refund or an exchange"`
	ExchangedFor string     `json:"exchanged_for,omitempty" doc:"The order that took its place"`
	UsedAt       *time.Time `json:"used_at,omitempty" doc:"When it was checked in"`
	Withdrawn    bool       `json:"seat_withdrawn,omitempty" doc:"Its seat is blocked, and no other was free"`
}

// StateOf returns that of one of the order's tickets: the order's own, unless the
// ticket was given back.
func (o *Order) StateOf(t Ticket) State {
	switch {
	case t.ExchangedFor != "":
		return Exchanged
	case t.Refunded:
		return Refunded
	}
	return o.State
}

// Order returns the order with the given number.
func (s *Sale) Order(n Number) (Order, error) {
	seq, err := s.find(n)
	if err != nil {
		return Order{}, err
	}
	return s.view(seq), nil
}

func (s *Sale) find(n Number) (uint32, error) {
	if n.Sequence < 1 || n.Sequence > s.Len() || n != s.numberOf(uint32(n.Sequence)) {
		return 0, NoOrder(n)
	}
	return uint32(n.Sequence), nil
}

// NoOrder is the Refusal for an order that does not exist.
func NoOrder(n Number) error { return refuse(OrderNotFound, "", "there is no order %s", n) }

func (s *Sale) numberOf(seq uint32) Number { return newNumber(s.order(seq).created, s.number, seq) }

func (s *Sale) view(seq uint32) Order {
	o, d, number := s.order(seq), s.detail(seq), s.numberOf(seq)
	v := Order{
		Sale: s.name, State: o.phase.state(), Buyer: s.buyers.at(o.buyer).name, Reference: d.reference,
		Class: s.venue.classes[o.class].name, Quantity: int(o.quantity), Passengers: d.passengers, CreatedAt: instant(o.created),
	}
	if v.From, v.To = s.venue.stationNames(o.journey); s.venue.dated() {
		departs, arrives := s.venue.timesOf(o.journey)
		v.DepartsAt, v.ArrivesAt = &departs, &arrives
	}
	if o.phase <= isHeld || o.phase == isExpired {
		v.ExpiresAt = new(instant(o.deadline))
	}
	if d.replaces != (Number{}) {
		v.Replaces = d.replaces.String()
	}
	if o.endedWithSale {
		v.Reason = s.cancellation
	}
	if !o.issued {
		v.Number, v.Tickets = number.String(), []Ticket{}
		return v
	}
	v.Tickets = make([]Ticket, o.quantity)
	for i := range v.Tickets {
		v.Tickets[i] = s.viewTicket(number, o, d, i)
	}
	v.Number = v.Tickets[0].ID[:numberLength]
	return v
}

func (s *Sale) viewTicket(number Number, o *order, d *detail, i int) Ticket {
	t, seats := s.newTicket(number, o, s.seatsOf(o), d.passengers, i), s.seatsOf(o)
	if t.Refunded = d.isReturned(i); t.Refunded {
		if x := d.exchangeOf(i); x != nil {
			t.ExchangedFor = x.into.String()
		}
	} else if seats != nil && o.phase.live() {
		t.Withdrawn = s.venue.classes[o.class].isBlocked(seats[i])
	}
	if d.isUsed(i) {
		t.UsedAt = new(instant(d.scans[i].at))
	}
	return t
}

// newTicket describes an order's ticket as it was issued. Either list may be empty.
func (s *Sale) newTicket(number Number, o *order, seats []uint32, passengers []string, i int) Ticket {
	stock := s.venue.classes[o.class]
	t := Ticket{ID: number.ticketID(i), Class: stock.name}
	if t.From, t.To = s.venue.stationNames(o.journey); len(seats) > 0 {
		seat := stock.layout.name(seats[i])
		t.Car, t.Seat = seat.Car, seat.Seat
	}
	if len(passengers) > 0 {
		t.Passenger = passengers[i]
	}
	return t
}
