// Package lockprom reports a lock client's waits, holds and losses to Prometheus.
//
//	ticketlock_wait_seconds{group,outcome}  histogram  how long requests took; outcome is granted, busy, canceled or failed
//	ticketlock_hold_seconds{group}          histogram  from grant to Unlock
//	ticketlock_waiting{group}               gauge      requests now waiting: this process's share of the queues
//	ticketlock_holding{group}               gauge      holds not yet unlocked
//	ticketlock_lost_total{group}            counter    holds lost
//
// A lock's name is never a label, since programs lock names without number. A
// name counts under the longest group given to [New] that it starts with, or else
// under "other", so the number of series is fixed from the start.
package lockprom

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/ticketlock/ticketlock/lock"
)

const other = "other"

// Metrics is both a [lock.Trace] and a [prometheus.Collector]. Clients may share one.
type Metrics struct {
	collectors []prometheus.Collector
	groups     []group // longest prefix first; the last has none
}

// group has its series at hand, so that a lock costs no look-up by label.
type group struct {
	prefix                          string
	granted, busy, canceled, failed prometheus.Observer
	held                            prometheus.Observer
	waiting, holding                prometheus.Gauge
	lost                            prometheus.Counter
}

// New returns metrics for the given groups, each a prefix of names such as
// "orders/". Register the result, and pass it to [lock.WithTrace].
func New(groups ...string) *Metrics {
	waits := histogram("ticketlock_wait_seconds", "Time from a request for a lock to its outcome.", "group", "outcome")
	holds := histogram("ticketlock_hold_seconds", "Time from the grant of a lock to its Unlock.", "group")
	waiting := gauge("ticketlock_waiting", "Requests that are waiting for a lock.")
	holding := gauge("ticketlock_holding", "Holds that have not been unlocked.")
	lost := prometheus.NewCounterVec(prometheus.CounterOpts{Name: "ticketlock_lost_total", Help: "Holds that were lost."}, []string{"group"})

	m := &Metrics{collectors: []prometheus.Collector{waits, holds, waiting, holding, lost}}
	for _, prefix := range slices.Concat(groups, []string{""}) {
		label := cmp.Or(strings.ToValidUTF8(prefix, "\uFFFD"), other)
		m.groups = append(m.groups, group{
			prefix:  prefix,
			granted: waits.WithLabelValues(label, "granted"), busy: waits.WithLabelValues(label, "busy"),
			canceled: waits.WithLabelValues(label, "canceled"), failed: waits.WithLabelValues(label, "failed"),
			held: holds.WithLabelValues(label), lost: lost.WithLabelValues(label),
			waiting: waiting.WithLabelValues(label), holding: holding.WithLabelValues(label),
		})
	}
	slices.SortFunc(m.groups, func(a, b group) int { return len(b.prefix) - len(a.prefix) })
	return m
}

// histogram has buckets from 0.1 ms to 105 s.
func histogram(name, help string, labels ...string) *prometheus.HistogramVec {
	return prometheus.NewHistogramVec(prometheus.HistogramOpts{Name: name, Help: help, Buckets: prometheus.ExponentialBuckets(0.0001, 4, 11)}, labels)
}

func gauge(name, help string) *prometheus.GaugeVec {
	return prometheus.NewGaugeVec(prometheus.GaugeOpts{Name: name, Help: help}, []string{"group"})
}

func (m *Metrics) groupOf(name string) *group {
	i := 0
	for !strings.HasPrefix(name, m.groups[i].prefix) {
		i++
	}
	return &m.groups[i]
}

// Waiting implements [lock.Trace].
func (m *Metrics) Waiting(name string) { m.groupOf(name).waiting.Inc() }

// Waited implements [lock.Trace].
func (m *Metrics) Waited(name string, took time.Duration, err error) {
	g := m.groupOf(name)
	g.waiting.Dec()
	if err == nil {
		g.holding.Inc()
	}
	g.outcome(err).Observe(took.Seconds())
}

func (g *group) outcome(err error) prometheus.Observer {
	switch {
	case err == nil:
		return g.granted
	case errors.Is(err, lock.ErrBusy):
		return g.busy
	case errors.Is(err, lock.ErrUnavailable): // even if the caller gave up first
		return g.failed
	case errors.Is(err, context.Canceled), errors.Is(err, context.DeadlineExceeded):
		return g.canceled
	}
	return g.failed
}

// Unlocked implements [lock.Trace].
func (m *Metrics) Unlocked(name string, held time.Duration) {
	g := m.groupOf(name)
	g.holding.Dec()
	g.held.Observe(held.Seconds())
}

// Lost implements [lock.Trace].
func (m *Metrics) Lost(name string) { m.groupOf(name).lost.Inc() }

// Describe implements [prometheus.Collector].
func (m *Metrics) Describe(to chan<- *prometheus.Desc) {
	for _, c := range m.collectors {
		c.Describe(to)
	}
}

// Collect implements [prometheus.Collector].
func (m *Metrics) Collect(to chan<- prometheus.Metric) {
	for _, c := range m.collectors {
		c.Collect(to)
	}
}
