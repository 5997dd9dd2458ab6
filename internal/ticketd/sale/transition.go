package sale

import (
	"errors"
	"fmt"
	"slices"
)

// This file applies and undoes the events of orders. It checks only what keeps
// the state sound, such as that a seat is free, so that a ledger still replays
// after the rules of selling have changed.

func (s *Sale) place(e *event) error {
	if err := s.checkPlaced(e); err != nil {
		return fmt.Errorf("order %d: %w", e.order, err)
	}
	o := order{created: s.stamp, deadline: s.stamp + e.term, letters: e.letters, demand: e.demand}
	if !e.waits {
		s.issue(&o, e.list)
	}
	if e.text != "" {
		o.buyer = s.addToBuyer(e.text, e.order)
	}
	if e.keyed {
		s.keys[e.key] = keyUse{e.digest, e.order}
	}
	s.orders.push(o)
	s.placed++
	if e.patience > 0 || e.reference != "" || len(e.passengers) > 0 {
		s.setDetail(e.order, &detail{waitsUntil: o.deadline + e.patience, reference: e.reference, passengers: slices.Clone(e.passengers)})
	}
	s.count(e.order, +1)
	return nil
}

func (s *Sale) checkPlaced(e *event) error {
	switch {
	case int(e.order) != s.Len()+1:
		return errors.New("out of sequence")
	case int(e.class) >= len(s.venue.classes) || e.from >= e.to || int(e.to) > s.venue.legs() || e.quantity == 0:
		return errors.New("no such class, journey or quantity")
	case e.keyed && s.keys[e.key].order != 0:
		return errors.New("its key is that of an earlier order")
	case e.waits && len(e.list) > 0:
		return errors.New("it waits, yet has seats")
	}
	if err := s.checkPassengers(e.passengers, e.demand); err != nil || e.waits {
		return err
	}
	return s.checkFree(e.demand, e.list)
}

func (s *Sale) checkFree(d demand, seats []uint32) error {
	stock, quantity := s.venue.classes[d.class], int(d.quantity)
	if stock.seated() && len(seats) == quantity && stock.allFree(seats, d.journey) ||
		!stock.seated() && len(seats) == 0 && stock.available(d.journey, quantity) == quantity {
		return nil
	}
	return errors.New("its tickets are not free")
}

func (b *book) issue(o *order, seats []uint32) {
	o.phase, o.issued = isHeld, true
	b.seat(o, seats)
}

// seat leaves any earlier seats of the order in place, for an undo to find.
func (b *book) seat(o *order, seats []uint32) {
	o.seats, b.seats = len(b.seats), append(b.seats, seats...)
}

func (b *book) addToBuyer(name string, seq uint32) (id uint32) {
	if id = b.buyerIDs[name]; id == 0 {
		id = uint32(b.buyers.len)
		b.buyerIDs[name] = id
		b.buyers.push(buyer{name: name})
		b.textBytes += len(name)
	}
	b.buyers.at(id).orders = append(b.buyers.at(id).orders, seq)
	return id
}

func (s *Sale) unplace(c *change) {
	s.count(c.order, -1)
	s.setDetail(c.order, &noDetail)
	if id := s.order(c.order).buyer; id != 0 {
		buyer := s.buyers.at(id)
		if buyer.orders = buyer.orders[:len(buyer.orders)-1]; len(buyer.orders) == 0 {
			delete(s.buyerIDs, buyer.name)
			s.textBytes -= len(buyer.name)
			s.buyers.pop()
		}
	}
	if c.keyed {
		delete(s.keys, c.key)
	}
	s.seats = s.seats[:c.seats]
	s.orders.pop()
	s.placed--
}

// advance moves an order on, and returns it and its detail as they were.
func (s *Sale) advance(e *event) (order, *detail, error) {
	if e.order == 0 || int(e.order) > s.Len() {
		return order{}, nil, fmt.Errorf("there is no order %d", e.order)
	}
	o, d := s.order(e.order), s.detail(e.order)
	if err := s.checkAdvance(e, o, d); err != nil {
		return order{}, nil, fmt.Errorf("order %d, which is %s: %w", e.order, o.phase.state(), err)
	}
	before := *o
	s.count(e.order, -1)
	s.setDetail(e.order, s.transition(e, o, d))
	o.endedWithSale = s.cancellation != "" && !o.phase.live() && e.kind != expired
	s.count(e.order, +1)
	return before, d, nil
}

// transition changes o as e says, and returns its next detail.
func (s *Sale) transition(e *event, o *order, d *detail) *detail {
	switch e.kind {
	case served:
		s.issue(o, e.list)
		o.deadline = s.stamp + e.term
	case extended:
		o.deadline, o.extended = s.stamp+e.term, true
	case retimed:
		if o.phase == isWaiting && o.deadline > d.waitsUntil {
			d = new(*d)
			d.waitsUntil = o.deadline
		}
		o.deadline = s.stamp + e.term
	case confirmed:
		o.phase = isConfirmed
	case cancelled:
		o.phase = isCancelled
	case expired:
		o.phase = isExpired
	case moved:
		s.seat(o, e.list)
	case checkedIn:
		d = new(*d)
		d.scans = withTickets(d.scans, o, e.list, scan{s.stamp, e.digest})
	case refunded, exchanged:
		d = giveBack(e, o, d)
	case replaced:
		o.phase, d = isConfirmed, new(*d)
		if d.replaces = e.other; len(e.passengers) > 0 {
			d.passengers, d.inherited = e.passengers, true
		}
	case noChange, defined, paused, resumed, blocked, unblocked, placed, clockReset, quotaReleased, saleCancelled:
		panic("sale: checkAdvance let through an event that advances no order")
	}
	return d
}

// giveBack ends tickets of a confirmed order, and the order with its last one.
func giveBack(e *event, o *order, d *detail) *detail {
	d = new(*d)
	d.returned, d.lastReturned = withTickets(d.returned, o, e.list, true), e.list
	if e.kind == exchanged {
		d.exchanges = append(slices.Clip(d.exchanges), exchange{e.list, e.other, e.digest})
	}
	if o.returns += uint16(len(e.list)); o.returns < o.quantity {
		return d
	}
	exchangedTickets := 0
	for _, x := range d.exchanges {
		exchangedTickets += len(x.tickets)
	}
	if o.phase = isRefunded; exchangedTickets == int(o.quantity) {
		o.phase = isExchanged
	}
	return d
}

// withTickets returns a copy of one of a detail's lists, with some tickets set to value.
func withTickets[T any](list []T, o *order, tickets []uint32, value T) []T {
	next := make([]T, o.quantity)
	copy(next, list)
	for _, i := range tickets {
		next[i] = value
	}
	return next
}

func (s *Sale) checkAdvance(e *event, o *order, d *detail) error {
	switch {
	case e.kind == served && o.phase == isWaiting:
		return s.checkFree(o.demand, e.list)
	case (e.kind == extended || e.kind == confirmed) && o.phase == isHeld,
		(e.kind == cancelled || e.kind == expired || e.kind == retimed) && o.phase <= isHeld:
		return nil
	case e.kind == replaced && o.phase == isHeld:
		if len(e.passengers) > 0 && len(d.passengers) > 0 {
			return errors.New("it has passengers already")
		}
		return s.checkPassengers(e.passengers, o.demand)
	case e.kind == moved && (o.phase == isHeld || o.phase == isConfirmed):
		return s.checkMove(o, d, e.list)
	case (e.kind == refunded || e.kind == exchanged || e.kind == checkedIn) && o.phase == isConfirmed:
		spent := func(i uint32) bool { return d.isReturned(int(i)) || e.kind == checkedIn && d.isUsed(int(i)) }
		if !distinctBelow(e.list, int(o.quantity)) || slices.ContainsFunc(e.list, spent) || e.kind == exchanged && !slices.IsSorted(e.list) {
			return errors.New("it has no such ticket left")
		}
		return nil
	}
	return fmt.Errorf("event kind %d cannot follow", e.kind)
}

// checkMove requires that only live tickets change seats, and only to free ones.
func (s *Sale) checkMove(o *order, d *detail, seats []uint32) error {
	old := s.seatsOf(o)
	if old == nil || len(seats) != len(old) {
		return errors.New("a move lists one seat for each ticket")
	}
	var fresh []uint32
	for i, seat := range seats {
		if seat != old[i] && d.isReturned(i) {
			return errors.New("a ticket that was given back cannot move")
		} else if seat != old[i] {
			fresh = append(fresh, seat)
		}
	}
	if !s.venue.classes[o.class].allFree(fresh, o.journey) {
		return errors.New("its new seats are not free")
	}
	return nil
}

func (s *Sale) retreat(c *change) {
	s.count(c.order, -1)
	s.setDetail(c.order, c.detail)
	*s.order(c.order), s.seats = c.before, s.seats[:c.seats]
	s.count(c.order, +1)
}
