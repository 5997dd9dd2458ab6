package console

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/ticketlock/ticketlock/internal/ticketd/sale"
)

// A span is a stretch of time that the chart can show, with a bar for each step.
type span struct {
	Name, Per string
	Bars      int
	step      time.Duration
}

// A chart shows the rate of orders. It is counted from the sale's own orders, so
// it includes those of every replica, and needs no history of its own.
type chart struct {
	span
	Spans       []span
	Path        string // of the bars, in a box Bars wide and 100 high
	Total, Peak int    // orders in the whole span, and in its busiest step
}

func newChart(s *sale.Sale, now time.Time, spanName string) chart {
	c := chart{Spans: []span{{"minute", "second", 60, time.Second}, {"hour", "minute", 60, time.Minute}, {"day", "hour", 24, time.Hour}}}
	c.span = c.Spans[max(slices.IndexFunc(c.Spans, func(s span) bool { return s.Name == spanName }), 0)]

	counts := make([]int, c.Bars)
	for i := range counts {
		end := now.Truncate(c.step).Add(time.Duration(i+2-c.Bars) * c.step)
		counts[i] = s.PlacedBefore(end) - s.PlacedBefore(end.Add(-c.step))
		c.Total, c.Peak = c.Total+counts[i], max(c.Peak, counts[i])
	}

	var path strings.Builder
	for i, n := range counts {
		if n > 0 {
			fmt.Fprintf(&path, "M%d.5 100v-%d", i, cmp.Or(100*n/c.Peak, 1))
		}
	}
	c.Path = path.String()
	return c
}
