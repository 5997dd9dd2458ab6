package soak

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"time"

	"github.com/ticketlock/ticketlock/internal/lab/report"
	"github.com/ticketlock/ticketlock/internal/lab/rig"
)

// A sample is the state of the servers at one moment.
type sample struct {
	orders, watches                    int
	loaded, goroutines, heap, resident [replicas]int // memory is in MB
}

const heading = "  time       orders  sales loaded      goroutines           heap MB       resident MB  watches"

func (s sample) print(w io.Writer, at time.Duration) {
	fmt.Fprintf(w, "%4.0f s  %11s    %2d  %4d  %4d  %4d  %7d\n",
		at.Seconds(), report.Number(s.orders), s.loaded, s.goroutines, s.heap, s.resident, s.watches)
}

func (s *soak) sample(ctx context.Context) (next sample, err error) {
	for i, replica := range s.Replicas {
		page, err := replica.Do(ctx, rig.Request{Method: http.MethodGet, Path: "/metrics"})
		if err != nil {
			return next, err
		}
		read := func(series string) int {
			match := regexp.MustCompile(`\n` + regexp.QuoteMeta(series) + ` (\S+)`).FindSubmatch(page.Body)
			if match == nil {
				err = fmt.Errorf("/metrics lacks %s: %s", series, page)
				return 0
			}
			value, malformed := strconv.ParseFloat(string(match[1]), 64)
			err = errors.Join(err, malformed)
			return int(value)
		}
		next.orders += read(`ticketd_orders_total{outcome="held"}`)
		next.loaded[i], next.goroutines[i] = read("ticketd_sales_loaded"), read("go_goroutines")
		next.heap[i], next.resident[i] = read("go_memstats_heap_inuse_bytes")/1e6, read("process_resident_memory_bytes")/1e6
		if err != nil {
			return next, err
		}
	}
	watches, err := s.ZooKeeper.Servers[0].Metric(ctx, "zk_watch_count")
	next.watches = int(watches)
	return next, err
}

// A gauge is something that must stay flat. Its slack is what it moves by with
// the requests in flight.
type gauge struct {
	name  string
	slack int
	read  func(sample) int
}

func gauges() []gauge {
	all := []gauge{{"ZooKeeper's watches", replicas, func(s sample) int { return s.watches }}}
	for i := range replicas {
		replica := fmt.Sprint("replica ", i+1)
		all = append(all,
			gauge{replica + ", sales loaded", 1, func(s sample) int { return s.loaded[i] }},
			gauge{replica + ", goroutines", 10, func(s sample) int { return s.goroutines[i] }},
			gauge{replica + ", heap MB", 10, func(s sample) int { return s.heap[i] }},
			gauge{replica + ", resident MB", 10, func(s sample) int { return s.resident[i] }},
		)
	}
	return all
}

func (g gauge) median(history []sample) int {
	var values []int
	for _, s := range history {
		values = append(values, g.read(s))
	}
	slices.Sort(values)
	return values[len(values)/2]
}

// judge compares the last quarter with the second; the first is warm-up. What
// grows with the orders more than doubles between them, and a rise of a quarter
// is allowed. Medians hide the sawtooth of collection and of sales leaving memory.
func judge(w io.Writer, history []sample, ordersPerSale int) error {
	quarter := len(history) / 4
	early, late := history[quarter:2*quarter], history[3*quarter:]
	var errs []error
	fmt.Fprintf(w, "\n%-24s %14s %12s %6s\n", "Medians", "second quarter", "last quarter", "limit")
	for _, g := range gauges() {
		before, after := g.median(early), g.median(late)
		limit := before + before/4 + g.slack
		fmt.Fprintf(w, "%-24s %14d %12d %6d\n", g.name, before, after, limit)
		if after > limit {
			errs = append(errs, fmt.Errorf("%s grew from %d to %d", g.name, before, after))
		}
	}
	sold := gauge{read: func(s sample) int { return s.orders }}
	if before, after := sold.median(early), sold.median(late); before < 2*ordersPerSale || after < before*7/4 {
		errs = append(errs, fmt.Errorf("too few orders to show growth: %d by the second quarter, which needs two sales' worth, and %d by the last, which needs 1.75 times as many", before, after))
	}
	return errors.Join(errs...)
}
