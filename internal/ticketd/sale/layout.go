package sale

import (
	"fmt"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"weak"
)

// A row is the pattern that a car's seats repeat.
type row struct {
	benches []int  // the number of seats between one aisle and the next
	letters string // one for each seat, or empty if seats are numbered
	width   int
}

func parseRow(pattern string) (row, error) {
	var r row
	numbered := strings.Trim(pattern, "0123456789|") == ""
	for bench := range strings.SplitSeq(pattern, "|") {
		seats := len(bench)
		if numbered {
			seats, _ = strconv.Atoi(bench) // a failure gives a count that is out of range
		} else {
			r.letters += bench
		}
		r.benches = append(r.benches, seats)
		if r.width += seats; seats < 1 || seats > 1000 || r.width > 1000 {
			return row{}, rowError(pattern)
		}
	}
	if set, ok := parseLetters(r.letters); !ok || set.len() != len(r.letters) {
		return row{}, rowError(pattern)
	}
	return r, nil
}

func rowError(pattern string) error {
	return fmt.Errorf("%.40q is not a row: give distinct letters such as ABC|DF, or counts such as 10|20|10 that total at most 1000", pattern)
}

// A place locates a seat. Benches, rows and cars are counted through the class.
type place struct {
	bench, row uint32
	car        uint16
	letter     uint8 // its bit in a letterSet, or noLetter
}

const noLetter = 31

// A layout is where a class's seats are. It never changes.
type layout struct {
	cars    []carLayout
	byName  map[string]int // indexes cars
	places  []place
	widest  [anywhere]int // the most seats that a party of each closeness can span
	letters letterSet
}

type carLayout struct {
	Car
	pattern row
	first   uint32 // the index of its first seat
}

// layouts lets the sales of a timetable share the layout of the cars that they
// have in common, for as long as any of them is in memory.
var layouts sync.Map // from the cars, encoded, to a weak.Pointer[layout]

func sharedLayout(cars []Car) (*layout, error) {
	var encoded []byte
	for _, car := range cars {
		encoded = appendUints(appendText(appendText(encoded, car.Name), car.Row), uint64(car.Seats), uint64(car.FirstRow))
	}
	key := string(encoded)
	if known, ok := layouts.Load(key); ok {
		if l := known.(weak.Pointer[layout]).Value(); l != nil {
			return l, nil
		}
	}
	l, err := newLayout(cars)
	if err == nil {
		pointer := weak.Make(l)
		layouts.Store(key, pointer)
		runtime.AddCleanup(l, func(key string) { layouts.CompareAndDelete(key, pointer) }, key)
	}
	return l, err
}

func newLayout(cars []Car) (*layout, error) {
	l := &layout{byName: make(map[string]int, len(cars))}
	for i, car := range cars {
		pattern := row{benches: []int{car.Seats}, width: car.Seats}
		if car.Row != "" {
			var err error
			if pattern, err = parseRow(car.Row); err != nil {
				return nil, err
			}
		}
		l.byName[car.Name] = i
		l.cars = append(l.cars, carLayout{Car: car, pattern: pattern, first: uint32(len(l.places))})
		l.addPlaces(uint16(i), car.Seats, pattern)
	}
	return l, nil
}

func (l *layout) addPlaces(car uint16, seats int, pattern row) {
	for c, seats := range [anywhere]int{
		sameBench: min(seats, slices.Max(pattern.benches)), sideBySide: min(seats, pattern.width), sameRow: min(seats, pattern.width),
		adjoiningRows: seats, sameCar: seats,
	} {
		l.widest[c] = max(l.widest[c], seats)
	}
	l.places = slices.Grow(l.places, seats)
	for end := len(l.places) + seats; len(l.places) < end; {
		// The index of the first seat of a row or bench serves as its identity.
		p := place{row: uint32(len(l.places)), car: car, letter: noLetter}
		for _, width := range pattern.benches {
			p.bench = uint32(len(l.places))
			for range min(width, end-len(l.places)) {
				if pattern.letters != "" {
					p.letter = pattern.letters[len(l.places)-int(p.row)] - 'A'
					l.letters |= 1 << p.letter
				}
				l.places = append(l.places, p)
			}
		}
	}
}

// A Seat is a seat as people name it.
type Seat struct {
	Car  string `json:"car" example:"2"`
	Seat string `json:"seat" example:"12F"`
}

func (l *layout) name(seat uint32) Seat {
	car := &l.cars[l.places[seat].car]
	offset := int(seat - car.first)
	number, column := car.FirstRow+offset/car.pattern.width, offset%car.pattern.width
	switch {
	case car.Row == "":
		return Seat{car.Name, strconv.Itoa(offset + 1)}
	case car.pattern.letters == "":
		return Seat{car.Name, "R" + strconv.Itoa(number) + "S" + strconv.Itoa(column+1)}
	}
	return Seat{car.Name, strconv.Itoa(number) + car.pattern.letters[column:column+1]}
}

// find is the inverse of name, and ignores the seat's letter case.
func (l *layout) find(seat Seat) (uint32, bool) {
	i, ok := l.byName[seat.Car]
	if !ok || seat.Seat == "" {
		return 0, false
	}
	car, name := &l.cars[i], strings.ToUpper(seat.Seat)
	offset := car.guessOffset(name)
	if offset < 0 || offset >= car.Seats {
		return 0, false
	}
	index := car.first + uint32(offset)
	return index, l.name(index).Seat == name
}

// guessOffset is right for a seat that exists, and arbitrary for any other name.
func (c *carLayout) guessOffset(name string) int {
	integer := func(text string) int {
		n, _ := strconv.Atoi(text)
		return n
	}
	switch {
	case c.Row == "":
		return integer(name) - 1
	case c.pattern.letters == "":
		number, column, _ := strings.Cut(name[1:], "S")
		return (integer(number)-c.FirstRow)*c.pattern.width + integer(column) - 1
	}
	last := len(name) - 1
	return (integer(name[:last])-c.FirstRow)*c.pattern.width + strings.IndexByte(c.pattern.letters, name[last])
}
