package index

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"golang.org/x/text/unicode/norm"

	"github.com/ticketlock/ticketlock/internal/ticketd/sale"
)

const maxSuggestions = 5

// A station is a name at which dated trains call.
type station struct {
	name, folded string
	lines        map[*line]struct{} // guarded by Index.mu
}

// fold drops what people do not mean as a difference: letter case, width and spacing.
func fold(text string) string {
	return strings.Join(strings.Fields(strings.ToLower(norm.NFKC.String(text))), " ")
}

func (x *Index) allStations() []*station {
	x.mu.RLock()
	defer x.mu.RUnlock()
	return slices.Collect(maps.Values(x.stations))
}

// Stations returns, in order, the names that begin with a prefix in any letter case.
func (x *Index) Stations(prefix string) []string {
	names, prefix := []string{}, fold(prefix)
	for _, s := range x.allStations() {
		if strings.HasPrefix(s.folded, prefix) {
			names = append(names, s.name)
		}
	}
	slices.Sort(names)
	return names
}

// Station returns the exact name of the station that a request's field means, or a
// sale.Refusal that suggests near names.
func (x *Index) Station(field, name string) (string, error) {
	x.mu.RLock()
	exact := x.stations[name]
	x.mu.RUnlock()
	if exact != nil {
		return exact.name, nil
	}
	folded, stations := fold(fmt.Sprintf("%.*s", sale.MaxText+1, name)), x.allStations()
	if same := slices.DeleteFunc(slices.Clone(stations), func(s *station) bool { return s.folded != folded }); len(same) == 1 {
		return same[0].name, nil
	}
	detail := fmt.Sprintf("no train calls at %.80q", name)
	if near := nearNames(stations, folded); len(near) > 0 {
		detail += "; did you mean " + strings.Join(near, ", ") + "?"
	}
	return "", sale.Refusal{Code: sale.UnknownStop, Field: field, Detail: detail}
}

// Today returns the date at a station, whose name must be exact. If its trains keep
// the times of different zones, that is the earliest of their dates.
func (x *Index) Today(station string, now time.Time) (date string) {
	x.mu.RLock()
	defer x.mu.RUnlock()
	if s := x.stations[station]; s != nil {
		for l := range s.lines {
			if day := now.In(l.zone).Format(time.DateOnly); date == "" || day < date {
				date = day
			}
		}
	}
	return date
}

// nearNames returns the names that contain the wanted one, are part of it, or begin
// with it but for a few letters. Those that take the fewest corrections come first.
func nearNames(stations []*station, wanted string) (names []string) {
	type candidate struct {
		name            string
		toPart, toWhole int
	}
	var near []candidate
	letters := []rune(wanted)
	for _, s := range stations {
		toPrefix, toWhole := distances(letters, []rune(s.folded))
		switch {
		case wanted != "" && strings.Contains(s.folded, wanted):
			near = append(near, candidate{s.name, 0, toWhole})
		case toPrefix <= (len(letters)+1)/3 || strings.Contains(wanted, s.folded):
			near = append(near, candidate{s.name, toPrefix, toWhole})
		}
	}
	slices.SortFunc(near, func(a, b candidate) int {
		return cmp.Or(cmp.Compare(a.toPart, b.toPart), cmp.Compare(a.toWhole, b.toWhole), cmp.Compare(a.name, b.name))
	})
	for _, c := range near[:min(len(near), maxSuggestions)] {
		names = append(names, c.name)
	}
	return names
}

// distances counts the letters to add, drop or replace so that typed begins name, and so that it is name.
func distances(typed, name []rune) (toPrefix, toWhole int) {
	row := make([]int, len(name)+1) // from what has been read of typed, to each prefix of name
	for j := range row {
		row[j] = j
	}
	for i, letter := range typed {
		diagonal := row[0]
		row[0] = i + 1
		for j, other := range name {
			if letter != other {
				diagonal++
			}
			diagonal, row[j+1] = row[j+1], min(diagonal, row[j]+1, row[j+1]+1)
		}
	}
	return slices.Min(row), row[len(name)]
}
