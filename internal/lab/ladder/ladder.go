// Package ladder sends the same crowd of buyers at a series of designs, from no
// lock at all up to ticketd, and reports what each one sold.
package ladder

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/ticketlock/ticketlock/internal/lab/choose"
	"github.com/ticketlock/ticketlock/internal/lab/report"
	"github.com/ticketlock/ticketlock/internal/lab/rig"
	"github.com/ticketlock/ticketlock/internal/lab/shop"
	"github.com/ticketlock/ticketlock/internal/testbed/cluster"
)

// Bounds on a [Config]. A buyer costs several open files, in several processes.
const (
	maxBuyers = 5000
	maxStock  = 1_000_000
)

// Config sizes the experiment.
type Config struct {
	Ticketlab string        // the path of this program, which runs the shops
	Rows      []string      // the rows to run; all if empty
	Stock     int           // tickets on sale; twice as many are asked for
	Buyers    int           // requests in flight at once
	Limit     time.Duration // for each row
	Progress  io.Writer
}

func (c Config) requests() int { return 2 * c.Stock }

func (c Config) check() error {
	switch {
	case c.Stock < 1 || c.Stock > maxStock:
		return fmt.Errorf("the stock must be from 1 to %d, not %d", maxStock, c.Stock)
	case c.Buyers < 1 || c.Buyers > min(maxBuyers, c.requests()):
		return fmt.Errorf("buyers must be from 1 to twice the stock, and at most %d, not %d", maxBuyers, c.Buyers)
	case c.Limit < time.Second || c.Limit > time.Minute:
		return fmt.Errorf("the limit must be from 1s to 1m, not %s", c.Limit)
	}
	return nil
}

func (c Config) chosen() ([]rung, error) {
	return choose.Named("row", rungs(), c.Rows, func(r rung) string { return r.id })
}

// Run starts the servers, tries each design in turn, and removes the servers.
// If a row fails, the report holds the rows before it.
func Run(ctx context.Context, config Config) (Report, error) {
	chosen, err := config.chosen()
	if err = errors.Join(err, config.check()); err != nil {
		return Report{}, err
	}
	return runRungs(ctx, chosen, config)
}

func runRungs(ctx context.Context, chosen []rung, config Config) (Report, error) {
	result := Report{Header: report.NewHeader(), Stock: config.Stock, Requests: config.requests(), Buyers: config.Buyers, LimitSeconds: int(config.Limit.Seconds())}
	c, err := cluster.New()
	if err != nil {
		return result, err
	}
	defer c.Close()
	fmt.Fprintln(config.Progress, "Starting Redis, ZooKeeper and PostgreSQL")
	s, err := startServers(ctx, c, config.Ticketlab)
	if err != nil {
		return result, err
	}
	defer s.inventory.Redis.Close()

	for i, r := range chosen {
		fmt.Fprintf(config.Progress, "[%2d/%d] %s ... ", i+1, len(chosen), label(r.id, r.title, r.replicas))
		row, err := s.try(ctx, r, config)
		if err != nil {
			fmt.Fprintln(config.Progress, "failed")
			return result, fmt.Errorf("row %s: %w", r.id, err)
		}
		fmt.Fprintf(config.Progress, "sold %d, %d of them twice\n", row.Sold, row.SoldTwice)
		result.Rows = append(result.Rows, row)
	}
	return result, nil
}

// A trial is one rung's replicas, with a sale that is ready to open.
type trial struct {
	*servers
	rung  rung
	fleet *rig.Fleet
	sale  string
	stock int
}

func (s *servers) try(ctx context.Context, r rung, config Config) (Row, error) {
	seller, err := r.seller(ctx, s)
	if err != nil {
		return Row{}, err
	}
	c, err := cluster.New()
	if err != nil {
		return Row{}, err
	}
	defer c.Close()
	t := trial{servers: s, rung: r, sale: "row-" + r.id, stock: config.Stock}
	if t.fleet, err = rig.StartFleet(ctx, c, r.replicas, seller.program); err != nil {
		return Row{}, err
	}
	if err := errors.Join(t.warmUp(ctx, seller), seller.createSale(ctx, t.fleet, t.sale, config.Stock)); err != nil {
		return Row{}, err
	}
	return t.measure(ctx, config)
}

// warmUp sells out another sale, to open connections and let JVMs compile.
func (t trial) warmUp(ctx context.Context, seller rungSeller) error {
	rush := rig.Rush{URL: t.fleet.URL, Sale: t.sale + "-warm-up", Requests: cmp.Or(t.rung.warmUp, 60), Buyers: 6, KeepAlive: true}
	if err := seller.createSale(ctx, t.fleet, rush.Sale, rush.Requests); err != nil {
		return err
	}
	outcome, err := rush.Run(ctx)
	if err == nil && len(outcome.ByReplica) != t.rung.replicas {
		err = fmt.Errorf("%d of %d replicas sold in the warm-up; failures by status: %v", len(outcome.ByReplica), t.rung.replicas, outcome.Failed)
	}
	return err
}

func (t trial) measure(ctx context.Context, config Config) (Row, error) {
	before, err := t.wakeUps(ctx)
	if err != nil {
		return Row{}, err
	}
	outcome, note, err := t.rush(ctx, config)
	if err != nil {
		return Row{}, err
	}
	after, err := t.wakeUps(ctx)
	row := newRow(t.rung, outcome, config.requests())
	row.Fault = note
	// Each buyer who was served took the lock once.
	if releases := outcome.Answers - outcome.Failures(); t.rung.wakeUps != nil && releases > 0 {
		row.WakeUps = new(float64(after-before) / float64(releases))
	}
	return row, err
}

func (t trial) wakeUps(ctx context.Context) (int64, error) {
	if t.rung.wakeUps == nil {
		return 0, nil
	}
	return t.rung.wakeUps(ctx, t.servers)
}

// rush sends the buyers, and the rung's fault among them.
func (t trial) rush(ctx context.Context, config Config) (outcome *rig.Outcome, note string, err error) {
	rush := rig.Rush{URL: t.fleet.URL, Sale: t.sale, Requests: config.requests(), Buyers: config.Buyers, KeepAlive: true, Limit: config.Limit}
	if t.rung.fault == nil {
		outcome, err = rush.Run(ctx)
		return outcome, "", err
	}
	rush.Limit += shop.Lease // time for a lease to run out
	over := make(chan struct{})
	go func() {
		defer close(over)
		outcome, err = rush.Run(ctx)
	}()
	note, errFault := t.rung.fault(ctx, t, over)
	<-over
	return outcome, note, cmp.Or(err, errFault)
}
