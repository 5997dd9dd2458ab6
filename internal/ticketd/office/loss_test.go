package office

import (
	"errors"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/ticketlock/ticketlock/internal/ticketd/catalogue"
	"github.com/ticketlock/ticketlock/internal/ticketd/ledger"
	"github.com/ticketlock/ticketlock/internal/ticketd/sale"
	"github.com/ticketlock/ticketlock/internal/ticketd/witness"
)

func (s *scene) withFile() Options {
	return Options{Witness: witness.Places{File: filepath.Join(s.TempDir(), "witness")}}
}

// wantLoss checks that a replica answers nothing, and says which entries of the show are gone.
func (s *scene) wantLoss(o *Office, had, has int64) {
	s.Helper()
	want := witness.LostSale{Name: show, Had: had, Has: has}
	wantCode(s, o.Ready(s.Context()), LedgerDiverged)
	if message := s.fails(o, LedgerDiverged, &sale.Purchase{}); !strings.Contains(message, want.String()) || !strings.Contains(message, "accept-loss") {
		s.Fatalf("%q does not say that %s, and what to do", message, want)
	}
	_, err := o.Availability(s.Context(), show, "", "")
	wantCode(s, err, LedgerDiverged)
	_, err = o.Define(s.Context(), "other", counted(1))
	wantCode(s, err, LedgerDiverged)
	if loss := o.Trouble().Loss; loss == nil || !reflect.DeepEqual(loss.Sales, []witness.LostSale{want}) {
		s.Fatalf("the loss is %v, want %v", loss, want)
	}
}

func (s *scene) wantSelling(offices ...*Office) {
	s.Helper()
	for _, o := range offices {
		check(s, o.Ready(s.Context()))
		s.must(o, &sale.Purchase{})
		if trouble := o.Trouble(); trouble.Loss != nil {
			s.Fatalf("trouble = %+v", trouble)
		}
	}
}

func TestARestartedReplicaRefusesAStoreThatWasPutBack(t *testing.T) {
	for name, places := range map[string]func(*scene) Options{
		"with a file":        (*scene).withFile,
		"with a lock server": func(*scene) Options { return Options{Witness: witness.Places{StoreAddress: "db"}} },
	} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t, 1, counted(10))
			s.offices[0].Close()
			options, old := places(s), s.copyDatabase()
			before := s.start(options)
			lost := s.must(before, &sale.Purchase{})
			before.Close()
			s.store.use(old)

			o := s.start(options)
			s.wantLoss(o, 2, 1)
			stranger := s.start(Options{}) // it has only the report in the store
			s.wantLoss(stranger, 2, 1)
			if err := witness.Check(t.Context(), s.store, ""); !errors.Is(err, ledger.ErrDiverged) {
				t.Fatalf("a check of the store says %v", err)
			}

			s.pass(time.Second)
			check(t, witness.Accept(t.Context(), s.store))
			s.wantSelling(o, stranger, s.start(options))
			check(t, witness.Check(t.Context(), s.store, options.Witness.File))
			s.fails(o, sale.OrderNotFound, sale.Confirm{Order: numberOf(lost)}) // its sequence is another buyer's now
		})
	}
}

func TestTheWitnessIsOnDiskWithoutAStop(t *testing.T) {
	s := newScene(t, 1, counted(10))
	options := s.withFile()
	o := s.start(options)
	for range 2 { // the file is first written whole, and then added to
		old := s.copyDatabase()
		s.must(o, &sale.Purchase{})
		s.await("the witness", func() bool {
			return errors.Is(witness.Check(t.Context(), old, options.Witness.File), ledger.ErrDiverged)
		})
	}
}

func TestAWitnessCoversSalesThatItsReplicaNeverLoaded(t *testing.T) {
	s := newScene(t, 1, counted(10))
	options, old := s.withFile(), s.copyDatabase()
	s.must(s.offices[0], &sale.Purchase{})
	s.offices[0].Close()
	idle := s.start(options)
	check(t, idle.Ready(t.Context()))
	idle.Close()
	s.store.use(old)
	s.wantLoss(s.start(options), 2, 1)
}

func TestRunningReplicasStopAndRecoverWhenTheDataIsBack(t *testing.T) {
	s := newScene(t, 2, counted(10))
	old := s.copyDatabase()
	s.must(s.offices[0], &sale.Purchase{})
	s.wantAvailable(9)
	s.offices[1].dropAll()
	whole := s.store.database()
	s.store.use(old)
	s.wantLoss(s.offices[0], 2, 1)
	s.wantLoss(s.offices[1], 2, 1)

	// As a restore does, add the same entries, which get other marks in the log.
	page, err := whole.Read(t.Context(), showLedger, ledger.Mark{}, 1<<20)
	check(t, err)
	err = old.Commit(t.Context(), ledger.Write{Ledger: showLedger, After: ledger.Mark{Position: 1, ID: page.Entries[0].ID}, Entries: page.Entries[1:]})
	check(t, err)
	s.wantAvailable(9)
	s.wantSelling(s.offices[0], s.offices[1], s.start(Options{}))
}

func TestASwitchoverThatLostNothingNeedsNoOperator(t *testing.T) {
	s := newScene(t, 2, counted(10))
	s.wantSelling(s.offices...)
	s.store.use(s.copyDatabase())
	s.wantSelling(s.offices...)
	s.wantAvailable(6)
}

func TestAnOrderThatIsLostBeforeItIsSeenInTheLogIsMissed(t *testing.T) {
	for name, resold := range map[string]int64{"the ledger is shorter": 0, "it has grown again": 2} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t, 1, counted(10))
			o, old := s.offices[0], s.copyDatabase()
			stalled, release := s.stall(&s.store.onChanges, false)
			<-stalled
			s.must(o, &sale.Purchase{})
			s.store.use(old)
			newcomer := s.start(Options{})
			for range resold {
				s.must(newcomer, &sale.Purchase{})
			}
			release()
			s.wantLoss(o, 2, 1+resold)
			s.wantLoss(newcomer, 2, 1+resold)
		})
	}
}

func TestAnAcceptanceExcusesNoLaterLoss(t *testing.T) {
	s := newScene(t, 1, counted(10))
	s.offices[0].Close()
	options := s.withFile()
	check(t, witness.Accept(t.Context(), s.store))
	first := s.copyDatabase()
	o := s.start(options)
	s.wantSelling(o)
	check(t, witness.Accept(t.Context(), s.store))
	second := s.copyDatabase()
	s.wantSelling(o)
	o.Close()
	for has, old := range map[int64]*database{1: first, 2: second} {
		s.store.use(old)
		o := s.start(options)
		s.wantLoss(o, 3, has)
		o.Close()
	}
}

func TestALockServerThatComesLateStillTellsOfALoss(t *testing.T) {
	s := newScene(t, 1, counted(10))
	s.offices[0].Close()
	options, old := Options{Witness: witness.Places{StoreAddress: "primary"}}, s.copyDatabase()
	before := s.start(options)
	s.must(before, &sale.Purchase{})
	before.Close()
	s.store.use(old)

	options.Witness.StoreAddress = "standby"
	o := s.startOn(nil, options)
	check(t, o.Ready(t.Context()))
	o.UseLocks(s.lockClient(s.backend))
	s.await("the loss", func() bool { return o.Trouble().Loss != nil })
	s.wantLoss(o, 2, 1)
}

func TestALossIsNotForgottenWhenTheLockServerGoesAway(t *testing.T) {
	s := newScene(t, 1, counted(10))
	s.offices[0].Close()
	options := Options{Witness: witness.Places{StoreAddress: "db"}}
	before := s.start(options)
	s.must(before, &sale.Purchase{})
	before.Close()
	s.store.use(s.openDatabase(t.TempDir())) // with no sale left, it takes no report

	o := s.start(options)
	s.wantLoss(o, 2, 0)
	o.UseLocks(nil)
	check(t, o.probe(t.Context())) // any change makes it check again
	s.wantLoss(o, 2, 0)
}

func TestAReplicaOfAnotherStoreStopsOnlyItself(t *testing.T) {
	staging, live := newScene(t, 1, counted(10)), newScene(t, 1, counted(10))
	options := staging.withFile()
	o := staging.start(options)
	staging.must(o, &sale.Purchase{})
	o.Close()
	live.wantLoss(live.start(options), 2, 1)
	live.wantSelling(live.offices[0], live.start(Options{}))
}

func TestASaleThatWasArchivedMeanwhileIsNotLost(t *testing.T) {
	s := newScene(t, 1, counted(10))
	options := s.withFile()
	o := s.start(options)
	s.must(o, &sale.Purchase{})
	o.Close()
	s.archive()
	s.fails(s.start(options), catalogue.SaleArchived, &sale.Purchase{})
}

func TestACursorIntoLostEventsIsRefused(t *testing.T) {
	s := newScene(t, 1, counted(10))
	o, old := s.offices[0], s.copyDatabase()
	s.must(o, &sale.Purchase{})
	events, end := s.readFeed("", 10)
	s.store.use(old)
	check(t, witness.Accept(t.Context(), s.store))
	for range 3 { // the ledger is shorter than it was, then as long, then longer
		for _, cursor := range []string{events[1].Cursor, end} {
			_, _, err := o.Events(t.Context(), show, cursor, 10)
			wantCode(t, err, UnknownCursor)
		}
		s.must(o, &sale.Purchase{})
	}
	if rest, _ := s.readFeed(events[0].Cursor, 10); len(rest) != 3 {
		t.Fatalf("after the last event that was kept come %+v", rest)
	}
}

func TestAStoreThatCanLoseOrdersNeedsAWitness(t *testing.T) {
	s := newScene(t, 1, counted(10))
	s.store.failoverRisk.Store(new("the standby is asynchronous"))
	dir := filepath.Join(t.TempDir(), "data")
	o := s.start(Options{RequireWitness: true, Witness: witness.Places{File: filepath.Join(dir, "witness")}})
	s.await("the refusal", func() bool { return codeOf(o.Ready(t.Context())) == NoWitness })
	s.fails(o, NoWitness, &sale.Purchase{})
	if trouble := o.Trouble(); trouble != (Trouble{FailoverRisk: "the standby is asynchronous", WitnessUnsaved: true}) {
		t.Fatalf("trouble = %+v", trouble)
	}
	check(t, os.Mkdir(dir, 0o700))
	s.await("the witness", func() bool { return o.Ready(t.Context()) == nil })
}
