package office

import (
	"context"
	"slices"
	"sync"

	"github.com/ticketlock/ticketlock/internal/ticketd/sale"
)

// A job is a command that waits for its answer.
type job struct {
	ctx     context.Context
	command sale.Command
	outcome sale.Outcome
	err     error
	done    sync.WaitGroup
}

// A queue holds one sale's jobs, from their arrival until they are answered. While
// it has any, exactly one goroutine serves them.
type queue struct {
	mu     sync.Mutex
	jobs   []*job
	served bool
}

// push adds a job, unless there are limit already. If it returns first, the caller
// becomes the serving goroutine, until keepServing says no or it starts another.
func (q *queue) push(j *job, limit int) (added, first bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if len(q.jobs) >= limit {
		return false, false
	}
	j.done.Add(1)
	q.jobs = append(q.jobs, j)
	first, q.served = !q.served, true
	return true, first
}

// keepServing reports whether there are jobs. If not, the serving goroutine must end.
func (q *queue) keepServing() bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.served = len(q.jobs) > 0; !q.served {
		q.jobs = nil
	}
	return q.served
}

// waiting returns the jobs that have arrived so far.
func (q *queue) waiting() []*job {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.jobs
}

// answer releases the jobs at the front. An err overrides what was decided for them.
func (q *queue) answer(jobs []*job, err error) {
	for _, j := range jobs {
		if err != nil {
			j.outcome, j.err = sale.Outcome{}, err
		}
		j.done.Done()
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	q.jobs = slices.Delete(q.jobs, 0, len(jobs))
}
