package sale

import (
	"sort"
	"time"
)

// An Order is a copy of an order, as it stood at one moment.
type Order struct {
	Number    string     `json:"number" example:"2027011500000100000007000000042"`
	Sale      string     `json:"sale"`
	State     State      `json:"state" enum:"waiting,held,confirmed,cancelled,expired,refunded"`
	Buyer     string     `json:"buyer"`
	Class     string     `json:"class"`
	From      string     `json:"from,omitempty"`
	To        string     `json:"to,omitempty"`
	Quantity  int        `json:"quantity"`
	CreatedAt time.Time  `json:"created_at"`
	ExpiresAt *time.Time `json:"expires_at,omitempty" doc:"When the hold or the wait ends, or ended. Absent once confirmed or cancelled"`
	Tickets   []Ticket   `json:"tickets" nullable:"false" doc:"Empty until a waiting order is served"`
}

// A Ticket admits one person. It is valid while its order is confirmed, unless
// it is refunded.
type Ticket struct {
	ID       string `json:"id" doc:"Never issued twice"`
	Class    string `json:"class"`
	Car      string `json:"car,omitempty"`
	Seat     string `json:"seat,omitempty"`
	From     string `json:"from,omitempty"`
	To       string `json:"to,omitempty"`
	Refunded bool   `json:"refunded,omitempty"`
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
	if n.Sequence < 1 || n.Sequence > s.orders.len || n != s.numberOf(uint32(n.Sequence)) {
		return 0, NoOrder(n)
	}
	return uint32(n.Sequence), nil
}

// NoOrder is the Refusal for an order that does not exist.
func NoOrder(n Number) error { return refuse(OrderNotFound, "", "there is no order %s", n) }

func (s *Sale) numberOf(seq uint32) Number { return newNumber(s.order(seq).created, s.number, seq) }

func (s *Sale) view(seq uint32) Order {
	o, number := s.order(seq), s.numberOf(seq)
	stock := s.venue.classes[o.class]
	v := Order{
		Sale: s.name, State: o.phase.state(), Buyer: s.buyers.at(o.buyer).name,
		Class: stock.name, Quantity: int(o.quantity), CreatedAt: instant(o.created),
	}
	v.From, v.To = s.venue.stopNames(o.journey)
	if o.phase <= isHeld || o.phase == isExpired {
		v.ExpiresAt = new(instant(o.deadline))
	}
	if !o.issued {
		v.Number, v.Tickets = number.String(), []Ticket{}
		return v
	}
	v.Tickets = make([]Ticket, o.quantity)
	for i, t := range s.ticketsOf(o) {
		v.Tickets[i] = Ticket{ID: number.ticketID(i), Class: v.Class, From: v.From, To: v.To, Refunded: t.refunded()}
		if stock.seated() {
			seat := stock.layout.name(t.seat())
			v.Tickets[i].Car, v.Tickets[i].Seat = seat.Car, seat.Seat
		}
	}
	v.Number = v.Tickets[0].ID[:numberLength]
	return v
}

// A Filter picks a page of orders, oldest first.
type Filter struct {
	Buyer string // only this buyer's, if set
	State State  // only in this state, if set
	After int    // only those with a higher Number.Sequence
	Limit int
}

// pageTickets ends a page of very large orders early.
const pageTickets = 10_000

// Orders returns the orders that f picks, and the After of the next page, which
// is 0 if there is none.
func (s *Sale) Orders(f Filter) (orders []Order, next int) {
	orders = []Order{}
	for seq, tickets := s.following(f.Buyer, uint32(min(max(f.After, 0), s.Len()))), 0; seq != 0; seq = s.following(f.Buyer, seq) {
		o := s.order(seq)
		if f.State != "" && o.phase.state() != f.State {
			continue
		}
		if len(orders) >= f.Limit || tickets >= pageTickets {
			return orders, next
		}
		orders, next, tickets = append(orders, s.view(seq)), int(seq), tickets+int(o.quantity)
	}
	return orders, 0
}

// following returns the first order after seq, of the buyer if one is named, or 0.
func (b *book) following(buyer string, seq uint32) uint32 {
	if buyer == "" {
		if int(seq) == b.orders.len {
			return 0
		}
		return seq + 1
	}
	id := b.buyerIDs[buyer]
	if id != 0 && seq != 0 && b.order(seq).buyer == id {
		return b.order(seq).next
	}
	next := b.buyers.at(id).first
	for next != 0 && next <= seq {
		next = b.order(next).next
	}
	return next
}

// Newest is Orders in reverse: a page has the orders below f.After, or the last
// ones if that is 0.
func (s *Sale) Newest(f Filter) (orders []Order, next int) {
	low, high, buyer := 1, s.Len(), s.buyerIDs[f.Buyer]
	if f.Buyer != "" {
		low, high = max(int(s.buyers.at(buyer).first), 1), int(s.buyers.at(buyer).last)
	}
	if f.After > 0 {
		high = min(high, f.After-1)
	}
	for seq := high; seq >= low; seq-- {
		o := s.order(uint32(seq))
		if f.Buyer != "" && o.buyer != buyer || f.State != "" && o.phase.state() != f.State {
			continue
		}
		if len(orders) >= f.Limit {
			return orders, next
		}
		orders, next = append(orders, s.view(uint32(seq))), seq
	}
	return orders, 0
}

// PlacedBefore counts the orders that were placed before a time.
func (s *Sale) PlacedBefore(t time.Time) int {
	stamp := t.UnixMilli() // stamps never fall, so orders are sorted by them
	return sort.Search(s.orders.len, func(i int) bool { return s.orders.at(uint32(i)).created >= stamp })
}
