package metrics_test

import (
	"testing"
	"time"

	"github.com/ticketlock/ticketlock/internal/ticketd/metrics"
	"github.com/ticketlock/ticketlock/internal/ticketd/office"
	"github.com/ticketlock/ticketlock/internal/ticketd/sale"
)

// observations are all that the selling path asks of the metrics.
func observations() map[string]func() {
	var (
		m        office.Observer = metrics.New()
		purchase                 = new(sale.Purchase)
		held                     = sale.Outcome{Changed: true, Order: sale.Order{State: sale.Held}}
		soldOut  error           = sale.Refusal{Code: sale.SoldOut}
	)
	return map[string]func(){
		"held":     func() { m.Answered(purchase, held, nil) },
		"sold out": func() { m.Answered(purchase, sale.Outcome{}, soldOut) },
		"batch":    func() { m.Appended(100, time.Millisecond, nil) },
	}
}

func TestObservingAllocatesNothing(t *testing.T) {
	for name, observe := range observations() {
		if n := testing.AllocsPerRun(100, observe); n > 0 {
			t.Errorf("%s: %v allocations", name, n)
		}
	}
}

func BenchmarkObserve(b *testing.B) {
	for name, observe := range observations() {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				observe()
			}
		})
	}
}
