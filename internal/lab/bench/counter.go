package bench

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/ticketlock/ticketlock/internal/lab/report"
	"github.com/ticketlock/ticketlock/internal/lab/rig"
)

// A counter is a running seller, at which each round opens a new sale.
type counter struct {
	name     string
	demand   demand
	replicas int
	client   *rig.Client
	sales    int

	createSale func(ctx context.Context, sale string, stock int) error
	// audit checks the seller's records, and returns how many tickets they show as gone.
	audit func(ctx context.Context, sale string, stock int) (int, error)
}

func (c *counter) round(ctx context.Context, d time.Duration) (Sample, error) {
	c.sales++
	sale := fmt.Sprintf("%s-%d", strings.ToLower(c.name), c.sales)
	stock, gone, err := c.prepare(ctx, sale)
	if err != nil {
		return Sample{}, err
	}
	flow, probes, err := c.flood(ctx, sale, d)
	if err != nil {
		return Sample{}, err
	}
	var unseen int // orders that wrk sent and did not wait for
	if c.demand.sells {
		gone, unseen = flow.Answers+probes, connections
	}
	recorded, err := c.audit(ctx, sale, stock)
	if err == nil && (recorded < gone || recorded > gone+unseen) {
		err = fmt.Errorf("buyers were given %d tickets, but the seller's records show %d", gone, recorded)
	}
	return Sample{
		Rate: float64(flow.Answers) / flow.Elapsed.Seconds(),
		P50:  report.ToMillis(flow.P50), P99: report.ToMillis(flow.P99), Worst: report.ToMillis(flow.Worst),
	}, err
}

// prepare creates the sale, and returns its stock and how much of that is gone.
func (c *counter) prepare(ctx context.Context, sale string) (stock, gone int, err error) {
	if !c.demand.refused {
		return endless, 0, c.createSale(ctx, sale, endless)
	}
	if err := c.createSale(ctx, sale, 1); err != nil {
		return 0, 0, err
	}
	return 1, 1, c.client.Call(ctx, rig.Request{Method: http.MethodPost, Path: rig.OrdersPath(sale), Body: rig.OneTicket}, nil)
}

// flood runs the load, and checks that every answer was of the expected kind.
func (c *counter) flood(ctx context.Context, sale string, d time.Duration) (flow rig.Flow, probes int, err error) {
	var both errgroup.Group
	both.Go(func() (err error) {
		flow, err = rig.Flood{Method: c.demand.method, URL: c.client.URL + c.demand.path(sale), Connections: connections, Duration: d}.Run(ctx)
		return err
	})
	both.Go(func() (err error) {
		time.Sleep(min(d/4, time.Second)) // into the thick of it
		probes, err = c.probe(ctx, sale)
		return err
	})
	if err := both.Wait(); err != nil {
		return flow, 0, err
	}
	var refusals int
	if c.demand.refused {
		refusals = flow.Answers
	}
	if flow.Answers == 0 || flow.Broken > 0 || flow.Refused != refusals {
		return flow, 0, fmt.Errorf("%d requests got no answer, and %d of %d answers were refusals", flow.Broken, flow.Refused, flow.Answers)
	}
	// This probe queues behind what wrk left in flight, so the next round starts clean.
	last, err := c.probe(ctx, sale)
	return flow, probes + last, err
}

// probe sends the workload's request until every replica has served it, and
// returns how many it sent. Reading all of wrk's answers would slow the load.
func (c *counter) probe(ctx context.Context, sale string) (sent int, err error) {
	request := rig.Request{Method: c.demand.method, Path: c.demand.path(sale)}
	if request.Method == http.MethodPost {
		request.Body = rig.OneTicket
	}
	for served := map[string]bool{}; len(served) < c.replicas; sent++ {
		if sent == 200 {
			return sent, errors.New("not every replica is serving")
		}
		answer, err := c.client.Do(ctx, request)
		if err != nil {
			return sent, err
		}
		if c.demand.refused && answer.Code() != "sold_out" || !c.demand.refused && answer.Decode(nil) != nil {
			return sent, fmt.Errorf("a buyer was told %s", answer)
		}
		served[answer.Header.Get(rig.ReplicaHeader)] = true
	}
	return sent, nil
}
