// Package plant wraps a lock backend or a store in a deliberate bug, to prove
// that the checkers can fail.
package plant

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/ticketlock/ticketlock/internal/sleep"
	"github.com/ticketlock/ticketlock/internal/ticketd/ledger"
	"github.com/ticketlock/ticketlock/internal/ticketd/sale"
	"github.com/ticketlock/ticketlock/lock/driver"
)

// A Bug is a mistake that a lock or a seller might have. The zero Bug is none.
type Bug string

// The bugs.
const (
	// LateLoss tells a holder of its loss one lease too late.
	LateLoss Bug = "late-loss"
	// NoPositionCheck appends wherever the ledger ends.
	NoPositionCheck Bug = "no-position-check"
	// EarlyAnswer answers a buyer before the order is durable.
	EarlyAnswer Bug = "early-answer"
	// TwoStep changes the two sales of an exchange one after the other.
	TwoStep Bug = "two-step"
	// WrongSeat names another seat in the feed than the one that was sold.
	WrongSeat Bug = "wrong-seat"
)

// Bugs lists them all.
func Bugs() []Bug { return []Bug{LateLoss, NoPositionCheck, EarlyAnswer, TwoStep, WrongSeat} }

// InSeller reports whether the bug is one that [Bug.Store] or [Bug.Listener] plants.
func (b Bug) InSeller() bool { return b != "" && b != LateLoss }

// Store returns the store with the bug in it.
func (b Bug) Store(store ledger.Store) ledger.Store {
	switch b {
	case NoPositionCheck:
		return unconditional{store}
	case TwoStep:
		return oneByOne{store}
	case EarlyAnswer:
		return &writeBehind{Store: store, unwritten: map[string]ledger.Write{}}
	}
	return store
}

// Late returns the backend with [LateLoss] in it.
func Late(backend driver.Backend) driver.Backend { return lateBackend{backend} }

type lateBackend struct{ driver.Backend }

func (b lateBackend) Open(ctx context.Context, ttl time.Duration, owner driver.Owner) (driver.Lease, error) {
	lease, err := b.Backend.Open(ctx, ttl, owner)
	return lateLease{lease}, err
}

type lateLease struct{ driver.Lease }

func (l lateLease) Renew(ctx context.Context) (time.Time, error) {
	since, err := l.Lease.Renew(ctx)
	return since.Add(l.TTL()), err
}

type unconditional struct{ ledger.Store }

func (s unconditional) Commit(ctx context.Context, writes ...ledger.Write) error {
	for writes = slices.Clone(writes); ; {
		err := s.Store.Commit(ctx, writes...)
		if !errors.Is(err, ledger.ErrConflict) {
			return err
		}
		for i, w := range writes {
			if writes[i].After, err = s.Head(ctx, w.Ledger); err != nil {
				return err
			}
		}
	}
}

// oneByOne pauses between the two writes of an exchange, so that a kill is likely to part them.
type oneByOne struct{ ledger.Store }

const betweenSteps = 2 * time.Second

func (s oneByOne) Commit(ctx context.Context, writes ...ledger.Write) error {
	if len(writes) == 1 || len(sale.Links(0, writes[0].Entries[0].Payload)) == 0 {
		return s.Store.Commit(ctx, writes...)
	}
	if err := s.Store.Commit(ctx, writes[0]); err != nil {
		return err
	}
	sleep.For(ctx, betweenSteps)
	return s.Store.Commit(ctx, writes[1:]...)
}

// writeBehind keeps each ledger's last write in memory until the next one.
type writeBehind struct {
	ledger.Store

	mu        sync.Mutex
	unwritten map[string]ledger.Write
}

// setUpEntries are written at once, so that a kill loses orders and not the sale.
const setUpEntries = 5

func (s *writeBehind) Commit(ctx context.Context, writes ...ledger.Write) error {
	var now []ledger.Write
	s.mu.Lock()
	for _, w := range writes {
		if w.After.Position < setUpEntries {
			now = append(now, w)
			continue
		}
		if previous, found := s.unwritten[w.Ledger]; found {
			now = append(now, previous)
		}
		s.unwritten[w.Ledger] = w
	}
	s.mu.Unlock()
	if len(now) == 0 {
		return nil
	}
	return s.Store.Commit(ctx, now...)
}

func (s *writeBehind) Read(ctx context.Context, name string, after ledger.Mark, maxBytes int) (ledger.Page, error) {
	s.mu.Lock()
	a, found := s.unwritten[name]
	s.mu.Unlock()
	if found && after == a.Last() {
		return ledger.Page{After: after, Head: after.Position, Deadline: a.Deadline}, nil
	}
	return s.Store.Read(ctx, name, after, maxBytes)
}
