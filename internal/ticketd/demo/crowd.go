package demo

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/ticketlock/ticketlock/internal/sleep"
	"github.com/ticketlock/ticketlock/internal/ticketd/office"
	"github.com/ticketlock/ticketlock/internal/ticketd/sale"
)

const (
	// crowdReference marks a crowd's orders, also after a restart. No real order has it by chance.
	crowdReference = "ticketd-demo-crowd-5f0c9e2b"

	waveGap     = 100 * time.Millisecond
	crowdWaves  = 100 // for it to be worth watching: a sale could take them all at once
	maxPayDelay = 1500 * time.Millisecond
	maxVisitors = 2000
)

// A crowd is simulated buyers who sell a sale out. They use the office as the API does.
type crowd struct {
	office *office.Office
	sale   sale.Summary
	key    string // of the request that sent it

	buyers, served, refused atomic.Int64
	result                  atomic.Pointer[Result] // nil while it runs
}

func (c *crowd) run(ctx context.Context) error {
	for _, phase := range []func(context.Context, *errgroup.Group) error{c.returnEarlier, c.rush, c.fillGaps} {
		visitors, ctx := errgroup.WithContext(ctx)
		visitors.SetLimit(maxVisitors)
		visitors.Go(func() error { return phase(ctx, visitors) })
		if err := visitors.Wait(); err != nil {
			return err
		}
	}
	return nil
}

// returnEarlier gives back the tickets of earlier crowds, and nobody else's.
func (c *crowd) returnEarlier(ctx context.Context, visitors *errgroup.Group) error {
	for filter := (sale.Filter{Reference: crowdReference, Limit: 1000}); ; {
		orders, next, err := c.office.Orders(ctx, c.sale.Name, filter)
		for _, order := range orders {
			if order.State == sale.Held || order.State == sale.Confirmed {
				visitors.Go(func() error { return c.finish(ctx, order, false) })
			}
		}
		if filter.After = next; next == 0 {
			return err
		}
	}
}

// rush sends waves that swell and ebb, for random journeys. Most buyers pay after a moment.
func (c *crowd) rush(ctx context.Context, visitors *errgroup.Group) error {
	capacity := 0
	for _, class := range c.sale.Availability {
		capacity += class.Capacity
	}
	for wave := range crowdWaves {
		// Together, the waves have about three buyers for every two tickets.
		for range 1 + 9*capacity*wave*(crowdWaves-wave)/(crowdWaves*crowdWaves*crowdWaves) {
			from := rand.N(c.legs())
			if rand.N(2) == 0 {
				from = 0
			}
			purchase := c.purchase(c.classAt(rand.N(capacity)), from, from+1+rand.N(c.legs()-from), 1+rand.N(2))
			visitors.Go(func() error {
				_, err := c.visit(ctx, purchase, rand.N(maxPayDelay), rand.N(20) > 0)
				return err
			})
		}
		if !sleep.For(ctx, waveGap) {
			return ctx.Err()
		}
	}
	return nil
}

// fillGaps buys what the rush left on each leg.
func (c *crowd) fillGaps(ctx context.Context, visitors *errgroup.Group) error {
	for _, class := range c.sale.Availability {
		for leg := range c.legs() {
			visitors.Go(func() error {
				for quantity := 4; quantity > 0; {
					served, err := c.visit(ctx, c.purchase(class.Name, leg, leg+1, quantity), 0, true)
					if err != nil {
						return err
					}
					if !served {
						quantity /= 4
					}
				}
				return nil
			})
		}
	}
	return nil
}

func (c *crowd) legs() int { return max(len(c.sale.Definition.Stops)-1, 1) }

// classAt returns the class of the nth ticket of the sale.
func (c *crowd) classAt(n int) (name string) {
	for _, class := range c.sale.Availability {
		if name, n = class.Name, n-class.Capacity; n < 0 {
			break
		}
	}
	return name
}

func (c *crowd) purchase(class string, from, to, quantity int) *sale.Purchase {
	p := &sale.Purchase{Buyer: fmt.Sprint("crowd-", c.buyers.Add(1)), Reference: crowdReference, Class: class, Quantity: &quantity}
	if stops := c.sale.Definition.Stops; len(stops) > 0 {
		p.From, p.To = stops[from].Name, stops[to].Name
	}
	return p
}

// visit orders, thinks, and then pays or cancels. Any refusal but a lack of
// tickets is an error, so pausing the sale stops the crowd.
func (c *crowd) visit(ctx context.Context, purchase *sale.Purchase, think time.Duration, pay bool) (served bool, err error) {
	out, err := c.office.Do(ctx, c.sale.Name, purchase)
	if refusal, _ := errors.AsType[sale.Refusal](err); refusal.Code == sale.SoldOut {
		c.refused.Add(1)
		return false, nil
	}
	if err != nil {
		return false, err
	}
	c.served.Add(1)
	if !sleep.For(ctx, think) {
		return true, ctx.Err()
	}
	return true, c.finish(ctx, out.Order, pay)
}

// finish pays for an order, or gives it up. It ignores a refusal, since the operator may have been quicker.
func (c *crowd) finish(ctx context.Context, order sale.Order, pay bool) error {
	number, err := sale.ParseNumber(order.Number)
	if err != nil {
		return err
	}
	var command sale.Command = sale.Cancel{Order: number}
	if pay {
		command = sale.Confirm{Order: number}
	} else if order.State == sale.Confirmed {
		command = sale.Refund{Order: number}
	}
	_, err = c.office.Do(ctx, c.sale.Name, command)
	if _, refused := errors.AsType[sale.Refusal](err); refused {
		return nil
	}
	return err
}
