package sale

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"pgregory.net/rapid"
)

// This file is the model's stock: what is free, what is kept, and which seats
// are a right choice.

type modelSeat struct {
	Seat
	index, row, bench int // index is within the car
}

func (m *model) lastStop() string { return stopName(len(m.definition.Stops) - 1) }

func (m *model) rowWidth() (widest int) {
	for _, car := range m.definition.Classes[0].Cars {
		widest = max(widest, min(car.Seats, len(strings.ReplaceAll(car.Row, "|", ""))))
	}
	return widest
}

func (m *model) capacity(class string) int {
	if class == "second" {
		return len(m.seats())
	}
	return *m.definition.Classes[1].Stock
}

func (m *model) seats() (seats []modelSeat) {
	for _, car := range m.definition.Classes[0].Cars {
		letters := strings.ReplaceAll(car.Row, "|", "")
		for i := range car.Seats {
			row, letter := i/len(letters)+1, letters[i%len(letters)]
			bench := strings.Count(car.Row[:strings.IndexByte(car.Row, letter)], "|")
			seats = append(seats, modelSeat{Seat{car.Name, fmt.Sprintf("%d%c", row, letter)}, i, row, bench})
		}
	}
	return seats
}

func without(seats, others []modelSeat) []modelSeat {
	return slices.DeleteFunc(slices.Clone(seats), func(s modelSeat) bool { return slices.Contains(others, s) })
}

func among(seats []modelSeat, names []Seat) []modelSeat {
	return slices.DeleteFunc(slices.Clone(seats), func(s modelSeat) bool { return !slices.Contains(names, s.Seat) })
}

func containsAll(seats []modelSeat, names []Seat) bool { return len(among(seats, names)) == len(names) }

func ticketsOf(o Order) (tickets []modelTicket) {
	for _, t := range o.Tickets {
		tickets = append(tickets, modelTicket{Seat{t.Car, t.Seat}, t.Refunded, t.UsedAt != nil, t.ExchangedFor != ""})
	}
	return tickets
}

func seatsIn(tickets []modelTicket) (seats []Seat) {
	for _, t := range tickets {
		seats = append(seats, t.seat)
	}
	return seats
}

// taken lists a class's live tickets on the leg that begins at a stop.
func (m *model) taken(class, stop string) (seats []Seat) {
	for _, o := range m.orders {
		if o.state != Waiting && o.Class == class && o.From <= stop && stop < o.To {
			for _, i := range o.travelling() {
				seats = append(seats, o.tickets[i].seat)
			}
		}
	}
	return seats
}

func (m *model) freeSeats(from, to string) []modelSeat {
	free := slices.DeleteFunc(m.seats(), func(s modelSeat) bool { return m.blocked[s.Seat] })
	for stop := from[0]; stop < to[0]; stop++ {
		taken := m.taken("second", string(stop))
		free = slices.DeleteFunc(free, func(s modelSeat) bool { return slices.Contains(taken, s.Seat) })
	}
	return free
}

// available counts tickets whether or not they are kept.
func (m *model) available(class, from, to string) int {
	if class == "second" {
		return len(m.freeSeats(from, to))
	}
	most := 0
	for stop := from[0]; stop < to[0]; stop++ {
		most = max(most, len(m.taken(class, string(stop))))
	}
	return m.capacity(class) - most
}

// quotaAgainst returns the stretch of the sale's one quota, and how many tickets it keeps from p.
func (m *model) quotaAgainst(p Purchase) (stretch Purchase, kept int) {
	if len(m.definition.Quotas) == 0 {
		return stretch, 0
	}
	q := m.definition.Quotas[0]
	stretch, kept = Purchase{From: q.From, To: q.To}, q.Keep
	covers := func(p Purchase) bool { return p.From <= q.From && q.To <= p.To }
	until, _ := time.ParseDuration(q.Until)
	if p.Class != q.Class || covers(p) || !overlap(&p, &stretch) || !m.now.Before(m.leaves(q.From).Add(-until)) {
		return stretch, 0
	}
	for _, o := range m.orders {
		if o.state != Waiting && o.Class == q.Class && covers(o.Purchase) {
			kept -= len(o.travelling())
		}
	}
	return stretch, min(max(kept, 0), m.available(q.Class, q.From, q.To))
}

// leftBeside counts the tickets for p that leave enough on each leg for the
// waiters ahead, except on the legs of own.
func (m *model) leftBeside(p Purchase, ahead []modelOrder, own *Purchase) int {
	most := m.available(p.Class, p.From, p.To)
	stretch, kept := m.quotaAgainst(p)
	for stop := p.From[0]; stop < p.To[0]; stop++ {
		leg := Purchase{From: string(stop), To: string(stop + 1)}
		left := m.available(p.Class, leg.From, leg.To)
		for _, w := range ahead {
			if w.Class == p.Class && overlap(&w.Purchase, &leg) && (own == nil || !overlap(own, &leg)) {
				left -= *w.Quantity
			}
		}
		if p.Class == "general" && overlap(&stretch, &leg) {
			left -= kept
		}
		most = min(most, max(left, 0))
	}
	return most
}

// onOffer returns the seats that p may have, and how many tickets.
func (m *model) onOffer(p Purchase, ahead []modelOrder) (seats []modelSeat, count int) {
	if count = m.leftBeside(p, ahead, nil); p.Class == "general" {
		return nil, count
	}
	if seats = m.freeSeats(p.From, p.To); p.Seats != nil {
		seats = among(seats, p.Seats)
	}
	for _, w := range ahead {
		if w.Class == p.Class && overlap(&w.Purchase, &p) {
			seats = without(seats, m.freeSeats(w.From, w.To))
		}
	}
	if stretch, kept := m.quotaAgainst(p); kept > 0 {
		candidates := m.freeSeats(stretch.From, stretch.To)
		elsewhere := without(candidates, seats)
		shared := without(candidates, elsewhere)
		seats = without(seats, shared[len(shared)-max(kept-len(elsewhere), 0):])
	}
	return seats, min(count, len(seats))
}

// closest returns how close a party can sit, given these seats to choose from.
func closest(seats []modelSeat, party, widestRow int) closeness {
	best := anywhere
	for i := 0; i+party <= len(seats); i++ {
		first, last := seats[i], seats[i+party-1]
		strangers := last.index - first.index + 1 - party
		switch {
		case first.Car != last.Car:
		case first.row == last.row && strangers == 0 && first.bench == last.bench:
			best = sameBench
		case first.row == last.row && strangers == 0:
			best = min(best, sideBySide)
		case first.row == last.row:
			best = min(best, sameRow)
		case party > widestRow && strangers < widestRow:
			best = min(best, adjoiningRows)
		default:
			best = min(best, sameCar)
		}
	}
	return best
}

func (m *model) together(party int) closeness {
	if party > m.rowWidth() {
		return adjoiningRows
	}
	return sideBySide
}

func (m *model) shortage(p Purchase, ahead []modelOrder) Code {
	switch seats, count := m.onOffer(p, ahead); {
	case count < *p.Quantity && p.Seats != nil:
		return SeatTaken
	case count < *p.Quantity:
		return SoldOut
	case p.Together && p.Class == "second" && closest(seats, *p.Quantity, m.rowWidth()) > m.together(*p.Quantity):
		return NotTogether
	}
	return ""
}

// gap counts the free legs of a seat that adjoin a journey.
func (m *model) gap(seat Seat, p Purchase) (legs int) {
	free := func(stop byte) bool { return !slices.Contains(m.taken("second", string(stop)), seat) }
	for stop := p.From[0] - 1; stop >= 'A' && free(stop); stop-- {
		legs++
	}
	for stop := p.To[0]; stop < m.lastStop()[0] && free(stop); stop++ {
		legs++
	}
	return legs
}

// issue takes over the seats that the real sale chose, if they were a right choice.
func (m *model) issue(t *rapid.T, o *modelOrder, actual Order, ahead []modelOrder) {
	if len(actual.Tickets) != *o.Quantity {
		t.Fatalf("the model issues tickets to %+v, but the sale has %+v", o, actual)
	}
	if o.Class == "second" {
		free, _ := m.onOffer(o.Purchase, ahead)
		m.judge(t, o.Purchase, seatsIn(ticketsOf(actual)), free)
	}
	o.state, o.deadline, o.tickets = Held, earliest(m.now.Add(modelHold), m.leaves(o.From)), ticketsOf(actual)
}

func (m *model) judge(t *rapid.T, p Purchase, seats []Seat, free []modelSeat) {
	party, width, chosen := len(seats), m.rowWidth(), among(free, seats)
	if len(chosen) != party || p.Seats != nil && !slices.Equal(seats, p.Seats) {
		t.Fatalf("%+v got %v, but only %v were free", p, seats, free)
	}
	unlettered := func(s modelSeat) bool { return !strings.Contains(p.Letters, s.Seat.Seat[len(s.Seat.Seat)-1:]) }
	lettered, best := slices.DeleteFunc(slices.Clone(free), unlettered), closest(free, party, width)
	enough := max(best, sameRow)
	if p.Together {
		enough = m.together(party)
	}
	if len(lettered) >= party && closest(lettered, party, width) <= enough {
		if free, best = lettered, enough; slices.ContainsFunc(chosen, unlettered) {
			t.Fatalf("%+v got %v, though %v have its letters", p, seats, lettered)
		}
	}
	if closest(chosen, party, width) > best {
		t.Fatalf("%+v got %v, but could sit closer among %v", p, seats, free)
	}
	if party == 1 && slices.ContainsFunc(free, func(s modelSeat) bool { return m.gap(s.Seat, p) < m.gap(seats[0], p) }) {
		t.Fatalf("%+v got %v, which is not the best fit among %v", p, seats, free)
	}
}

// withdraw follows the real sale's moves, and requires that it left nobody who could have moved.
func (m *model) withdraw(t *rapid.T, s *Sale, car string, report *Reseating) {
	for _, seat := range m.seats() {
		m.blocked[seat.Seat] = m.blocked[seat.Seat] || seat.Car == car
	}
	for _, ticket := range report.Moved {
		n, i, _ := ParseTicket(ticket.ID)
		o, seat := &m.orders[n.Sequence-1], Seat{ticket.Car, ticket.Seat}
		if o.tickets[i].seat.Car != car || !containsAll(m.freeSeats(o.From, o.To), []Seat{seat}) {
			t.Fatalf("%+v was moved from %v", ticket, o.tickets[i].seat)
		}
		o.tickets[i].seat = seat
	}
	var unplaced, reported []string
	for seq, o := range m.orders {
		for _, i := range o.travelling() {
			if o.state == Waiting || o.tickets[i].seat.Car != car {
				continue
			}
			if unplaced = append(unplaced, s.numberOf(uint32(seq+1)).ticketID(i)); len(m.freeSeats(o.From, o.To)) > 0 {
				t.Fatalf("order %d stays in car %s, though %v are free", seq+1, car, m.freeSeats(o.From, o.To))
			}
		}
	}
	for _, ticket := range report.Unplaced {
		reported = append(reported, ticket.ID)
	}
	if !slices.Equal(slices.Sorted(slices.Values(reported)), slices.Sorted(slices.Values(unplaced))) {
		t.Fatalf("unplaced: %v, want %v", reported, unplaced)
	}
}
