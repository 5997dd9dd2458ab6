package office

import (
	"context"
	"errors"

	"github.com/ticketlock/ticketlock/internal/ticketd/ledger"
)

// probeLedger has an entry only while a replica checks that it can write.
const probeLedger = "probe"

// Ready returns nil if the store answers and the lock client has its lease.
// A full store still answers reads, so after a batch has failed, the store must
// also accept a write.
func (o *Office) Ready(ctx context.Context) error {
	if err := o.storeError(ctx, o.catalogue.Refresh(ctx)); err != nil {
		return err
	}
	if o.site.doubtful.Load() {
		if err := o.probe(ctx); err != nil {
			return o.site.failure(StoreUnavailable, err)
		}
		o.site.doubtful.Store(false)
	}
	if err := o.locks.Err(); err != nil {
		return o.site.failure(LockUnavailable, err)
	}
	return nil
}

// probe appends an entry and removes it, with any that a failed probe left.
func (o *Office) probe(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, o.site.Patience)
	defer cancel()
	for {
		head, err := o.site.store.Head(ctx, probeLedger)
		if err != nil {
			return err
		}
		entry := ledger.Entry{ID: ledger.NewID(), Payload: []byte(probeLedger)}
		err = o.site.store.Append(ctx, probeLedger, ledger.Append{After: head, Entries: []ledger.Entry{entry}})
		if err == nil {
			_ = o.site.store.Remove(ctx, probeLedger, ledger.Mark{Position: head.Position + 1, ID: entry.ID}) // or the next probe will
		}
		if !errors.Is(err, ledger.ErrConflict) && !errors.Is(err, ledger.ErrDiverged) && !errors.Is(err, ledger.ErrUnsettled) { // those mean another replica's probe
			return err
		}
	}
}
