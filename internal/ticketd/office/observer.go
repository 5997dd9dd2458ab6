package office

import (
	"time"

	"github.com/ticketlock/ticketlock/internal/ticketd/sale"
)

// An Observer follows an office's work, for metrics. Its methods are called
// concurrently, and must be quick.
type Observer interface {
	// Answered is called with each result of [Office.Do].
	Answered(c sale.Command, out sale.Outcome, err error)
	// Appended is called after each attempt to commit a batch of commands.
	Appended(commands int, took time.Duration, err error)
}

type unobserved struct{}

func (unobserved) Answered(sale.Command, sale.Outcome, error) {}
func (unobserved) Appended(int, time.Duration, error)         {}

// A Load is the work that an office has in hand.
type Load struct {
	Sales  int // in memory
	Queued int // commands, over all sales
}

// Load counts the sales in memory, and the commands that await an answer.
func (o *Office) Load() Load {
	o.mu.RLock()
	defer o.mu.RUnlock()
	load := Load{Sales: len(o.desks)}
	for _, d := range o.desks {
		load.Queued += len(d.queued())
	}
	return load
}
