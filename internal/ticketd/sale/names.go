package sale

import (
	"slices"
	"strconv"
	"strings"
)

// This file turns the names in a request into indexes, and back.

func (d *Definition) legs() int      { return max(len(d.Stops)-1, 1) }
func (d *Definition) whole() journey { return journey{0, uint8(d.legs())} }

// class finds a class by name. The name may be empty if there is only one.
func (d *Definition) class(name string) (uint16, error) {
	if name == "" && len(d.Classes) == 1 {
		return 0, nil
	}
	if i := slices.IndexFunc(d.Classes, func(c Class) bool { return c.Name == name }); i >= 0 {
		return uint16(i), nil
	}
	names := make([]string, len(d.Classes))
	for i, class := range d.Classes {
		names[i] = class.Name
	}
	if name == "" {
		return 0, refuse(Invalid, "class", "name one of: %.400s", strings.Join(names, ", "))
	}
	return 0, refuse(UnknownClass, "class", "%.80q is not one of: %.400s", name, strings.Join(names, ", "))
}

// journey is a stretch that a traveller may board and leave.
func (d *Definition) journey(from, to string) (journey, error) { return d.between(from, to, true) }

// stretch finds the legs between two stops. An empty name is that end of the
// line. Where the line calls twice at a station, it is the stretch that ends
// first, begun as late as possible; "NAME#2" means the second call only.
func (d *Definition) stretch(from, to string) (journey, error) { return d.between(from, to, false) }

func (d *Definition) between(from, to string, travelled bool) (journey, error) {
	if len(d.Stops) == 0 && from == "" && to == "" {
		return d.whole(), nil
	}
	origin, err := d.station("from", from, 0)
	if err != nil {
		return journey{}, err
	}
	destination, err := d.station("to", to, d.legs())
	if err != nil {
		return journey{}, err
	}
	boarded := -1
	for i := range d.Stops {
		stop := &d.Stops[i]
		if boarded >= 0 && (!travelled || !stop.NoDropOff) && destination.has(i, stop) {
			return journey{uint8(boarded), uint8(i)}, nil
		}
		if (!travelled || !stop.NoPickup) && origin.has(i, stop) {
			boarded = i
		}
	}
	switch {
	case boarded < 0:
		return journey{}, refuse(Invalid, "from", "the train takes nobody on at %s", origin.name)
	case to == "" && boarded == d.legs():
		return journey{}, refuse(Invalid, "from", "%s is the last stop", origin.name)
	case travelled && d.Stops[destination.first].NoDropOff:
		return journey{}, refuse(Invalid, "to", "the train lets nobody off at %s", destination.name)
	}
	return journey{}, refuse(Invalid, "to", "%s does not come after %s", destination.name, origin.name)
}

// A station is the stops that a name in a request may mean.
type station struct {
	name  string
	first int  // the index of the first of them
	only  bool // and there are no others
}

func (s station) has(i int, stop *Stop) bool {
	return i == s.first || i > s.first && !s.only && stop.Name == s.name
}

func (d *Definition) station(field, name string, fallback int) (station, error) {
	if name == "" && len(d.Stops) > 0 {
		return station{d.Stops[fallback].Name, fallback, true}, nil
	}
	if i := slices.IndexFunc(d.Stops, func(s Stop) bool { return s.Name == name }); i >= 0 || name == "" {
		return station{name, i, false}, nil
	}
	for i, stop := range d.Stops {
		if strings.HasPrefix(name, stop.Name) && name == d.callName(uint8(i)) {
			return station{stop.Name, i, true}, nil
		}
	}
	return station{}, refuse(UnknownStop, field, "the sale has no stop %.80q", name)
}

// callName names one stop exactly, as in "Loop#2".
func (d *Definition) callName(stop uint8) string {
	name, call := d.Stops[stop].Name, 1
	for _, earlier := range d.Stops[:stop] {
		if earlier.Name == name {
			call++
		}
	}
	return name + "#" + strconv.Itoa(call)
}

// stationNames returns the names of a journey's ends, as a ticket shows them.
func (d *Definition) stationNames(j journey) (from, to string) {
	if len(d.Stops) == 0 {
		return "", ""
	}
	return d.Stops[j.from].Name, d.Stops[j.to].Name
}

// JourneyNames returns the from and to that mean exactly the journey between two
// stops, given by index. They are the stations' names wherever those suffice.
func (d *Definition) JourneyNames(first, last int) (from, to string) {
	j := journey{uint8(first), uint8(last)}
	from, to = d.stationNames(j)
	if found, err := d.journey(from, to); err == nil && found == j {
		return from, to
	}
	return d.callName(j.from), d.callName(j.to)
}

// onLeg says where a leg is, for a refusal. It is empty in a sale without stops.
func (d *Definition) onLeg(leg journey) string {
	from, to := d.stationNames(leg)
	if from == "" {
		return ""
	}
	return " from " + from + " to " + to
}
