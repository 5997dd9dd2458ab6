package audit

import (
	"iter"
	"slices"
)

type state uint8

const (
	waiting state = iota
	held
	confirmed
	cancelled
	expired
	refunded
	exchanged
)

func (s state) String() string {
	return [...]string{"waiting", "held", "confirmed", "cancelled", "expired", "refunded", "exchanged"}[s]
}

type order struct {
	class              *class // nil if the ledger named none that exists
	buyer              *buyer // nil if anonymous
	placed, deadline   int64
	first              int // of its tickets in sale.tickets
	quantity           uint16
	refunds, exchanges uint16 // tickets; the first includes the second
	from, to           uint8
	state              state
	extended           bool
}

const noSeat = -1

type ticket struct {
	seat                  int32
	taken, refunded, used bool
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
	if s.paused || s.cancellation != "" {
		s.find(WrongTime, "order %d is served while the sale is paused or cancelled", sequence)
	} else if s.stamp >= s.terms.closesFrom(o.from) && s.version > 1 {
		s.find(WrongTime, "order %d is served after its journey has closed", sequence)
	}
	o.stopWaiting()
	o.state, o.deadline = held, s.stamp+term
	s.take(sequence, seats, true)
}

func (o *order) stopWaiting() {
	if o.state == waiting && o.class != nil {
		addToLegs(o.class.waiting, o, -int64(o.quantity))
	}
}

// checkHold follows each event that sets a hold's deadline.
func (s *sale) checkHold(sequence int64, o *order) {
	if leaves := s.terms.leaves(o.from); o.deadline > leaves && s.stamp < leaves {
		s.find(WrongTime, "order %d is held until after its train leaves", sequence)
	}
}

func (s *sale) confirm(sequence int64) *order {
	o := s.subject(sequence, "confirm", held)
	if o == nil {
		return nil
	}
	if s.cancellation != "" || s.stamp >= s.terms.leaves(o.from) {
		s.find(WrongTime, "order %d is confirmed after its train has left, or was cancelled", sequence)
	}
	o.state = confirmed
	return o
}

func (s *sale) retime(sequence, term int64) {
	o := s.subject(sequence, "retime", waiting, held)
	if o == nil {
		return
	}
	if o.state == held && s.stamp+term > o.deadline {
		s.find(IllegalChange, "the hold of order %d is made longer, and not by an extension", sequence)
	}
	o.deadline = s.stamp + term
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
	s.checkHold(sequence, o)
}

func (s *sale) end(sequence int64, event string, outcome state) {
	o := s.subject(sequence, event, waiting, held)
	if o == nil {
		return
	}
	o.stopWaiting()
	o.state = outcome
	for i := range int(o.quantity) {
		s.release(o, i)
	}
}

// release returns whatever one ticket took, and frees its buyer's allowance and its passenger.
func (s *sale) release(o *order, ticket int) {
	if o.buyer != nil {
		o.buyer.tickets--
	}
	if passenger, ok := s.passengers[o.first+ticket]; ok {
		s.travelling[passenger] = s.travelling[passenger].without(legsOf(o))
	}
	putBack(o, &s.ticketsOf(o)[ticket])
}

// board gives an order's tickets their passengers, if there are any.
func (s *sale) board(sequence int64, o *order, passengers []string) {
	if _, has := s.passengers[o.first]; len(passengers) > 0 && (has || len(passengers) != int(o.quantity)) {
		s.find(BrokenLimit, "order %d has %d tickets and is given %d passengers, or is given them twice", sequence, o.quantity, len(passengers))
		return
	}
	for i, passenger := range passengers {
		if s.travelling[passenger].meets(legsOf(o)) {
			s.find(TwoTickets, "order %d gives passenger %q a second ticket between stops %d and %d", sequence, passenger, o.from, o.to)
		}
		s.passengers[o.first+i], s.travelling[passenger] = passenger, s.travelling[passenger].with(legsOf(o))
	}
}

// liveTickets yields those of the named tickets that a confirmed order still has.
func (s *sale) liveTickets(sequence int64, o *order, event string, indexes []int64) iter.Seq2[int, *ticket] {
	return func(yield func(int, *ticket) bool) {
		if len(indexes) == 0 {
			s.find(IllegalChange, "a %s of order %d names no ticket", event, sequence)
		}
		for _, i := range indexes {
			switch tickets := s.ticketsOf(o); {
			case i >= int64(len(tickets)):
				s.find(NoSuchThing, "order %d has no ticket %d to %s", sequence, i+1, event)
			case tickets[i].refunded:
				s.find(IllegalChange, "ticket %d of order %d is refunded twice, or exchanged or used after it was given back", i+1, sequence)
			case !yield(int(i), &tickets[i]):
				return
			}
		}
	}
}

// giveBack is a refund, or the old order's half of an exchange.
func (s *sale) giveBack(sequence int64, event string, indexes []int64) *order {
	o := s.subject(sequence, event, confirmed)
	if o == nil {
		return nil
	}
	for i, t := range s.liveTickets(sequence, o, event, indexes) {
		t.refunded = true
		o.refunds++
		s.release(o, i)
	}
	if o.refunds == o.quantity {
		o.state = refunded
	}
	return o
}

func (s *sale) checkIn(sequence int64, indexes []int64) {
	o := s.subject(sequence, "check-in", confirmed)
	if o == nil {
		return
	}
	for i, t := range s.liveTickets(sequence, o, "check-in", indexes) {
		if t.used {
			s.find(IllegalChange, "ticket %d of order %d is used twice", i+1, sequence)
		}
		t.used = true
	}
}
