package sale

import (
	"cmp"
	"slices"

	"github.com/cespare/xxhash/v2"
)

// An Exchange turns tickets of a confirmed order into a new confirmed order, in
// the same sale or another. A repeat returns that order.
type Exchange struct {
	Order   Number
	Tickets []string // their ids, or nil for all that are left
	Admin   bool     // may exchange a ticket that was used

	// Held is an order that is held already, and becomes the new one. If it has no
	// passengers, it takes those of the old tickets. The fields below are then unused.
	Held *Number

	Sale int // the number of the new order's sale
	// Terms that are empty are as in the old order. They cannot include a wait.
	Terms Purchase
	Apart bool // the party need not sit together, though the old order asked to
}

// Sales implements Joint.
func (c *Exchange) Sales() []int { return sortedOnce(c.Order.Sale, c.target()) }

func (c *Exchange) target() int {
	if c.Held != nil {
		return c.Held.Sale
	}
	return c.Sale
}

// decide gives the old tickets back first, so that their seats, their passengers
// and their buyer's allowance are free for the new order. Waiters are served only
// afterwards, with what is left.
func (c *Exchange) decide(batches map[int]*Batch) (JointOutcome, error) {
	source, target := batches[c.Order.Sale], batches[c.target()]
	giveBack, err := c.planGivingBack(source.sale)
	if err != nil {
		return JointOutcome{}, err
	}
	if giveBack.kind == noChange {
		order, err := target.sale.Order(giveBack.other)
		return JointOutcome{Orders: []Order{order}}, err
	}
	if giveBack.other = newNumber(target.sale.stamp, c.Sale, uint32(target.sale.Len()+1)); c.Held != nil {
		giveBack.other = *c.Held
	}
	source.record(&giveBack)

	confirm := event{kind: replaced, order: uint32(giveBack.other.Sequence), other: c.Order}
	if c.Held != nil {
		confirm.passengers, err = c.checkHeld(target.sale, source.sale.passengersOf(&giveBack), len(giveBack.list))
	} else {
		err = c.place(target, source.sale, &giveBack)
	}
	if err != nil {
		return JointOutcome{}, err
	}
	target.record(&confirm)
	return JointOutcome{Orders: []Order{target.sale.view(confirm.order)}, Changed: true}, nil
}

// planGivingBack returns an event of kind noChange, with the new order in other,
// if this very exchange has been made.
func (c *Exchange) planGivingBack(s *Sale) (event, error) {
	e, o, err := s.planFor(c.Order)
	if err != nil {
		return e, err
	}
	if e.list, err = ticketIndexes(c.Order, o, c.Tickets); err != nil {
		return e, err
	}
	d := s.detail(e.order)
	e.digest = c.fingerprint(e.list)
	if i := slices.IndexFunc(d.exchanges, func(x exchange) bool { return x.digest == e.digest && x.into.Sale == c.target() }); i >= 0 {
		return event{other: d.exchanges[i].into}, nil
	}
	if err := checkValid(c.Order, d, e.list, c.Admin); err != nil {
		return e, err
	}
	if o.phase != isConfirmed {
		return e, wrongState(o.phase.state(), "exchanged")
	}
	if e.kind = exchanged; e.list == nil {
		e.list = s.liveTickets(e.order)
	}
	return e, checkValid(c.Order, d, e.list, c.Admin)
}

// fingerprint is stored in ledgers, like a Purchase's.
func (c *Exchange) fingerprint(tickets []uint32) uint64 {
	b := appendList(nil, tickets)
	if c.Held != nil {
		return xxhash.Sum64(appendText(b, c.Held.String()))
	}
	terms := c.Terms
	terms.Quantity = nil // it can only repeat the number of tickets
	return xxhash.Sum64(appendUints(b, 0, terms.fingerprint(), uint64(flagIf(c.Apart, 1))))
}

// passengersOf returns those of the tickets that an event lists, or nil.
func (b *book) passengersOf(e *event) (passengers []string) {
	if all := b.detail(e.order).passengers; all != nil {
		for _, i := range e.list {
			passengers = append(passengers, all[i])
		}
	}
	return passengers
}

// checkHeld returns the passengers that the held order takes over.
func (c *Exchange) checkHeld(s *Sale, passengers []string, tickets int) ([]string, error) {
	e, err := Confirm{*c.Held}.plan(s, s.stamp)
	if err == nil && e.kind == noChange {
		err = wrongState(Confirmed, "taken in exchange")
	}
	if err != nil {
		return nil, within("order", err)
	}
	held := s.order(e.order)
	if int(held.quantity) != tickets {
		return nil, refuse(Invalid, "order", "the held order has %d tickets, and %d are to be exchanged", held.quantity, tickets)
	}
	if s.detail(e.order).passengers != nil {
		return nil, nil
	}
	return passengers, s.checkPassengers(passengers, held.demand)
}

// place records the new order, as a hold.
func (c *Exchange) place(target *Batch, source *Sale, giveBack *event) error {
	s, old := target.sale, source.order(giveBack.order)
	p, err := c.purchase(source, giveBack, s == source)
	if err != nil {
		return err
	}
	e, err := p.prepare(s, s.stamp)
	if err != nil {
		return err
	} else if e.kind == noChange {
		return errKeyReused
	}
	from := s.supplyFor(e.class, e.journey)
	if s == source && e.class == old.class {
		from = s.supplyBeyond(e.class, e.journey, old.journey)
		if own := s.seatsOfTickets(giveBack); e.list == nil && p.Letters == "" && e.journey != old.journey &&
			from.allFree(own, e.journey) && from.permits(own) && from.seatsSuit(e.demand, own) {
			e.list = own
		}
	}
	if err := s.checkSupply(&e, from); err != nil {
		return err
	}
	if e.list == nil {
		e.letters = cmp.Or(e.letters, old.letters)
		e.list = from.choose(e.demand, e.letters)
	}
	target.record(&e)
	return nil
}

// purchase fills in what the terms leave out.
func (c *Exchange) purchase(source *Sale, giveBack *event, sameSale bool) (*Purchase, error) {
	p, old, tickets := c.Terms, source.order(giveBack.order), len(giveBack.list)
	switch {
	case p.WaitUntil != nil:
		return nil, refuse(Invalid, "wait_until", "an exchange cannot wait; place a waiting order, and exchange for it once it is held")
	case p.Quantity != nil && *p.Quantity != tickets:
		return nil, refuse(Invalid, "quantity", "must match the %d tickets that are exchanged, or be left out", tickets)
	case len(p.Seats) > 0 && len(p.Seats) != tickets:
		return nil, refuse(Invalid, "seats", "list one for each of the %d tickets that are exchanged", tickets)
	}
	from, to := source.venue.stationNames(old.journey)
	if sameSale && p.From == "" && p.To == "" {
		from, to = source.venue.JourneyNames(int(old.from), int(old.to))
	}
	p.Quantity, p.From, p.To = &tickets, cmp.Or(p.From, from), cmp.Or(p.To, to)
	p.Buyer, p.Class = cmp.Or(p.Buyer, source.buyers.at(old.buyer).name), cmp.Or(p.Class, source.venue.classes[old.class].name)
	p.Reference = cmp.Or(p.Reference, source.detail(giveBack.order).reference)
	p.Together = p.Together || old.together && !c.Apart && len(p.Seats) == 0
	if p.Passengers == nil {
		p.Passengers = source.passengersOf(giveBack)
	}
	return &p, nil
}

// seatsOfTickets returns the seats of the tickets that an event lists, or nil.
func (s *Sale) seatsOfTickets(e *event) (seats []uint32) {
	if all := s.seatsOf(s.order(e.order)); all != nil {
		for _, i := range e.list {
			seats = append(seats, all[i])
		}
	}
	return seats
}

// seatsSuit reports whether these seats are as close as d demands.
func (s *stock) seatsSuit(d demand, seats []uint32) bool {
	span := rangeOf(seats)
	return !d.together || s.layout.closeness(span.first, span.last, len(seats)) <= s.layout.together(len(seats))
}

// supplyBeyond is supplyFor a traveller who gives up own in the same step. Those
// legs are not freed, so waiters come first only on the others.
func (in *Inventory) supplyBeyond(class uint16, j, own journey) supply {
	s := in.supply(class, j, nil)
	if !in.venue.WaitersFirst {
		return s
	}
	for stretch, tickets := range s.waiters {
		for _, part := range [...]journey{{stretch.from, min(stretch.to, own.from)}, {max(stretch.from, own.to), stretch.to}} {
			s.kept = append(s.kept, reserve{journey: part, perLeg: tickets})
		}
	}
	return s
}
