package lock

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ticketlock/ticketlock/lock/driver"
	"github.com/ticketlock/ticketlock/lock/memory"
)

// staged is the memory backend with the faults that a test asks for.
type staged struct {
	*memory.Backend
	owner       atomic.Pointer[driver.Owner] // of the latest lease
	lastJoin    atomic.Pointer[string]
	pausedUntil time.Time
	fail        map[driver.Op]error
	hang        atomic.Bool // commits do
	noGoodbye   bool        // a lease cannot be closed, so its claims stay until it expires
}

type stagedLease struct {
	driver.Lease
	*staged
}

func (b *staged) Open(ctx context.Context, ttl time.Duration, owner driver.Owner) (driver.Lease, error) {
	b.owner.Store(&owner)
	l, err := b.Backend.Open(ctx, ttl, owner)
	return stagedLease{l, b}, err
}

func (b *staged) withPause(ahead []driver.Claim) []driver.Claim {
	if time.Now().Before(b.pausedUntil) {
		return append([]driver.Claim{driver.PauseClaim()}, ahead...)
	}
	return ahead
}

func (l stagedLease) Commit(ctx context.Context, changes []driver.Change) (outcomes []driver.Outcome) {
	for _, change := range changes {
		outcome := driver.Outcome{Err: l.fail[change.Op]}
		if l.hang.Load() {
			<-ctx.Done()
			outcome.Err = ctx.Err()
		}
		if outcome.Err == nil {
			outcome = l.Lease.Commit(ctx, []driver.Change{change})[0]
			outcome.Ahead = l.withPause(outcome.Ahead)
		}
		if change.Op == driver.Join {
			l.lastJoin.Store(&change.ID)
		}
		outcomes = append(outcomes, outcome)
	}
	return outcomes
}

func (l stagedLease) Ahead(ctx context.Context, name, id string) ([]driver.Claim, error) {
	ahead, err := l.Lease.Ahead(ctx, name, id)
	return l.withPause(ahead), err
}

func (l stagedLease) Await(ctx context.Context, name string, claims []driver.Claim) error {
	if slices.Contains(claims, driver.PauseClaim()) {
		sleep(ctx, time.Until(l.pausedUntil))
		return ctx.Err()
	}
	return l.Lease.Await(ctx, name, claims)
}

func (l stagedLease) Close(ctx context.Context) error {
	if l.noGoodbye {
		return errDropped
	}
	return l.Lease.Close(ctx)
}

func within(t *testing.T, d time.Duration) context.Context {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), d)
	t.Cleanup(cancel)
	return ctx
}

func failure(_ *Hold, err error) error { return err }

func nothing(context.Context) error { return nil }

func TestLeaseLostJustBeforeAClaimIsSent(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := &staged{Backend: memory.New()}
		h, c := must(open(t, b.Backend).Mutex("m").Lock(t.Context())), open(t, b)
		waited := make(chan error)
		go func() { waited <- c.Mutex("m").Do(t.Context(), nothing) }()
		for range 100 {
			time.Sleep(time.Second)
			owner := *b.owner.Load()
			owner.Broken(*b.lastJoin.Load()) // the waiter claims again, which wakes the committer
			stall(c)
			owner.Expired()
		}
		wantError(t, h.Unlock(), nil)
		wantError(t, <-waited, nil)
	})
}

func TestDeadlineHoldsWhileACommitHangs(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := &staged{Backend: memory.New()}
		b.hang.Store(true)
		start := time.Now()
		wantError(t, failure(open(t, b).Mutex("m").Lock(within(t, time.Second))), context.DeadlineExceeded)
		if took := time.Since(start); took != time.Second {
			t.Errorf("Lock returned after %v on the fake clock, want 1s", took)
		}
	})
}

func TestGoroutinesOfOneClientAreServedInOrder(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m, served := open(t, memory.New()).Mutex("m"), []int(nil)
		crowd(20, func(i int) {
			time.Sleep(time.Duration(i))
			_ = m.Do(t.Context(), func(context.Context) error {
				served = append(served, i)
				time.Sleep(maxHandoff / 3)
				return nil
			})
		})
		if len(served) != 20 || !slices.IsSorted(served) {
			t.Errorf("served in the order %v", served)
		}
	})
}

func TestOfTriesDuringAPauseOneWinsAfterIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := &staged{Backend: memory.New(), pausedUntil: time.Now().Add(DefaultTTL * 3 / 2)}
		var won atomic.Int64
		crowd(3, func(int) {
			_, err := open(t, b).Mutex("job").TryLock(t.Context())
			if err == nil {
				won.Add(1)
			}
			if err != nil && !errors.Is(err, ErrBusy) || time.Now().Before(b.pausedUntil) {
				t.Errorf("a try returned %v, %v before the end of the pause", err, time.Until(b.pausedUntil))
			}
		})
		if won.Load() != 1 {
			t.Errorf("%d tries won", won.Load())
		}
	})
}

func TestATryKeepsItsPlaceThroughAPauseOfOverALease(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := &staged{Backend: memory.New(), pausedUntil: time.Now().Add(DefaultTTL * 3 / 2)}
		m, tried := open(t, b).Mutex("job"), make(chan error)
		go func() { tried <- failure(m.TryLock(t.Context())) }()
		synctest.Wait()
		first := *b.lastJoin.Load()
		if wantError(t, <-tried, nil); *b.lastJoin.Load() != first {
			t.Error("the try withdrew its claim and made another")
		}
	})
}

func TestLongPauseIsAnOutage(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := open(t, &staged{Backend: memory.New(), pausedUntil: time.Now().Add(time.Hour)}).Mutex("job")
		wantError(t, failure(m.TryLock(t.Context())), ErrUnavailable)
		wantError(t, failure(m.Lock(within(t, time.Second))), ErrUnavailable)
	})
}

func TestOnlyAConfirmedHolderIsBusy(t *testing.T) {
	live, stale := driver.Claim{Key: "a", Shape: driver.Mutex.Shape()}, driver.Claim{Key: "b", Shape: driver.Mutex.Shape(), Unconfirmed: true}
	for want, ahead := range map[standing][]driver.Claim{unblocked: nil, busy: {live, stale}, paused: {stale, live}} {
		if got, _ := judge(ahead, driver.Mutex.Shape()); got != want {
			t.Errorf("behind %v the standing is %d, want %d", ahead, got, want)
		}
	}
}

func TestUnlikeRecipeFailsAWaiterAndEndsAHold(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		unlike := &RecipeError{Theirs: "their lock", Advice: "use RWMutex"}
		server := memory.New()
		holder, waiter := &staged{Backend: server}, &staged{Backend: server}
		h, waited := must(open(t, holder).Mutex("m").Lock(t.Context())), make(chan error)
		go func() { waited <- failure(open(t, waiter).Mutex("m").Lock(t.Context())) }()
		synctest.Wait()
		for _, b := range []*staged{waiter, holder} {
			(*b.owner.Load()).Revoked(*b.lastJoin.Load(), unlike)
		}
		wantError(t, <-waited, unlike)
		wantError(t, context.Cause(h.Context()), unlike)
		wantError(t, h.Unlock(), ErrLost)
		synctest.Wait() // a Lock that fails does not wait for its claim to leave
		wantError(t, failure(open(t, server).Mutex("m").TryLock(t.Context())), nil)
	})
}

func TestOvertakingClaimIsDescribedAsAHolder(t *testing.T) {
	ours := driver.Claim{Shape: driver.Mutex.Shape()}
	claims := describe([]driver.Record{
		{Claim: ours}, {Claim: ours},
		{Claim: driver.Claim{Shape: driver.Writer.Shape()}, Foreign: true, Overtakes: true, Recipe: "their lock"},
	})
	if !claims[0].Holding || !claims[1].Holding || claims[1].Recipe != "their lock" || claims[2].Holding {
		t.Errorf("claims = %+v", claims)
	}
}

func TestWorkThatDrainsStillSeesItsLoss(t *testing.T) {
	b := memory.New()
	c := open(t, b)
	drain := func(ctx context.Context, stop func(), hold context.Context) error {
		stop()
		wantError(t, ctx.Err(), context.Canceled)
		wantError(t, hold.Err(), nil)
		if Held(ctx).Remaining() == 0 {
			t.Error("Remaining is 0 while the lock is held")
		}
		b.Lose("a")
		wantError(t, context.Cause(hold), ErrLost)
		return nil
	}

	ctx, stop := context.WithCancel(t.Context())
	wantError(t, c.Election("a").Do(ctx, "id", func(ctx context.Context) error { return drain(ctx, stop, Held(ctx).Context()) }), ErrLost)
	ctx, stop = context.WithCancel(t.Context())
	wantError(t, c.MultiMutex("a", "b").Do(ctx, func(ctx context.Context, h *MultiHold) error { return drain(ctx, stop, h.Context()) }), ErrLost)
}

func TestBarrierDoesNotCountAMembersDeadClaim(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := &staged{Backend: memory.New(), noGoodbye: true}
		c := open(t, b)
		time.AfterFunc(time.Second, (*b.owner.Load()).Expired)
		wantError(t, c.Barrier("b", 2).Wait(t.Context()), ErrLost)

		again := make(chan error, 1)
		go func() { again <- c.Barrier("b", 2).Wait(t.Context()) }()
		time.Sleep(time.Second)
		if claims := must(c.Inspect(t.Context(), "b")); len(again) > 0 || len(claims) != 2 {
			t.Fatalf("want one member waiting behind its dead claim, got claims %+v", claims)
		}
		wantError(t, open(t, b.Backend).Barrier("b", 2).Wait(t.Context()), nil)
		wantError(t, <-again, nil)
	})
}

func TestLockThatIsNotFreedIsReported(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := open(t, &staged{Backend: memory.New(), fail: map[driver.Op]error{driver.Leave: errTurnDown}, noGoodbye: true})
		wantError(t, c.Mutex("m").Do(t.Context(), nothing), ErrRefused)
		wantError(t, c.Close(), ErrUnavailable)
	})
}

func TestRefusalAfterALostReplyIsReported(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := open(t, &staged{Backend: memory.New(), fail: map[driver.Op]error{driver.Join: errDropped, driver.Leave: errTurnDown}})
		wantError(t, failure(c.Mutex("m").Lock(within(t, time.Minute))), ErrRefused)
	})
}

// leaseless lists without a lease, and refuses to open one.
type leaseless struct {
	driver.Backend
	driver.Lister
}

func (leaseless) Open(context.Context, time.Duration, driver.Owner) (driver.Lease, error) {
	return nil, errTurnDown
}

func TestListOnlyClientListsAndDoesNothingElse(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := memory.New()
		holder := open(t, server)
		must(holder.Mutex("m").Lock(t.Context()))
		for _, backend := range []driver.Backend{server, leaseless{server, holder.lease.remote}} {
			c := open(t, backend, WithListOnly())
			time.Sleep(2 * DefaultTTL)
			if names := must(c.Names(t.Context(), "")); !slices.Equal(names, []string{"m"}) {
				t.Errorf("names = %q", names)
			}
			wantError(t, failure(c.Mutex("other").Lock(t.Context())), ErrRefused)
			wantError(t, c.Event("e").Set(t.Context()), ErrRefused)
		}
	})
}
