// Package metrics counts a replica's work for Prometheus, as docs/operations.md
// describes. No label holds a sale's name, so the number of series is fixed.
package metrics

import (
	"errors"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/ticketlock/ticketlock/internal/ticketd/ledger"
	"github.com/ticketlock/ticketlock/internal/ticketd/office"
	"github.com/ticketlock/ticketlock/internal/ticketd/sale"
	"github.com/ticketlock/ticketlock/internal/version"
	"github.com/ticketlock/ticketlock/lock"
	"github.com/ticketlock/ticketlock/lock/lockprom"
)

// Metrics is an [office.Observer] that keeps Prometheus metrics.
type Metrics struct {
	registry *prometheus.Registry

	orders, changes *prometheus.CounterVec
	held            prometheus.Counter // the busiest series of orders, looked up once
	batchSize       prometheus.Histogram
	appendTime      *prometheus.HistogramVec
	locks           *lockprom.Metrics
}

// New returns the metrics of a replica that has done nothing yet.
func New() *Metrics {
	m := &Metrics{registry: prometheus.NewRegistry(), locks: lockprom.New(office.LockName(""))}
	m.registry.MustRegister(m.locks, collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	add := promauto.With(m.registry)
	add.NewGauge(prometheus.GaugeOpts{
		Name: "ticketd_build_info", Help: "Always 1.", ConstLabels: prometheus.Labels{"version": version.String()},
	}).Set(1)
	m.orders = add.NewCounterVec(prometheus.CounterOpts{
		Name: "ticketd_orders_total", Help: "Purchases, by outcome: held, waiting, repeated, or the code of the error.",
	}, []string{"outcome"})
	m.changes = add.NewCounterVec(prometheus.CounterOpts{
		Name: "ticketd_order_changes_total", Help: "Requests to change an order, by outcome: done, repeated, or the code of the error.",
	}, []string{"action", "outcome"})
	m.batchSize = add.NewHistogram(prometheus.HistogramOpts{
		Name: "ticketd_batch_size", Help: "Requests decided in each committed batch.",
		Buckets: prometheus.ExponentialBuckets(1, 2, 14),
	})
	m.appendTime = add.NewHistogramVec(prometheus.HistogramOpts{
		Name: "ticketd_append_seconds", Help: "Time to append a batch to its ledger, by result: committed, conflict or failed.",
		Buckets: prometheus.ExponentialBuckets(0.000125, 2, 16),
	}, []string{"result"})

	// Prometheus sees no increase in a series that first appears above zero, so those that alerts watch start at zero.
	m.held = m.orders.WithLabelValues(string(sale.Held))
	for _, code := range append(office.FailureCodes(), sale.SoldOut) {
		m.orders.WithLabelValues(string(code))
	}
	m.appendTime.WithLabelValues("conflict")
	m.appendTime.WithLabelValues("failed")
	return m
}

// Trace is for the lock client of the office.
func (m *Metrics) Trace() lock.Trace { return m.locks }

// Handler serves the metrics, with the load of the office that they observe. Call it once.
func (m *Metrics) Handler(o *office.Office) http.Handler {
	add := promauto.With(m.registry)
	add.NewGaugeFunc(prometheus.GaugeOpts{Name: "ticketd_queue_depth", Help: "Requests that await their batch, over all sales."},
		func() float64 { return float64(o.Load().Queued) })
	add.NewGaugeFunc(prometheus.GaugeOpts{Name: "ticketd_sales_loaded", Help: "Sales in memory."},
		func() float64 { return float64(o.Load().Sales) })
	add.NewGaugeFunc(prometheus.GaugeOpts{Name: "ticketd_sales_loaded_bytes", Help: "Memory that those sales take."},
		func() float64 { return float64(o.Load().Bytes) })
	for kind, has := range troubles {
		add.NewGaugeFunc(prometheus.GaugeOpts{
			Name: "ticketd_trouble", Help: "1 while something of this kind needs an operator.", ConstLabels: prometheus.Labels{"kind": kind},
		}, func() float64 {
			if has(o.Trouble()) {
				return 1
			}
			return 0
		})
	}
	return promhttp.HandlerFor(m.registry, promhttp.HandlerOpts{})
}

var troubles = map[string]func(office.Trouble) bool{
	"lost_history":     func(t office.Trouble) bool { return t.Loss != nil },
	"wrong_clock":      func(t office.Trouble) bool { return t.ClockSkew != 0 },
	"sale_ahead":       func(t office.Trouble) bool { return t.SaleAhead != "" },
	"no_witness":       func(t office.Trouble) bool { return t.FailoverRisk != "" },
	"witness_unsaved":  func(t office.Trouble) bool { return t.WitnessUnsaved },
	"lock_server_away": func(t office.Trouble) bool { return t.LockServerAway },
}

// Answered counts the commands that concern an order or a ticket.
func (m *Metrics) Answered(c sale.Command, out sale.Outcome, err error) {
	var action string
	switch c := c.(type) {
	case *sale.Purchase:
		if result := outcome(string(out.Order.State), out.Changed, err); result == string(sale.Held) {
			m.held.Inc()
		} else {
			m.orders.WithLabelValues(result).Inc()
		}
		return
	case sale.Confirm:
		action = "confirm"
	case sale.Cancel:
		action = "cancel"
	case sale.Extend:
		action = "extend"
	case sale.Refund:
		action = "refund"
	case sale.CheckIn:
		action = "check_in"
	case sale.Jointly:
		action = "confirm_all"
		if _, exchanges := c.Joint.(*sale.Exchange); exchanges {
			action = "exchange"
		}
	default:
		return
	}
	m.changes.WithLabelValues(action, outcome("done", out.Changed, err)).Inc()
}

func outcome(success string, changed bool, err error) string {
	switch {
	case err == nil && changed:
		return success
	case err == nil:
		return "repeated"
	}
	return string(office.Classify(err).Code)
}

// Appended records a batch's size and the store's speed.
func (m *Metrics) Appended(commands int, took time.Duration, err error) {
	result := "failed"
	switch {
	case err == nil:
		result = "committed"
		m.batchSize.Observe(float64(commands))
	case errors.Is(err, ledger.ErrConflict):
		result = "conflict"
	}
	m.appendTime.WithLabelValues(result).Observe(took.Seconds())
}
