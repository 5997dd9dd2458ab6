package office

import (
	"context"
	"sync"
	"time"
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
		case <-o.ctx.Done():
			return
		case now := <-sweep.C:
			o.dropIdle(now)
		case <-poll.C:
			polling.report(o.site, "polling deadlines", "all", o.settleDue(&settling, slots))
		}
	}
}

func (o *Office) settleDue(settling *sync.Map, slots chan struct{}) error {
	ctx, cancel := context.WithTimeout(o.ctx, o.Patience)
	defer cancel()
	due, err := o.store.Due(ctx, o.Now())
	for _, deadline := range due {
		if _, busy := settling.LoadOrStore(deadline.Name, nil); busy {
			continue
		}
		slots <- struct{}{}
		o.spawn(func() {
			// A desk logs its own failures, and the next poll tries again.
			if d, err := o.desk(o.ctx, saleOfLedger(deadline.Name)); err == nil {
				_ = d.refresh(o.ctx)
			}
			settling.Delete(deadline.Name)
			<-slots
		})
	}
	return err
}

func (o *Office) dropIdle(now time.Time) {
	o.mu.Lock()
	defer o.mu.Unlock()
	for name, d := range o.desks {
		if d.used.Swap(false) || !d.state.TryRLock() {
			d.idleSince = now
			continue
		}
		head, orders := d.head, d.sale.Len()
		d.state.RUnlock()
		if now.Sub(d.idleSince) >= min(idleBase+time.Duration(orders)*idlePerOrder, idleLongest) {
			delete(o.desks, name)
			if head.Position > o.seen[name].Position {
				o.seen[name] = head
			}
		}
	}
}
