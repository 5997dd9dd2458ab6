package audit

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"time"
)

// These bound the memory that a forged definition can claim.
const (
	maxStops = 128
	maxSeats = 1 << 24
)

// A definition has every member that the format allows, so that one with a rule
// that the audit does not know is not called clean.
type definition struct {
	Title        string      `json:"title"`
	Stops        []stop      `json:"stops"`
	Classes      []classSpec `json:"classes"`
	Hold         string      `json:"hold"`
	Extension    string      `json:"extension"`
	MaxPerOrder  int64       `json:"max_per_order"`
	MaxPerBuyer  int64       `json:"max_per_buyer"`
	OpensAt      time.Time   `json:"opens_at"`
	ClosesAt     time.Time   `json:"closes_at"`
	Train        string      `json:"train"`
	Date         string      `json:"date"`
	TimeZone     string      `json:"time_zone"`
	Cutoff       string      `json:"cutoff"`
	Opens        *opening    `json:"opens"`
	Quotas       []quotaSpec `json:"quotas"`
	WaitersFirst bool        `json:"waiters_first"`

	text string
	times
}

type opening struct {
	DaysBefore int    `json:"days_before"`
	At         string `json:"at"`
}

type stop struct {
	Name      string `json:"name"`
	Arrive    string `json:"arrive"`
	Depart    string `json:"depart"`
	NoPickup  bool   `json:"no_pickup"`
	NoDropOff bool   `json:"no_drop_off"`
}

type classSpec struct {
	Name  string `json:"name"`
	Stock int64  `json:"stock"`
	Cars  []car  `json:"cars"`
}

type car struct {
	Name     string `json:"name"`
	Seats    uint32 `json:"seats"`
	Row      string `json:"row"`
	FirstRow int    `json:"first_row"`
}

func parseDefinition(text []byte) (*definition, error) {
	d, decoder := &definition{text: string(text)}, json.NewDecoder(bytes.NewReader(text))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(d); err != nil {
		return nil, err
	}
	var seats int64
	for _, c := range d.Classes {
		seats += c.seats()
	}
	if len(d.Stops) > maxStops || seats > maxSeats {
		return nil, fmt.Errorf("%d stops and %d seats are more than any sale has", len(d.Stops), seats)
	}
	return d, d.readTimes()
}

func (d *definition) legs() int64 { return int64(max(len(d.Stops)-1, 1)) }

func (c classSpec) seats() (n int64) {
	for _, car := range c.Cars {
		n += int64(car.Seats)
	}
	return n
}

// keeps reports whether every stop, class, car and seat of old means the same in d.
func (d *definition) keeps(old *definition) bool {
	if old == nil || !slices.EqualFunc(d.Stops, old.Stops, func(a, b stop) bool { return a.Name == b.Name }) || len(d.Classes) < len(old.Classes) {
		return false
	}
	return slices.EqualFunc(d.Classes[:len(old.Classes)], old.Classes, func(c, was classSpec) bool {
		n := len(was.Cars)
		return c.Name == was.Name && (len(c.Cars) == 0) == (n == 0) && len(c.Cars) >= n && slices.Equal(c.Cars[:n], was.Cars)
	})
}

func (s *sale) define(p *payload) {
	if number := p.uint(); number != s.number {
		s.find(RepeatedNumber, "the ledger of sale number %d gives its orders the sale number %d", s.number, number)
	}
	d, err := parseDefinition(p.string())
	if err != nil {
		p.fail("its definition is unusable: %w", err)
		return
	}
	if !d.keeps(s.terms) {
		if len(s.orders) > 0 {
			s.find(IllegalChange, "the definition changes stops, classes or cars after the first order")
			return
		}
		s.classes = nil
	}
	s.terms = d
	for i, spec := range d.Classes {
		if i == len(s.classes) {
			s.classes = append(s.classes, newClass(spec.Name, d.legs()))
		}
		s.resize(s.classes[i], spec)
	}
	s.setQuotas()
}
