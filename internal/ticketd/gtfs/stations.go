package gtfs

import (
	"math"
	"slices"
	"strings"
)

const (
	stopsFile = "stops.txt"
	// stationRadius is how near stops of one name must be to count as one station, in kilometres.
	stationRadius = 3.0
	// maxNamesakes bounds the work of telling stations of one name apart.
	maxNamesakes = 1000
)

// A stop is a row of stops.txt: a station, or a platform or other part of one.
type stop struct {
	id, name, parentID  string
	line                int
	latitude, longitude float64 // NaN if unknown

	top    *stop // the stop that contains it and has no parent, or itself
	called bool  // a train calls at it, or at a part of it
}

func (r *reader) readStops() error {
	var all []*stop
	err := r.folder.read(stopsFile, []string{"stop_id", "stop_name"}, func(row *row) {
		s := &stop{
			id: row.required("stop_id"), name: strings.Join(strings.Fields(row.text("stop_name")), " "), parentID: row.text("parent_station"),
			line: row.line, latitude: row.measure("stop_lat"), longitude: row.measure("stop_lon"),
		}
		define(row, r.stops, "stop_id", s)
		all = append(all, s)
	})
	for _, s := range all {
		if err == nil {
			err = r.findTop(s)
		}
	}
	return err
}

// findTop climbs at most from a boarding area to its platform, and on to the station.
func (r *reader) findTop(s *stop) error {
	s.top = s
	for depth := 0; s.top.parentID != ""; depth++ {
		parent := r.stops[s.top.parentID]
		if parent == nil {
			return faultAt(stopsFile, s.top.line, "parent_station %.80q is not in %s", s.top.parentID, stopsFile)
		}
		if s.top = parent; depth == 2 {
			return faultAt(stopsFile, s.line, "its parent_station leads to no station within two steps")
		}
	}
	return nil
}

// nameStations gives each station that trains call at a name of its own. Many
// feeds list platforms without a parent, so stops that have one name and lie
// close together are one station. Those far apart get their id in the name, or
// a search for one town would find the trains of another.
func (r *reader) nameStations() error {
	var tops []*stop
	for _, s := range r.stops {
		if s.called {
			tops = append(tops, s)
		}
	}
	slices.SortFunc(tops, func(a, b *stop) int { return strings.Compare(a.id, b.id) })
	stations := map[string][]*stop{} // by name in lower case; each is the first of its stops
	first := map[*stop]*stop{}
	for _, s := range tops {
		key := strings.ToLower(s.name)
		switch i := slices.IndexFunc(stations[key], s.isNear); {
		case key == "":
			return faultAt(stopsFile, s.line, "stop_name is empty")
		case i >= 0:
			first[s] = stations[key][i]
		case len(stations[key]) == maxNamesakes:
			return faultAt(stopsFile, s.line, "over %d stations are named %.80q", maxNamesakes, s.name)
		default:
			first[s], stations[key] = s, append(stations[key], s)
		}
	}
	for _, namesakes := range stations {
		for _, s := range namesakes {
			if len(namesakes) > 1 {
				s.name += " (" + s.id + ")"
			}
		}
	}
	for s, station := range first {
		s.name = station.name
	}
	return nil
}

// isNear is also true if either place is unknown.
func (s *stop) isNear(other *stop) bool {
	const kilometresPerDegree = 111.2
	north, east := s.latitude-other.latitude, (s.longitude-other.longitude)*math.Cos(s.latitude*math.Pi/180)
	distance := math.Hypot(north, east) * kilometresPerDegree
	return math.IsNaN(distance) || distance <= stationRadius
}
