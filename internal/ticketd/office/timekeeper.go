package office

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"github.com/ticketlock/ticketlock/internal/ticketd/catalogue"
	"github.com/ticketlock/ticketlock/internal/ticketd/ledger"
)

const (
	pollInterval = 250 * time.Millisecond
	maxSettling  = 32 // sales that are being loaded or expired at once

	// A sale leaves memory after idleBase without use, and later the longer it
	// would take to load again.
	idleBase     = 30 * time.Second
	idlePerOrder = time.Millisecond
	idleLongest  = 15 * time.Minute
	sweepEvery   = 10 * time.Second
)

// keepTime expires what is due in any sale, loaded or not, at the price of one
// query for all of them, and drops idle sales from memory.
func (o *Office) keepTime() {
	poll, sweep := time.NewTicker(pollInterval), time.NewTicker(sweepEvery)
	defer poll.Stop()
	defer sweep.Stop()
	var (
		settling sync.Map // the ledgers that have a goroutine
		slots    = make(chan struct{}, maxSettling)
		polling  alarm
	)
	for {
		select {
		case <-o.site.ctx.Done():
			return
		case now := <-sweep.C:
			o.dropIdle(now)
		case <-poll.C:
			polling.report(o.site, "polling deadlines", "all", o.settleDue(&settling, slots))
		}
	}
}

func (o *Office) settleDue(settling *sync.Map, slots chan struct{}) error {
	ctx, cancel := context.WithTimeout(o.site.ctx, o.site.Patience)
	defer cancel()
	due, err := o.site.store.Due(ctx, o.site.Now())
	for _, deadline := range due {
		if _, busy := settling.LoadOrStore(deadline.Name, nil); busy {
			continue
		}
		slots <- struct{}{}
		o.site.spawn(func() {
			// A desk logs its own failures, and the next poll tries again.
			name, _ := catalogue.SaleOfLedger(deadline.Name)
			_, _ = o.freshDesk(o.site.ctx, name)
			settling.Delete(deadline.Name)
			<-slots
		})
	}
	return err
}

// dropIdle lets the sales that outstay idleBase hold no more orders together
// than the largest loaded sale, for which the replica needs room anyway. Without
// that bound, one that moves from sale to sale would keep many minutes of them.
func (o *Office) dropIdle(now time.Time) {
	o.mu.Lock()
	defer o.mu.Unlock()
	idlers, room := o.idlers(now)
	slices.SortFunc(idlers, func(a, b idler) int { return cmp.Compare(a.idle, b.idle) })
	for _, s := range idlers {
		if s.orders <= room && s.idle < min(idleBase+time.Duration(s.orders)*idlePerOrder, idleLongest) {
			room -= s.orders
			continue
		}
		delete(o.desks, s.name)
		if s.head.Position > o.seen[s.name].Position {
			o.seen[s.name] = s.head
		}
	}
}

// An idler is a sale that has not been used for at least idleBase.
type idler struct {
	name   string
	head   ledger.Mark
	orders int
	idle   time.Duration
}

// idlers also returns the orders of the largest sale that is not being written.
func (o *Office) idlers(now time.Time) (idlers []idler, largest int) {
	for name, d := range o.desks {
		if !d.state.TryRLock() {
			d.idleSince = now
			continue
		}
		head, orders := d.head, d.sale.Len()
		d.state.RUnlock()
		largest = max(largest, orders)
		if d.used.Swap(false) {
			d.idleSince = now
		} else if idle := now.Sub(d.idleSince); idle >= idleBase {
			idlers = append(idlers, idler{name, head, orders, idle})
		}
	}
	return idlers, largest
}
