package check

import (
	"cmp"
	"iter"
	"slices"
	"strings"
	"time"

	"github.com/ticketlock/ticketlock/internal/lab/chaos/history"
)

// An interval is a stretch of time during which someone certainly had a share of
// something: a lock, or a seat on one leg.
type interval struct {
	owner            string
	weight, capacity int64
	from, until      history.Time
}

// An overlap is intervals that share a moment, and weigh more than their capacity.
type overlap []interval

// overlaps yields the overlap that each arrival makes, if it makes one.
func overlaps(intervals []interval) iter.Seq[overlap] {
	slices.SortFunc(intervals, func(a, b interval) int { return cmp.Compare(a.from, b.from) })
	return func(yield func(overlap) bool) {
		var present overlap
		for _, next := range intervals {
			if next.until < next.from {
				continue
			}
			present = append(slices.DeleteFunc(present, func(t interval) bool { return t.until <= next.from }), next)
			if present.weight() > next.capacity && !yield(present) {
				return
			}
		}
	}
}

func (c overlap) weight() (sum int64) {
	for _, t := range c {
		sum += t.weight
	}
	return sum
}

func (c overlap) formed() history.Time { return c[len(c)-1].from }

// lasted is how long all of the overlap stayed.
func (c overlap) lasted() time.Duration {
	first := slices.MinFunc(c, func(a, b interval) int { return cmp.Compare(a.until, b.until) })
	return first.until - c.formed()
}

func (c overlap) String() string {
	owners := make([]string, len(c))
	for i, t := range c {
		owners[i] = t.owner
	}
	return strings.Join(owners, " and ")
}
