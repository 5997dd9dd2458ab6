package main

import (
	"context"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ticketlock/ticketlock/lock"
	"github.com/ticketlock/ticketlock/lock/memory"
)

// Three schedulers start 100 ms apart. The first stops after two ticks, and the others after five.
func TestFiveTicksRunFiveTimes(t *testing.T) {
	for name, elect := range map[string]bool{"locker": false, "elector": true} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				server := memory.New()
				var runs atomic.Int64
				var schedulers sync.WaitGroup
				for _, life := range []time.Duration{2500 * time.Millisecond, 5500 * time.Millisecond, 5300 * time.Millisecond} {
					locks, err := lock.New(t.Context(), server)
					if err != nil {
						t.Fatal(err)
					}
					schedulers.Go(func() {
						defer locks.Close()
						ctx, cancel := context.WithTimeout(t.Context(), life)
						defer cancel()
						if err := schedule(ctx, locks, time.Second, elect, func() { runs.Add(1) }); err != nil {
							t.Error(err)
						}
					})
					time.Sleep(100 * time.Millisecond)
				}
				if schedulers.Wait(); runs.Load() != 5 {
					t.Errorf("5 ticks had %d runs", runs.Load())
				}
			})
		})
	}
}
