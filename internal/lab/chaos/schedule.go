package chaos

import (
	"cmp"
	"math/rand/v2"
	"slices"

	"github.com/ticketlock/ticketlock/internal/lab/chaos/faults"
	"github.com/ticketlock/ticketlock/internal/lab/choose"
)

// A schedule gives every fault once before it gives any again, so that a short
// episode tries as many kinds as it can.
type schedule struct {
	all, left []faults.Fault
	endings   []faults.Fault
	owed      int // how many more faults it must give, however little time there is
}

func (e *episode) newSchedule() (*schedule, error) {
	all := slices.Concat(e.targets.Faults(), e.rushFaults(), e.clockFaults())
	if e.spareServers {
		all = slices.DeleteFunc(all, func(f faults.Fault) bool { return f.Layer == faults.Servers })
	}
	chosen, err := choose.Named("fault", append(all, e.endings...), e.Faults, func(f faults.Fault) string { return f.Kind })
	s := &schedule{owed: 1}
	for _, fault := range chosen {
		if slices.ContainsFunc(e.endings, func(ending faults.Fault) bool { return ending.Kind == fault.Kind }) {
			s.endings = append(s.endings, fault)
		} else {
			s.all = append(s.all, fault)
		}
	}
	if len(e.Faults) > 0 {
		s.owed = len(s.all)
	}
	return s, err
}

func (s *schedule) goesOn(timeIsUp bool) bool { return len(s.all) > 0 && (!timeIsUp || s.owed > 0) }

// next returns the next fault, and those that follow it as long as they can
// overlap, in the order of healing.
func (s *schedule) next(random *rand.Rand) (together []faults.Fault) {
	if len(s.left) == 0 {
		s.left = slices.Clone(s.all)
		random.Shuffle(len(s.left), func(i, j int) { s.left[i], s.left[j] = s.left[j], s.left[i] })
	}
	excludesNext := func(f faults.Fault) bool {
		next := s.left[0].Layer
		return f.Layer == next || f.Layer == faults.Alone || next == faults.Alone
	}
	for len(s.left) > 0 && !slices.ContainsFunc(together, excludesNext) {
		together, s.left = append(together, s.left[0]), s.left[1:]
	}
	s.owed -= len(together)
	slices.SortFunc(together, func(a, b faults.Fault) int { return cmp.Compare(a.Layer, b.Layer) })
	return together
}
