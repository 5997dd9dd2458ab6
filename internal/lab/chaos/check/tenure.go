package check

import (
	"cmp"
	"iter"
	"slices"
	"strings"
	"time"

	"github.com/ticketlock/ticketlock/internal/lab/chaos/history"
)

// A tenure is a stretch of time during which someone certainly had a share of
// something: a lock, or a seat on one leg.
type tenure struct {
	owner            string
	weight, capacity int64
	from, until      history.Time
}

// A crowd is tenures that share a moment, and weigh more than their capacity.
type crowd []tenure

// crowds yields the crowd that each arrival makes, if it makes one.
func crowds(tenures []tenure) iter.Seq[crowd] {
	slices.SortFunc(tenures, func(a, b tenure) int { return cmp.Compare(a.from, b.from) })
	return func(yield func(crowd) bool) {
		var present crowd
		for _, next := range tenures {
			if next.until < next.from {
				continue
			}
			present = append(slices.DeleteFunc(present, func(t tenure) bool { return t.until <= next.from }), next)
			if present.weight() > next.capacity && !yield(present) {
				return
			}
		}
	}
}

func (c crowd) weight() (sum int64) {
	for _, t := range c {
		sum += t.weight
	}
	return sum
}

func (c crowd) formed() history.Time { return c[len(c)-1].from }

// lasted is how long all of the crowd stayed.
func (c crowd) lasted() time.Duration {
	first := slices.MinFunc(c, func(a, b tenure) int { return cmp.Compare(a.until, b.until) })
	return first.until - c.formed()
}

func (c crowd) String() string {
	owners := make([]string, len(c))
	for i, t := range c {
		owners[i] = t.owner
	}
	return strings.Join(owners, " and ")
}
