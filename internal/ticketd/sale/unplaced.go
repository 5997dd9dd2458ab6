package sale

import "slices"

// Unplaced lists the held and confirmed tickets that a Withdraw has left on some
// seats. It looks through the orders only if their class has such a ticket.
func (s *Sale) Unplaced(seats Selection) (tickets []Ticket, err error) {
	events, err := seats.events(s.venue, noChange)
	for _, e := range events {
		stock := s.venue.classes[e.class]
		e.list = slices.DeleteFunc(e.list, func(seat uint32) bool { return !stock.isBlocked(seat) })
		if len(e.list) == 0 || slices.Max(stock.stranded) == 0 {
			continue
		}
		for _, p := range s.partiesOn(e.class, e.list) {
			for _, i := range p.tickets {
				tickets = append(tickets, s.viewTicket(s.numberOf(p.order), s.order(p.order), s.detail(p.order), i))
			}
		}
	}
	return tickets, err
}
