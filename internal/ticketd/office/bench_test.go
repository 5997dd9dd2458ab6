package office

import (
	"fmt"
	"math/rand/v2"
	"runtime"
	"testing"
	"time"

	"github.com/ticketlock/ticketlock/internal/ticketd/sale"
)

// BenchmarkLoadBesideAnotherSale loads a million orders from SQLite, and
// meanwhile buys from a small sale.
func BenchmarkLoadBesideAnotherSale(b *testing.B) {
	s := newScene(b, 1, counted(sale.MaxStock))
	for round := range 200 {
		s.race(5000, func(i int) sale.Command {
			id := fmt.Sprint("customer-", round, "-", i)
			return &sale.Purchase{Buyer: id, Key: id}
		})
	}
	_, err := s.offices[0].Define(b.Context(), "small", counted(sale.MaxStock))
	check(b, err)
	s.offices[0].dropAll()
	var worst time.Duration
	for b.Loop() {
		o := s.start(Options{})
		for loading := s.later(b.Context(), o, sale.ExpireDue{}); len(loading) == 0; {
			began := time.Now()
			_, err := o.Do(b.Context(), "small", &sale.Purchase{})
			check(b, err)
			worst = max(worst, time.Since(began))
		}
		o.dropAll()
	}
	b.ReportMetric(worst.Seconds()*1e3, "worst-ms-beside")
}

// BenchmarkIdleSales leaves 10,000 sales alone for a second. The polls of the
// log and of deadlines, each one query for them all, are not counted.
func BenchmarkIdleSales(b *testing.B) {
	const sales = 10_000
	s := newScene(b, 1, counted(1))
	o, before := s.offices[0], liveBytes()
	for i := range sales {
		_, err := o.Define(b.Context(), fmt.Sprint("sale-", i), counted(1000))
		check(b, err)
	}
	loaded := liveBytes()
	o.dropAll()
	idle, calls := liveBytes(), s.store.calls()
	for b.Loop() {
		time.Sleep(time.Second)
	}
	b.ReportMetric((loaded-before)/sales, "B/loaded-sale")
	b.ReportMetric((idle-before)/sales, "B/idle-sale")
	b.ReportMetric(float64(s.store.calls()-calls), "reads+appends")
}

func liveBytes() float64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc)
}

// BenchmarkOrdersOverManySales spreads 96 buyers over three replicas and 2,000
// sales, and counts the calls that an order takes.
func BenchmarkOrdersOverManySales(b *testing.B) {
	s := newScene(b, 1, counted(1))
	names := s.defineMany(s.offices[0], 2000)
	var granted lockCount
	offices := []*Office{s.startCountingLocks(&granted), s.startCountingLocks(&granted), s.startCountingLocks(&granted)}
	s.offices[0].Close()
	for _, o := range offices {
		for _, name := range names {
			check(b, o.View(b.Context(), name, func(*sale.Sale) {}))
		}
	}
	commits, reads := s.store.commits.Load(), s.store.reads.Load()
	b.SetParallelism(max(1, 96/runtime.GOMAXPROCS(0)))
	b.ResetTimer()
	b.RunParallel(func(pb *testing.PB) {
		for pb.Next() {
			if _, err := offices[rand.N(len(offices))].Do(b.Context(), names[rand.N(len(names))], &sale.Purchase{}); err != nil {
				b.Error(err)
			}
		}
	})
	b.ReportMetric(float64(s.store.commits.Load()-commits)/float64(b.N), "writes/op")
	b.ReportMetric(float64(s.store.reads.Load()-reads)/float64(b.N), "reads/op")
	b.ReportMetric(float64(granted.Load())/float64(b.N), "locks/op")
}
