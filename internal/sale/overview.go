package sale

import (
	"slices"
	"sort"
	"time"
)

// PlacedBefore counts the orders that were placed before a time.
func (s *Sale) PlacedBefore(t time.Time) int {
	stamp := t.UnixMilli() // stamps never fall, so orders are sorted by them
	return sort.Search(s.orders.len, func(i int) bool { return s.orders.at(uint32(i)).created >= stamp })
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

// A Usage adds up a class's tickets over all legs, so that a ticket for three
// legs counts three times.
type Usage struct{ Held, Sold, Blocked, Capacity int64 }

// Usage returns that of each class, in the order of the definition.
func (s *Sale) Usage() []Usage {
	usage := make([]Usage, len(s.venue.classes))
	for i, class := range s.venue.classes {
		for leg := range class.held {
			usage[i].Held += int64(class.held[leg])
			usage[i].Sold += int64(class.sold[leg])
			usage[i].Blocked += int64(class.blocked)
			usage[i].Capacity += int64(class.capacity)
		}
	}
	return usage
}

// A Plan is one class's part of a car in a SeatMap, for drawing. Its seats are
// counted from 0, row by row.
type Plan struct {
	Car
	Class   string
	Benches []int // the seats between a row's aisles; nil if the car has no rows
	Legs    int

	stock *stock
	first uint32
}

// Plans lists the cars without spelling out their seats.
func (m SeatMap) Plans() (plans []Plan) {
	for i := range m.classes {
		class := &m.classes[i]
		for _, car := range class.layout.cars {
			plan := Plan{Car: car.Car, Class: class.name, Legs: class.free.legs, stock: class, first: car.first}
			if car.Row != "" {
				plan.Benches = slices.Clone(car.pattern.benches)
			}
			plans = append(plans, plan)
		}
	}
	return plans
}

// SeatName returns the name of a seat within its car.
func (p *Plan) SeatName(seat int) string { return p.stock.layout.name(p.first + uint32(seat)).Seat }

// State returns a seat's state on a leg, as a character of SeatState.Legs.
func (p *Plan) State(seat, leg int) byte {
	return p.stock.legState(p.first+uint32(seat), journey{uint8(leg), uint8(leg + 1)})
}
