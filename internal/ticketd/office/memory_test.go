package office

import (
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/ticketlock/ticketlock/internal/ticketd/ledger"
	"github.com/ticketlock/ticketlock/internal/ticketd/sale"
)

func (o *Office) dropAll() {
	h := o.history.Load()
	for _, d := range h.allDesks() {
		h.drop(d)
	}
}

func TestSalesLeaveMemoryWhenIdleOrOverBudget(t *testing.T) {
	const size = 1 << 20
	now, h := time.Now(), &history{
		env: &env{options: Options{MemoryBudget: 3 * size}}, desks: map[string]*desk{},
		boards: newCache[boardKey, *board](0), inventories: newCache[string, *keptInventory](0),
	}
	for name, idle := range map[string]time.Duration{"in use": time.Hour, "recent": time.Second, "older": 2 * time.Second, "oldest": 3 * time.Second} {
		h.desks[name] = &desk{name: name, lastUse: now.Add(-idle)}
		h.desks[name].size.Store(size)
	}
	h.desks["in use"].touch()
	if h.dropIdle(now); len(h.desks) != 3 || h.desks["oldest"] != nil {
		t.Fatalf("over budget, it kept %v", h.desks)
	}
	h.desks["older"].touch()
	if h.dropIdle(now.Add(idleLongest)); len(h.desks) != 1 || h.desks["older"] == nil {
		t.Fatalf("after a long time, it kept %v", h.desks)
	}
}

func TestASaleThatLeftMemoryComesBack(t *testing.T) {
	s := newScene(t, 1, counted(2))
	o := s.start(Options{MemoryBudget: 1})
	order := s.must(o, &sale.Purchase{Key: "k"})
	s.await("the sale to leave", func() bool { return o.Load() == Load{} })
	if again := s.must(o, &sale.Purchase{Key: "k"}); again.Number != order.Number {
		t.Fatalf("order %s, want %s", again.Number, order.Number)
	}
}

func TestDueSalesAreLoadedByOneReplicaAFewAtATime(t *testing.T) {
	const sales = 4 * unloadedAtOnce
	s := newScene(t, 3, counted(1))
	s.defineMany(s.offices[0], sales)
	for _, o := range s.offices {
		check(t, o.Ready(t.Context()))
		o.dropAll()
	}
	var mu sync.Mutex
	loads, mostLoaded := 0, 0
	inject(&s.store.onRead, func(name string, call func() error) error {
		mu.Lock()
		defer mu.Unlock()
		if strings.Contains(name, "/sale-") {
			loads++
			mostLoaded = max(mostLoaded, s.offices[0].Load().Sales+s.offices[1].Load().Sales+s.offices[2].Load().Sales)
		}
		return call()
	})
	s.pass(time.Hour)
	var due []ledger.Deadline
	s.await("the holds to expire", func() (done bool) {
		var err error
		due, err = s.store.Deadlines(t.Context(), s.now(), 1)
		return err == nil && len(due) == 0
	})
	mu.Lock()
	defer mu.Unlock()
	// A replica that listed the last few just before it got the lock loads those again.
	if loads > sales+unloadedAtOnce || mostLoaded > unloadedAtOnce {
		t.Fatalf("%d sales were loaded %d times, and %d at once", sales, loads, mostLoaded)
	}
}
