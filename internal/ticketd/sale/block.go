package sale

import (
	"cmp"
	"slices"
)

// A Selection names seats: a whole car, or some seats of one class.
type Selection struct {
	Class string `json:"class,omitempty" empty:"ok" doc:"With seats, required if the sale has several. With car, only this class's part of it"`
	Seats []Seat `json:"seats,omitempty"`
	Car   string `json:"car,omitempty" doc:"Every seat of this car, in place of seats"`
}

// events returns an event of kind k for each class concerned, with the selected seats.
func (c Selection) events(v *venue, k kind) ([]event, error) {
	if (len(c.Seats) == 0) == (c.Car == "") {
		return nil, refuse(Invalid, "seats", "list at least one seat, or else name a car")
	}
	class, err := v.class(c.Class)
	if c.Car == "" && err == nil {
		seats, err := v.seats(class, c.Seats)
		return []event{{kind: k, demand: demand{class: class}, list: seats}}, err
	}
	if err != nil && (c.Car == "" || c.Class != "") {
		return nil, err
	}
	var events []event
	for i, stock := range v.classes {
		if seats := stock.seatsOfCar(c.Car); seats != nil && (c.Class == "" || i == int(class)) {
			events = append(events, event{kind: k, demand: demand{class: uint16(i)}, list: seats})
		}
	}
	if events == nil {
		return nil, refuse(UnknownSeat, "car", "there are no such seats in a car %.80q", c.Car)
	}
	return events, nil
}

func (s *stock) seatsOfCar(name string) (seats []uint32) {
	if !s.seated() {
		return nil
	}
	if i, ok := s.layout.byName[name]; ok {
		for seat := range uint32(s.layout.cars[i].Seats) {
			seats = append(seats, s.layout.cars[i].first+seat)
		}
	}
	return seats
}

// recordBlocks records each event, less the seats that are already as it would make them.
func (b *Batch) recordBlocks(events []event) (changed bool) {
	for _, e := range events {
		stock := b.sale.venue.classes[e.class]
		e.list = slices.DeleteFunc(slices.Clone(e.list), func(seat uint32) bool { return stock.isBlocked(seat) == (e.kind == blocked) })
		if len(e.list) > 0 {
			b.record(&e)
			changed = true
		}
	}
	return changed
}

// Block takes seats out of the sale: all of them, or none if one has a ticket.
type Block Selection

func (Block) plan(*Sale, int64) (event, error) { return event{}, nil }

func (c Block) carryOut(b *Batch) (Outcome, error) {
	s := b.sale
	events, err := Selection(c).events(s.venue, blocked)
	if err != nil {
		return Outcome{}, err
	}
	for _, e := range events {
		stock := s.venue.classes[e.class]
		for _, seat := range e.list {
			if !stock.free.has(seat, stock.whole()) && !stock.isBlocked(seat) {
				return Outcome{}, s.seatTaken("seats", stock, seat, stock.whole())
			}
		}
	}
	return Outcome{Changed: b.recordBlocks(events)}, nil
}

// Unblock puts blocked seats back on sale.
type Unblock Selection

func (Unblock) plan(*Sale, int64) (event, error) { return event{}, nil }

func (c Unblock) carryOut(b *Batch) (Outcome, error) {
	events, err := Selection(c).events(b.sale.venue, unblocked)
	if err != nil {
		return Outcome{}, err
	}
	return Outcome{Changed: b.recordBlocks(events)}, nil
}

// Withdraw blocks seats although they have tickets, and moves those tickets to
// free seats of the same class, whatever quotas and waiters keep. A ticket for
// which there is none stays valid on its blocked seat, and a repeat tries it again.
type Withdraw Selection

// A Reseating says what a Withdraw did with the tickets on its seats.
type Reseating struct {
	Moved    []Ticket `json:"moved" nullable:"false" doc:"With their new seats"`
	Unplaced []Ticket `json:"unplaced" nullable:"false" doc:"Still on a withdrawn seat, because no other is free for their journey"`
}

func (Withdraw) plan(*Sale, int64) (event, error) { return event{}, nil }

func (c Withdraw) carryOut(b *Batch) (Outcome, error) {
	s := b.sale
	events, err := Selection(c).events(s.venue, blocked)
	if err != nil {
		return Outcome{}, err
	}
	out := Outcome{Changed: b.recordBlocks(events), Reseating: &Reseating{Moved: []Ticket{}, Unplaced: []Ticket{}}}
	for _, e := range events {
		for _, p := range s.partiesOn(e.class, e.list) {
			b.reseat(p, out.Reseating)
		}
	}
	out.Changed = out.Changed || len(out.Reseating.Moved) > 0
	return out, nil
}

// A party is some tickets of one order.
type party struct {
	order   uint32
	tickets []int
}

// partiesOn lists the live tickets on some seats. Confirmed orders come before
// held ones, and among each the long journeys, which are the hardest to seat.
func (s *Sale) partiesOn(class uint16, seats []uint32) (parties []party) {
	selected := make(seatSet, s.venue.classes[class].free.width)
	for _, seat := range seats {
		selected.flip(seat)
	}
	for _, phase := range [...]phase{isConfirmed, isHeld} {
		for seq := range s.byPhase[phase].all() {
			o, p := s.order(seq), party{order: seq}
			for i, seat := range s.seatsOf(o) {
				if o.class == class && selected.has(seat) && !s.detail(seq).isReturned(i) {
					p.tickets = append(p.tickets, i)
				}
			}
			if p.tickets != nil {
				parties = append(parties, p)
			}
		}
	}
	slices.SortStableFunc(parties, func(a, b party) int {
		x, y := s.order(a.order), s.order(b.order)
		return cmp.Or(cmp.Compare(y.phase, x.phase), cmp.Compare(y.to-y.from, x.to-x.from))
	})
	return parties
}

// reseat moves as many of a party as it can, as close to each other as it can.
func (b *Batch) reseat(p party, report *Reseating) {
	s, o := b.sale, b.sale.order(p.order)
	from := supply{stock: s.venue.classes[o.class], journey: o.journey}
	room := from.count(len(p.tickets))
	if room > 0 {
		seats := slices.Clone(s.seatsOf(o))
		for i, seat := range from.choose(demand{journey: o.journey, quantity: uint16(room)}, 0) {
			seats[p.tickets[i]] = seat
		}
		b.record(&event{kind: moved, order: p.order, list: seats})
	}
	tickets := s.view(p.order).Tickets
	for n, i := range p.tickets {
		if n < room {
			report.Moved = append(report.Moved, tickets[i])
		} else {
			report.Unplaced = append(report.Unplaced, tickets[i])
		}
	}
}
