package bench

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/ticketlock/ticketlock/internal/lab/report"
	"github.com/ticketlock/ticketlock/internal/lab/rig"
)

// serviceWorkloads sell from each store under loads of several shapes. They
// have no peers: the contenders are the loads.
func serviceWorkloads() []Workload {
	var workloads []Workload
	for _, store := range rig.Stores() {
		workloads = append(workloads, Workload{
			Name: "service/" + store, About: "each buyer orders a ticket, or asks what is left; one replica, with the lock that the store brings", Unit: "answers",
			Start: func(ctx context.Context, env Env) ([]Contender, error) { return startService(ctx, env, store) },
		})
	}
	return workloads
}

func startService(ctx context.Context, env Env, kind string) ([]Contender, error) {
	program, err := rig.FindTicketd(ctx, env.Cluster)
	if err != nil {
		return nil, err
	}
	store, err := rig.StartStore(ctx, env.Cluster, kind)
	if err != nil {
		return nil, err
	}
	replica, err := rig.StartReplica(ctx, env.Cluster, rig.Ticketd(program, "--store", store))
	if err != nil {
		return nil, err
	}
	var contenders []Contender
	for _, load := range []struct {
		name          string
		buyers, sales int
	}{{"256 buyers", connections, 1}, {"a lone buyer", 1, 1}, {"5,000 buyers", 5000, 1}, {"1,000 sales", connections, 1000}} {
		r := &rush{client: replica.Client}
		if err := r.prepare(ctx, load.buyers, load.sales); err != nil {
			return nil, err
		}
		contenders = append(contenders, r.contender(load.name, r.buy))
		if load.buyers == connections {
			contenders = append(contenders, r.contender(load.name+", asking", r.ask))
		}
	}
	return contenders, nil
}

// A rush is buyers with a connection each, who order from its sales in turn.
type rush struct {
	client *rig.Client
	buyers []*rig.Client
	sales  []string
	orders atomic.Int64
}

func (r *rush) prepare(ctx context.Context, buyers, sales int) error {
	for range buyers {
		r.buyers = append(r.buyers, rig.NewClient(r.client.URL))
	}
	for i := range sales {
		r.sales = append(r.sales, fmt.Sprintf("rush-%d-%d-%d", buyers, sales, i))
	}
	return eachSale(r.sales, func(sale string) error {
		return createLastingSale(ctx, r.client, sale, 1_000_000_000)
	})
}

// A visit is one request of a buyer's.
type visit func(context.Context, *rig.Client) error

func (r *rush) contender(name string, v visit) Contender {
	return Contender{Name: name, Round: func(ctx context.Context, d time.Duration) (Sample, error) { return r.round(ctx, d, v) }}
}

func (r *rush) round(ctx context.Context, d time.Duration, v visit) (Sample, error) {
	if err := r.connect(ctx); err != nil {
		return Sample{}, err
	}
	var (
		buyers errgroup.Group
		mu     sync.Mutex
		waits  histogram
		start  = time.Now()
	)
	for _, buyer := range r.buyers {
		buyers.Go(func() error {
			for asked := time.Now(); asked.Sub(start) < d; asked = time.Now() {
				if err := v(ctx, buyer); err != nil {
					return err
				}
				mu.Lock()
				waits.add(time.Since(asked))
				mu.Unlock()
			}
			return nil
		})
	}
	if err := buyers.Wait(); err != nil {
		return Sample{}, err
	}
	return Sample{
		Rate: float64(waits.count) / time.Since(start).Seconds(),
		P50:  waits.quantile(0.5), P99: waits.quantile(0.99), Worst: report.ToMillis(waits.worst),
	}, r.count(ctx)
}

// connect opens the connections that have lapsed, before the clock starts.
func (r *rush) connect(ctx context.Context) error {
	var calls errgroup.Group
	calls.SetLimit(64)
	for _, buyer := range r.buyers {
		calls.Go(func() error { return buyer.Call(ctx, rig.Request{Method: http.MethodGet, Path: "/healthz"}, nil) })
	}
	return calls.Wait()
}

func (r *rush) buy(ctx context.Context, buyer *rig.Client) error {
	n := int(r.orders.Add(1))
	id := fmt.Sprint("buyer-", n)
	return buyer.Call(ctx, rig.Request{Method: http.MethodPost, Path: rig.OrdersPath(r.sales[n%len(r.sales)]), Body: `{"buyer":"` + id + `"}`, Key: id}, nil)
}

func (r *rush) ask(ctx context.Context, buyer *rig.Client) error {
	return buyer.Call(ctx, rig.Request{Method: http.MethodGet, Path: rig.AvailabilityPath(r.sales[rand.N(len(r.sales))])}, nil)
}

// count checks that the sales have given out a ticket for each order so far.
func (r *rush) count(ctx context.Context) error {
	var held atomic.Int64
	err := eachSale(r.sales, func(sale string) error {
		stock, err := r.client.Stock(ctx, sale)
		held.Add(int64(stock.Held))
		return err
	})
	if err == nil && held.Load() != r.orders.Load() {
		err = fmt.Errorf("buyers were given %d tickets, but the sales show %d", r.orders.Load(), held.Load())
	}
	return err
}
