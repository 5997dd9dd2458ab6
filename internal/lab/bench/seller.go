package bench

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/ticketlock/ticketlock/internal/lab/report"
	"github.com/ticketlock/ticketlock/internal/lab/rig"
)

// A seller is a running contender of a selling workload.
type seller struct {
	name     string
	demand   demand
	replicas int
	client   *rig.Client

	createSale func(ctx context.Context, sale string, stock int) error
	// ticketsGone returns how many of a sale's tickets the seller's records show as gone.
	ticketsGone func(ctx context.Context, sale string, stock int) (int, error)
	audit       func(ctx context.Context, sales ...string) error // may be nil

	rounds int
	sales  []string // of the latest round
	stock  int      // of each
	gone   int      // from all of them, by the end of that round
}

func (s *seller) round(ctx context.Context, d time.Duration) (Sample, error) {
	// One sale is new in each round. Many are kept, as a railway's trains are.
	if s.rounds++; len(s.sales) <= 1 {
		if err := s.openSales(ctx); err != nil {
			return Sample{}, err
		}
	}
	flow, probes, err := s.flood(ctx, d)
	if err != nil {
		return Sample{}, err
	}
	given, unseen := s.gone, 0 // unseen orders are those that wrk sent and did not wait for
	if s.demand.sells {
		given, unseen = given+flow.Answers+probes, s.demand.connections
	}
	if s.gone, err = s.checkRecords(ctx); err == nil && (s.gone < given || s.gone > given+unseen) {
		err = fmt.Errorf("buyers were given %d tickets, but the seller's records show %d", given, s.gone)
	}
	return sampleOf(flow), err
}

func sampleOf(flow rig.Flow) Sample {
	return Sample{
		Rate: float64(flow.Answers) / flow.Elapsed.Seconds(),
		P50:  report.ToMillis(flow.P50), P99: report.ToMillis(flow.P99), Worst: report.ToMillis(flow.Worst),
	}
}

func (s *seller) openSales(ctx context.Context) error {
	s.sales, s.stock, s.gone = nil, endless, 0
	for i := range s.demand.sales {
		s.sales = append(s.sales, fmt.Sprintf("%s-%d-%d", strings.ToLower(s.name), s.rounds, i))
	}
	if s.demand.refused {
		s.stock, s.gone = 1, len(s.sales)
	}
	return eachSale(s.sales, func(sale string) error {
		if err := s.createSale(ctx, sale, s.stock); err != nil || !s.demand.refused {
			return err
		}
		return s.client.Call(ctx, rig.Request{Method: http.MethodPost, Path: rig.OrdersPath(sale), Body: rig.OneTicket}, nil)
	})
}

// checkRecords returns how many tickets are gone from all the sales.
func (s *seller) checkRecords(ctx context.Context) (int, error) {
	var gone atomic.Int64
	err := eachSale(s.sales, func(sale string) error {
		n, err := s.ticketsGone(ctx, sale, s.stock)
		gone.Add(int64(n))
		return err
	})
	if err == nil && s.audit != nil {
		err = s.audit(ctx, s.sales...)
	}
	return int(gone.Load()), err
}

func eachSale(sales []string, do func(sale string) error) error {
	var calls errgroup.Group
	calls.SetLimit(16)
	for _, sale := range sales {
		calls.Go(func() error { return do(sale) })
	}
	return calls.Wait()
}

// flood runs the load, and checks that every answer was of the expected kind.
func (s *seller) flood(ctx context.Context, d time.Duration) (flow rig.Flow, probes int, err error) {
	flood := rig.Flood{Method: s.demand.method, URL: s.client.URL, Connections: s.demand.connections, Duration: d}
	for _, sale := range s.sales {
		flood.Paths = append(flood.Paths, s.demand.path(sale))
	}
	var both errgroup.Group
	both.Go(func() (err error) {
		flow, err = flood.Run(ctx)
		return err
	})
	both.Go(func() (err error) {
		time.Sleep(min(d/4, time.Second)) // until the load is at its height
		probes, err = s.probe(ctx)
		return err
	})
	if err := both.Wait(); err != nil {
		return flow, 0, err
	}
	var refusals int
	if s.demand.refused {
		refusals = flow.Answers
	}
	if flow.Answers == 0 || flow.Broken > 0 || flow.Refused != refusals {
		return flow, 0, fmt.Errorf("%d requests got no answer, and %d of %d answers were refusals", flow.Broken, flow.Refused, flow.Answers)
	}
	// This probe queues behind what wrk left in flight, so the next round starts clean.
	last, err := s.probe(ctx)
	return flow, probes + last, err
}

// probe sends the workload's request until every replica has served it, and
// returns how many it sent. Reading all of wrk's answers would slow the load.
func (s *seller) probe(ctx context.Context) (sent int, err error) {
	request := rig.Request{Method: s.demand.method, Path: s.demand.path(s.sales[0])}
	if request.Method == http.MethodPost {
		request.Body = rig.OneTicket
	}
	for served := map[string]bool{}; len(served) < s.replicas; sent++ {
		if sent == 200 {
			return sent, errors.New("not every replica is serving")
		}
		answer, err := s.client.Do(ctx, request)
		if err != nil {
			return sent, err
		}
		if s.demand.refused && answer.Code() != "sold_out" || !s.demand.refused && answer.Decode(nil) != nil {
			return sent, fmt.Errorf("a buyer was told %s", answer)
		}
		served[answer.Header.Get(rig.ReplicaHeader)] = true
	}
	return sent, nil
}
