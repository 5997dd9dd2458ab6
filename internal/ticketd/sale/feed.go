package sale

import (
	"encoding/json"
	"fmt"
	"slices"
	"time"
)

// A Notice tells a shop of one event, with all that it needs to keep a copy of
// the sale. It reads the same whenever it is read.
type Notice struct {
	Type string    `json:"type" enum:"sale.defined,sale.paused,sale.resumed,sale.cancelled,sale.clock_reset,sale.archived,sale.deleted,sale.gap,seats.blocked,seats.unblocked,quota.released,order.waiting,order.held,order.extended,order.retimed,order.confirmed,order.cancelled,order.expired,order.refunded,order.exchanged,order.moved,order.checked_in"`
	At   time.Time `json:"at"`
	Sale string    `json:"sale"`

	Definition json.RawMessage `json:"definition,omitempty" doc:"Of sale.defined"`
	Seats      []Seat          `json:"seats,omitempty" doc:"Those of class that were blocked or unblocked"`
	Quotas     []uint32        `json:"quotas,omitempty" doc:"The indexes, in the definition, of the quotas that were released"`
	Reason     string          `json:"reason,omitempty" doc:"Why the sale was cancelled, also on each order that ends with it"`

	Order        string     `json:"order,omitempty" doc:"The order's number"`
	Buyer        string     `json:"buyer,omitempty"`
	Reference    string     `json:"reference,omitempty"`
	Class        string     `json:"class,omitempty"`
	From         string     `json:"from,omitempty"`
	To           string     `json:"to,omitempty"`
	Quantity     int        `json:"quantity,omitempty"`
	Passengers   []string   `json:"passengers,omitempty" doc:"When the order is placed, or takes them over in an exchange"`
	ExpiresAt    *time.Time `json:"expires_at,omitempty" doc:"The deadline that the event set"`
	Replaces     string     `json:"replaces,omitempty" doc:"On order.confirmed: the order that was exchanged for this one"`
	ExchangedFor string     `json:"exchanged_for,omitempty" doc:"On order.exchanged: the new order"`
	Tickets      []Ticket   `json:"tickets,omitempty" doc:"Those that the event issued, refunded, exchanged or checked in. Of order.moved, all, with their seats afterwards and without passengers"`
}

// Notices describes up to limit events of an entry that the sale has applied,
// after the first skip, and reports whether the entry has more.
func (s *Sale) Notices(entry []byte, skip, limit int) (notices []Notice, more bool, err error) {
	var e event
	d := newDecoder(entry)
	for index, size := 0, 0; d.next(&e); index++ {
		if index < skip {
			continue
		}
		if len(notices) >= limit || size >= pageTickets {
			return notices, true, nil
		}
		if e.concernsOrder() && (e.order == 0 || int(e.order) > s.Len()) {
			return nil, false, fmt.Errorf("event %d: the sale has no order %d", index, e.order)
		}
		n := s.notice(&e, d.stamp)
		notices, size = append(notices, n), size+len(n.Tickets)+len(n.Seats)+len(n.Passengers)+len(n.Definition)/100
	}
	return notices, false, d.err
}

func (s *Sale) notice(e *event, stamp int64) Notice {
	n := Notice{Type: kinds[e.kind].notice, At: instant(stamp), Sale: s.name}
	if e.concernsOrder() {
		s.describeOrder(&n, e)
	}
	switch e.kind {
	case defined:
		n.Definition = json.RawMessage(e.text)
	case blocked, unblocked:
		n.Class, n.Seats = s.seatNames(e, stamp)
	case quotaReleased:
		n.Quotas = e.list
	case saleCancelled:
		n.Reason = e.text
	case placed, served, extended, retimed:
		if n.ExpiresAt = new(instant(stamp + e.term)); e.waits {
			n.Type = "order.waiting"
		}
	case exchanged:
		n.ExchangedFor = e.other.String()
	case replaced:
		n.Replaces = e.other.String()
	case cancelled, refunded:
		if s.endedBySale(e) {
			n.Reason = s.cancellation
		}
	case noChange, paused, resumed, clockReset, confirmed, expired, moved, checkedIn:
	}
	return n
}

func (s *Sale) describeOrder(n *Notice, e *event) {
	o, d, number := s.order(e.order), s.detail(e.order), s.numberOf(e.order)
	n.Order, n.Buyer, n.Reference = number.String(), s.buyers.at(o.buyer).name, d.reference
	n.Class, n.Quantity, n.Passengers = s.venue.classes[o.class].name, int(o.quantity), e.passengers
	n.From, n.To = s.venue.stationNames(o.journey)

	switch e.kind {
	case placed, served, moved: // later events may have changed the seats and added passengers
		passengers := d.passengers
		if d.inherited || e.kind == moved { // a move does not say whether it came before they were added
			passengers = nil
		}
		for i := 0; i < int(o.quantity) && !e.waits; i++ {
			n.Tickets = append(n.Tickets, s.newTicket(number, o, e.list, passengers, i))
		}
	case refunded, exchanged: // such a ticket never changes again
		for _, i := range e.list {
			n.Tickets = append(n.Tickets, s.viewTicket(number, o, d, int(i)))
		}
	case checkedIn: // its seat may change later, so it is left out
		for _, i := range e.list {
			t := s.newTicket(number, o, nil, d.passengers, int(i))
			t.UsedAt = &n.At
			n.Tickets = append(n.Tickets, t)
		}
	case noChange, defined, paused, resumed, blocked, unblocked, confirmed, cancelled, expired, extended, retimed, clockReset, quotaReleased, saleCancelled, replaced:
	}
}

// endedBySale tells the event that ended an order with its sale from an earlier
// refund of some of its tickets.
func (s *Sale) endedBySale(e *event) bool {
	return s.order(e.order).endedWithSale && (e.kind == cancelled || slices.Equal(e.list, s.detail(e.order).lastReturned))
}

// seatNames uses the classes that the sale had when the event happened.
func (s *Sale) seatNames(e *event, stamp int64) (class string, seats []Seat) {
	candidates := [][]Class{}
	for _, v := range s.discarded {
		if v.until >= stamp {
			candidates = append(candidates, v.classes)
		}
	}
	for _, classes := range append(candidates, s.venue.Classes) { // only a redefinition in the same millisecond leaves a doubt
		if int(e.class) >= len(classes) {
			continue
		}
		if l, err := sharedLayout(classes[e.class].Cars); err == nil && distinctBelow(e.list, len(l.places)) {
			for _, seat := range e.list {
				seats = append(seats, l.name(seat))
			}
			return classes[e.class].Name, seats
		}
	}
	return "", nil
}
