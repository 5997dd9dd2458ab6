package zookeeper

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/ticketlock/ticketlock/lock/driver"
)

// runner is a bare lease with one claim, which stays recent however slow the test is.
type runner struct {
	*lease
	t        *testing.T
	join     driver.Change
	requests requestCounter
}

func newRunner(t *testing.T, name string) *runner {
	r := &runner{t: t, join: join(name)}
	b, err := New(Config{Servers: []string{sharedAddr(t)}, Dial: r.requests.dial})
	check(t, err)
	r.lease = bareLease(t, b).(*lease)
	check(t, r.Commit(t.Context(), []driver.Change{r.join})[0].Err)
	r.setAge(-time.Hour)
	return r
}

func (r *runner) setAge(age time.Duration) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.claims[r.join.ID].since = time.Now().Add(-age)
}

func (r *runner) ahead() ([]driver.Claim, error) {
	return r.Ahead(r.t.Context(), r.join.Name, r.join.ID)
}

func (r *runner) leave() {
	leave := r.join
	leave.Op = driver.Leave
	check(r.t, r.Commit(r.t.Context(), []driver.Change{leave})[0].Err)
}

// watch returns once the server has the runner's watch on its predecessor.
func (r *runner) watch() (predecessor string, woken <-chan error) {
	ahead, err := r.ahead()
	check(r.t, err)
	last, done := ahead[len(ahead)-1:], make(chan error, 1)
	go func() { done <- r.Await(r.t.Context(), r.join.Name, last) }()
	eventually(r.t, "the watch", func() bool { return r.session.DataWatch(r.dir(r.join.Name)+"/"+last[0].Key) != nil })
	_, err = r.Ahead(r.t.Context(), r.join.Name, "") // it is answered after the watch is set
	check(r.t, err)
	return last[0].Key, done
}

func TestOnlyABatonSparesTheListing(t *testing.T) {
	type queue struct {
		first, second, third *runner
		secondKey            string
	}
	handOver := func(q queue) {
		q.first.leave()
		_, err := q.second.ahead()
		check(q.second.t, err)
		q.second.leave()
	}
	for i, c := range []struct {
		name   string
		happen func(*testing.T, queue)
		ahead  int
		lists  bool
		err    error
	}{
		{"the predecessor held", func(_ *testing.T, q queue) { handOver(q) }, 0, false, nil},
		{"it gave up", func(_ *testing.T, q queue) { q.second.leave() }, 1, true, nil},
		{"its session ended", func(t *testing.T, q queue) { check(t, q.second.session.Close(t.Context())) }, 1, true, nil},
		{"it was broken, and gave up", func(t *testing.T, q queue) {
			check(t, q.first.Break(t.Context(), q.first.join.Name, q.secondKey))
			q.second.leave()
		}, 1, true, nil},
		{"the waiter listed long ago", func(_ *testing.T, q queue) {
			q.third.setAge(upkeepEvery)
			handOver(q)
		}, 0, true, nil},
		{"the waiter's node was deleted", func(t *testing.T, q queue) {
			raw, dir := plainConn(t, sharedAddr(t)), q.first.dir(q.first.join.Name)
			check(t, raw.Delete(dir+"/"+parseQueue(children(t, raw, dir))[2].Key, -1))
			join := join(q.first.join.Name) // so that the predecessor is not alone
			check(t, q.first.Commit(t.Context(), []driver.Change{join})[0].Err)
			handOver(q)
		}, 0, true, driver.ErrGone},
	} {
		t.Run(c.name, func(t *testing.T) {
			name := fmt.Sprint("baton", i)
			q := queue{first: newRunner(t, name), second: newRunner(t, name), third: newRunner(t, name)}
			var woken <-chan error
			q.secondKey, woken = q.third.watch()
			c.happen(t, q)
			check(t, <-woken)
			before := q.third.requests.Load()
			ahead, err := q.third.ahead()
			if listed := q.third.requests.Load() > before; len(ahead) != c.ahead || listed != c.lists || !errors.Is(err, c.err) {
				t.Errorf("%d ahead, listed %v, error %v; want %d, %v, %v", len(ahead), listed, err, c.ahead, c.lists, c.err)
			}
		})
	}
}
