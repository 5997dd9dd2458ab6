package office

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/ticketlock/ticketlock/internal/sleep"
	"github.com/ticketlock/ticketlock/internal/ticketd/catalogue"
	"github.com/ticketlock/ticketlock/internal/ticketd/ledger"
	"github.com/ticketlock/ticketlock/internal/ticketd/witness"
)

const (
	changePageBytes = 1 << 20

	// The log is read at least every idlePoll, whether or not a request waits. While
	// other replicas write to the same sales, it is read every busyPoll, so that a
	// desk's state is seldom stale and an order takes one append.
	idlePoll    = 250 * time.Millisecond
	busyPoll    = 20 * time.Millisecond
	busyPollFor = time.Second
)

// A changeReader is the state of an office's reads of the log of changes.
type changeReader struct {
	reads sharedRead
	// doubt asks the next read to check the whole store against the witness.
	doubt atomic.Bool
	// cursor belongs to the read that is running. It is how far the history has
	// been brought or, after a loss, where the store stood when that was found.
	cursor ledger.Cursor
}

// freshHistory returns a history that knows of every entry that was durable when
// it was called. It fails if the office may not answer.
func (o *Office) freshHistory(ctx context.Context) (*history, error) {
	for {
		if err := o.changes.reads.await(ctx); err != nil {
			return nil, err
		}
		if h := o.history.Load(); h != nil { // otherwise a later read has raised a doubt
			return h, o.env.halted()
		}
	}
}

func (o *Office) pollChanges() {
	var busyUntil time.Time
	for pause := time.Duration(0); sleep.For(o.env.ctx, pause); {
		_ = o.changes.reads.await(o.env.ctx) // which logs its failures
		if o.env.staleWrite.Swap(false) {
			busyUntil = time.Now().Add(busyPollFor)
		}
		if pause = idlePoll; time.Now().Before(busyUntil) {
			pause = busyPoll
		}
	}
}

// readChanges brings the history up to date, or starts a new one if the store no
// longer fits it.
func (o *Office) readChanges() error {
	if h := o.history.Load(); h != nil {
		err := ledger.ErrDiverged
		if !o.changes.doubt.Swap(false) {
			err = o.followLog(h)
		}
		if !errors.Is(err, ledger.ErrDiverged) {
			return o.env.failure(o.env.ctx, err)
		}
		o.history.Store(nil)
	}
	return o.env.failure(o.env.ctx, o.openHistory())
}

// openHistory checks the store against the witness, and begins to follow it from
// where it stands. After a loss it checks again only once the store has changed.
func (o *Office) openHistory() error {
	status, err := o.env.readStatus()
	if err != nil {
		return err
	}
	if loss := o.env.health.loss.Load(); loss != nil && status.Head.Equal(o.changes.cursor) {
		return loss
	}
	o.changes.doubt.Store(false)
	sales := catalogue.OpenWithTimeout(o.env.store, o.env.options.Patience)
	w, err := o.keeper.Open(o.env.ctx, sales, o.env.workingLocks())
	loss, lost := errors.AsType[*witness.Loss](err)
	if err != nil && !lost {
		return err
	}
	o.changes.cursor = status.Head
	o.env.health.loss.Store(loss)
	if lost {
		return loss
	}
	o.history.Store(newHistory(o.env, sales, w))
	return nil
}

// followLog reads the log as far as it went when the call began. It fails with
// ledger.ErrDiverged if the store must be checked against the witness.
func (o *Office) followLog(h *history) error {
	wereLogged := h.witness.ExpectLogged()
	more, err := o.followPage(h)
	if more {
		// Other replicas may write as fast as this one reads, so fix the end first.
		var end ledger.Status
		end, err = o.env.readStatus()
		for err == nil && more && !o.changes.cursor.Advance(end.Head.Marks()...).Equal(o.changes.cursor) {
			more, err = o.followPage(h)
		}
	}
	if err == nil && !wereLogged() {
		return ledger.ErrDiverged
	}
	return err
}

func (o *Office) followPage(h *history) (more bool, err error) {
	ctx, cancel := o.env.call()
	defer cancel()
	page, err := o.env.store.Changes(ctx, o.changes.cursor, changePageBytes)
	if err == nil {
		err = h.apply(page.Changes)
	}
	if err != nil {
		return false, err
	}
	o.changes.cursor = page.Next
	return page.More, nil
}
