package lock

import (
	"context"
	"fmt"
	"slices"
	"testing"
	"testing/synctest"
	"time"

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
