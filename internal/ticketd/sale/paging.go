package sale

import (
	"slices"
	"sort"
	"time"
)

// A Filter picks a page of orders. Each field that is set narrows it.
type Filter struct {
	Buyer     string
	Passenger string
	Reference string
	State     State
	After     int // the last Number.Sequence of the previous page, or 0
	Limit     int
}

// pageTickets ends a page of very large orders early.
const pageTickets = 10_000

// Orders returns the orders that f picks, oldest first, and the After of the
// next page, which is 0 if there is none.
func (s *Sale) Orders(f Filter) (orders []Order, next int) {
	return s.page(f, min(max(f.After, 0), s.Len())+1, oldestFirst)
}

// Newest is Orders in reverse.
func (s *Sale) Newest(f Filter) (orders []Order, next int) {
	if f.After <= 0 {
		return s.page(f, s.Len(), newestFirst)
	}
	return s.page(f, min(f.After-1, s.Len()), newestFirst)
}

func (s *Sale) page(f Filter, start int, dir direction) (orders []Order, next int) {
	orders, indexes := []Order{}, s.indexesOf(f)
	for seq, tickets := s.seek(indexes, start, dir), 0; seq != 0; seq = s.seek(indexes, seq+int(dir), dir) {
		if len(orders) >= f.Limit || tickets >= pageTickets {
			return orders, next
		}
		orders, next, tickets = append(orders, s.view(uint32(seq))), seq, tickets+int(s.order(uint32(seq)).quantity)
	}
	return orders, 0
}

// An index finds the first of its orders at or beyond a sequence, or 0.
type index interface {
	from(seq int, dir direction) uint32
}

func (b *book) indexesOf(f Filter) (indexes []index) {
	if f.Buyer != "" {
		indexes = append(indexes, orderList(b.buyers.at(b.buyerIDs[f.Buyer]).orders))
	}
	if f.Passenger != "" {
		indexes = append(indexes, b.byPassenger[f.Passenger])
	}
	if f.Reference != "" {
		indexes = append(indexes, b.byReference[f.Reference])
	}
	if p := slices.Index(states[:], f.State); p >= 0 {
		indexes = append(indexes, &b.byPhase[p])
	} else if f.State != "" {
		indexes = append(indexes, orderList(nil))
	}
	return indexes
}

// seek returns the first order at or beyond seq that is in every index, or 0.
// Each index skips ahead to its next order, until all agree.
func (s *Sale) seek(indexes []index, seq int, dir direction) int {
	for agreed := 0; seq >= 1 && seq <= s.Len(); {
		if agreed == len(indexes) {
			return seq
		}
		if next := int(indexes[agreed].from(seq, dir)); next == seq {
			agreed++
		} else {
			seq, agreed = next, 0
		}
	}
	return 0
}

// PlacedBefore counts the orders that were placed before a time.
func (s *Sale) PlacedBefore(t time.Time) (count int) {
	start := 0 // between two resets of the clock stamps never fall, so orders are sorted by them
	for _, end := range append(slices.Clone(s.resets), s.Len()) {
		count += sort.Search(end-start, func(i int) bool { return s.orders.at(uint32(start+i)).created >= t.UnixMilli() })
		start = end
	}
	return count
}
