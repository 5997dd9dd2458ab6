package office

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/ticketlock/ticketlock/internal/ticketd/audit"
	"github.com/ticketlock/ticketlock/internal/ticketd/ledger"
	"github.com/ticketlock/ticketlock/internal/ticketd/ledger/sqlledger"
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
	sqlite, err := sqlledger.OpenSQLite(t.Context(), filepath.Join(t.TempDir(), "ledger.db"))
	check(t, err)
	t.Cleanup(func() { check(t, sqlite.Close()) })
	s := &scene{TB: t, store: &faultyStore{Store: sqlite}, backend: memory.New()}
	s.clock.Store(time.Date(2027, 1, 2, 9, 0, 0, 0, time.UTC).UnixMilli())
	for range replicas {
		s.offices = append(s.offices, s.start(Options{}))
	}
	_, err = s.offices[0].Define(t.Context(), show, definition)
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
	if options.Now = s.now; options.Patience == 0 {
		options.Patience = patient
	}
	o := New(s.store, s.lockClient(backend), options)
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
	report, err := audit.Sale(s.Context(), s.store.Store, audit.Listing{Name: show, Number: 1}, nil)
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

var showLedger = Listing{Name: show, Number: 1}.Ledger()

// rewind puts the show's ledger back to its first entries.
func (s *scene) rewind(entries int) {
	page, err := s.store.Read(s.Context(), showLedger, ledger.Mark{}, 1<<20)
	check(s, err)
	check(s, s.store.Remove(s.Context(), showLedger, page.Last()))
	if entries > 0 {
		check(s, s.store.Append(s.Context(), showLedger, ledger.Append{Entries: page.Entries[:entries]}))
	}
}

// A faultyStore lets a test come between the offices and a real store.
type faultyStore struct {
	ledger.Store
	onAppend, onRead atomic.Pointer[fault]
	calls            atomic.Int64
}

// A fault is given the real call, to make or not.
type fault func(name string, call func() error) error

func (f *faultyStore) through(hook *fault, name string, call func() error) error {
	if f.calls.Add(1); hook == nil {
		return call()
	}
	return (*hook)(name, call)
}

func (f *faultyStore) Append(ctx context.Context, name string, a ledger.Append) error {
	return f.through(f.onAppend.Load(), name, func() error { return f.Store.Append(ctx, name, a) })
}

func (f *faultyStore) Read(ctx context.Context, name string, after ledger.Mark, maxBytes int) (page ledger.Page, err error) {
	err = f.through(f.onRead.Load(), name, func() (err error) {
		page, err = f.Store.Read(ctx, name, after, maxBytes)
		return err
	})
	return page, err
}

func inject(hook *atomic.Pointer[fault], f fault) (heal func()) {
	hook.Store(&f)
	return func() { hook.Store(nil) }
}

// stall holds up the next call on the show's ledger, before or after it is made.
func (s *scene) stall(hook *atomic.Pointer[fault], after bool) (stalled <-chan struct{}, release func()) {
	reached, released := make(chan struct{}), make(chan struct{})
	var taken atomic.Bool
	inject(hook, func(name string, call func() error) error {
		if name != showLedger || taken.Swap(true) {
			return call()
		}
		if after {
			err := call()
			call = func() error { return err }
		}
		close(reached)
		<-released
		return call()
	})
	release = sync.OnceFunc(func() { close(released) })
	s.Cleanup(release)
	return reached, release
}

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

func codeOf(err error) sale.Code {
	if failure, ok := errors.AsType[*Failure](err); ok {
		return failure.Code
	}
	if refusal, ok := errors.AsType[sale.Refusal](err); ok || err == nil {
		return refusal.Code
	}
	return sale.Code(err.Error())
}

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
