// Package office serves the buyers of every sale in one replica.
//
// Commands queue at their sale's desk. The desk decides a whole batch in memory,
// appends one entry on condition that the ledger has not grown, and answers once
// that is durable. That condition is what keeps a seat from being sold twice. The
// sale's lock is only for taking turns while replicas' appends conflict, and a
// desk goes on without it if it is slow to come (desk.go, turns.go).
//
// Reads, refusals and repeats are answered from committed state, after a read of
// the store's log of changes that began after they arrived. One such read serves
// all waiting requests and all sales (changes.go).
//
// Searches and lists find their sales in an index that follows the same log, and
// count seats without keeping orders (search.go, lists.go, inventories.go, snapshots.go).
//
// An office answers nothing while its store has lost history, or while its clock
// is far from the store's (trouble.go).
//
// Errors are of two types. A [sale.Refusal] is a final answer. A [*Failure]
// means that no answer could be had. [Classify] describes either to a client.
package office

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"

	"github.com/ticketlock/ticketlock/internal/ticketd/ledger"
	"github.com/ticketlock/ticketlock/internal/ticketd/sale"
	"github.com/ticketlock/ticketlock/internal/ticketd/witness"
	"github.com/ticketlock/ticketlock/lock"
)

// An Office is one replica's view of all sales. It is safe for concurrent use,
// and any number of offices may share a store.
type Office struct {
	env     *env
	keeper  *witness.Keeper
	changes changeReader
	// history is nil until the store has been checked against the witness, and
	// while it fails that check.
	history atomic.Pointer[history]
	closing sync.Once
}

// New opens an office, which follows the store and expires holds in the
// background until Close. The lock client may be nil until UseLocks. It and the
// store stay the caller's, to close after the office.
func New(store ledger.Store, locks *lock.Client, options Options) *Office {
	e := newEnv(store, options)
	e.locks.Store(locks)
	o := &Office{env: e, keeper: witness.NewKeeper(store, e.options.Witness, e.options.Patience)}
	o.changes.reads = sharedRead{env: e, ledger: "all", read: o.readChanges}
	e.spawn(o.pollChanges)
	e.every(statusInterval, o.pollStatus)
	e.every(witnessInterval, o.saveWitness)
	e.every(witnessInterval, o.shareWitness)
	e.every(sweepInterval, o.sweep)
	e.every(sweepInterval, o.expireLoaded)
	e.every(unloadedInterval, o.expireUnloaded)
	e.every(indexInterval, o.catchUpIndex)
	e.every(indexSavedEvery, o.saveIndex)
	e.every(snapshotInterval, o.saveQuietSales)
	return o
}

// Close fails whatever is still queued, waits for the goroutines to end, and
// saves the witness and some snapshots. It leaves the store open.
func (o *Office) Close() {
	o.closing.Do(func() {
		o.env.close()
		o.leaveWitness()
		o.leaveSnapshots()
	})
}

// UseLocks gives a lock client to an office that was opened without one.
func (o *Office) UseLocks(locks *lock.Client) { o.env.locks.Store(locks) }

// Locks returns the lock client, or nil if there is none yet.
func (o *Office) Locks() *lock.Client { return o.env.locks.Load() }

// Define creates a sale, or changes it to match the definition.
func (o *Office) Define(ctx context.Context, name string, definition sale.Definition) (sale.Outcome, error) {
	definition, err := definition.Normalize() // before the name is taken for good
	if err != nil {
		return sale.Outcome{}, err
	}
	h, err := o.freshHistory(ctx)
	if err != nil {
		return sale.Outcome{}, err
	}
	if _, listed := h.catalogue.Named(name); !listed {
		if _, err := h.catalogue.Enter(ctx, name); err != nil {
			return sale.Outcome{}, o.explain(ctx, name, o.env.failure(ctx, err))
		}
	}
	return o.Do(ctx, name, sale.Define{Definition: definition})
}

// Do carries out a command on a sale, and returns once the result is durable.
// If ctx ends before the command is decided, it is dropped. It has had no
// effect after any error but a Failure with the code OutcomeUnknown.
func (o *Office) Do(ctx context.Context, name string, c sale.Command) (sale.Outcome, error) {
	out, err := o.do(ctx, name, c)
	err = o.explain(ctx, name, err)
	o.env.options.Observer.Answered(c, out, err)
	return out, err
}

func (o *Office) do(ctx context.Context, name string, c sale.Command) (sale.Outcome, error) {
	// A command that would change something needs no read, since its append is
	// conditional. Any other answer must come from fresh state.
	if d := o.history.Load().loadedDesk(name); d != nil {
		if _, answered, _ := d.screen(c); !answered {
			d.touch()
			if out, err := d.submit(ctx, c); !o.outlived(ctx, d, err) {
				return out, err
			}
		}
	}
	h, err := o.freshHistory(ctx)
	if err != nil {
		return sale.Outcome{}, err
	}
	d, err := h.freshDesk(ctx, name)
	if err != nil {
		return sale.Outcome{}, err
	}
	d.touch()
	if out, answered, err := d.screen(c); answered {
		return out, err
	}
	return d.submit(ctx, c)
}

// explain finds out why a sale's ledger no longer has an entry that it once had:
// the sale may have been archived or deleted, or the store may have lost history. It returns
// any other error as it is.
func (o *Office) explain(ctx context.Context, name string, err error) error {
	if failure, ok := errors.AsType[*Failure](err); !ok || failure.Code != LedgerDiverged {
		return err
	}
	if _, known := errors.AsType[*witness.Loss](err); known {
		return err
	}
	listing, lookupErr := o.Lookup(ctx, name)
	if lookupErr == nil && listing.Archived {
		return listing.Refusal()
	}
	if Classify(lookupErr).Kind == NotFound { // it was deleted
		return lookupErr
	}
	if lookupErr == nil {
		o.changes.doubt.Store(true)
		_, lookupErr = o.freshHistory(ctx)
	}
	if _, lost := errors.AsType[*witness.Loss](lookupErr); lost {
		return lookupErr
	}
	return err
}
