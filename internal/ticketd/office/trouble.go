package office

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/ticketlock/ticketlock/internal/ticketd/ledger"
	"github.com/ticketlock/ticketlock/internal/ticketd/witness"
)

const (
	statusInterval  = time.Second
	witnessInterval = 500 * time.Millisecond
)

// Trouble is what needs an operator. The zero value means that nothing does.
type Trouble struct {
	// Loss is set while the store lacks entries that were witnessed. Nothing is sold.
	Loss *witness.Loss
	// ClockSkew is how far the replica's clock is ahead of the store's, or behind
	// it if negative. It is zero unless that is too far, and then nothing is sold.
	ClockSkew time.Duration
	// SaleAhead names a sale that a wrong clock has left in the future, if there is
	// one. Its holds last too long until it is given a sale.ResetClock.
	SaleAhead string
	// FailoverRisk says how a failover could lose orders, while the replica has
	// nowhere to keep the witness that would notice. Nothing is sold.
	FailoverRisk string
	// WitnessUnsaved is set while the witness's file cannot be written.
	WitnessUnsaved bool
	// LockServerAway is set while the lock server does not answer. Selling goes
	// on, with more conflicts between replicas.
	LockServerAway bool
}

// Trouble does no I/O. What it says of the store is up to a second old.
func (o *Office) Trouble() Trouble {
	now := o.env.options.Now()
	t := o.env.haltingTrouble(now)
	if h := o.history.Load(); h != nil && t.ClockSkew == 0 {
		if ahead := h.salesAhead(now); len(ahead) > 0 {
			t.SaleAhead = ahead[0]
		}
	}
	t.WitnessUnsaved, t.LockServerAway = o.env.health.witnessFile.ringing(), o.env.workingLocks() == nil
	return t
}

// SalesAhead lists by name all the sales that a wrong clock has left in the future.
func (o *Office) SalesAhead(ctx context.Context) ([]string, error) {
	h, err := o.indexedHistory(ctx)
	if err != nil {
		return nil, err
	}
	return h.salesAhead(o.env.options.Now()), nil
}

func (h *history) salesAhead(now time.Time) []string {
	return slices.DeleteFunc(h.index.StampedAfter(now.Add(2*h.env.options.MaxSkew)), func(name string) bool {
		listing, listed := h.catalogue.Named(name)
		return !listed || listing.Refusal() != nil
	})
}

// health is what an office has found out about its store and its witness.
type health struct {
	loss        atomic.Pointer[witness.Loss]
	status      atomic.Pointer[statusReading]
	writeFailed atomic.Bool // a batch has failed since Ready last saw the store take a write

	halt, saleClocks, deadlines, witnessFile, witnessShared, snapshots, savedIndex alarm
}

// A statusReading is a store's status, which was true at some moment between two
// readings of the monotonic clock.
type statusReading struct {
	ledger.Status
	sent, received time.Time
}

func (e *env) readStatus() (ledger.Status, error) {
	ctx, cancel := e.call()
	defer cancel()
	sent := time.Now()
	status, err := e.store.Status(ctx)
	if err == nil {
		e.health.status.Store(&statusReading{status, sent, time.Now()})
	}
	return status, err
}

func (o *Office) pollStatus() {
	_, _ = o.env.readStatus() // an outage is logged by the reads of the log
	if o.env.health.loss.Load() == nil {
		o.env.health.halt.report(o.env, "checking the clock and the witness", o.env.halted())
	}
	var ahead error
	if name := o.Trouble().SaleAhead; name != "" {
		ahead = fmt.Errorf(`a wrong clock has left a sale in the future; bring it back with "ticketd sale reset-clock %s"`, name)
	}
	o.env.health.saleClocks.report(o.env, "checking the sales' clocks", ahead)
}

// skew returns the least by which now can differ from the store's clock. Since
// it counts on from the reading by the monotonic clock, a jump shows at once.
func (s *statusReading) skew(now time.Time) time.Duration {
	elapsed, roundTrip := time.Since(s.received), s.received.Sub(s.sent)
	ahead := now.Round(0).Sub(s.Now.Round(0)) - elapsed // Round drops a time's monotonic part
	return ahead - min(max(ahead, 0), roundTrip)
}

// haltingTrouble returns the parts of Trouble that stop sales.
func (e *env) haltingTrouble(now time.Time) Trouble {
	t := Trouble{Loss: e.health.loss.Load()}
	status := e.health.status.Load()
	if status == nil {
		return t
	}
	if skew := status.skew(now); skew.Abs() > e.options.MaxSkew {
		t.ClockSkew = skew
	}
	inFile := e.options.Witness.File != "" && !e.health.witnessFile.ringing()
	shared := e.options.Witness.StoreAddress != "" && !e.health.witnessShared.ringing()
	if e.options.RequireWitness && !inFile && !shared {
		t.FailoverRisk = status.FailoverRisk
	}
	return t
}

// halted returns a Failure if the office must not answer, whatever its desks know.
func (e *env) halted() error { return e.haltedAt(e.options.Now()) }

func (e *env) haltedAt(now time.Time) error {
	switch t := e.haltingTrouble(now); {
	case t.Loss != nil:
		return &Failure{LedgerDiverged, t.Loss}
	case t.ClockSkew > 0:
		return wrongClock(t.ClockSkew, "ahead of")
	case t.ClockSkew < 0:
		return wrongClock(-t.ClockSkew, "behind")
	case t.FailoverRisk != "":
		return &Failure{NoWitness, fmt.Errorf("this replica has nowhere to keep a witness, and %w: %s", ledger.ErrLosesWrites, t.FailoverRisk)}
	}
	return nil
}

func wrongClock(by time.Duration, direction string) error {
	return &Failure{WrongClock, fmt.Errorf("this replica's clock is %s %s the store's; it sells again once they agree", by.Round(time.Second), direction)}
}

func (o *Office) saveWitness() {
	o.env.health.witnessFile.report(o.env, "saving the witness", o.keeper.Save())
}

func (o *Office) shareWitness() {
	if o.history.Load() == nil {
		return
	}
	err := o.keeper.Share(o.env.ctx, o.env.workingLocks())
	if errors.Is(err, ledger.ErrDiverged) {
		o.changes.doubt.Store(true)
		return
	}
	o.env.health.witnessShared.report(o.env, "sharing the witness", err)
}

// leaveWitness records the last orders of an office that has stopped.
func (o *Office) leaveWitness() {
	if err := o.keeper.Save(); err != nil {
		o.env.options.Log.Error("saving the witness failed", "error", err)
	}
	if locks := o.env.workingLocks(); locks != nil && o.history.Load() != nil {
		ctx, cancel := context.WithTimeout(context.Background(), 2*time.Second)
		defer cancel()
		if err := o.keeper.Share(ctx, locks); err != nil {
			o.env.options.Log.Error("sharing the witness failed", "error", err)
		}
	}
}
