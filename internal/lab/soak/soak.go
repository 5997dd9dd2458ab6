// Package soak sells without a pause, from one sale after another, and checks
// that what the replicas hold on to does not grow with what they have sold.
package soak

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"sync"
	"time"

	"github.com/ticketlock/ticketlock/internal/lab/rig"
	"github.com/ticketlock/ticketlock/internal/sleep"
	"github.com/ticketlock/ticketlock/internal/testbed/cluster"
)

const (
	replicas    = 3
	connections = 256
	samples     = 60
)

// Config sizes a soak.
type Config struct {
	Duration time.Duration
	Orders   int       // in each sale
	Out      io.Writer // gets the samples and the verdict
}

type soak struct {
	Config
	rig.Deployment
	sales []string
}

// Run fails unless every gauge stayed flat and every sale's ledger is clean.
func Run(ctx context.Context, config Config) error {
	switch {
	case config.Duration < time.Minute || config.Duration > time.Hour:
		return fmt.Errorf("the duration must be from 1m to 1h, not %s", config.Duration)
	case config.Orders < 1000:
		return fmt.Errorf("a sale needs at least 1,000 orders, not %d", config.Orders)
	}
	if _, err := rig.FindWrk(); err != nil {
		return err
	}
	servers, err := cluster.New()
	if err != nil {
		return err
	}
	defer servers.Close()
	s := &soak{Config: config}
	if s.Deployment, err = rig.Deploy(ctx, servers, replicas); err != nil {
		return err
	}
	history, err := s.watchSelling(ctx)
	if err != nil {
		return err
	}
	return errors.Join(judge(s.Out, history, s.Orders), s.audit(ctx))
}

// watchSelling sells until the last sample is taken.
func (s *soak) watchSelling(ctx context.Context) (history []sample, err error) {
	ctx, stop := context.WithCancelCause(ctx)
	var seller sync.WaitGroup
	seller.Go(func() {
		for ctx.Err() == nil {
			if err := s.sellNext(ctx); err != nil {
				stop(err)
			}
		}
	})
	defer seller.Wait()
	defer stop(nil)

	fmt.Fprintln(s.Out, heading)
	for began := time.Now(); len(history) < samples; {
		if due := began.Add(s.Duration / samples * time.Duration(len(history)+1)); !sleep.For(ctx, time.Until(due)) {
			return nil, context.Cause(ctx)
		}
		next, err := s.sample(ctx)
		if err != nil {
			return nil, errors.Join(err, context.Cause(ctx))
		}
		history = append(history, next)
		next.print(s.Out, time.Since(began))
	}
	return history, nil
}

// sellNext opens a sale and floods it until it has its orders. Nobody pays, and
// holds last a sixth of the soak, so expiry brings old sales back into memory.
func (s *soak) sellNext(ctx context.Context) error {
	name := fmt.Sprint("soak-", len(s.sales)+1)
	definition := fmt.Sprintf(`{"classes":[{"name":"general","stock":1000000000}],"hold":%q}`, (s.Duration / 6).Round(time.Second))
	if err := cluster.Await(ctx, func(ctx context.Context) error {
		return s.Call(ctx, rig.Request{Method: http.MethodPut, Path: rig.SalePath(name), Body: definition}, nil)
	}); err != nil {
		return err
	}
	s.sales = append(s.sales, name)

	ctx, stop := context.WithCancel(ctx)
	defer stop()
	flooded := make(chan error, 1)
	go func() {
		_, err := rig.Flood{Method: http.MethodPost, URL: s.URL, Paths: []string{rig.OrdersPath(name)}, Connections: connections, Duration: 2 * s.Duration}.Run(ctx)
		flooded <- err
	}()
	for {
		select {
		case err := <-flooded:
			return err
		case <-time.After(500 * time.Millisecond):
		}
		if now, err := s.sample(ctx); err != nil || now.orders >= len(s.sales)*s.Orders {
			stop()
			<-flooded
			return err
		}
	}
}

func (s *soak) audit(ctx context.Context) error {
	for _, name := range s.sales {
		if err := rig.Audit(ctx, s.Ticketd, s.Store, name); err != nil {
			return err
		}
	}
	fmt.Fprintf(s.Out, "Sales audited and clean: %d\n", len(s.sales))
	return nil
}
