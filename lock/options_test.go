package lock

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ticketlock/ticketlock/lock/driver"
	"github.com/ticketlock/ticketlock/lock/memory"
)

func TestEveryLockCanBeTriedLimitedAndLabelled(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server, ctx := memory.New(), t.Context()
		c, other := open(t, server), open(t, server)
		options := []HoldOption{WaitAtMost(time.Second), Label("mine")}
		m, re, rw := c.Mutex("m").With(options...), c.ReentrantMutex("m").With(options...), c.RWMutex("m").With(options...)
		s, multi := c.Semaphore("m", 2).With(options...), c.MultiMutex("a", "m").With(options...)
		type work = func(context.Context) error
		type do = func(context.Context, work) error
		slot := func(do func(context.Context, int64, work) error) do {
			return func(ctx context.Context, w work) error { return do(ctx, 1, w) }
		}
		all := func(do func(context.Context, func(context.Context, *MultiHold) error) error) do {
			return func(ctx context.Context, w work) error {
				return do(ctx, func(ctx context.Context, _ *MultiHold) error { return w(ctx) })
			}
		}
		slow := func(ctx context.Context) error {
			if time.Sleep(time.Minute); must(other.Inspect(ctx, "m"))[0].Label != "mine" {
				t.Error("the hold has no label")
			}
			return ctx.Err()
		}
		for _, recipe := range [][2]do{
			{m.Do, m.TryDo}, {re.Do, re.TryDo}, {rw.Do, rw.TryDo}, {rw.RDo, rw.TryRDo}, {slot(s.Do), slot(s.TryDo)}, {all(multi.Do), all(multi.TryDo)},
		} {
			h := must(other.Mutex("m").Lock(ctx))
			wantError(t, recipe[0](ctx, slow), context.DeadlineExceeded)
			wantError(t, recipe[1](ctx, slow), ErrBusy)
			wantError(t, errors.Join(h.Unlock(), recipe[0](ctx, slow), recipe[1](ctx, slow)), nil)
		}
		for _, bad := range []HoldOption{nil, WaitAtMost(0), Label("\xff")} {
			wantError(t, c.Mutex("m").With(bad).Do(ctx, nothing), ErrInvalid)
		}
	})
}

func TestContextWithoutHoldsQueues(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := open(t, memory.New()).ReentrantMutex("m")
		ctx := must(m.Lock(t.Context())).Context()
		wantError(t, m.TryDo(ctx, nothing), nil)
		wantError(t, m.TryDo(WithoutHolds(ctx), nothing), ErrBusy)
	})
}

func TestSpansNest(t *testing.T) {
	type pathKey struct{}
	var ended []string
	server := memory.New()
	c := open(t, server, WithSpans(func(ctx context.Context, phase, name string) (context.Context, func(error)) {
		path := ctx.Value(pathKey{}).(string) + " > " + phase + " " + name
		return context.WithValue(ctx, pathKey{}, path), func(err error) {
			if errors.Is(err, ErrLost) {
				path += " lost"
			}
			ended = append(ended, path)
		}
	}))
	err := c.Mutex("a").Do(context.WithValue(t.Context(), pathKey{}, "call"), func(ctx context.Context) error {
		defer server.Lose("a")
		return c.Mutex("b").Do(ctx, nothing)
	})
	want := []string{"call > wait a", "call > hold a > wait b", "call > hold a > hold b", "call > hold a lost"}
	if wantError(t, err, ErrLost); !slices.Equal(ended, want) {
		t.Errorf("spans = %q, want %q", ended, want)
	}
	call, stop := context.WithCancelCause(context.WithValue(t.Context(), pathKey{}, "call"))
	err = c.MultiMutex("c", "d").Do(call, func(ctx context.Context, _ *MultiHold) error {
		if path := ctx.Value(pathKey{}); path != "call > hold d" {
			t.Errorf("work under several names is in the span %q", path)
		}
		stop(errDropped)
		return context.Cause(ctx)
	})
	wantError(t, err, errDropped)
}

type lateServer struct {
	driver.Backend
	up atomic.Bool
}

func (b *lateServer) Open(ctx context.Context, ttl time.Duration, owner driver.Owner) (driver.Lease, error) {
	if !b.up.Load() {
		return nil, errDropped
	}
	return b.Backend.Open(ctx, ttl, owner)
}

func TestClientOpensWhileItsServerIsDown(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := &lateServer{Backend: memory.New()}
		wantError(t, open(t, server, WithLazyOpen()).Close(), nil)
		c := open(t, server, WithLazyOpen())
		wantError(t, c.Err(), ErrUnavailable)
		wantError(t, c.Mutex("m").TryDo(t.Context(), nothing), ErrUnavailable)
		time.AfterFunc(time.Hour, func() { server.up.Store(true) })
		wantError(t, c.Mutex("m").Do(t.Context(), nothing), nil)
	})
}

func TestEscapedNamesAreLegalDistinctAndFixed(t *testing.T) {
	for text, want := range map[string]string{"": "%", "..": "%2E%2E", "a/b 50%\n订": "a%2Fb 50%25%0A订", "\xff": "%FF"} {
		if got := EscapeName(text); got != want {
			t.Errorf("EscapeName(%q) = %q, want %q", text, got, want)
		}
	}
	random, texts := rand.New(rand.NewPCG(1, 2)), make(map[string]string)
	pieces := []string{"/", ".", "%", "2F", "\x00", "\xe8", "订", "\uFEFF", strings.Repeat("订", 20)}
	for range 20_000 {
		var text string
		for range random.IntN(8) {
			text += pieces[random.IntN(len(pieces))]
		}
		name := EscapeName(text)
		if other, taken := texts[name]; taken && other != text || CheckName(name) != nil || len(name) > maxEscaped || strings.Contains(name, "/") {
			t.Fatalf("%q gives %q; another text with that name: %q", text, name, other)
		}
		texts[name] = text
	}
}

func TestGraceDependsOnTheCauseOfTheLoss(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := memory.New()
		c := open(t, server)
		h := must(c.Mutex("m").Lock(t.Context()))
		server.Lose("m")
		if time.Sleep(7 * time.Second); h.Grace() != 3*time.Second {
			t.Errorf("7 s after a break the grace is %v", h.Grace())
		}
		if c.lease.Revoked(h.claim.id, errRemoved); h.Grace() != 0 {
			t.Errorf("a removed claim has a grace of %v", h.Grace())
		}
		h = must(c.Mutex("n").Lock(t.Context()))
		if c.lease.Expired(); h.Grace() != 0 {
			t.Errorf("an expired lease has a grace of %v", h.Grace())
		}
	})
}

// A renewal can find the lease alive, be descheduled, and extend it after the work has seen it end.
func TestLossThatTheWorkSawIsReportedDespiteALateRenewal(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := open(t, memory.New())
		synctest.Wait()
		wantError(t, c.Mutex("m").Do(t.Context(), func(ctx context.Context) error {
			deadline := c.lease.deadline.Swap(0)
			<-ctx.Done()
			c.lease.deadline.Store(deadline)
			return nil
		}), ErrLost)
	})
}
