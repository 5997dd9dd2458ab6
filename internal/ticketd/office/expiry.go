package office

import (
	"context"
	"errors"
	"math/rand/v2"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/ticketlock/ticketlock/internal/ticketd/catalogue"
	"github.com/ticketlock/ticketlock/internal/ticketd/sale"
	"github.com/ticketlock/ticketlock/lock"
)

// A replica that has a sale in memory expires its holds within a sweepInterval.
// What is still due after unloadedGrace is therefore in no replica's memory. One
// replica, the holder of expiryLock, loads those sales, a few at a time.
const (
	loadedAtOnce = 64

	unloadedInterval = 500 * time.Millisecond
	unloadedGrace    = time.Second
	unloadedAtOnce   = 16
	unloadedPage     = 1024
	expiryLock       = "ticketd-expiry"
)

// expireLoaded ends the holds and waits that have run out in the sales in memory.
func (o *Office) expireLoaded() {
	now := o.env.options.Now()
	var due []string
	for _, d := range o.history.Load().allDesks() {
		if d.loaded.Load() && d.dueBy(now) {
			due = append(due, d.name)
		}
	}
	o.expireEach(due, loadedAtOnce, func(*history, *desk) {})
}

func (d *desk) dueBy(t time.Time) bool {
	deadline := d.deadline.Load()
	return deadline != 0 && deadline <= t.UnixMilli()
}

// expireUnloaded does the same for the sales that no replica has in memory.
func (o *Office) expireUnloaded() {
	due := o.overdue()
	if len(due) == 0 {
		return
	}
	// Without the lock server, every replica does this, each in its own order.
	if locks := o.env.workingLocks(); locks != nil {
		ctx, cancel := context.WithTimeout(o.env.ctx, unloadedGrace)
		hold, err := locks.Mutex(expiryLock).TryLock(ctx)
		cancel()
		if errors.Is(err, lock.ErrBusy) {
			return
		}
		defer unlock(hold)
	}
	for o.expireEach(due, unloadedAtOnce, dropIfUnwanted) > 0 {
		due = o.overdue()
	}
}

// overdue returns some of the sales that are past their grace and not in memory.
func (o *Office) overdue() (names []string) {
	h := o.history.Load()
	if h == nil || o.env.halted() != nil {
		return nil
	}
	ctx, cancel := o.env.call()
	defer cancel()
	deadlines, err := o.env.store.Deadlines(ctx, o.env.options.Now().Add(-unloadedGrace), unloadedPage)
	o.env.health.deadlines.report(o.env, "polling deadlines", err)
	for _, deadline := range deadlines {
		if name, ofSale := catalogue.SaleOfLedger(deadline.Name); ofSale && h.loadedDesk(name) == nil {
			names = append(names, name)
		}
	}
	rand.Shuffle(len(names), func(i, j int) { names[i], names[j] = names[j], names[i] })
	return names
}

// dropIfUnwanted drops a sale that was loaded for its deadline, unless a request
// has come meanwhile or the next deadline is near.
func dropIfUnwanted(h *history, d *desk) {
	if !d.used.Load() && !d.dueBy(h.env.options.Now().Add(idleBase)) {
		h.drop(d)
	}
}

// expireEach calls then after each sale, and counts those in which something has
// ended. A desk logs its own failures, and the next poll tries again.
func (o *Office) expireEach(names []string, atOnce int, then func(*history, *desk)) int64 {
	var changed atomic.Int64
	var group errgroup.Group
	group.SetLimit(atOnce)
	for _, name := range names {
		group.Go(func() error {
			h, err := o.freshHistory(o.env.ctx) // another replica may just have done it
			if err != nil {
				return err
			}
			d, err := h.freshDesk(o.env.ctx, name)
			if err != nil {
				return o.explain(o.env.ctx, name, err)
			}
			defer then(h, d)
			before := d.follower.Head()
			if err = d.expireDue(o.env.ctx); d.follower.Head() != before {
				changed.Add(1)
			}
			return o.explain(o.env.ctx, name, err)
		})
	}
	_ = group.Wait()
	return changed.Load()
}

// expireDue returns once the sale has nothing due, or ctx ends. It refuses a sale
// that has not been defined.
func (d *desk) expireDue(ctx context.Context) error {
	if _, answered, err := d.screen(sale.ExpireDue{}); answered {
		return err
	}
	result := make(chan error, 1)
	d.env.spawn(func() {
		_, err := d.submit(ctx, sale.ExpireDue{})
		result <- err
	})
	select {
	case err := <-result:
		return err
	case <-ctx.Done():
		return d.env.failure(ctx, ctx.Err())
	}
}
