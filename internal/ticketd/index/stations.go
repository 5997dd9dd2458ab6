package index

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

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

// nearNames puts first the names that contain the wanted one or are part of it,
// and then those that differ from it, or whose beginning does, in a few letters.
func nearNames(stations []*station, wanted string) (names []string) {
	type candidate struct {
		name     string
		distance int
	}
	var near []candidate
	letters := []rune(wanted)
	for _, s := range stations {
		if wanted != "" && (strings.Contains(s.folded, wanted) || strings.Contains(wanted, s.folded)) {
			near = append(near, candidate{s.name, 0})
		} else if d := distanceToPrefix(letters, []rune(s.folded)); d <= (len(letters)+1)/3 {
			near = append(near, candidate{s.name, d})
		}
	}
	slices.SortFunc(near, func(a, b candidate) int {
		return cmp.Or(cmp.Compare(a.distance, b.distance), cmp.Compare(len(a.name), len(b.name)), cmp.Compare(a.name, b.name))
	})
	for _, c := range near[:min(len(near), maxSuggestions)] {
		names = append(names, c.name)
	}
	return names
}

// distanceToPrefix counts the letters to add, drop or replace so that typed begins name.
func distanceToPrefix(typed, name []rune) int {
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
	return slices.Min(row)
}
