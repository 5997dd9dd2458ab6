package sale

// A Round picks the tickets that a conductor checks.
type Round struct {
	Car      string // only those in this car, if set
	From, To string // only those that travel on some leg between these stops
	After    int    // as in a Filter
	Limit    int    // tickets; a page ends with a whole order, so it may have more
}

// Manifest lists the valid tickets that r picks, oldest first, and the After of
// the next page, which is 0 if there is none.
func (s *Sale) Manifest(r Round) (tickets []Ticket, next int, err error) {
	stretch, inCar, err := s.venue.round(r)
	if err != nil {
		return nil, 0, err
	}
	tickets, confirmed := []Ticket{}, &s.byPhase[isConfirmed]
	for seq := confirmed.from(min(max(r.After, 0), s.Len())+1, oldestFirst); seq != 0; seq = confirmed.from(int(seq)+1, oldestFirst) {
		if len(tickets) >= r.Limit {
			return tickets, next, nil
		}
		o := s.order(seq)
		if next = int(seq); !o.overlaps(stretch) {
			continue
		}
		for i := range int(o.quantity) {
			if inCar(o, s.seatsOf(o), i) && !s.detail(seq).isReturned(i) {
				tickets = append(tickets, s.viewTicket(s.numberOf(seq), o, s.detail(seq), i))
			}
		}
	}
	return tickets, 0, nil
}

// round looks up a Round's names. Any stop may bound it, even one where nobody boards.
func (v *venue) round(r Round) (stretch journey, inCar func(o *order, seats []uint32, ticket int) bool, err error) {
	if stretch, err = v.stretch(r.From, r.To); err != nil || r.Car == "" {
		return stretch, func(*order, []uint32, int) bool { return true }, err
	}
	events, err := Selection{Car: r.Car}.events(v, noChange)
	var car [MaxClasses]seatRange
	for class := range v.classes {
		car[class] = seatRange{first: 1} // empty
	}
	for _, e := range events {
		car[e.class] = rangeOf(e.list)
	}
	return stretch, func(o *order, seats []uint32, ticket int) bool {
		return seats != nil && car[o.class].first <= seats[ticket] && seats[ticket] <= car[o.class].last
	}, err
}
