package lock

import (
	"context"
	"fmt"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ticketlock/ticketlock/lock/driver"
	"github.com/ticketlock/ticketlock/lock/memory"
)

func numbered(n int) (names []string) {
	for i := range n {
		names = append(names, fmt.Sprintf("%04d", i))
	}
	return names
}

func TestFreeNamesAreClaimedInOneCommitAndFreedInOne(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := &slowBackend{Backend: memory.New()}
		c := open(t, b)
		wantError(t, c.MultiMutex(numbered(100)...).Do(t.Context(), func(ctx context.Context, _ *MultiHold) error {
			wantError(t, c.Mutex("0050").Do(ctx, nothing), ErrAlreadyHeld)
			return nil
		}), nil)
		if !slices.Equal(b.groups, []int{100, 100}) {
			t.Errorf("groups = %v", b.groups)
		}
	})
}

func TestMultiMutexWaitsInItsPlaceWithoutItsLaterNames(t *testing.T) {
	for _, sameClient := range []bool{false, true} {
		synctest.Test(t, func(t *testing.T) {
			server, ctx := memory.New(), t.Context()
			c, holder := open(t, &slowBackend{Backend: server}), open(t, server)
			if sameClient {
				holder = c
			}
			h, granted := must(holder.Mutex("b").Lock(ctx)), make(chan *MultiHold)
			go func() { granted <- must(c.MultiMutex("a", "b", "c", "d").Lock(ctx)) }()
			time.Sleep(time.Second)
			if names := must(c.Names(ctx, "")); !slices.Equal(names, []string{"a", "b"}) {
				t.Errorf("while it waits for b, there are claims on %q", names)
			}
			wantError(t, h.Unlock(), nil)
			wantError(t, (<-granted).Unlock(), nil)
		})
	}
}

// ailing is the memory backend with one name that cannot be joined, or else cannot be
// listed. A worn parent on ZooKeeper is such a name until its holder has unlocked.
type ailing struct {
	driver.Backend
	name     string
	joinable bool
}

type ailingLease struct {
	driver.Lease
	*ailing
}

func (b *ailing) Open(ctx context.Context, ttl time.Duration, owner driver.Owner) (driver.Lease, error) {
	l, err := b.Backend.Open(ctx, ttl, owner)
	return ailingLease{l, b}, err
}

func (l ailingLease) Commit(ctx context.Context, changes []driver.Change) []driver.Outcome {
	outcomes := l.Lease.Commit(ctx, changes)
	for i, c := range changes {
		if c.Name == l.name {
			outcomes[i].Listed = false
			if !l.joinable {
				outcomes[i].Err = errDropped
			}
		}
	}
	return outcomes
}

func (l ailingLease) Ahead(ctx context.Context, name, id string) ([]driver.Claim, error) {
	if name == l.name {
		return nil, errDropped
	}
	return l.Lease.Ahead(ctx, name, id)
}

// Whoever holds the earlier name may be waiting for the later one.
func TestMultiMutexKeepsNoLaterNameWhileAnEarlierOneFails(t *testing.T) {
	for _, joinable := range []bool{false, true} {
		synctest.Test(t, func(t *testing.T) {
			server := memory.New()
			c, other := open(t, &ailing{server, "a", joinable}), open(t, server)
			for range 2 { // the second finds the first's claim in doubt, if its Join failed
				waited := make(chan error, 1)
				go func() {
					_, err := c.MultiMutex("a", "b").Lock(within(t, time.Minute))
					waited <- err
				}()
				time.Sleep(time.Second)
				wantError(t, other.Mutex("b").TryDo(t.Context(), nothing), nil)
				wantError(t, <-waited, context.DeadlineExceeded)
			}
		})
	}
}

func TestMultiMutexIsNotPassedWhileItWithdraws(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server, ctx := memory.New(), t.Context()
		h, granted := must(open(t, server).Mutex("a").Lock(ctx)), make(chan *MultiHold)
		go func() { granted <- must(open(t, &slowBackend{Backend: server}).MultiMutex("a", "b").Lock(ctx)) }()
		time.Sleep(3 * time.Millisecond / 2) // between its first commit and its second
		later := make(chan *Hold)
		go func() { later <- must(open(t, server).Mutex("a").Lock(ctx)) }()
		time.Sleep(time.Second)
		wantError(t, h.Unlock(), nil)
		wantError(t, (<-granted).Unlock(), nil)
		wantError(t, (<-later).Unlock(), nil)
	})
}

func TestCollisionsCostAFewWritesForEachName(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server, names := memory.New(), numbered(200)
		other, b := open(t, server), &slowBackend{Backend: server}
		for i, name := range names {
			h := must(other.Mutex(name).Lock(t.Context()))
			time.AfterFunc(time.Duration(i+1)*time.Second, func() { _ = h.Unlock() })
		}
		must(open(t, b).MultiMutex(names...).Lock(t.Context()))
		writes := 0
		for _, size := range b.groups {
			writes += size
		}
		if writes > 6*len(names) {
			t.Errorf("%d writes for %d names", writes, len(names))
		}
	})
}

func TestLosingOneNameLosesAllOfAMultiMutex(t *testing.T) {
	b := memory.New()
	h := must(open(t, b).MultiMutex("b", "a", "c", "a").Lock(t.Context()))
	b.Lose("a")
	wantError(t, context.Cause(h.Context()), ErrLost)
	wantError(t, h.Unlock(), ErrLost)
}
