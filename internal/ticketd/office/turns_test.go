package office

import (
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/ticketlock/ticketlock/internal/ticketd/sale"
	"github.com/ticketlock/ticketlock/lock"
	"github.com/ticketlock/ticketlock/lock/memory"
)

// A lockCount counts the holds that a client is granted.
type lockCount struct{ atomic.Int64 }

func (c *lockCount) Waited(name string, _ time.Duration, err error) {
	if err == nil && name != expiryLock {
		c.Add(1)
	}
}
func (*lockCount) Waiting(string)                 {}
func (*lockCount) Unlocked(string, time.Duration) {}
func (*lockCount) Lost(string)                    {}

func (s *scene) startCountingLocks(granted *lockCount) *Office {
	locks, err := lock.New(s.Context(), s.backend, lock.WithTTL(time.Hour), lock.WithTrace(granted))
	check(s, err)
	s.Cleanup(func() { locks.Close() })
	o := s.startOn(nil, Options{})
	o.UseLocks(locks)
	return o
}

// rush keeps every replica busy until each has committed batches and enough says yes.
func (s *scene) rush(enough func() bool) {
	var buyers sync.WaitGroup
	var stop atomic.Bool
	defer buyers.Wait()
	defer stop.Store(true)
	sold := make([]atomic.Int64, len(s.offices))
	for i := range 8 * len(s.offices) {
		buyers.Go(func() {
			for replica := i % len(s.offices); !stop.Load(); sold[replica].Add(1) {
				if _, err := s.offices[replica].Do(s.Context(), show, &sale.Purchase{}); err != nil {
					s.Error(err)
					return
				}
			}
		})
	}
	for i := range sold {
		s.await("every replica to sell", func() bool { return s.Failed() || sold[i].Load() >= 50 })
	}
	s.await("the rush to be enough", func() bool { return s.Failed() || enough() })
}

func TestALoneBuyerCostsOneWriteAndNoLock(t *testing.T) {
	s := newScene(t, 1, counted(100))
	var granted lockCount
	o := s.startCountingLocks(&granted)
	s.must(o, &sale.Purchase{})
	commits, reads := s.store.commits.Load(), s.store.reads.Load()
	s.offices[0].Close()
	stalled, _ := s.stall(&s.store.onChanges, false) // nor may a buyer wait for the log
	<-stalled
	for range 20 {
		d := o.history.Load().desk(show)
		s.await("the desk to be at rest", func() bool { return d.queue.idle() && time.Since(d.turns.lastCommit) > d.turns.batchTime })
		s.must(o, &sale.Purchase{})
	}
	if commits, reads = s.store.commits.Load()-commits, s.store.reads.Load()-reads; commits != 20 || reads != 0 || granted.Load() != 0 {
		t.Fatalf("20 orders took %d writes, %d reads and %d locks", commits, reads, granted.Load())
	}
}

func (q *queue) idle() bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	return !q.served
}

func TestARushTakesTurnsUnderTheLock(t *testing.T) {
	s := newScene(t, 1, counted(sale.MaxStock))
	granted := make([]lockCount, 3)
	s.offices = nil
	for i := range granted {
		s.offices = append(s.offices, s.startCountingLocks(&granted[i]))
	}
	s.rush(func() bool { return min(granted[0].Load(), granted[1].Load(), granted[2].Load()) >= 20 })
	s.audit()
}

func TestARushGoesOnWithoutTheLock(t *testing.T) {
	for name, backend := range map[string]*memory.Backend{"its holder is stuck": memory.New(), "its server was never reached": nil} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t, 1, counted(sale.MaxStock))
			if backend != nil {
				_, err := s.lockClient(backend).Mutex(LockName(show)).Lock(t.Context())
				check(t, err)
			}
			s.offices = []*Office{s.startOn(backend, Options{}), s.startOn(backend, Options{}), s.startOn(backend, Options{})}
			s.rush(func() bool { return true })
			check(t, s.offices[0].Ready(t.Context()))
			if trouble := s.offices[0].Trouble(); trouble != (Trouble{LockServerAway: backend == nil}) {
				t.Errorf("trouble = %+v", trouble)
			}
			s.audit()
		})
	}
}

// On a slow store a desk that needs no read wins every race, although it is idle between its batches.
func TestABuyerWhoComesStraightBackStarvesNoOtherReplica(t *testing.T) {
	for name, backend := range map[string]*memory.Backend{"with the lock": memory.New(), "without it": nil} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newScene(t, 1, counted(sale.MaxStock))
			eager, other := s.startOn(backend, Options{}), s.startOn(backend, Options{})
			s.must(other, &sale.Purchase{})
			s.must(eager, &sale.Purchase{})
			for _, hook := range []*atomic.Pointer[fault]{&s.store.onCommit, &s.store.onRead} {
				inject(hook, func(_ string, call func() error) error {
					time.Sleep(50 * time.Millisecond)
					return call()
				})
			}
			s.must(eager, &sale.Purchase{})
			for range 3 {
				served := s.later(t.Context(), other, &sale.Purchase{})
				for passed := 0; len(served) == 0; passed++ {
					if s.must(eager, &sale.Purchase{}); passed == 100 {
						t.Fatal("a buyer was passed by 100 orders at another replica")
					}
				}
				check(t, <-served)
			}
			s.audit()
		})
	}
}

// defineMany returns the names of n more sales, each with a hold that o has placed.
func (s *scene) defineMany(o *Office, n int) (names []string) {
	for i := range n {
		name := fmt.Sprint("sale-", i)
		_, err := o.Define(s.Context(), name, counted(1000))
		check(s, err)
		_, err = o.Do(s.Context(), name, &sale.Purchase{})
		check(s, err)
		names = append(names, name)
	}
	return names
}

func TestOneReadOfTheLogFreshensEverySaleInMemory(t *testing.T) {
	s := newScene(t, 2, counted(1))
	seller, reader := s.offices[0], s.offices[1]
	names := s.defineMany(seller, 30)
	wantOrders := func(want int) {
		for _, name := range names {
			check(t, reader.View(t.Context(), name, func(found *sale.Sale) {
				if found.Len() != want {
					t.Errorf("%s lacks an order", name)
				}
			}))
		}
	}
	wantOrders(1)
	reads := s.store.reads.Load()
	for _, name := range names {
		_, err := seller.Do(t.Context(), name, &sale.Purchase{})
		check(t, err)
	}
	wantOrders(2)
	if reads = s.store.reads.Load() - reads; reads > 0 {
		t.Fatalf("ledgers were read %d times", reads)
	}
}
