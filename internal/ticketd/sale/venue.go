package sale

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// A venue is a definition made ready for selling, with the stock of each class.
type venue struct {
	Definition
	rules
	encoded string
	classes []*stock
}

// parseVenue returns a venue without stock. It checks only what the code relies on, and
// leaves policy to Normalize, so that a ledger still opens after the policy has changed.
func parseVenue(encoded string) (*venue, error) {
	v := &venue{encoded: encoded}
	decoder := json.NewDecoder(strings.NewReader(encoded))
	decoder.DisallowUnknownFields() // such a member may be a rule, and nothing may be sold past it
	err := decoder.Decode(&v.Definition)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrNewerFormat, err)
	}
	if !v.withinLimits() {
		return nil, errors.New("the definition is outside the limits")
	}
	v.rules, err = v.Definition.rules()
	return v, err
}

func newVenue(encoded string) (*venue, error) {
	v, err := parseVenue(encoded)
	if err != nil {
		return nil, err
	}
	for _, class := range v.Classes {
		stock, err := newStock(class, v.legs())
		if err != nil {
			return nil, err
		}
		v.classes = append(v.classes, stock)
	}
	return v, nil
}

func (v *venue) withinLimits() bool {
	cars, seats := 0, 0
	for _, class := range v.Classes {
		if class.Stock != nil && *class.Stock < 0 {
			return false
		}
		for _, car := range class.Cars {
			if car.Seats < 1 || car.Seats > MaxSeats {
				return false
			}
			cars, seats = cars+1, seats+car.Seats
		}
	}
	return cars <= MaxCars && seats <= MaxSeats &&
		len(v.Quotas) <= MaxQuotas && len(v.Classes) > 0 && len(v.Classes) <= MaxClasses && len(v.Stops) != 1 && len(v.Stops) <= MaxStops
}

// lastCloses returns when the last of the sale's journeys stops selling.
func (v *venue) lastCloses() int64 {
	last := v.legs() - 1
	for last > 0 && v.Stops[last].NoPickup {
		last--
	}
	return v.closesFor(journey{uint8(last), uint8(v.legs())})
}

// A discardedVenue is one that a new definition replaced altogether, as it may
// before the first order. The feed still needs its names for seats.
type discardedVenue struct {
	until   int64
	classes []Class
}

// admits says why next cannot take over v's tickets, or returns nil.
func (v *venue) admits(next *Definition) error {
	const fixed = "the sale has orders, so "
	if !slices.EqualFunc(v.Stops, next.Stops, func(a, b Stop) bool { return a.Name == b.Name }) {
		return refuse(LayoutFixed, "stops", fixed+"its stops cannot be added, removed or renamed")
	}
	for i, class := range v.Classes {
		field := fmt.Sprintf("classes[%d]", i)
		if i >= len(next.Classes) || next.Classes[i].Name != class.Name {
			return refuse(LayoutFixed, field, fixed+"class %q must keep its name and place; add new classes at the end", class.Name)
		}
		after, stock := next.Classes[i], v.classes[i]
		if stock.seated() != (len(after.Cars) > 0) {
			return refuse(LayoutFixed, field, fixed+"a class cannot change between stock and cars")
		}
		if len(after.Cars) < len(class.Cars) || !slices.Equal(class.Cars, after.Cars[:len(class.Cars)]) {
			return refuse(LayoutFixed, field+".cars", fixed+"its cars must stay as they are; add cars at the end, or block seats")
		}
		if taken := stock.committed(stock.whole()); !stock.seated() && taken > 0 && (after.Stock == nil || *after.Stock < taken) {
			return refuse(BelowCommitted, field+".stock", "%d tickets are held or sold, so the stock cannot be lower", taken)
		}
	}
	return nil
}

// seats finds distinct seats of a class by name.
func (v *venue) seats(class uint16, names []Seat) ([]uint32, error) {
	stock := v.classes[class]
	if !stock.seated() {
		return nil, refuse(Invalid, "seats", "class %q has no seats", stock.name)
	}
	seats := make([]uint32, len(names))
	for i, name := range names {
		var ok bool
		if seats[i], ok = stock.layout.find(name); !ok {
			return nil, refuse(UnknownSeat, fmt.Sprintf("seats[%d]", i), "class %q has no seat %.40q in car %.80q", stock.name, name.Seat, name.Car)
		}
	}
	if !distinctBelow(seats, stock.capacity) {
		return nil, refuse(Invalid, "seats", "a seat is listed twice")
	}
	return seats, nil
}
