package office

import (
	"context"
	"errors"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/ticketlock/ticketlock/internal/ticketd/ledger"
	"github.com/ticketlock/ticketlock/internal/ticketd/sale"
)

func TestALostReplyToAnAppendGivesOneOrder(t *testing.T) {
	s := newScene(t, 2, counted(5))
	var sent atomic.Int32
	inject(&s.store.onCommit, func(_ string, call func() error) error {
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
		if code := codeOf(err); code != want && code != StoreUnavailable {
			s.Fatalf("error %v, want code %q", err, want)
		}
		return codeOf(err) == want
	})
}

func TestAnUnknownOutcomeIsSettledByRetryingWithTheKey(t *testing.T) {
	for _, lands := range []bool{false, true} {
		s := newScene(t, 1, counted(1))
		heal := inject(&s.store.onCommit, func(_ string, call func() error) error {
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
	stalled, release := s.stall(&s.store.onCommit, false)
	result := s.later(t.Context(), s.offices[0], &sale.Purchase{})
	<-stalled
	s.wantAvailable(1)
	release()
	check(t, <-result)
	s.wantAvailable(0)
}

func TestAFrozenReplicaCannotCommitAndHoldsUpNobody(t *testing.T) {
	s := newScene(t, 2, counted(1))
	stalled, release := s.stall(&s.store.onCommit, false)
	frozen := s.later(t.Context(), s.offices[0], &sale.Purchase{})
	<-stalled
	s.must(s.offices[1], &sale.Purchase{})
	release()
	wantCode(t, <-frozen, sale.SoldOut)
	s.audit()
}

func TestARefusalNeverRestsOnAReadThatBeganBeforeIt(t *testing.T) {
	s := newScene(t, 1, counted(1))
	o, order := s.offices[0], s.must(s.offices[0], &sale.Purchase{})
	stalled, release := s.stall(&s.store.onChanges, true)
	<-stalled // a poll has seen the sale sold out, and is slow to return
	s.must(s.start(Options{}), sale.Cancel{Order: numberOf(order)})
	late := s.later(t.Context(), o, &sale.Purchase{})
	s.await("the late buyer", func() bool {
		o.changes.reads.mu.Lock()
		defer o.changes.reads.mu.Unlock()
		return o.changes.reads.next != nil
	})
	release()
	check(t, <-late)
}

func TestAStoreThatIsDownNeverReadsAsSoldOut(t *testing.T) {
	s := newScene(t, 1, counted(1))
	o := s.offices[0]
	s.must(o, &sale.Purchase{})
	heal := inject(&s.store.onChanges, func(string, func() error) error { return errUnreachable })
	s.fails(o, StoreUnavailable, &sale.Purchase{})
	_, err := o.Summary(t.Context(), "unknown")
	wantCode(t, err, StoreUnavailable)
	wantCode(t, o.Ready(t.Context()), StoreUnavailable)
	heal()
	s.fails(o, sale.SoldOut, &sale.Purchase{})
	check(t, o.Ready(t.Context()))
}

// stallBatch makes the next buyers of a replica queue behind one whose append is held up.
func (s *scene) stallBatch(o *Office) (first <-chan error, release func()) {
	stalled, release := s.stall(&s.store.onCommit, false)
	first = s.later(s.Context(), o, &sale.Purchase{})
	<-stalled
	return first, release
}

func TestAFullQueueRefusesAndBuyersWhoLeftAreDropped(t *testing.T) {
	s := newScene(t, 1, counted(5))
	o := s.start(Options{MaxQueue: 3})
	first, release := s.stallBatch(o)
	ctx, leave := context.WithCancel(t.Context())
	left, stayed := s.later(ctx, o, &sale.Purchase{}), s.later(t.Context(), o, &sale.Purchase{})
	s.await("the queue to fill", func() bool { return o.Load().Queued == 3 })
	s.fails(o, Overloaded, &sale.Purchase{})
	leave()
	release()
	check(t, errors.Join(<-first, <-stayed))
	wantCode(t, <-left, RequestTimeout)
	s.wantAvailable(3)
}

func TestCloseFailsWhatIsQueued(t *testing.T) {
	s := newScene(t, 1, counted(5))
	o := s.offices[0]
	first, release := s.stallBatch(o)
	queued := s.later(t.Context(), o, &sale.Purchase{})
	s.await("the buyer", func() bool { return o.Load().Queued == 2 })
	context.AfterFunc(o.env.ctx, release)
	o.Close()
	wantCode(t, <-first, OutcomeUnknown)
	wantCode(t, <-queued, ShuttingDown)
	s.fails(o, ShuttingDown, &sale.Purchase{})
}

func TestAReaderLeavesWhenItsContextEnds(t *testing.T) {
	s := newScene(t, 1, counted(1))
	s.must(s.offices[0], &sale.Purchase{})
	stalled, _ := s.stall(&s.store.onCommit, false)
	s.pass(time.Hour)
	<-stalled
	ctx, leave := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer leave()
	_, err := s.offices[0].Summary(ctx, show)
	wantCode(t, err, RequestTimeout)
}

func TestAnUnreadableEntryStopsOnlyItsSale(t *testing.T) {
	s := newScene(t, 1, counted(1))
	head, err := s.store.Head(t.Context(), showLedger)
	check(t, err)
	newer := ledger.Entry{ID: ledger.NewID(), Payload: []byte{sale.FormatVersion + 1, 0, 0}}
	err = s.store.Commit(t.Context(), ledger.Write{Ledger: showLedger, After: head, Entries: []ledger.Entry{newer}})
	check(t, err)
	check(t, s.offices[0].Ready(t.Context()))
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
