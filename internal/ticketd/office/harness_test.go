package office

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/ticketlock/ticketlock/internal/ticketd/audit"
	"github.com/ticketlock/ticketlock/internal/ticketd/catalogue"
	"github.com/ticketlock/ticketlock/internal/ticketd/sale"
	"github.com/ticketlock/ticketlock/lock"
	"github.com/ticketlock/ticketlock/lock/memory"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const (
	show    = "show"
	patient = time.Minute // never runs out, however slow the machine
)

// A scene is replicas that share a store, a lock server and a clock.
type scene struct {
	testing.TB
	store   *faultyStore
	backend *memory.Backend
	clock   atomic.Int64
	offices []*Office
}

func newScene(t testing.TB, replicas int, definition sale.Definition) *scene {
	t.Helper()
	s := &scene{TB: t, store: &faultyStore{}, backend: memory.New()}
	s.store.now = s.now
	s.store.use(s.openDatabase(t.TempDir()))
	s.clock.Store(time.Date(2027, 1, 2, 9, 0, 0, 0, time.UTC).UnixMilli())
	for range replicas {
		o := s.start(Options{})
		check(t, o.Ready(t.Context())) // so that no fault meets its first reads
		s.offices = append(s.offices, o)
	}
	_, err := s.offices[0].Define(t.Context(), show, definition)
	check(t, err)
	return s
}

func (s *scene) lockClient(backend *memory.Backend) *lock.Client {
	locks, err := lock.New(s.Context(), backend, lock.WithTTL(time.Hour))
	check(s, err)
	s.Cleanup(func() { locks.Close() })
	return locks
}

func (s *scene) start(options Options) *Office { return s.startOn(s.backend, options) }

func (s *scene) startOn(backend *memory.Backend, options Options) *Office {
	if options.Now == nil {
		options.Now = s.now
	}
	// The scene's clock stands still or leaps, so only a test of it sets a real limit.
	options.Patience, options.MaxSkew = cmp.Or(options.Patience, patient), cmp.Or(options.MaxSkew, 1000*time.Hour)
	var locks *lock.Client
	if backend != nil {
		locks = s.lockClient(backend)
	}
	o := New(s.store, locks, options)
	s.Cleanup(o.Close)
	return o
}

func (s *scene) now() time.Time       { return time.UnixMilli(s.clock.Load()) }
func (s *scene) pass(d time.Duration) { s.clock.Add(d.Milliseconds()) }

func (s *scene) must(o *Office, c sale.Command) sale.Order {
	s.Helper()
	out, err := o.Do(s.Context(), show, c)
	check(s, err)
	return out.Order
}

func (s *scene) fails(o *Office, code sale.Code, c sale.Command) (message string) {
	s.Helper()
	_, err := o.Do(s.Context(), show, c)
	wantCode(s, err, code)
	return fmt.Sprint(err)
}

// race spreads commands over the replicas all at once, and counts the results
// by code. Those that changed something count as "changed".
func (s *scene) race(n int, command func(i int) sale.Command) map[sale.Code]int {
	var (
		mu      sync.Mutex
		results = map[sale.Code]int{}
		buyers  sync.WaitGroup
	)
	for i := range n {
		buyers.Go(func() {
			out, err := s.offices[i%len(s.offices)].Do(s.Context(), show, command(i))
			mu.Lock()
			defer mu.Unlock()
			if out.Changed {
				results["changed"]++
			} else {
				results[codeOf(err)]++
			}
		})
	}
	buyers.Wait()
	return results
}

func (s *scene) wantAvailable(want int) {
	s.Helper()
	for _, o := range s.offices {
		if counts, err := o.Availability(s.Context(), show, "", ""); err != nil || counts[0].Available != want {
			s.Fatalf("availability = %+v, %v; want %d", counts, err, want)
		}
	}
}

func (s *scene) wantState(o *Office, order sale.Order, want sale.State) {
	s.Helper()
	if now, err := o.Order(s.Context(), numberOf(order)); err != nil || now.State != want {
		s.Fatalf("order %s is %s (%v), want %s", order.Number, now.State, err, want)
	}
}

// audit reads the ledger without an office, so it makes nothing happen.
func (s *scene) audit() *audit.Report {
	s.Helper()
	report, err := audit.Sale(s.Context(), s.store.database(), audit.Listing{Name: show, Number: 1}, nil)
	if check(s, err); !report.Clean() {
		s.Fatalf("the audit found %v", report.Findings)
	}
	return report
}

func (s *scene) await(what string, done func() bool) {
	s.Helper()
	for giveUp := time.Now().Add(patient); !done(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(giveUp) {
			s.Fatalf("still waiting for %s", what)
		}
	}
}

var showLedger = catalogue.Listing{Name: show, Number: 1}.Ledger()

// later runs a command in the background.
func (s *scene) later(ctx context.Context, o *Office, c sale.Command) <-chan error {
	result := make(chan error, 1)
	go func() {
		_, err := o.Do(ctx, show, c)
		result <- err
	}()
	return result
}

var errUnreachable = errors.New("dial tcp 127.0.0.1:6379: connection refused")

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func codeOf(err error) sale.Code { return Classify(err).Code }

func wantCode(t testing.TB, err error, want sale.Code) {
	t.Helper()
	if codeOf(err) != want {
		t.Fatalf("error %v has code %q, want %q", err, codeOf(err), want)
	}
}

func numberOf(o sale.Order) sale.Number {
	n, err := sale.ParseNumber(o.Number)
	if err != nil {
		panic(err)
	}
	return n
}

func counted(stock int) sale.Definition {
	return sale.Definition{Classes: []sale.Class{{Name: "general", Stock: &stock}}}
}

func oneTicket(int) sale.Command { return &sale.Purchase{} }
