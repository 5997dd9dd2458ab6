package office

import (
	"context"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/ticketlock/ticketlock/internal/ticketd/ledger"
	"github.com/ticketlock/ticketlock/internal/ticketd/sale"
	"github.com/ticketlock/ticketlock/lock/memory"
)

func TestALostReplyToAnAppendGivesOneOrder(t *testing.T) {
	s := newScene(t, 2, counted(5))
	var sent atomic.Int32
	inject(&s.store.onAppend, func(_ string, call func() error) error {
		if err := call(); sent.Add(1) > 2 {
			return err
		}
		return errUnreachable
	})
	s.wantState(s.offices[1], s.must(s.offices[0], &sale.Purchase{}), sale.Held)
	s.wantAvailable(4)
}

// impatient repeats a command until a replica with little patience gives the
// wanted code, since on a slow machine any of its steps may time out first.
func (s *scene) impatient(o *Office, want sale.Code, c sale.Command) {
	s.Helper()
	s.await(string(want), func() bool {
		_, err := o.Do(s.Context(), show, c)
		if code := codeOf(err); code != want && code != StoreUnavailable && code != LockUnavailable {
			s.Fatalf("error %v, want code %q", err, want)
		}
		return codeOf(err) == want
	})
}

func TestAnUnknownOutcomeIsSettledByRetryingWithTheKey(t *testing.T) {
	for _, lands := range []bool{false, true} {
		s := newScene(t, 1, counted(1))
		heal := inject(&s.store.onAppend, func(_ string, call func() error) error {
			if lands {
				_ = call()
			}
			return errUnreachable
		})
		s.impatient(s.start(Options{Patience: 200 * time.Millisecond}), OutcomeUnknown, &sale.Purchase{Key: "k"})
		heal()
		s.wantState(s.offices[0], s.must(s.offices[0], &sale.Purchase{Key: "k"}), sale.Held)
		if orders := s.audit().Orders.Total(); orders != 1 {
			t.Fatalf("%d orders", orders)
		}
	}
}

func TestABatchIsInvisibleUntilItIsDurable(t *testing.T) {
	s := newScene(t, 1, counted(1))
	stalled, release := s.stall(&s.store.onAppend, false)
	result := s.later(t.Context(), s.offices[0], &sale.Purchase{})
	<-stalled
	s.wantAvailable(1)
	release()
	check(t, <-result)
	s.wantAvailable(0)
}

func TestAHolderThatLostItsLockCannotCommit(t *testing.T) {
	s := newScene(t, 1, counted(1))
	stalled, release := s.stall(&s.store.onAppend, false)
	frozen := s.later(t.Context(), s.offices[0], &sale.Purchase{})
	<-stalled
	s.must(s.startOn(memory.New(), Options{}), &sale.Purchase{})
	release()
	wantCode(t, <-frozen, sale.SoldOut)
	s.audit()
}

func TestARefusalNeverRestsOnAReadThatBeganBeforeIt(t *testing.T) {
	s := newScene(t, 2, counted(1))
	order := s.must(s.offices[0], &sale.Purchase{})
	s.wantAvailable(0)
	stalled, release := s.stall(&s.store.onRead, true)
	early := s.later(t.Context(), s.offices[1], &sale.Purchase{Quantity: new(2)})
	<-stalled
	s.must(s.offices[0], sale.Cancel{Order: numberOf(order)})
	late := s.later(t.Context(), s.offices[1], &sale.Purchase{})
	d, _ := s.offices[1].desk(t.Context(), show)
	s.await("the late buyer", func() bool {
		d.rounds.Lock()
		defer d.rounds.Unlock()
		return d.next != nil
	})
	release()
	wantCode(t, <-early, sale.SoldOut)
	check(t, <-late)
}

func TestAStoreThatIsDownNeverReadsAsSoldOut(t *testing.T) {
	s := newScene(t, 1, counted(1))
	o := s.offices[0]
	s.must(o, &sale.Purchase{})
	heal := inject(&s.store.onRead, func(string, func() error) error { return errUnreachable })
	s.fails(o, StoreUnavailable, &sale.Purchase{})
	_, err := o.Summary(t.Context(), "unknown")
	wantCode(t, err, StoreUnavailable)
	wantCode(t, o.Ready(t.Context()), StoreUnavailable)
	heal()
	s.fails(o, sale.SoldOut, &sale.Purchase{})
	check(t, o.Ready(t.Context()))
}

func (s *scene) holdTheLock() (release func()) {
	hold, err := s.lockClient(s.backend).Mutex(LockName(show)).Lock(s.Context())
	check(s, err)
	return func() { check(s, hold.Unlock()) }
}

func TestWithoutTheLockBuyersFailButReadersGoOn(t *testing.T) {
	s := newScene(t, 1, counted(1))
	hasty, release := s.start(Options{Patience: 200 * time.Millisecond}), s.holdTheLock()
	s.impatient(hasty, LockUnavailable, &sale.Purchase{})
	s.wantAvailable(1)
	s.fails(s.offices[0], sale.SoldOut, &sale.Purchase{Quantity: new(2)})
	release()
	s.must(s.offices[0], &sale.Purchase{})
}

func TestAFullQueueRefusesAndBuyersWhoLeftAreDropped(t *testing.T) {
	s := newScene(t, 1, counted(5))
	o, release := s.start(Options{MaxQueue: 2}), s.holdTheLock()
	ctx, leave := context.WithCancel(t.Context())
	left, stayed := s.later(ctx, o, &sale.Purchase{}), s.later(t.Context(), o, &sale.Purchase{})
	s.await("the queue to fill", func() bool { return o.Load().Queued == 2 })
	s.fails(o, Overloaded, &sale.Purchase{})
	leave()
	release()
	check(t, <-stayed)
	wantCode(t, <-left, codeOf(context.Canceled))
	s.wantAvailable(4)
}

func TestCloseFailsWhatIsQueued(t *testing.T) {
	s := newScene(t, 1, counted(5))
	o := s.offices[0]
	defer s.holdTheLock()()
	queued := s.later(t.Context(), o, &sale.Purchase{})
	s.await("the buyer", func() bool { return o.Load().Queued == 1 })
	o.Close()
	wantCode(t, <-queued, ShuttingDown)
	s.fails(o, ShuttingDown, &sale.Purchase{})
}

func (o *Office) dropAll() {
	o.dropIdle(time.Now())
	o.dropIdle(time.Now().Add(idleLongest))
}

func TestReplicasRefuseAStoreThatWasPutBack(t *testing.T) {
	s := newScene(t, 3, counted(10))
	for range 3 {
		s.must(s.offices[0], &sale.Purchase{})
	}
	s.wantAvailable(7)
	s.offices[2].dropAll()
	s.rewind(2)
	newcomer := s.start(Options{})
	for range 4 { // the ledger is shorter than it was, then as long, then longer
		for _, o := range s.offices {
			if err := s.fails(o, LedgerDiverged, &sale.Purchase{}); !strings.Contains(err, "older state") {
				t.Fatalf("%q does not say why", err)
			}
			_, err := o.Availability(t.Context(), show, "", "")
			wantCode(t, err, LedgerDiverged)
		}
		s.must(newcomer, &sale.Purchase{})
	}
}

func TestAnUnreadableEntryStopsOnlyItsSale(t *testing.T) {
	s := newScene(t, 1, counted(1))
	head, err := s.store.Head(t.Context(), showLedger)
	check(t, err)
	newer := ledger.Entry{ID: ledger.NewID(), Payload: []byte{sale.FormatVersion + 1, 0, 0}}
	check(t, s.store.Append(t.Context(), showLedger, ledger.Append{After: head, Entries: []ledger.Entry{newer}}))
	if err := s.fails(s.offices[0], LedgerUnreadable, &sale.Purchase{}); !strings.Contains(err, "entry 2: the entry has a newer format") {
		t.Fatalf("%q does not name the entry", err)
	}
	_, err = s.offices[0].Define(t.Context(), "other", counted(1))
	check(t, err)
}

func TestASaleThatIsLoadingHoldsUpNoOther(t *testing.T) {
	s := newScene(t, 2, counted(1))
	stalled, release := s.stall(&s.store.onRead, false)
	loading := s.later(t.Context(), s.offices[1], &sale.Purchase{})
	<-stalled
	_, err := s.offices[1].Define(t.Context(), "other", counted(1))
	check(t, err)
	_, err = s.offices[1].Do(t.Context(), "other", &sale.Purchase{})
	check(t, err)
	release()
	check(t, <-loading)
}

func TestIdleSalesLeaveMemoryAndComeBack(t *testing.T) {
	s := newScene(t, 1, counted(2))
	o := s.offices[0]
	order := s.must(o, &sale.Purchase{Key: "k"})
	if o.dropIdle(time.Now().Add(idleLongest)); o.Load().Sales != 1 {
		t.Fatal("a sale in use was dropped")
	}
	if o.dropIdle(time.Now().Add(2 * idleLongest)); o.Load().Sales != 0 {
		t.Fatal("an idle sale stayed")
	}
	if again := s.must(o, &sale.Purchase{Key: "k"}); again.Number != order.Number {
		t.Fatalf("order %s, want %s", again.Number, order.Number)
	}
}
