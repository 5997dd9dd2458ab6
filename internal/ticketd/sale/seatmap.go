package sale

import "slices"

// A SeatMap is a copy of the state of seats. Taking one is quick even for a
// stadium, since the seats are spelled out only by a Plan.
type SeatMap struct {
	classes []stock
}

// SeatMap copies the seats of a sale that Exists: of one class, or of all if
// class is empty.
func (s *Sale) SeatMap(class string) (SeatMap, error) {
	if class != "" {
		if _, err := s.venue.class(class); err != nil {
			return SeatMap{}, err
		}
	}
	var m SeatMap
	for _, c := range s.venue.classes {
		if c.seated() && (class == "" || class == c.name) {
			m.classes = append(m.classes, stock{
				name: c.name, layout: c.layout,
				free: c.free.clone(), paid: c.paid.clone(), blockedSeats: slices.Clone(c.blockedSeats),
			})
		}
	}
	return m, nil
}

func (s *stock) legState(seat uint32, leg journey) byte {
	switch {
	case s.paid.has(seat, leg):
		return 's'
	case !s.free.has(seat, leg):
		return 'h'
	case s.isBlocked(seat):
		return 'b'
	}
	return '.'
}

// A Plan is one class's part of a car in a SeatMap, for drawing. Its seats are
// counted from 0, row by row.
type Plan struct {
	Car
	Class   string
	Benches []int // the seats between a row's aisles; nil if the car has no rows
	Legs    int

	stock *stock
	first uint32
}

// Plans lists the cars without spelling out their seats.
func (m SeatMap) Plans() (plans []Plan) {
	for i := range m.classes {
		class := &m.classes[i]
		for _, car := range class.layout.cars {
			plan := Plan{Car: car.Car, Class: class.name, Legs: class.free.legs, stock: class, first: car.first}
			if car.Row != "" {
				plan.Benches = slices.Clone(car.pattern.benches)
			}
			plans = append(plans, plan)
		}
	}
	return plans
}

// SeatName returns the name of a seat within its car.
func (p *Plan) SeatName(seat int) string { return p.stock.layout.name(p.first + uint32(seat)).Seat }

// State returns a seat's state on a leg: . free, h held, s sold or b blocked.
func (p *Plan) State(seat, leg int) byte {
	return p.stock.legState(p.first+uint32(seat), journey{uint8(leg), uint8(leg + 1)})
}
