package console

import (
	"fmt"

	"github.com/ticketlock/ticketlock/internal/ticketd/sale"
)

// A gauge is a bar that shows how much of some stock is taken.
type gauge sale.Usage

func totalOf(usage []sale.Usage) (g gauge) {
	for _, u := range usage {
		g.Held, g.Sold, g.Blocked, g.Capacity = g.Held+u.Held, g.Sold+u.Sold, g.Blocked+u.Blocked, g.Capacity+u.Capacity
	}
	return g
}

// Percent is the share that is held, sold or blocked. It rounds down, so that 100
// means that nothing is left.
func (g gauge) Percent() int64 {
	if g.Capacity == 0 {
		return 100
	}
	return 100 * (g.Held + g.Sold + g.Blocked) / g.Capacity
}

// SoldEnd, HeldEnd and BlockedEnd say where the bar's colours end, out of 100.
func (g gauge) SoldEnd() string    { return g.share(g.Sold) }
func (g gauge) HeldEnd() string    { return g.share(g.Sold + g.Held) }
func (g gauge) BlockedEnd() string { return g.share(g.Sold + g.Held + g.Blocked) }

func (g gauge) share(n int64) string {
	return fmt.Sprintf("%.1f", 100*float64(n)/float64(max(g.Capacity, 1)))
}

// standing is the word on the badge of a sale or a journey.
func standing(status sale.Status, anyLeft bool) string {
	if status == sale.StatusOpen && !anyLeft {
		return "sold out"
	}
	return string(status)
}
