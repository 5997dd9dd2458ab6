package timetable

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/ticketlock/ticketlock/internal/ticketd/sale"
)

// maxRetiming is how far one of several like trains may move, and be taken for the same train.
const maxRetiming = time.Hour

// A service is the trains of one date that have the same public name.
type service struct{ train, date string }

func serviceOf(d *sale.Definition) service { return service{d.Train, d.Date} }

// A run is a train of either edition of a feed: a sale on the server, or one that is wanted.
type run struct {
	name string
	*sale.Definition
	leaves time.Time
	pair   *run // the same train in the other edition
}

func newRun(name string, d *sale.Definition) *run {
	return &run{name: name, Definition: d, leaves: d.Departure()}
}

// pairRuns finds each train of one service in its earlier edition. A name tells
// only when a train left at the time that its sale was made, so names come last.
func pairRuns(old, wanted []*run) {
	for _, runs := range [][]*run{old, wanted} {
		slices.SortFunc(runs, func(a, b *run) int { return cmp.Or(a.leaves.Compare(b.leaves), strings.Compare(a.name, b.name)) })
	}
	oldByStops := groupBy(old, (*run).stopNames)
	for stops, like := range groupBy(wanted, (*run).stopNames) {
		if was := oldByStops[stops]; len(was) == 1 && len(like) == 1 {
			was[0].pair, like[0].pair = like[0], was[0]
		} else {
			align(was, like)
		}
	}
	align(unpaired(old), unpaired(wanted)) // those whose stops have changed
	oldByName := groupBy(unpaired(old), func(r *run) string { return r.name })
	for _, w := range unpaired(wanted) {
		if was := oldByName[w.name]; was != nil && (len(old)+len(wanted) == 2 || sameWay(was[0].Definition, w.Definition)) {
			was[0].pair, w.pair = w, was[0]
		}
	}
}

// align pairs runs, which are by departure, so that none overtakes another and
// they move as little as can be in all. One without a pair counts as maxRetiming.
func align(old, wanted []*run) {
	// cost[i][j] is the least for old[i:] and wanted[j:].
	cost := make([][]time.Duration, len(old)+1)
	for i := len(old); i >= 0; i-- {
		cost[i] = make([]time.Duration, len(wanted)+1)
		for j := len(wanted); j >= 0; j-- {
			if i == len(old) || j == len(wanted) {
				cost[i][j] = time.Duration(len(old)-i+len(wanted)-j) * maxRetiming
			} else {
				cost[i][j] = min(cost[i+1][j]+maxRetiming, cost[i][j+1]+maxRetiming, cost[i+1][j+1]+shift(old[i], wanted[j]))
			}
		}
	}
	for i, j := 0, 0; i < len(old) && j < len(wanted); {
		switch cost[i][j] {
		case cost[i+1][j+1] + shift(old[i], wanted[j]):
			old[i].pair, wanted[j].pair = wanted[j], old[i]
			i, j = i+1, j+1
		case cost[i+1][j] + maxRetiming:
			i++
		default:
			j++
		}
	}
}

// shift is what it costs to pair two runs. Names only break ties.
func shift(old, wanted *run) time.Duration {
	apart := old.leaves.Sub(wanted.leaves).Abs()
	switch {
	case apart > maxRetiming || !sameWay(old.Definition, wanted.Definition):
		return 3 * maxRetiming // more than leaving both without a pair
	case old.name != wanted.name:
		return apart + 1
	}
	return apart
}

// sameWay reports whether some journey can be made on both trains.
func sameWay(a, b *sale.Definition) bool {
	earliest := len(b.Stops) // of b's stops that a has called at so far
	for _, stop := range a.Stops {
		for i, other := range b.Stops {
			if other.Name == stop.Name && i > earliest {
				return true
			}
		}
		if i := slices.IndexFunc(b.Stops[:earliest], func(other sale.Stop) bool { return other.Name == stop.Name }); i >= 0 {
			earliest = i
		}
	}
	return false
}

// mayBecome reports whether a train that was dropped and one that is new could be
// one train, which has been moved far, rerouted or renumbered.
func mayBecome(old, wanted *sale.Definition) bool {
	if old.Train == wanted.Train {
		return sameWay(old, wanted)
	}
	return old.Stops[0].Name == wanted.Stops[0].Name && sameWay(old, wanted) && old.Departure().Sub(wanted.Departure()).Abs() <= maxRetiming
}

func (r *run) stopNames() string {
	var names strings.Builder
	for _, stop := range r.Stops {
		names.WriteString(stop.Name + "\n")
	}
	return names.String()
}

func unpaired(runs []*run) []*run {
	return slices.DeleteFunc(slices.Clone(runs), func(r *run) bool { return r.pair != nil })
}

func groupBy[T any, K comparable](items []T, key func(T) K) map[K][]T {
	groups := map[K][]T{}
	for _, item := range items {
		groups[key(item)] = append(groups[key(item)], item)
	}
	return groups
}
