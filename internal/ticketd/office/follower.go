package office

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/ticketlock/ticketlock/internal/sleep"
	"github.com/ticketlock/ticketlock/internal/ticketd/ledger"
)

const (
	pageBytes   = 1 << 20
	resendPause = 20 * time.Millisecond
)

// A follower keeps some state equal to a ledger's durable entries.
type follower struct {
	*site
	ledger string
	apply  func(payload []byte) error // changes nothing if it fails

	expected ledger.Mark // an entry that the ledger is known to have held

	state  sync.RWMutex // guards what apply changes, and the next two
	head   ledger.Mark
	readAt time.Time // when the ledger was last read to its end

	rounds  sync.Mutex
	next    *round // nil unless someone waits for a read that has not begun
	reading bool
	alarm   alarm
}

// A round is one read of the ledger, shared by all who were waiting when it began.
type round struct {
	done chan struct{}
	err  error
}

// sync returns once the state includes every entry that was durable when it was called.
func (f *follower) sync(ctx context.Context) error {
	f.rounds.Lock()
	if f.next == nil {
		f.next = &round{done: make(chan struct{})}
	}
	r, idle := f.next, !f.reading
	f.reading = true
	f.rounds.Unlock()
	if idle {
		f.spawn(f.runRounds)
	}
	select {
	case <-r.done:
		return r.err
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (f *follower) runRounds() {
	var err error
	for r := f.takeRound(); r != nil; r = f.takeRound() {
		// Those who queued behind a read that timed out have waited long enough.
		if errors.Is(err, context.DeadlineExceeded) {
			r.err, err = err, nil
		} else {
			_, err = f.catchUp()
			f.alarm.report(f.site, "reading", f.ledger, err)
			r.err = err
		}
		close(r.done)
	}
}

func (f *follower) takeRound() (r *round) {
	f.rounds.Lock()
	defer f.rounds.Unlock()
	r, f.next = f.next, nil
	f.reading = r != nil
	return r
}

func (f *follower) mark() ledger.Mark {
	f.state.RLock()
	defer f.state.RUnlock()
	return f.head
}

// catchUp applies the ledger's new entries, and reports whether there were any.
func (f *follower) catchUp() (grew bool, err error) {
	if err := f.checkExpected(); err != nil {
		return false, err
	}
	for end := int64(-1); ; {
		page, err := f.read(f.mark(), pageBytes)
		if err == nil {
			err = f.absorb(page.After.Position, page.Entries)
		}
		if err != nil {
			return false, err
		}
		if end < 0 {
			grew, end = len(page.Entries) > 0, page.Head
		}
		if page.Last().Position >= end {
			f.state.Lock()
			f.readAt = time.Now()
			f.state.Unlock()
			return grew, nil
		}
	}
}

func (f *follower) checkExpected() error {
	if f.expected.Position <= f.mark().Position {
		return nil
	}
	_, err := f.read(f.expected, 1)
	return err
}

func (f *follower) read(after ledger.Mark, maxBytes int) (ledger.Page, error) {
	ctx, cancel := context.WithTimeout(f.ctx, f.Patience)
	defer cancel()
	page, err := f.store.Read(ctx, f.ledger, after, maxBytes)
	if err != nil {
		return page, f.failure(StoreUnavailable, err)
	}
	return page, nil
}

// absorb applies those entries that a concurrent read or append has not.
func (f *follower) absorb(after int64, entries []ledger.Entry) error {
	for i, entry := range entries {
		if err := f.absorbOne(ledger.Mark{Position: after + 1 + int64(i), ID: entry.ID}, entry.Payload); err != nil {
			return f.failure(LedgerUnreadable, fmt.Errorf("ledger %s, entry %d: %w", f.ledger, after+1+int64(i), err))
		}
	}
	return nil
}

func (f *follower) absorbOne(mark ledger.Mark, payload []byte) error {
	f.state.Lock()
	defer f.state.Unlock()
	switch {
	case mark.Position < f.head.Position || mark == f.head:
		return nil
	case mark.Position == f.head.Position:
		return ledger.ErrDiverged
	}
	if err := f.apply(payload); err != nil {
		return err
	}
	f.head = mark
	return nil
}

// append makes payload the entry that follows after, and applies it. It returns
// ledger.ErrConflict, bare, if another writer was first.
func (f *follower) append(after ledger.Mark, payload []byte, deadline time.Time) error {
	ctx, cancel := context.WithTimeout(f.ctx, f.Patience)
	defer cancel()
	a := ledger.Append{After: after, Entries: []ledger.Entry{{ID: ledger.NewID(), Payload: payload}}, Deadline: deadline}
	for pause, code := resendPause, StoreUnavailable; ; pause *= 2 {
		err := f.store.Append(ctx, f.ledger, a)
		switch {
		case err == nil:
			return f.absorb(after.Position, a.Entries)
		case errors.Is(err, ledger.ErrConflict):
			return ledger.ErrConflict
		case errors.Is(err, ledger.ErrDiverged), errors.Is(err, ledger.ErrDamaged), errors.Is(err, ledger.ErrInvalid):
			return f.failure(code, err)
		}
		code = OutcomeUnknown
		// The entry may have landed. Only sending it again, unchanged, can tell.
		if !sleep.For(ctx, min(pause, f.Patience/8)) {
			return f.failure(code, err)
		}
	}
}
