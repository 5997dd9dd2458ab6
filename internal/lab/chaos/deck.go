package chaos

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/ticketlock/ticketlock/internal/lab/chaos/faults"
)

// A deck deals every fault once before it deals any again, so that a short
// episode tries as many kinds as it can.
type deck struct{ all, left []faults.Fault }

func (e *episode) newDeck() (*deck, error) {
	all := e.stage.Faults()
	if e.finale != nil {
		all = slices.DeleteFunc(all, func(f faults.Fault) bool { return f.Layer == faults.Servers })
	}
	var kinds []string
	for _, f := range all {
		kinds = append(kinds, f.Kind)
	}
	for _, kind := range e.Faults {
		if !slices.Contains(kinds, kind) {
			return nil, fmt.Errorf("it has no fault %q: choose from %s", kind, strings.Join(kinds, ", "))
		}
	}
	if len(e.Faults) > 0 {
		all = slices.DeleteFunc(all, func(f faults.Fault) bool { return !slices.Contains(e.Faults, f.Kind) })
	}
	return &deck{all: all}, nil
}

// draw returns the next fault, and those that follow it as long as each is of
// another layer, in the order of healing.
func (d *deck) draw(random *rand.Rand) (hand []faults.Fault) {
	if len(d.left) == 0 {
		d.left = slices.Clone(d.all)
		random.Shuffle(len(d.left), func(i, j int) { d.left[i], d.left[j] = d.left[j], d.left[i] })
	}
	for len(d.left) > 0 && !slices.ContainsFunc(hand, func(f faults.Fault) bool { return f.Layer == d.left[0].Layer }) {
		hand, d.left = append(hand, d.left[0]), d.left[1:]
	}
	slices.SortFunc(hand, func(a, b faults.Fault) int { return cmp.Compare(a.Layer, b.Layer) })
	return hand
}
