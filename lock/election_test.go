package lock

import (
	"context"
	"os"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ticketlock/ticketlock/lock/memory"
)

func TestLeaderStaysInTheRaceAndDrains(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := memory.New()
		backend := &slowBackend{Backend: server}
		c := open(t, backend)
		ctx, drain := context.WithCancel(t.Context())
		terms, done := make(chan int64, 10), make(chan error)
		go func() {
			done <- c.Election("e").Run(ctx, "a", func(ctx context.Context) error {
				terms <- Held(ctx).Token()
				<-ctx.Done()
				sleep(Held(ctx).Context(), time.Minute)
				return nil
			})
		}()
		leading := func(want bool) {
			t.Helper()
			if got := c.Election("e").Leading(); got != want {
				t.Fatalf("Leading = %v", got)
			}
		}
		<-terms
		leading(true)
		server.Lose("e")
		leading(false)
		<-terms
		backend.deaf.Store(true)
		time.Sleep(DefaultTTL)
		backend.deaf.Store(false)
		<-terms

		drain()
		time.Sleep(time.Minute - time.Second)
		leading(true)
		wantError(t, <-done, nil)
		leading(false)
	})
}

func TestCandidatesHostIsShownAndLeavesNothingBehind(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, ctx := open(t, memory.New()), t.Context()
		term := must(c.Election("e").Campaign(ctx, "a"))
		time.Sleep(2 * time.Second)
		if claim, names := must(c.Inspect(ctx, "e"))[0], must(c.Names(ctx, "")); claim.PID != os.Getpid() || claim.Label != "a" || len(names) != 1 {
			t.Errorf("claim = %+v, names = %q", claim, names)
		}
		if note := must(c.records(ctx, "e"))[0].Note; string(note) != "a" {
			t.Errorf("other libraries would read the id as %q", note)
		}
		wantError(t, term.Resign(), nil)
		synctest.Wait()
		if left := append(must(c.lease.remote.Names(ctx, "")), must(c.Records(ctx, ""))...); len(left) > 0 {
			t.Errorf("the server still has %q", left)
		}
	})
}

func TestLossOfAnotherLockEndsRun(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		terms := 0
		err := open(t, memory.New()).Election("e").Run(within(t, time.Second), "a", func(context.Context) error {
			terms++
			return ErrLost
		})
		if wantError(t, err, ErrLost); terms != 1 {
			t.Errorf("%d terms", terms)
		}
	})
}
