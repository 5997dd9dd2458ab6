package sale

import (
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// Every command in this file may be repeated: the second time changes nothing.

// Confirm turns a hold into a sale. After the hold's deadline it is refused
// with HoldExpired.
type Confirm struct{ Order Number }

func (c Confirm) plan(s *Sale, _ int64) (event, error) {
	e, o, err := s.planFor(c.Order)
	switch {
	case err != nil || o.phase == isConfirmed:
	case o.phase == isHeld:
		e.kind = confirmed
	case o.phase == isExpired && o.issued:
		err = refuse(HoldExpired, "", "the hold expired at %s, and its tickets were released", formatInstant(o.deadline))
	default:
		err = wrongState(o.phase.state(), "confirmed")
	}
	return e, err
}

// Cancel ends a hold or a wait.
type Cancel struct{ Order Number }

func (c Cancel) plan(s *Sale, _ int64) (event, error) {
	e, o, err := s.planFor(c.Order)
	switch {
	case err != nil || o.phase == isCancelled:
	case o.phase <= isHeld:
		e.kind = cancelled
	default:
		err = wrongState(o.phase.state(), "cancelled")
	}
	return e, err
}

// Extend adds the sale's extension to a hold, once.
type Extend struct{ Order Number }

func (c Extend) plan(s *Sale, stamp int64) (event, error) {
	e, o, err := s.planFor(c.Order)
	switch {
	case err != nil || o.phase == isHeld && o.extended:
	case o.phase != isHeld:
		err = wrongState(o.phase.state(), "extended")
	case s.venue.extension == 0:
		err = refuse(NoExtension, "", "this sale does not extend holds")
	default:
		e.kind, e.term = extended, o.deadline+s.venue.extension-stamp
	}
	return e, err
}

// Refund returns tickets of a confirmed order to the stock.
type Refund struct {
	Order   Number
	Tickets []string // their ids, or nil for all
}

func (c Refund) plan(s *Sale, _ int64) (event, error) {
	e, o, err := s.planFor(c.Order)
	if err != nil {
		return e, err
	}
	wanted, err := c.wanted(int(o.quantity))
	if err != nil {
		return e, err
	}
	if o.phase != isConfirmed && o.phase != isRefunded {
		return e, wrongState(o.phase.state(), "refunded")
	}
	for i, t := range s.ticketsOf(o) {
		if wanted[i] && !t.refunded() {
			e.kind, e.list = refunded, append(e.list, uint32(i))
		}
	}
	return e, nil
}

func (c Refund) wanted(quantity int) ([]bool, error) {
	if c.Tickets != nil && len(c.Tickets) == 0 {
		return nil, refuse(Invalid, "tickets", "list at least one ticket, or leave this out to refund all")
	}
	wanted := slices.Repeat([]bool{c.Tickets == nil}, quantity)
	for i, id := range c.Tickets {
		_, suffix, _ := strings.Cut(id, "-")
		n, err := strconv.Atoi(suffix)
		if err != nil || n < 1 || n > quantity || id != c.Order.ticketID(n-1) {
			return nil, refuse(UnknownTicket, fmt.Sprintf("tickets[%d]", i), "%.60q is not a ticket of this order", id)
		}
		wanted[n-1] = true
	}
	return wanted, nil
}

// planFor returns an order, and an event that leaves it as it is.
func (s *Sale) planFor(n Number) (event, *order, error) {
	seq, err := s.find(n)
	if err != nil {
		return event{}, nil, err
	}
	return event{order: seq}, s.order(seq), nil
}

// Define creates a sale, or changes its definition. Once there are orders, the
// stops, classes and cars that exist must stay.
type Define struct{ Definition Definition }

func (c Define) plan(s *Sale, _ int64) (event, error) {
	definition, err := c.Definition.Normalize()
	if err != nil {
		return event{}, err
	}
	encoded, err := json.Marshal(definition)
	if err != nil || s.Exists() && s.venue.encoded == string(encoded) {
		return event{}, err
	}
	if s.Len() > 0 {
		err = s.venue.admits(&definition)
	}
	return event{kind: defined, order: uint32(s.number), text: string(encoded)}, err
}

// Pause stops new orders, and the serving of waiting ones, until a Resume.
type Pause struct{}

func (Pause) plan(s *Sale, _ int64) (event, error) {
	if s.paused {
		return event{}, nil
	}
	return event{kind: paused}, nil
}

// Resume ends a Pause.
type Resume struct{}

func (Resume) plan(s *Sale, _ int64) (event, error) {
	if !s.paused {
		return event{}, nil
	}
	return event{kind: resumed}, nil
}

// A Selection names seats of one class.
type Selection struct {
	Class string `json:"class,omitempty" doc:"Required if the sale has several"`
	Seats []Seat `json:"seats"`
}

// Block takes seats out of the sale: all of them, or none if one has a ticket.
type Block Selection

func (c Block) plan(s *Sale, _ int64) (event, error) {
	e, err := Selection(c).plan(s.venue, blocked)
	if err != nil {
		return e, err
	}
	stock := s.venue.classes[e.class]
	for _, seat := range e.list {
		if !stock.free.has(seat, stock.whole()) {
			name := stock.layout.name(seat)
			return e, refuse(SeatTaken, "seats", "seat %s in car %s is held or sold", name.Seat, name.Car)
		}
	}
	return e, nil
}

// Unblock puts blocked seats back on sale.
type Unblock Selection

func (c Unblock) plan(s *Sale, _ int64) (event, error) {
	return Selection(c).plan(s.venue, unblocked)
}

// plan leaves out the seats that are already as k would make them.
func (c Selection) plan(v *venue, k kind) (e event, err error) {
	if len(c.Seats) == 0 {
		return e, refuse(Invalid, "seats", "list at least one seat")
	}
	if e.class, err = v.class(c.Class); err != nil {
		return e, err
	}
	if e.list, err = v.seats(e.class, c.Seats); err != nil {
		return e, err
	}
	e.list = slices.DeleteFunc(e.list, func(seat uint32) bool { return v.classes[e.class].isBlocked(seat) == (k == blocked) })
	if len(e.list) > 0 {
		e.kind = k
	}
	return e, nil
}

// Settle asks for nothing but what every batch does: to expire what is due.
type Settle struct{}

func (Settle) plan(*Sale, int64) (event, error) { return event{}, nil }
