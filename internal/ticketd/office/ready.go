package office

import (
	"context"
	"errors"

	"github.com/ticketlock/ticketlock/internal/ticketd/ledger"
)

// probeLedger has an entry only while a replica checks that it can write.
const probeLedger = "probe"

// Ready returns nil if the office can sell: the store answers, and no Trouble
// stops sales. A full store still answers reads, so after a batch has failed, the
// store must also accept a write. The lock server need not be there.
func (o *Office) Ready(ctx context.Context) error {
	if _, err := o.freshHistory(ctx); err != nil {
		return err
	}
	if o.env.health.writeFailed.Load() {
		if err := o.probe(ctx); err != nil {
			return o.env.failure(ctx, err)
		}
		o.env.health.writeFailed.Store(false)
	}
	return nil
}

// probe appends an entry and removes it, with any that a failed probe left.
func (o *Office) probe(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, o.env.options.Patience)
	defer cancel()
	for {
		head, err := o.env.store.Head(ctx, probeLedger)
		if err != nil {
			return err
		}
		write := ledger.Write{Ledger: probeLedger, After: head, Entries: []ledger.Entry{{ID: ledger.NewID(), Payload: []byte(probeLedger)}}}
		if err = o.env.store.Commit(ctx, write); err == nil {
			_ = o.env.store.Commit(ctx, ledger.Write{Ledger: probeLedger, After: write.Last(), Remove: true}) // or the next probe will
		}
		if !errors.Is(err, ledger.ErrConflict) && !errors.Is(err, ledger.ErrDiverged) && !errors.Is(err, ledger.ErrUnsettled) { // those mean another replica's probe
			return err
		}
	}
}
