package sale

import (
	"slices"
	"strings"
)

// copyFromFeed builds the orders as a shop would, from notices alone.
func copyFromFeed(t interface{ Fatal(...any) }, c *counter) []Order {
	orders := []Order{}
	for _, entry := range c.ledger {
		notices, more, err := c.Notices(entry, 0, batchEvents)
		if err != nil || more {
			t.Fatal(more, err)
		}
		for _, n := range notices {
			if n.Order == "" {
				continue
			}
			at := slices.IndexFunc(orders, func(o Order) bool { return o.Number == n.Order })
			if at < 0 {
				at, orders = len(orders), append(orders, Order{
					Number: n.Order, Sale: n.Sale, Buyer: n.Buyer, Reference: n.Reference, Class: n.Class,
					From: n.From, To: n.To, Quantity: n.Quantity, CreatedAt: n.At, Tickets: []Ticket{},
				})
			}
			follow(&orders[at], n)
		}
	}
	return orders
}

func follow(o *Order, n Notice) {
	if n.ExpiresAt != nil {
		o.ExpiresAt = n.ExpiresAt
	}
	if n.Passengers != nil {
		o.Passengers = n.Passengers
	}
	switch state := State(strings.TrimPrefix(n.Type, "order.")); n.Type {
	case "order.waiting", "order.expired":
		o.State = state
	case "order.held":
		o.State, o.Tickets = state, n.Tickets
	case "order.confirmed", "order.cancelled":
		o.State, o.ExpiresAt, o.Replaces, o.Reason = state, nil, n.Replaces, n.Reason
	}
	for _, changed := range n.Tickets {
		_, i, _ := ParseTicket(changed.ID)
		switch t := &o.Tickets[i]; n.Type {
		case "order.moved":
			t.Car, t.Seat = changed.Car, changed.Seat
		case "order.checked_in":
			t.UsedAt = changed.UsedAt
		case "order.refunded", "order.exchanged":
			t.Refunded, t.ExchangedFor, o.Reason = true, n.ExchangedFor, n.Reason
		}
	}
	for i := 0; i < len(o.Tickets) && o.Passengers != nil; i++ {
		o.Tickets[i].Passenger = o.Passengers[i]
	}
	if o.State == Confirmed && !slices.ContainsFunc(o.Tickets, func(t Ticket) bool { return t.ExchangedFor == "" }) {
		o.State = Exchanged
	} else if o.State == Confirmed && !slices.ContainsFunc(o.Tickets, func(t Ticket) bool { return !t.Refunded }) {
		o.State = Refunded
	}
}

// lastingParts leaves out what follows from the definition and the blocked seats.
func lastingParts(orders []Order) []Order {
	for i := range orders {
		orders[i].DepartsAt, orders[i].ArrivesAt = nil, nil
		for j := range orders[i].Tickets {
			orders[i].Tickets[j].Withdrawn = false
		}
	}
	return orders
}
