package lockprom_test

import (
	"context"
	"fmt"
	"log"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/ticketlock/ticketlock/lock"
	"github.com/ticketlock/ticketlock/lock/lockprom"
	"github.com/ticketlock/ticketlock/lock/memory"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// scrape returns each series by its name and label values; a histogram gives its count and sum.
func scrape(registry prometheus.Gatherer) map[string]float64 {
	values := make(map[string]float64)
	for _, family := range must(registry.Gather()) {
		for _, m := range family.GetMetric() {
			series := family.GetName()
			for _, label := range m.GetLabel() {
				series += " " + label.GetValue()
			}
			if h := m.GetHistogram(); h != nil {
				values[series+" count"], values[series+" sum"] = float64(h.GetSampleCount()), h.GetSampleSum()
			} else {
				values[series] = m.GetGauge().GetValue() + m.GetCounter().GetValue()
			}
		}
	}
	return values
}

func traced(t *testing.T, backend *memory.Backend, groups ...string) (*lock.Client, *prometheus.Registry) {
	metrics, registry := lockprom.New(groups...), prometheus.NewPedanticRegistry()
	registry.MustRegister(metrics)
	locks := must(lock.New(t.Context(), backend, lock.WithTrace(metrics)))
	t.Cleanup(func() { _ = locks.Close() })
	return locks, registry
}

func expect(t *testing.T, registry prometheus.Gatherer, want map[string]float64) {
	t.Helper()
	got := scrape(registry)
	for series, value := range want {
		if have, found := got["ticketlock_"+series]; !found || have != value {
			t.Errorf("%s = %v (present: %v), want %v", series, have, found, value)
		}
	}
}

func TestWaitsHoldsAndLossesAreCounted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		backend := memory.New()
		locks, registry := traced(t, backend, "orders/")
		mutex := locks.Mutex("orders/1")
		first := must(mutex.Lock(t.Context()))
		next := make(chan *lock.Hold)
		go func() { next <- must(mutex.Lock(t.Context())) }()

		_, _ = mutex.TryLock(t.Context())
		_, _ = mutex.Lock(first.Context())
		brief, cancel := context.WithTimeout(t.Context(), 3*time.Second)
		defer cancel()
		_, _ = mutex.Lock(brief)
		expect(t, registry, map[string]float64{
			"waiting orders/": 1, "holding orders/": 1, "lost_total orders/": 0,
			"wait_seconds orders/ busy count": 1, "wait_seconds orders/ failed count": 1, "wait_seconds orders/ canceled sum": 3,
		})

		_ = first.Unlock()
		second := <-next
		time.Sleep(time.Second)
		backend.Lose("orders/1")
		_ = second.Unlock()
		expect(t, registry, map[string]float64{
			"waiting orders/": 0, "holding orders/": 0, "lost_total orders/": 1, "lost_total other": 0,
			"wait_seconds orders/ granted count": 2, "wait_seconds orders/ granted sum": 3,
			"hold_seconds orders/ count": 2, "hold_seconds orders/ sum": 4,
		})
	})
}

func TestNamesAddNoSeriesAndCountUnderTheLongestGroup(t *testing.T) {
	locks, registry := traced(t, memory.New(), "a/", "a/b/", "a/", "", "\xff")
	before := len(scrape(registry))
	for i := range 100 {
		for _, prefix := range []string{"a/", "a/b/", "a/b/c/", "z"} {
			must(locks.Mutex(fmt.Sprint(prefix, i)).Lock(t.Context()))
		}
	}
	expect(t, registry, map[string]float64{"holding a/": 100, "holding a/b/": 200, "holding other": 100})
	if after := len(scrape(registry)); after != before {
		t.Errorf("%d series grew to %d", before, after)
	}
}

func Example() {
	metrics := lockprom.New("orders/", "reports/")
	registry := prometheus.NewRegistry()
	registry.MustRegister(metrics)

	ctx := context.Background()
	locks, err := lock.New(ctx, memory.New(), lock.WithTrace(metrics))
	if err != nil {
		log.Fatal(err)
	}
	defer locks.Close()

	err = locks.Mutex("orders/42").Do(ctx, func(context.Context) error {
		fmt.Println("holding:", scrape(registry)["ticketlock_holding orders/"])
		return nil
	})
	fmt.Println("error:", err)
	// Output:
	// holding: 1
	// error: <nil>
}
