package lock

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ticketlock/ticketlock/lock/driver"
	"github.com/ticketlock/ticketlock/lock/memory"
)

var (
	simulateFor = flag.Duration("simulate", 0, "run TestSimulation for this long, from a random seed")
	firstSeed   = flag.Uint64("seed", 0, "start TestSimulation from this seed")
)

const (
	simulatedTTL = MinTTL
	storm        = 600 * time.Millisecond // of the fake clock
	briefSeeds   = 12
	actors       = 24
)

// TestSimulation runs every recipe through a hostile driver on a fake clock. It
// checks exclusion, order and tokens at each grant, and for leaks once all is calm.
//
// A seed fixes every choice and delay. Go still picks the order of goroutines that
// wake at one instant, so a replay may take a few runs: -seed N -count 20 -cpu 1.
func TestSimulation(t *testing.T) {
	first := *firstSeed
	if first == 0 && *simulateFor > 0 {
		first = uint64(rand.Uint32())
	}
	var total tally
	start, seed := time.Now(), first
	for ; !t.Failed() && (seed-first < briefSeeds || time.Since(start) < *simulateFor); seed++ {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) { newSimulation(t, seed, &total).run() })
		})
	}
	t.Logf("%d seeds from %d in %v: %d grants, %d leases ended by the driver, %d holds lost, %d passes of a barrier", seed-first, first,
		time.Since(start).Round(time.Millisecond), total.grants.Load(), total.losses.Load(), total.lostHolds.Load(), total.passes.Load())
	if min(total.grants.Load(), total.losses.Load(), total.lostHolds.Load(), total.passes.Load(), total.runs.Load(), total.multis.Load()) < briefSeeds {
		t.Error("too little happened to prove anything")
	}
}

type tally struct{ grants, losses, lostHolds, passes, runs, multis atomic.Int64 }

type simulation struct {
	*tally
	t        *testing.T
	seed     uint64
	mildness int // divides the rate of faults
	start    time.Time
	server   *memory.Backend
	observer driver.Lease // sees the server without faults
	referees []*referee

	countsTried, countsDone atomic.Int64
	eventTried              atomic.Bool
	keysRun                 sync.Map
}

func newSimulation(t *testing.T, seed uint64, total *tally) *simulation {
	t.Helper()
	s := &simulation{tally: total, t: t, seed: seed, mildness: []int{1, 4, 30}[seed%3], start: time.Now(), server: memory.New()}
	s.observer = must(s.server.Open(t.Context(), time.Hour, nil))
	for i := range []int{2, 3, 16, actors}[seed%4] {
		s.referees = append(s.referees, &referee{t: t, name: fmt.Sprint("n", i), server: s.observer, tokens: make(map[driver.Shape]int64)})
	}
	return s
}

func (s *simulation) stormy() bool { return time.Since(s.start) < storm }

func (s *simulation) run() {
	clients := []*Client{s.open(0), s.open(1), s.open(2, WithStrictOrder())}
	if s.seed%5 == 0 { // more leases to lose, and less passing of claims within a client
		for i := len(clients); i < actors/2; i++ {
			clients = append(clients, s.open(i))
		}
	}
	crowd(actors, func(i int) {
		a := actor{s, s.dice("actor", i), clients[i%len(clients)], i}
		for s.stormy() {
			a.act()
			time.Sleep(time.Microsecond + a.upTo(2*time.Millisecond))
		}
	})
	time.Sleep(5 * simulatedTTL) // for late writes to land, and then to be swept or to expire
	s.checkNoDeadlock(clients)
	s.checkNothingIsLeft(clients)
}

func (s *simulation) open(client int, options ...Option) *Client {
	for {
		if c, err := New(s.t.Context(), hostileBackend{s, client}, append(options, WithTTL(simulatedTTL))...); err == nil {
			s.t.Cleanup(func() { _ = c.Close() })
			return c
		}
		time.Sleep(time.Millisecond)
	}
}

// checkNoDeadlock has every actor take several names in the calm, where no fault or brief deadline could break a cycle.
func (s *simulation) checkNoDeadlock(clients []*Client) {
	ctx := within(s.t, time.Minute)
	crowd(actors, func(i int) {
		a := actor{s, s.dice("calm", i), clients[i%len(clients)], i}
		if err := a.holdSeveral(ctx); err != nil && !errors.Is(err, ErrBusy) {
			s.t.Errorf("deadlock: %v", err)
		}
	})
	time.Sleep(simulatedTTL) // for the claims that were withdrawn to leave
}

// checkNothingIsLeft leaves goroutines to synctest, which fails if any outlives the test.
func (s *simulation) checkNothingIsLeft(clients []*Client) {
	ctx := s.t.Context()
	if names := must(s.observer.Names(ctx, "")); len(names) > 0 {
		s.t.Errorf("leak: the server still has claims on %q", names)
	}
	for _, c := range clients {
		c.mu.Lock()
		if len(c.lines)+len(c.lease.claims)+c.lease.holds > 0 {
			s.t.Errorf("leak: lines %v, claims %v, %d holds", c.lines, c.lease.claims, c.lease.holds)
		}
		c.mu.Unlock()
		wantError(s.t, must(c.Mutex("n0").TryLock(ctx)).Unlock(), nil)
	}
	counted := math.MaxInt64 - must(clients[0].Latch("latch", math.MaxInt64).Remaining(ctx))
	if counted < s.countsDone.Load() || counted > s.countsTried.Load() {
		s.t.Errorf("the latch counted %d, of %d calls of which %d succeeded", counted, s.countsTried.Load(), s.countsDone.Load())
	}
}

// actor is one goroutine of a program.
type actor struct {
	*simulation
	dice
	client *Client
	number int
}

// act uses one recipe, and checks that it fails only as documented.
func (a actor) act() {
	ctx, cancel := context.WithTimeout(a.t.Context(), a.upTo(3*simulatedTTL))
	defer cancel()
	acts := []func(context.Context) error{a.hold, a.hold, a.hold, a.hold, a.reenter, a.downgrade, a.holdSeveral, a.lead, a.once, a.signal, a.meet}
	err := acts[a.IntN(len(acts))](ctx)
	if errors.Is(err, ErrLost) {
		a.lostHolds.Add(1)
	}
	expected := []error{nil, ErrBusy, ErrLost, ErrRefused, ErrUnavailable, ErrNotHeld, context.DeadlineExceeded}
	if !slices.ContainsFunc(expected, func(e error) bool { return errors.Is(err, e) }) {
		a.t.Errorf("unexpected error: %v", err)
	}
}

func (a actor) pick() *referee { return a.referees[a.IntN(len(a.referees))] }

// work mostly takes less than a handoff may, and now and then outlasts a lease.
func (a actor) work() {
	if a.oneIn(200) {
		time.Sleep(a.upTo(3 * simulatedTTL))
	}
	time.Sleep(a.upTo(2 * maxHandoff))
}

func (a actor) use(r *referee, h *Hold, shape driver.Shape) {
	a.grants.Add(1)
	r.granted(h.Context(), h.Token(), shape)
	a.work()
}

func (a actor) hold(ctx context.Context) error {
	r, weight, capacity := a.pick(), 1+a.Int64N(2), 3+a.Int64N(2)
	m, rw, s := a.client.Mutex(r.name), a.client.RWMutex(r.name), a.client.Semaphore(r.name, capacity)
	slots := func(take func(context.Context, int64) (*Hold, error)) func(context.Context) (*Hold, error) {
		return func(ctx context.Context) (*Hold, error) { return take(ctx, weight) }
	}
	recipe := []struct {
		shape     driver.Shape
		take, try func(context.Context) (*Hold, error)
	}{
		{driver.Mutex.Shape(), m.Lock, m.TryLock},
		{driver.Reader.Shape(), rw.RLock, rw.TryRLock},
		{driver.Writer.Shape(), rw.Lock, rw.TryLock},
		{driver.Shape{Kind: driver.Slots, Weight: weight, Capacity: capacity}, slots(s.Acquire), slots(s.TryAcquire)},
	}[a.IntN(4)]
	if a.oneIn(4) {
		recipe.take = recipe.try
	}
	h, err := recipe.take(ctx)
	if err != nil {
		return err
	}
	a.use(r, h, recipe.shape)
	return h.Unlock()
}

func (a actor) reenter(ctx context.Context) error {
	r := a.pick()
	m := a.client.ReentrantMutex(r.name)
	return m.Do(ctx, func(ctx context.Context) error {
		outer := Held(ctx)
		a.use(r, outer, driver.Mutex.Shape())
		return m.Do(ctx, func(ctx context.Context) error {
			if inner := Held(ctx); inner.Token() != outer.Token() {
				a.t.Errorf("tokens: %d inside %d", inner.Token(), outer.Token())
			}
			a.work()
			return nil
		})
	})
}

func (a actor) downgrade(ctx context.Context) error {
	r := a.pick()
	return a.client.RWMutex(r.name).Do(ctx, func(ctx context.Context) error {
		h := Held(ctx)
		a.use(r, h, driver.Writer.Shape())
		r.downgrading(h.Token())
		defer a.work()
		return h.Downgrade(ctx)
	})
}

func (a actor) holdSeveral(ctx context.Context) error {
	several := make(map[string]*referee)
	for range 2 + a.IntN(5) {
		r := a.pick()
		several[r.name] = r
	}
	m := a.client.MultiMutex(slices.Collect(maps.Keys(several))...)
	do := m.Do
	if a.oneIn(4) {
		do = m.TryDo
	}
	return do(ctx, func(_ context.Context, h *MultiHold) error {
		a.multis.Add(1)
		for name, r := range several {
			r.granted(h.Context(), h.Token(name), driver.Mutex.Shape())
		}
		a.work()
		return nil
	})
}

func (a actor) lead(ctx context.Context) error {
	r := a.pick()
	election := a.client.Election(r.name)
	if a.oneIn(4) {
		for leader, err := range election.Observe(ctx) {
			if err != nil {
				return err
			}
			if leader.Token != 0 {
				return a.client.Break(ctx, r.name, leader.Token)
			}
		}
	}
	do := election.Do
	if a.oneIn(2) {
		do = election.Run
	}
	return do(ctx, "id", func(ctx context.Context) error {
		h := Held(ctx)
		a.use(r, h, driver.Candidate.Shape())
		if !election.Leading() && h.Remaining() > 0 {
			a.t.Error("a leader was told that it does not lead")
		}
		if a.oneIn(2) {
			return nil
		}
		if err := election.Publish(ctx, "ready"); err != nil {
			return err
		}
		leader, err := election.Leader(ctx)
		if err == nil && h.Remaining() > 0 && leader.Value == "" {
			a.t.Errorf("the leader with token %d published, and then read %+v", h.Token(), leader)
		}
		return nil
	})
}

// once uses a new key every 20 ms, so that a record keeps all the keys of a run.
func (a actor) once(ctx context.Context) error {
	name, key := fmt.Sprint("job", a.IntN(2)), Period(20*time.Millisecond)
	called := false
	ran, err := a.client.Mutex(name).Once(ctx, key, func(context.Context) error {
		a.runs.Add(1)
		if _, again := a.keysRun.LoadOrStore(name+key, true); again {
			a.t.Errorf("%s ran twice for %s", name, key)
		}
		called = true
		a.work()
		return nil
	})
	if ran != called {
		a.t.Errorf("Once reported %v, %v, but whether it called its work is %v", ran, err, called)
	}
	return err
}

func (a actor) signal(ctx context.Context) error {
	switch event := a.client.Event("event"); a.IntN(6) {
	case 0:
		a.eventTried.Store(true)
		return event.Set(ctx)
	case 1:
		return event.Reset(ctx)
	case 2:
		err := event.Wait(ctx)
		if err == nil && !a.eventTried.Load() {
			a.t.Error("an event that nobody had set released its waiter")
		}
		return err
	}
	a.countsTried.Add(1)
	err := a.client.Latch("latch", math.MaxInt64).CountDown(ctx)
	if err == nil {
		a.countsDone.Add(1)
	}
	return err
}

// meet waits at a barrier. Each pair of actors also has one for three, which must never open.
func (a actor) meet(ctx context.Context) error {
	if a.oneIn(2) {
		err := a.client.Barrier("pairs", 2).Wait(ctx)
		if err == nil {
			a.passes.Add(1)
		}
		return err
	}
	barrier := a.client.Barrier(fmt.Sprint("trio", a.number/2), 3)
	for ctx.Err() == nil {
		if barrier.Wait(ctx) == nil {
			a.t.Error("a barrier for three opened for two")
		}
		time.Sleep(time.Millisecond)
	}
	return nil
}
