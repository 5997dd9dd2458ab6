package sale

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"
)

// Limits of a sale.
const (
	MaxStops    = 128
	MaxClasses  = 256
	MaxCars     = 5_000   // in all classes together
	MaxSeats    = 500_000 // likewise
	MaxStock    = 1_000_000_000
	MaxQuantity = 1_000   // tickets in an order
	MaxWaiting  = 250_000 // orders on the waitlist
	MaxQuotas   = 64
	MaxText     = 255 // bytes in a name, a buyer, a passenger, a reference or an idempotency key
)

// A Definition says what a sale sells, when, and within what limits.
type Definition struct {
	Title       string  `json:"title,omitempty" empty:"ok" doc:"A name for people to read"`
	Stops       []Stop  `json:"stops,omitempty" empty:"ok" doc:"In order of travel. Leave out for an event in one place"`
	Classes     []Class `json:"classes"`
	Hold        string  `json:"hold,omitempty" example:"15m" doc:"How long an unpaid order keeps its tickets. Default 15m"`
	Extension   string  `json:"extension,omitempty" example:"5m" doc:"What the one extension of a hold adds; 0s forbids it. Default: as long as the hold"`
	MaxPerOrder int     `json:"max_per_order,omitempty" doc:"Tickets in one order. Default 1,000"`
	MaxPerBuyer int     `json:"max_per_buyer,omitempty" doc:"Waiting, held and confirmed tickets of one buyer. Default: no limit"`
	OpensAt     string  `json:"opens_at,omitempty" example:"2027-01-15T08:00:00+08:00" doc:"No order is taken before this time"`
	ClosesAt    string  `json:"closes_at,omitempty" doc:"No order is taken from this time on"`

	Train        string   `json:"train,omitempty" example:"G1304" doc:"The train's public name"`
	Date         string   `json:"date,omitempty" example:"2027-01-15" doc:"The service date. With it, the stops' times are instants"`
	TimeZone     string   `json:"time_zone,omitempty" example:"Asia/Shanghai" doc:"Required with date"`
	Cutoff       string   `json:"cutoff,omitempty" example:"5m" doc:"How long before the train leaves a stop its journeys from there stop selling. Default 0s"`
	Opens        *Opening `json:"opens,omitempty" doc:"In place of opens_at"`
	Quotas       []Quota  `json:"quotas,omitempty" empty:"ok"`
	WaitersFirst bool     `json:"waiters_first,omitempty" doc:"Freed tickets gather for the earliest waiting order, and no later order takes them"`
}

// A Stop is a place where journeys begin and end.
type Stop struct {
	Name      string `json:"name" doc:"May repeat, where a line calls twice at a station"`
	Arrive    string `json:"arrive,omitempty" empty:"ok" example:"23:58" doc:"HH:MM, with +1 for the day after departure, and so on"`
	Depart    string `json:"depart,omitempty" empty:"ok" example:"00:04+1"`
	NoPickup  bool   `json:"no_pickup,omitempty" doc:"No journey begins here"`
	NoDropOff bool   `json:"no_drop_off,omitempty" doc:"No journey ends here"`
}

// A Class is a kind of ticket. It has either Stock or Cars.
type Class struct {
	Name  string `json:"name"`
	Stock *int   `json:"stock,omitempty" doc:"Tickets without seats, on each leg"`
	Cars  []Car  `json:"cars,omitempty" empty:"ok"`
}

// A Car is a car of a train or a section of a venue, or one class's part of it.
type Car struct {
	Name     string `json:"name"`
	Seats    int    `json:"seats" doc:"The last row may be a part row"`
	Row      string `json:"row,omitempty" empty:"ok" example:"ABC|DF" doc:"A row's seat letters, or counts such as 10|20|10, with | for an aisle. Without it, seats are numbered"`
	FirstRow int    `json:"first_row,omitempty" doc:"Default 1, or the row after those that an earlier class has in this car"`
}

// Normalize returns d in the one spelling that the ledger stores, with its
// defaults filled in, or a Refusal that names the field at fault.
func (d Definition) Normalize() (Definition, error) {
	d.Stops, d.Classes = slices.Clone(d.Stops), slices.Clone(d.Classes)
	if d.Title = tidy(d.Title); d.Title != "" {
		if err := checkText("title", d.Title); err != nil {
			return Definition{}, err
		}
	}
	for _, step := range []func() error{d.normalizeDate, d.normalizeStops, d.normalizeClasses, d.normalizeQuotas, d.normalizeRules} {
		if err := step(); err != nil {
			return Definition{}, err
		}
	}
	return d, nil
}

func (d *Definition) normalizeStops() error {
	if len(d.Stops) == 1 || len(d.Stops) > MaxStops {
		return refuse(Invalid, "stops", "a sale has no stops, or 2 to %d; this one has %d", MaxStops, len(d.Stops))
	}
	names, times := nameSet{}, clockTimes{dated: d.Date != ""}
	for i := range d.Stops {
		stop, field := &d.Stops[i], fmt.Sprintf("stops[%d]", i)
		stop.Name = tidy(stop.Name)
		var err error
		calledBefore := slices.ContainsFunc(d.Stops[:i], func(s Stop) bool { return s.Name == stop.Name })
		if mayRepeat := calledBefore && d.Stops[i-1].Name != stop.Name; !mayRepeat { // a second call has other stops between
			err = names.add(field+".name", &stop.Name)
		}
		err = cmp.Or(err, times.add(field+".arrive", &stop.Arrive), times.add(field+".depart", &stop.Depart))
		if err != nil {
			return err
		}
	}
	return nil
}

func (d *Definition) normalizeClasses() error {
	if len(d.Classes) == 0 || len(d.Classes) > MaxClasses {
		return refuse(Invalid, "classes", "a sale has 1 to %d classes; this one has %d", MaxClasses, len(d.Classes))
	}
	names, cars := nameSet{}, carPlan{parts: map[string][]rowRange{}}
	for i := range d.Classes {
		class, field := &d.Classes[i], fmt.Sprintf("classes[%d]", i)
		if err := cmp.Or(names.add(field+".name", &class.Name), class.normalize(field, &cars)); err != nil {
			return err
		}
	}
	return nil
}

func (c *Class) normalize(field string, cars *carPlan) error {
	if (c.Stock != nil) == (len(c.Cars) > 0) {
		return refuse(Invalid, field, "a class needs either stock or cars, and not both")
	}
	if c.Stock != nil {
		return checkRange(field+".stock", *c.Stock, 0, MaxStock)
	}
	c.Cars = slices.Clone(c.Cars)
	names := nameSet{}
	for i := range c.Cars {
		car, field := &c.Cars[i], fmt.Sprintf("%s.cars[%d]", field, i)
		if err := cmp.Or(names.add(field+".name", &car.Name), cars.add(field, car)); err != nil {
			return err
		}
	}
	return nil
}

// A carPlan numbers the rows of cars, so that classes which share a car never
// give two seats one name.
type carPlan struct {
	parts       map[string][]rowRange
	cars, seats int
}

// A rowRange includes both ends. Seats without rows count as row 0.
type rowRange struct {
	first, last int
	letters     letterSet // none, if the seats of a row are numbered
}

// clashes reports whether some seat of each has the same name. Classes with
// other letters, such as lower and upper berths, may share rows.
func (r rowRange) clashes(other rowRange) bool {
	return r.first <= other.last && other.first <= r.last && (r.letters&other.letters != 0 || r.letters|other.letters == 0)
}

func (p *carPlan) add(field string, car *Car) error {
	if err := checkRange(field+".seats", car.Seats, 1, MaxSeats); err != nil {
		return err
	}
	if p.cars, p.seats = p.cars+1, p.seats+car.Seats; p.cars > MaxCars || p.seats > MaxSeats {
		return refuse(Invalid, field, "a sale has at most %d cars and %d seats", MaxCars, MaxSeats)
	}
	car.Row = tidyRow(car.Row)
	rows, err := p.number(field, car)
	if err != nil {
		return err
	}
	for _, other := range p.parts[car.Name] {
		if rows.clashes(other) {
			return refuse(Invalid, field, "an earlier class has seats of the same names in car %q; give this one other letters in row, or another first_row", car.Name)
		}
	}
	p.parts[car.Name] = append(p.parts[car.Name], rows)
	return nil
}

func (p *carPlan) number(field string, car *Car) (rowRange, error) {
	if car.Row == "" {
		if car.FirstRow != 0 {
			return rowRange{}, refuse(Invalid, field+".first_row", "a car without row has no rows to number")
		}
		return rowRange{}, nil
	}
	row, err := parseRow(car.Row)
	if err != nil {
		return rowRange{}, refuse(Invalid, field+".row", "%v", err)
	}
	if car.FirstRow == 0 {
		car.FirstRow = 1
		for _, other := range p.parts[car.Name] {
			car.FirstRow = max(car.FirstRow, other.last+1)
		}
	}
	letters, _ := parseLetters(row.letters) // parseRow has checked them
	rows := rowRange{car.FirstRow, car.FirstRow + (car.Seats-1)/row.width, letters}
	return rows, checkRange(field+".first_row", car.FirstRow, 1, MaxSeats)
}

// A nameSet tidies names, and refuses those that differ only in letter case.
type nameSet map[string]bool

func (s nameSet) add(field string, name *string) error {
	if *name = tidy(*name); *name == "" {
		return refuse(Invalid, field, "a name is required")
	}
	folded := strings.ToLower(*name)
	if s[folded] {
		return refuse(Invalid, field, "%.80q is listed twice", *name)
	}
	s[folded] = true
	return checkText(field, *name)
}

// tidy makes names that look the same be the same.
func tidy(name string) string {
	return strings.Join(strings.Fields(norm.NFC.String(name)), " ")
}

// tidyRow keeps a space within a bench, for parseRow to refuse: it may stand for an aisle.
func tidyRow(pattern string) string {
	benches := strings.Split(strings.ToUpper(norm.NFKC.String(pattern)), "|")
	for i, bench := range benches {
		benches[i] = strings.TrimSpace(bench)
	}
	return strings.Join(benches, "|")
}

// squeeze drops the spaces from a short code, and narrows full-width letters.
func squeeze(code string) string {
	return strings.Join(strings.Fields(norm.NFKC.String(code)), "")
}

func checkText(field, text string) error {
	if len(text) > MaxText {
		return refuse(Invalid, field, "at most %d bytes are allowed; this has %d", MaxText, len(text))
	}
	if strings.ContainsFunc(text, func(r rune) bool { return unicode.IsControl(r) || r == utf8.RuneError }) {
		return refuse(Invalid, field, "must be UTF-8 text without control characters")
	}
	return nil
}

func checkRange(field string, value, lowest, highest int) error {
	if value < lowest || value > highest {
		return refuse(Invalid, field, "must be from %d to %d, not %d", lowest, highest, value)
	}
	return nil
}
