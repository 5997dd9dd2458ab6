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
