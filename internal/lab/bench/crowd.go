package bench

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ticketlock/ticketlock/internal/lab/report"
)

// A naming is how the workers of a crowd choose the name to lock.
type naming string

const (
	oneName  naming = "one"
	nameEach naming = "each"
	newNames naming = "new" // never the same one twice
	hotNames naming = "hot" // one of 1,000, with the first few far more likely
)

const hotNameCount = 1000

// A crowd is the load of a locking workload.
type crowd struct {
	clients, workers int // workers on each client
	names            naming
	section          time.Duration // spent under the lock
	together         int           // if not 0, each name stands for so many, which are locked together
	admits           int32         // how many may hold a name at once; 0 means one
}

func (c crowd) String() string {
	names := map[naming]string{oneName: "one name", nameEach: "a name each", newNames: "a new name each time", hotNames: "1,000 names, a few of them hot"}
	about := fmt.Sprintf("%d x %d workers, %s", c.clients, c.workers, names[c.names])
	if c.together > 0 {
		about = fmt.Sprintf("%d x %d workers, %d names together", c.clients, c.workers, c.together)
	}
	if c.section > 0 {
		about += fmt.Sprintf(", held for %v", c.section)
	}
	return about
}

// A guard is one client's way to run a critical section under a name's lock.
type guard func(ctx context.Context, name string, section func()) error

// A lockRun is one contender's rounds with one crowd.
type lockRun struct {
	crowd
	guards []guard // one for each client
	prefix string
	fresh  atomic.Int64
	inside []atomic.Int32 // by name
	broken atomic.Bool
}

func (c crowd) contender(name string, guards []guard) Contender {
	r := &lockRun{crowd: c, guards: guards, prefix: fmt.Sprintf("bench%x/", rand.Uint32())}
	r.inside = make([]atomic.Int32, max(hotNameCount, c.clients*c.workers))
	return Contender{Name: name, Round: r.round}
}

// round lets requests that are waiting at the end finish, so that the worst wait counts them.
func (r *lockRun) round(ctx context.Context, d time.Duration) (Sample, error) {
	waits := make([]histogram, r.clients*r.workers)
	errs := make([]error, len(waits))
	start := time.Now()
	var workers sync.WaitGroup
	for i := range waits {
		workers.Go(func() { errs[i] = r.work(ctx, i, start.Add(d), &waits[i]) })
	}
	workers.Wait()
	if r.broken.Load() {
		errs = append(errs, errors.New("too many held one lock at once"))
	}

	var all histogram
	byClient := make([]int64, r.clients)
	for i := range waits {
		all.merge(&waits[i])
		byClient[i%r.clients] += waits[i].count
	}
	return Sample{
		Rate: float64(all.count) / time.Since(start).Seconds(),
		P50:  all.quantile(0.5), P99: all.quantile(0.99), Worst: report.ToMillis(all.worst),
		LeastShare: new(float64(slices.Min(byClient)) * float64(r.clients) / float64(all.count)),
	}, errors.Join(errs...)
}

func (r *lockRun) work(ctx context.Context, worker int, end time.Time, waits *histogram) error {
	var asked time.Time
	number, name := 0, r.prefix+"0"
	section := func() {
		waits.add(time.Since(asked))
		if r.inside[number].Add(1) > max(1, r.admits) {
			r.broken.Store(true)
		}
		if r.section > 0 {
			spend(r.section)
		}
		r.inside[number].Add(-1)
	}
	if r.names == nameEach || r.names == newNames {
		number, name = worker, r.prefix+strconv.Itoa(worker)
	}
	for asked = time.Now(); asked.Before(end); asked = time.Now() {
		switch r.names {
		case newNames:
			name = r.prefix + strconv.FormatInt(r.fresh.Add(1), 10)
		case hotNames:
			number = int(math.Pow(hotNameCount, rand.Float64())) - 1
			name = r.prefix + strconv.Itoa(number)
		case oneName, nameEach:
		}
		if err := r.guards[worker%r.clients](ctx, name, section); err != nil {
			return err
		}
	}
	return nil
}
