package sale

import (
	"fmt"
	"slices"

	"github.com/cespare/xxhash/v2"
)

// Refund returns tickets of a confirmed order to the stock. It may be repeated.
type Refund struct {
	Order   Number
	Tickets []string // their ids, or nil for all that are left
	Admin   bool     // may refund a ticket that was used
}

func (c Refund) plan(s *Sale, _ int64) (event, error) {
	e, o, err := s.planFor(c.Order)
	if err != nil {
		return e, err
	}
	named, err := ticketIndexes(c.Order, o, c.Tickets)
	if err != nil {
		return e, err
	}
	if o.phase != isConfirmed && o.phase != isRefunded {
		return e, wrongState(o.phase.state(), "refunded")
	}
	d := s.detail(e.order)
	if e.list = s.liveTickets(e.order); named != nil {
		e.list = slices.DeleteFunc(named, func(i uint32) bool { return d.isReturned(int(i)) && d.exchangeOf(int(i)) == nil })
	}
	if len(e.list) > 0 {
		e.kind = refunded
	}
	return e, checkValid(c.Order, d, e.list, c.Admin)
}

// CheckIn marks a ticket of a confirmed order as used. A second one is refused
// with TicketUsed, which says when, unless it has the Key of the first.
type CheckIn struct {
	Order  Number
	Ticket int    // as ParseTicket returns it
	Key    string // the Idempotency-Key, if any
}

func (c CheckIn) plan(s *Sale, _ int64) (event, error) {
	e, o, err := s.planFor(c.Order)
	switch {
	case err != nil:
		return e, err
	case c.Ticket < 0 || c.Ticket >= int(o.quantity):
		return e, refuse(UnknownTicket, "", "there is no ticket %s: its order has %d", c.Order.ticketID(c.Ticket), o.quantity)
	case o.phase != isConfirmed && o.returns == 0:
		return e, wrongState(o.phase.state(), "checked in")
	}
	if c.Key != "" {
		e.digest = xxhash.Sum64String(bareKey(c.Key)) | 1 // 0 stands for no key
	}
	d := s.detail(e.order)
	if d.isUsed(c.Ticket) && e.digest != 0 && d.scans[c.Ticket].digest == e.digest {
		return e, nil
	}
	e.kind, e.list = checkedIn, []uint32{uint32(c.Ticket)}
	if err := checkKey(c.Key); err != nil {
		return e, err
	}
	return e, checkValid(c.Order, d, e.list, false)
}

// ticketIndexes reads ids of an order's tickets, and sorts them. It keeps nil as nil.
func ticketIndexes(n Number, o *order, ids []string) (indexes []uint32, err error) {
	if ids != nil && len(ids) == 0 {
		return nil, refuse(Invalid, "tickets", "list at least one ticket, or leave this out for all")
	}
	for i, id := range ids {
		of, index, err := ParseTicket(id)
		if err != nil || of != n || index >= int(o.quantity) {
			return nil, refuse(UnknownTicket, fmt.Sprintf("tickets[%d]", i), "%.60q is not a ticket of this order", id)
		}
		indexes = append(indexes, uint32(index))
	}
	slices.Sort(indexes)
	return slices.Compact(indexes), nil
}

// liveTickets lists those that were neither refunded nor exchanged.
func (b *book) liveTickets(seq uint32) (indexes []uint32) {
	d := b.detail(seq)
	for i := range int(b.order(seq).quantity) {
		if !d.isReturned(i) {
			indexes = append(indexes, uint32(i))
		}
	}
	return indexes
}

// checkValid refuses the first of the tickets that was given back, or used.
func checkValid(n Number, d *detail, tickets []uint32, mayBeUsed bool) error {
	for _, index := range tickets {
		switch i := int(index); {
		case d.exchangeOf(i) != nil:
			return refuse(TicketExchanged, "", "ticket %s was exchanged for order %s", n.ticketID(i), d.exchangeOf(i).into)
		case d.isReturned(i):
			return refuse(TicketRefunded, "", "ticket %s was refunded", n.ticketID(i))
		case d.isUsed(i) && !mayBeUsed:
			at := d.scans[i].at
			return Refusal{Code: TicketUsed, Detail: fmt.Sprintf("ticket %s was used at %s", n.ticketID(i), formatInstant(at)), UsedAt: new(instant(at))}
		}
	}
	return nil
}
