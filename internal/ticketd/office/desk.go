package office

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/ticketlock/ticketlock/internal/ticketd/catalogue"
	"github.com/ticketlock/ticketlock/internal/ticketd/follow"
	"github.com/ticketlock/ticketlock/internal/ticketd/ledger"
	"github.com/ticketlock/ticketlock/internal/ticketd/sale"
	"github.com/ticketlock/ticketlock/internal/ticketd/witness"
)

// A desk serves one sale. The caller who finds it idle serves the first batch, and
// it has a goroutine of its own only while further commands are queued.
type desk struct {
	env      *env
	witness  *witness.Witness
	name     string
	follower *follow.Follower
	sale     *sale.Sale // guarded by follower.State
	reads    sharedRead // of the sale's own ledger, to load it or to fill a gap
	queue    queue
	// writing has one slot, taken while a batch is decided and appended. It keeps
	// the desk's own batches and joint ones from conflicting, and is first come, first served.
	writing chan struct{}
	joints  jointDesks // those of which this sale has the lowest number

	// These belong to the serving goroutine.
	turns   turns
	selling alarm

	// These can be read without waiting for follower.State.
	loaded   atomic.Bool  // the ledger has been read to its end, and was not empty
	size     atomic.Int64 // of the sale, in bytes
	deadline atomic.Int64 // of the sale, as by ledger.ToMillis
	used     atomic.Bool  // by a request, since the last sweep

	lastUse  time.Time // the sweeper's
	snapshot snapshotState
}

func newDesk(e *env, w *witness.Witness, listing catalogue.Listing) *desk {
	d := &desk{env: e, witness: w, name: listing.Name, sale: sale.New(listing.Name, listing.Number), lastUse: time.Now()}
	d.writing = make(chan struct{}, 1)
	d.follower = follow.New(e.store, listing.Ledger(), e.options.Patience, d.apply)
	d.reads = sharedRead{env: e, ledger: listing.Ledger(), read: d.catchUp}
	d.turns = turns{env: e, lockName: LockName(listing.Name)}
	return d
}

func (d *desk) apply(entry []byte) error {
	err := d.sale.Apply(entry)
	d.size.Store(int64(d.sale.Size()))
	d.deadline.Store(ledger.ToMillis(d.sale.Deadline()))
	return err
}

func (d *desk) touch() {
	if !d.used.Load() { // spares the cache line a write for each request
		d.used.Store(true)
	}
}

// behind reports whether the ledger is known to have entries that the desk lacks.
func (d *desk) behind() bool {
	return d.witness.Head(d.follower.Name()).Position > d.follower.Head().Position
}

// catchUp reads the ledger to its end, which must not be before its witnessed entry.
func (d *desk) catchUp() error {
	witnessed := d.witness.Head(d.follower.Name())
	err := d.follower.CatchUp(d.env.ctx)
	head := d.follower.Head()
	if err == nil && head.Position <= witnessed.Position && head != witnessed {
		err = ledger.Annotate(ledger.ErrDiverged, "read", d.follower.Name(), witnessed)
	}
	if err != nil {
		return d.env.failure(d.env.ctx, err)
	}
	d.witness.Note(d.follower.Name(), head)
	d.loaded.Store(head.Position > 0)
	return nil
}

// screen is sale.Screen on the desk's state, which may be stale.
func (d *desk) screen(c sale.Command) (out sale.Outcome, answered bool, err error) {
	d.follower.State.RLock()
	defer d.follower.State.RUnlock()
	return d.sale.Screen(c, d.env.options.Now())
}

// submit queues a command and waits for its answer. It does not watch ctx: every
// step of a batch has a time limit, and a caller that left early could not be told
// whether its command took effect.
func (d *desk) submit(ctx context.Context, c sale.Command) (sale.Outcome, error) {
	j := &job{ctx: ctx, command: c}
	added, first := d.queue.push(j, d.env.options.MaxQueue)
	if !added {
		return sale.Outcome{}, &Failure{Code: Overloaded}
	}
	if first {
		// On a quiet sale, a goroutine of the desk's own would cost more than the batch.
		d.turns.resume()
		if d.env.attend(d.serveTurn); d.queue.keepServing() {
			d.env.spawn(d.serve)
		}
	}
	j.done.Wait()
	return j.outcome, j.err
}

func (d *desk) serve() {
	for d.queue.keepServing() {
		d.serveTurn()
	}
}

func (d *desk) serveTurn() {
	err := d.takeTurn()
	if err != nil || d.selling.ringing() {
		d.selling.report(d.env, "selling", err, "ledger", d.follower.Name())
	}
	if err != nil {
		d.turns.readFirst = true
		d.env.failQueue(&d.queue, err)
	}
}

// failQueue follows a batch that failed. Whoever queued meanwhile would only wait
// for the same failure.
func (e *env) failQueue(q *queue, err error) {
	if failure, ok := errors.AsType[*Failure](err); ok && failure.Code == OutcomeUnknown {
		err = e.failure(e.ctx, errors.New(failure.Cause.Error())) // not wrapped: their outcome is known
	}
	e.health.writeFailed.Store(true)
	q.answer(q.waiting(), err)
}

var errOutrun = &Failure{Code: Overloaded, Cause: errors.New("other replicas' appends keep getting in first; do they all use the same --lock?")}

// takeTurn serves one batch, and tries again for as long as another replica's
// append gets in first.
func (d *desk) takeTurn() error {
	defer d.turns.release()
	for giveUp := time.Now().Add(d.env.options.Patience); time.Now().Before(giveUp); {
		d.turns.wait()
		if conflict, err := d.serveBatch(); !conflict {
			return err
		}
		d.turns.conflicted()
	}
	return errOutrun
}

// serveBatch decides the queued jobs and appends their entry. Every answer must
// rest on a call to the store that began after its job arrived: the append or, if
// the batch changes nothing, a read. Jobs that get no answer stay queued.
func (d *desk) serveBatch() (conflict bool, err error) {
	d.writing <- struct{}{}
	defer func() { <-d.writing }()
	began := time.Now()
	var beforeRead []*job
	if d.turns.readFirst || d.behind() {
		beforeRead = d.queue.waiting()
		known := d.follower.Head()
		if err := d.catchUp(); err != nil {
			return false, err
		}
		d.turns.readFirst = d.follower.Head() != known
	}
	b, err := d.decide(d.queue.waiting())
	switch {
	case err != nil:
		return false, err
	case b.entry == nil:
		d.turns.readFirst = d.turns.readFirst || len(beforeRead) < len(b.jobs)
		d.queue.answer(beforeRead, nil)
		return false, nil
	}
	sent := time.Now()
	err = d.follower.Append(d.env.ctx, b.after, b.entry, b.deadline)
	d.env.options.Observer.Appended(len(b.jobs), time.Since(sent), err)
	d.turns.batchTime = time.Since(began)
	if errors.Is(err, ledger.ErrConflict) {
		return true, nil
	}
	if err == nil {
		d.witness.Note(d.follower.Name(), d.follower.Head())
		d.loaded.Store(true)
		d.turns.committed(b.after.Position, len(b.jobs))
	}
	err = d.env.failure(d.env.ctx, err)
	d.queue.answer(b.jobs, err)
	return false, err
}

// A batch is jobs whose answers have been decided, and are true once its entry is durable.
type batch struct {
	jobs     []*job
	after    ledger.Mark
	entry    []byte // nil if nothing changed
	deadline time.Time
}

// decide takes as many of the jobs as fit in one entry.
func (d *desk) decide(jobs []*job) (batch, error) {
	d.follower.State.Lock()
	defer d.follower.State.Unlock()
	now := d.env.options.Now()
	if err := d.env.haltedAt(now); err != nil {
		return batch{}, err
	}
	open, decided := d.sale.Begin(now), 0
	for ; decided < len(jobs) && !open.Full(); decided++ {
		j := jobs[decided]
		if j.outcome, j.err = (sale.Outcome{}), j.ctx.Err(); j.err == nil {
			j.outcome, j.err = open.Decide(j.command)
		}
	}
	entry, deadline := open.End()
	return batch{jobs[:decided], d.follower.Head(), entry, deadline}, nil
}
