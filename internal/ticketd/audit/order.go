package audit

import "slices"

type state uint8

const (
	waiting state = iota
	held
	confirmed
	cancelled
	expired
	refunded
)

func (s state) String() string {
	return [...]string{"waiting", "held", "confirmed", "cancelled", "expired", "refunded"}[s]
}

type order struct {
	class             *class // nil if the ledger named none that exists
	buyer             *buyer // nil if anonymous
	placed, deadline  int64
	first             int // of its tickets in sale.tickets
	quantity, refunds uint16
	from, to          uint8
	state             state
	extended          bool
}

const noSeat = -1

type ticket struct {
	seat            int32
	taken, refunded bool
}

type buyer struct {
	name    string
	tickets int64 // that count against max_per_buyer
}

func (s *sale) ticketsOf(o *order) []ticket { return s.tickets[o.first:][:o.quantity] }

// subject returns the order that an event is for, or nil if the event is not
// legal in the order's state.
func (s *sale) subject(sequence int64, event string, legal ...state) *order {
	if sequence < 1 || sequence > int64(len(s.orders)) {
		s.find(NoSuchThing, "%s is for order %d, which does not exist", event, sequence)
		return nil
	}
	o := &s.orders[sequence-1]
	if !slices.Contains(legal, o.state) {
		s.find(IllegalChange, "%s is for order %d, which is %s", event, sequence, o.state)
		return nil
	}
	switch due := s.stamp >= o.deadline; {
	case o.state == confirmed:
	case event == "expire" && !due:
		s.find(WrongTime, "order %d expires %d ms before its deadline", sequence, o.deadline-s.stamp)
	case event != "expire" && due:
		s.find(WrongTime, "%s is for order %d, %d ms after its deadline", event, sequence, s.stamp-o.deadline)
	}
	return o
}

func (s *sale) serve(sequence, term int64, seats []int64) {
	o := s.subject(sequence, "serve", waiting)
	if o == nil {
		return
	}
	if s.paused {
		s.find(WrongTime, "order %d is served while the sale is paused", sequence)
	}
	o.state, o.deadline = held, s.stamp+term
	s.take(sequence, seats)
}

func (s *sale) confirm(sequence int64) {
	if o := s.subject(sequence, "confirm", held); o != nil {
		o.state = confirmed
	}
}

func (s *sale) extend(sequence, term int64) {
	o := s.subject(sequence, "extend", held)
	if o == nil {
		return
	}
	if o.extended {
		s.find(BrokenLimit, "order %d is extended a second time", sequence)
	} else if s.stamp+term <= o.deadline {
		s.find(IllegalChange, "the extension of order %d does not make its deadline later", sequence)
	}
	o.extended, o.deadline = true, s.stamp+term
}

func (s *sale) end(sequence int64, event string, outcome state) {
	o := s.subject(sequence, event, waiting, held)
	if o == nil {
		return
	}
	o.state = outcome
	tickets := s.ticketsOf(o)
	for i := range tickets {
		s.release(o, &tickets[i])
	}
}

func (s *sale) refund(sequence int64, indexes []int64) {
	o := s.subject(sequence, "refund", confirmed)
	if o == nil {
		return
	}
	if len(indexes) == 0 {
		s.find(IllegalChange, "a refund of order %d names no ticket", sequence)
	}
	tickets := s.ticketsOf(o)
	for _, i := range indexes {
		switch {
		case i >= int64(len(tickets)):
			s.find(NoSuchThing, "order %d has no ticket %d to refund", sequence, i+1)
		case tickets[i].refunded:
			s.find(IllegalChange, "ticket %d of order %d is refunded twice", i+1, sequence)
		default:
			tickets[i].refunded = true
			o.refunds++
			s.release(o, &tickets[i])
		}
	}
	if o.refunds == o.quantity {
		o.state = refunded
	}
}
