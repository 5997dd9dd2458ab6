package office

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ticketlock/ticketlock/internal/ticketd/ledger"
	"github.com/ticketlock/ticketlock/internal/ticketd/sale"
	"github.com/ticketlock/ticketlock/lock"
)

// staleAfter is how long a desk may go without reading before it catches up
// outside the lock, so that a long read does not hold up other replicas.
const staleAfter = time.Second

// A desk serves one sale. It has a goroutine only while commands are queued.
// Two desks of one sale are as safe as two replicas, so one that is dropped
// from memory while in use simply finishes its work.
type desk struct {
	follower
	sale  *sale.Sale // guarded by follower.state
	mutex *lock.Mutex
	// listed fails unless the catalogue, read afresh, still has the sale on offer.
	listed func() error

	used      atomic.Bool // since the last sweep
	idleSince time.Time   // the sweeper's

	mu      sync.Mutex
	queue   []*job
	serving bool

	// These belong to the serving goroutine.
	alone   bool // no other replica wrote between its last two batches
	writing alarm
}

type job struct {
	ctx     context.Context
	command sale.Command
	outcome sale.Outcome
	err     error
	done    sync.WaitGroup
}

func newDesk(site *site, locks *lock.Client, listing Listing, seen ledger.Mark) *desk {
	d := &desk{sale: sale.New(listing.Name, listing.Number), mutex: locks.Mutex(LockName(listing.Name))}
	d.site, d.ledger, d.apply, d.expected = site, listing.Ledger(), d.sale.Apply, seen
	d.used.Store(true)
	return d
}

// LockName returns the name of the lock under which a sale's batches are decided.
func LockName(sale string) string { return "ticketd/" + sale }

func (d *desk) touch() {
	if !d.used.Load() { // spares the cache line a write for each request
		d.used.Store(true)
	}
}

func (d *desk) do(ctx context.Context, c sale.Command) (sale.Outcome, error) {
	// The state may be stale, so the first look only chooses the way to go.
	if _, answered, _ := d.screen(c); answered {
		if err := d.sync(ctx); err != nil {
			return sale.Outcome{}, err
		}
		if out, answered, err := d.screen(c); answered {
			return out, err
		}
	}
	return d.submit(ctx, c)
}

func (d *desk) screen(c sale.Command) (sale.Outcome, bool, error) {
	d.state.RLock()
	defer d.state.RUnlock()
	return d.sale.Screen(c, d.Now())
}

// submit does not watch ctx: every step of a batch is bounded by Patience, and
// a caller that left early could not be told whether its command took effect.
func (d *desk) submit(ctx context.Context, c sale.Command) (sale.Outcome, error) {
	j := &job{ctx: ctx, command: c}
	j.done.Add(1)
	d.mu.Lock()
	if len(d.queue) >= d.MaxQueue {
		d.mu.Unlock()
		return sale.Outcome{}, &Failure{Code: Overloaded}
	}
	d.queue = append(d.queue, j)
	idle := !d.serving
	d.serving = true
	d.mu.Unlock()
	if idle {
		d.spawn(d.serve)
	}
	j.done.Wait()
	return j.outcome, j.err
}

func (d *desk) serve() {
	for d.keepServing() {
		err := d.takeTurn()
		d.writing.report(d.site, "selling", d.ledger, err)
		if err == nil {
			continue
		}
		// Whoever queued meanwhile would only wait for the same failure.
		if failure, ok := errors.AsType[*Failure](err); ok && failure.Code == OutcomeUnknown {
			err = d.failure(StoreUnavailable, failure.Cause)
		}
		d.alone = false
		d.doubtful.Store(true)
		d.answer(d.queued(), err)
	}
}

func (d *desk) keepServing() bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.serving = len(d.queue) > 0; !d.serving {
		d.queue = nil
	}
	return d.serving
}

// queued returns the jobs at the front, which stay queued until they are answered.
func (d *desk) queued() []*job {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.queue
}

// answer releases the jobs at the front. An err overrides what was decided for them.
func (d *desk) answer(jobs []*job, err error) {
	for _, j := range jobs {
		if err != nil {
			j.outcome, j.err = sale.Outcome{}, err
		}
		j.done.Done()
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	d.queue = slices.Delete(d.queue, 0, len(jobs))
}

// takeTurn serves one batch under the lock. It does not watch the hold: should
// the lock be lost, the append conflicts or is right anyway.
func (d *desk) takeTurn() error {
	if d.stale() {
		if err := d.sync(context.WithoutCancel(d.ctx)); err != nil {
			return err
		}
	}
	ctx, cancel := context.WithTimeout(d.ctx, d.Patience)
	hold, err := d.mutex.Lock(ctx)
	cancel()
	if err != nil {
		return d.failure(LockUnavailable, err)
	}
	// Not waiting for the release lets the next turn's claim travel with it. It
	// keeps trying by itself, and the batch is settled either way.
	defer d.spawn(func() { _ = hold.Unlock() })
	for giveUp := time.Now().Add(d.Patience); ; d.alone = false {
		err := d.serveBatch()
		if !errors.Is(err, ledger.ErrConflict) {
			return err
		}
		if !d.alone && time.Now().After(giveUp) {
			return d.failure(LockUnavailable, errors.New("other replicas keep writing while this one holds the lock; do they all use the same --lock?"))
		}
	}
}

func (d *desk) stale() bool {
	d.state.RLock()
	defer d.state.RUnlock()
	return time.Since(d.readAt) > staleAfter
}

// serveBatch answers the jobs that it decides, unless it returns ledger.ErrConflict.
func (d *desk) serveBatch() error {
	jobs, read := d.queued(), !d.alone
	if read { // otherwise the append will tell, and a round trip is saved
		grew, err := d.catchUp()
		if err != nil {
			return err
		}
		d.alone = !grew
	}
	// Jobs that came during the read may join if there is an append to vouch for them.
	all := d.queued()
	decided, after, entry, deadline := d.decide(all)
	if entry == nil {
		if !read {
			return ledger.ErrConflict
		}
		d.answer(jobs, nil)
		return nil
	}
	if after.Position == 0 { // an archived sale's ledger is empty too, and must not start again
		if err := d.listed(); err != nil {
			d.answer(all[:decided], err)
			return nil
		}
	}
	began := time.Now()
	err := d.append(after, entry, deadline)
	d.Observer.Appended(decided, time.Since(began), err)
	if !errors.Is(err, ledger.ErrConflict) {
		d.answer(all[:decided], err)
	}
	return err
}

func (d *desk) decide(jobs []*job) (decided int, after ledger.Mark, entry []byte, deadline time.Time) {
	d.state.Lock()
	defer d.state.Unlock()
	batch := d.sale.Begin(d.Now())
	for ; decided < len(jobs) && !batch.Full(); decided++ {
		j := jobs[decided]
		if j.outcome, j.err = (sale.Outcome{}), j.ctx.Err(); j.err == nil {
			j.outcome, j.err = batch.Decide(j.command)
		}
	}
	entry, deadline = batch.End()
	return decided, d.head, entry, deadline
}
