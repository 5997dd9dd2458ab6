package chaos

import (
	"cmp"
	"math/rand/v2"
	"slices"

	"github.com/ticketlock/ticketlock/internal/lab/chaos/faults"
	"github.com/ticketlock/ticketlock/internal/lab/choose"
)

// A deck deals every fault once before it deals any again, so that a short
// episode tries as many kinds as it can.
type deck struct{ all, left []faults.Fault }

func (e *episode) newDeck() (*deck, error) {
	all := e.stage.Faults()
	if e.finale != nil {
		all = slices.DeleteFunc(all, func(f faults.Fault) bool { return f.Layer == faults.Servers })
	}
	chosen, err := choose.Named("fault", all, e.Faults, func(f faults.Fault) string { return f.Kind })
	return &deck{all: chosen}, err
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
