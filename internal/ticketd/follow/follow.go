// Package follow keeps state in memory equal to a ledger's durable entries.
package follow

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ticketlock/ticketlock/internal/sleep"
	"github.com/ticketlock/ticketlock/internal/ticketd/ledger"
)

// DefaultTimeout is a good time to wait for one answer of a store.
const DefaultTimeout = 4 * time.Second

const (
	pageBytes   = 1 << 20
	resendPause = 20 * time.Millisecond
)

var (
	// ErrOutcomeUnknown means that an entry was sent, and may or may not be in the ledger.
	ErrOutcomeUnknown = errors.New("the append may have landed")
	// ErrUnreadable means that the state refused an entry of the ledger.
	ErrUnreadable = errors.New("cannot read ledger")
)

// A Follower applies each entry of one ledger once, in order. It is safe for
// concurrent use.
type Follower struct {
	// State is held while an entry is applied. Lock it to look at what apply changes.
	State sync.RWMutex

	store   ledger.Store
	name    string
	timeout time.Duration
	apply   func(payload []byte) error
	head    atomic.Pointer[ledger.Mark] // changes only under State
}

// New returns a follower that has read nothing yet. It waits up to timeout for
// each answer of the store. If apply fails, it must have changed nothing.
func New(store ledger.Store, name string, timeout time.Duration, apply func(payload []byte) error) *Follower {
	f := &Follower{store: store, name: name, timeout: timeout, apply: apply}
	f.head.Store(&ledger.Mark{})
	return f
}

// Name returns the ledger's name.
func (f *Follower) Name() string { return f.name }

// Head returns the last entry that was applied.
func (f *Follower) Head() ledger.Mark { return *f.head.Load() }

// CatchUp applies every entry that was durable when it was called.
func (f *Follower) CatchUp(ctx context.Context) error {
	for end := int64(-1); f.Head().Position < end || end < 0; {
		page, err := f.Read(ctx, f.Head(), pageBytes)
		if err != nil {
			return err
		}
		if err := f.applyAll(page.After, page.Entries); err != nil {
			return err
		}
		if end < 0 {
			end = page.Head
		}
	}
	return nil
}

// Offer applies a change from the store's log, if it is the next entry and State
// is free. It never waits: CatchUp fetches whatever it passes over, and reports
// an entry that cannot be applied.
func (f *Follower) Offer(c ledger.Change) {
	if c.Payload == nil || c.Entry.Position != f.Head().Position+1 || !f.State.TryLock() {
		return
	}
	defer f.State.Unlock()
	_ = f.applyOne(c.Entry, c.Payload)
}

// Read returns a page of the ledger without applying it.
func (f *Follower) Read(ctx context.Context, after ledger.Mark, maxBytes int) (ledger.Page, error) {
	ctx, cancel := context.WithTimeout(ctx, f.timeout)
	defer cancel()
	return f.store.Read(ctx, f.name, after, maxBytes)
}

// Append makes payload the entry that follows after, and applies it. It fails
// with ledger.ErrConflict if another writer was first. The entry is not in the
// ledger after any error but ErrOutcomeUnknown and ErrUnreadable.
func (f *Follower) Append(ctx context.Context, after ledger.Mark, payload []byte, deadline time.Time) error {
	return AppendAll(ctx, Addition{f, after, payload, deadline})
}

// An Addition is an entry for a follower's ledger, with the arguments of Append.
type Addition struct {
	To       *Follower
	After    ledger.Mark
	Payload  []byte
	Deadline time.Time
}

// AppendAll is Append to one or more ledgers of a store, all or none.
func AppendAll(ctx context.Context, additions ...Addition) error {
	writes := make([]ledger.Write, len(additions))
	for i, a := range additions {
		writes[i] = ledger.Write{Ledger: a.To.name, After: a.After, Entries: []ledger.Entry{{ID: ledger.NewID(), Payload: a.Payload}}, Deadline: a.Deadline}
	}
	if err := Commit(ctx, additions[0].To.store, additions[0].To.timeout, writes...); err != nil {
		return err
	}
	var err error
	for i, a := range additions {
		err = cmp.Or(err, a.To.applyAll(a.After, writes[i].Entries))
	}
	return err
}

// Commit makes writes without applying them, and fails as Append does.
func Commit(ctx context.Context, store ledger.Store, timeout time.Duration, writes ...ledger.Write) error {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	for pause := resendPause; ; pause *= 2 {
		err := store.Commit(ctx, writes...)
		if first := pause == resendPause; err == nil || errors.Is(err, ledger.ErrConflict) || first && final(err) {
			return err
		}
		// The entries may have landed. Only sending them again, unchanged, can tell.
		if final(err) || !sleep.For(ctx, min(pause, timeout/8)) {
			return fmt.Errorf("%w: %w", ErrOutcomeUnknown, err)
		}
	}
}

// final reports whether an append wrote nothing, and would fail again.
func final(err error) bool {
	return errors.Is(err, ledger.ErrDiverged) || errors.Is(err, ledger.ErrDamaged) || errors.Is(err, ledger.ErrInvalid)
}

func (f *Follower) applyAll(after ledger.Mark, entries []ledger.Entry) error {
	for i, entry := range entries {
		mark := ledger.Mark{Position: after.Position + 1 + int64(i), ID: entry.ID}
		f.State.Lock()
		err := f.applyOne(mark, entry.Payload)
		f.State.Unlock()
		if err != nil {
			return fmt.Errorf("%w %s, entry %d: %w", ErrUnreadable, f.name, mark.Position, err)
		}
	}
	return nil
}

// applyOne skips an entry that a concurrent read or append has applied. The caller holds State.
func (f *Follower) applyOne(mark ledger.Mark, payload []byte) error {
	switch head := f.Head(); {
	case mark.Position < head.Position || mark == head:
		return nil
	case mark.Position == head.Position:
		return ledger.ErrDiverged
	}
	if err := f.apply(payload); err != nil {
		return err
	}
	f.head.Store(&mark)
	return nil
}
