package sale

// A closeness says what a party's seats share. Lower is closer.
type closeness int

const (
	sameBench     closeness = iota // next to each other, with no aisle between
	sideBySide                     // next to each other in one row, across aisles
	sameRow                        // with strangers between
	adjoiningRows                  // larger than a row, with less than a row of strangers among it
	sameCar
	anywhere
)

// closeness rates a party that has the seats first and last, and others between.
func (l *layout) closeness(first, last uint32, party int) closeness {
	if int(last-first) >= l.widest[sameCar] {
		return anywhere
	}
	a, b, strangers := l.places[first], l.places[last], int(last-first)+1-party
	switch {
	case a.bench == b.bench && strangers == 0:
		return sameBench
	case a.row == b.row && strangers == 0:
		return sideBySide
	case a.row == b.row:
		return sameRow
	case a.car != b.car:
		return anywhere
	case party > l.widest[sameRow] && strangers < l.cars[a.car].pattern.width:
		return adjoiningRows
	}
	return sameCar
}

// together returns how close a party must sit to be together.
func (l *layout) together(party int) closeness {
	if party > l.widest[sameRow] {
		return adjoiningRows
	}
	return sideBySide
}

// fitsTogether reports whether a party can sit together on vacant seats, of
// which the first bit stands for the seat offset.
func (l *layout) fitsTogether(vacant seatSet, offset, party int) bool {
	for i := vacant.from(0); i < len(vacant)*64; {
		p := l.places[offset+i]
		car := &l.cars[p.car]
		span, end := party, int(car.first)+car.Seats
		if l.together(party) == sideBySide {
			end = min(end, int(p.row)+car.pattern.width)
		} else {
			span += car.pattern.width - 1
		}
		end = min(end-offset, len(vacant)*64)
		missing := party - vacant.countIn(i, min(i+span, end))
		if missing <= 0 {
			return true
		}
		i = vacant.from(min(i+missing, end)) // each step on can bring in one seat at most
	}
	return false
}
