package office

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/ticketlock/ticketlock/internal/ticketd/follow"
	"github.com/ticketlock/ticketlock/internal/ticketd/ledger"
	"github.com/ticketlock/ticketlock/internal/ticketd/sale"
)

// A jointDesk serves the commands that concern one set of several sales, such as
// all exchanges between two trains. It decides them in batches, as a desk does, and
// appends an entry to each ledger in one commit.
//
// It cannot deadlock. It waits only briefly for each sale's lock, and with no
// desk's writing slot in hand; and it takes those slots in order of the sales' numbers.
type jointDesk struct {
	env     *env
	desks   []*desk
	numbers []int // of the desks' sales, ascending
	queue   queue

	// These belong to the serving goroutine.
	turns   []turns // one for each sale, apart from its desk's, as if of another replica
	selling alarm
}

// jointDesks lists those that have commands queued.
type jointDesks struct {
	mu   sync.Mutex
	busy []*jointDesk
}

// of returns the joint desk of these desks. Should it leave the list before its
// caller has submitted, it serves that command by itself.
func (list *jointDesks) of(desks []*desk, numbers []int) *jointDesk {
	list.mu.Lock()
	defer list.mu.Unlock()
	if i := slices.IndexFunc(list.busy, func(j *jointDesk) bool { return slices.Equal(j.desks, desks) }); i >= 0 {
		return list.busy[i]
	}
	j := &jointDesk{env: desks[0].env, desks: desks, numbers: numbers, turns: make([]turns, len(desks))}
	for i, d := range desks {
		j.turns[i] = turns{env: d.env, lockName: LockName(d.name)}
	}
	list.busy = append(list.busy, j)
	return j
}

func (list *jointDesks) remove(j *jointDesk) {
	list.mu.Lock()
	defer list.mu.Unlock()
	list.busy = slices.DeleteFunc(list.busy, func(other *jointDesk) bool { return other == j })
}

func (list *jointDesks) queued() (jobs int) {
	list.mu.Lock()
	defer list.mu.Unlock()
	for _, j := range list.busy {
		jobs += len(j.queue.waiting())
	}
	return jobs
}

// submit is as a desk's.
func (j *jointDesk) submit(ctx context.Context, c sale.Jointly) (sale.Outcome, error) {
	queued := &job{ctx: ctx, command: c}
	added, first := j.queue.push(queued, j.env.options.MaxQueue)
	if !added {
		return sale.Outcome{}, &Failure{Code: Overloaded}
	}
	if first {
		j.env.spawn(j.serve)
	}
	queued.done.Wait()
	return queued.outcome, queued.err
}

func (j *jointDesk) serve() {
	defer j.desks[0].joints.remove(j)
	j.eachTurns((*turns).begin)
	for j.queue.keepServing() {
		err := j.takeTurn()
		j.selling.report(j.env, "selling jointly", err, "sales", j.numbers)
		if err != nil {
			j.eachTurns(func(t *turns) { t.readFirst = true })
			j.env.failQueue(&j.queue, err)
		}
	}
}

func (j *jointDesk) eachTurns(do func(*turns)) {
	for i := range j.turns {
		do(&j.turns[i])
	}
}

// takeTurn serves one batch, and tries again for as long as another replica's
// append to any of the ledgers gets in first.
func (j *jointDesk) takeTurn() error {
	defer j.eachTurns((*turns).release)
	began := time.Now()
	for locked := began; time.Since(began) < j.env.options.Patience; {
		// Other replicas wait only once for a holder, and then take it for dead.
		if time.Since(locked) > longestLockWait+2*longestRun {
			j.eachTurns((*turns).release)
			locked = time.Now()
		}
		j.eachTurns((*turns).wait)
		if conflict, err := j.serveBatch(); !conflict {
			return err
		}
		j.eachTurns((*turns).conflicted)
	}
	return errOutrun
}

// serveBatch decides the queued jobs and commits their entries. Jobs that get no
// answer stay queued.
func (j *jointDesk) serveBatch() (conflict bool, err error) {
	for _, d := range j.desks {
		d.writing <- struct{}{}
	}
	defer func() {
		for _, d := range j.desks {
			<-d.writing
		}
	}()
	began := time.Now()
	if err := j.catchUp(); err != nil {
		return false, err
	}
	jobs, additions, unchanged, err := j.decide(j.queue.waiting())
	if err != nil {
		return false, err
	}
	if stale, err := anyGrew(unchanged); stale || err != nil {
		return stale, err
	}
	if len(additions) == 0 {
		j.queue.answer(jobs, nil)
		return false, nil
	}
	sent := time.Now()
	err = follow.AppendAll(j.env.ctx, additions...)
	j.env.options.Observer.Appended(len(jobs), time.Since(sent), err)
	j.eachTurns(func(t *turns) { t.batchTime = time.Since(began) })
	if errors.Is(err, ledger.ErrConflict) {
		return true, nil
	}
	if err == nil {
		for i, d := range j.desks {
			d.witness.Note(d.follower.Name(), d.follower.Head())
			j.turns[i].committed(d.follower.Head().Position-1, len(jobs))
		}
	}
	err = j.env.failure(j.env.ctx, err)
	j.queue.answer(jobs, err)
	return false, err
}

// catchUp reads, all at once, the ledgers to which other replicas may have written.
func (j *jointDesk) catchUp() error {
	var reads errgroup.Group
	for i, d := range j.desks {
		if t := &j.turns[i]; t.readFirst || d.behind() {
			reads.Go(func() error {
				known := d.follower.Head()
				err := d.catchUp()
				t.readFirst = d.follower.Head() != known
				return err
			})
		}
	}
	return reads.Wait()
}

// anyGrew reads ledgers, and reports whether one has entries after its given head.
//
// A commit checks only the ledgers that it changes, so this checks the others. Desks
// learn of entries one ledger at a time, and may have had half of an exchange.
func anyGrew(heads map[*desk]ledger.Mark) (bool, error) {
	var reads errgroup.Group
	for d := range heads {
		reads.Go(d.catchUp)
	}
	if err := reads.Wait(); err != nil {
		return false, err
	}
	for d, head := range heads {
		if d.follower.Head() != head {
			return true, nil
		}
	}
	return false, nil
}

// decide takes as many of the jobs as fit in one entry of each ledger. It returns
// the entries of the sales that changed, and the heads of the others.
func (j *jointDesk) decide(waiting []*job) (jobs []*job, additions []follow.Addition, unchanged map[*desk]ledger.Mark, err error) {
	for _, d := range j.desks {
		d.follower.State.Lock()
		defer d.follower.State.Unlock()
	}
	now := j.env.options.Now()
	if err := j.env.haltedAt(now); err != nil {
		return nil, nil, nil, err
	}
	open := make(map[int]*sale.Batch, len(j.desks))
	for i, d := range j.desks {
		open[j.numbers[i]] = d.sale.Begin(now)
	}
	for _, next := range waiting {
		if slices.ContainsFunc(j.numbers, func(number int) bool { return open[number].Full() }) {
			break
		}
		if next.outcome, next.err = (sale.Outcome{}), next.ctx.Err(); next.err == nil {
			c, _ := next.command.(sale.Jointly) // submit takes no other
			next.outcome, next.err = c.DecideIn(open)
		}
		jobs = append(jobs, next)
	}
	unchanged = map[*desk]ledger.Mark{}
	for i, d := range j.desks {
		if entry, deadline := open[j.numbers[i]].End(); entry != nil {
			additions = append(additions, follow.Addition{To: d.follower, After: d.follower.Head(), Payload: entry, Deadline: deadline})
		} else {
			unchanged[d] = d.follower.Head()
		}
	}
	return jobs, additions, unchanged, nil
}
