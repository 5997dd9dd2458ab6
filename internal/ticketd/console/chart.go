package console

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/ticketlock/ticketlock/internal/ticketd/sale"
)

const chartBars = 60

// A span is a stretch of time that the chart can show.
type span struct {
	Name, Per string
	step      time.Duration
}

// A chart shows the rate of orders. It is counted from the sale's own orders, so
// it includes those of every replica, and needs no history of its own.
type chart struct {
	span
	Spans      []span
	Path       string // of the bars, in a box 60 wide and 100 high
	Last, Peak int    // orders in the last whole step, and in the busiest
}

func newChart(s *sale.Sale, now time.Time, spanName string) chart {
	c := chart{Spans: []span{{"minute", "second", time.Second}, {"hour", "minute", time.Minute}, {"day", "24 minutes", 24 * time.Minute}}}
	c.span = c.Spans[max(slices.IndexFunc(c.Spans, func(s span) bool { return s.Name == spanName }), 0)]

	var counts [chartBars]int
	start := now.Truncate(c.step).Add(-(chartBars - 1) * c.step)
	for i := range counts {
		counts[i] = s.PlacedBefore(start.Add(c.step)) - s.PlacedBefore(start)
		start = start.Add(c.step)
	}
	c.Last, c.Peak = counts[chartBars-2], slices.Max(counts[:])

	var path strings.Builder
	for i, n := range counts {
		if n > 0 {
			fmt.Fprintf(&path, "M%d.5 100v-%d", i, cmp.Or(100*n/c.Peak, 1))
		}
	}
	c.Path = path.String()
	return c
}
