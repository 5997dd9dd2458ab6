package convoy

import (
	"context"
	"errors"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

// doubler answers a group after a second, unless its context ends first.
type doubler struct {
	*Convoy[int, int]
	sizes []int // of the groups so far
}

func newDoubler(t *testing.T) *doubler {
	d := new(doubler)
	d.Convoy = New(1, func(ctx context.Context, group []*Call[int, int]) {
		d.sizes = append(d.sizes, len(group))
		select {
		case <-time.After(time.Second):
		case <-ctx.Done():
		}
		for _, call := range group {
			call.Answer, call.Err = 2*call.Request, ctx.Err()
		}
	})
	t.Cleanup(d.Close)
	return d
}

// start returns once the call is waiting or under way.
func (d *doubler) start(ctx context.Context, t *testing.T, calls *sync.WaitGroup, n int, want error) {
	calls.Go(func() {
		if got, err := d.Do(ctx, n); !errors.Is(err, want) || err == nil && got != 2*n {
			t.Errorf("call %d = %d, %v; want the error %v", n, got, err, want)
		}
	})
	synctest.Wait()
}

func within(t *testing.T, d time.Duration) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), d)
	t.Cleanup(cancel)
	return ctx
}

func TestALoneCallGoesAtOnceAndTheRestTogether(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d, calls := newDoubler(t), new(sync.WaitGroup)
		for n := range maxGroup + 11 {
			d.start(t.Context(), t, calls, n, nil)
		}
		if calls.Wait(); !slices.Equal(d.sizes, []int{1, maxGroup, 10}) {
			t.Errorf("groups of %v", d.sizes)
		}
	})
}

func TestACallerThatGivesUpFailsNobodyElse(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d, calls := newDoubler(t), new(sync.WaitGroup)
		d.start(t.Context(), t, calls, 1, nil)
		d.start(within(t, time.Second/2), t, calls, 2, context.DeadlineExceeded) // is never sent
		d.start(within(t, 3*time.Second/2), t, calls, 3, context.DeadlineExceeded)
		d.start(within(t, time.Minute), t, calls, 4, nil)
		if calls.Wait(); !slices.Equal(d.sizes, []int{1, 2}) {
			t.Errorf("groups of %v", d.sizes)
		}
	})
}

func TestAGroupThatNobodyAwaitsFreesItsLane(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d, calls, start := newDoubler(t), new(sync.WaitGroup), time.Now()
		ctx, cancel := context.WithCancel(t.Context())
		d.start(ctx, t, calls, 1, context.Canceled)
		d.start(t.Context(), t, calls, 2, nil)
		cancel()
		if calls.Wait(); time.Since(start) != time.Second {
			t.Errorf("the second call took %v", time.Since(start))
		}
	})
}

func TestCloseEndsEveryCall(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d, calls := newDoubler(t), new(sync.WaitGroup)
		d.start(t.Context(), t, calls, 1, context.Canceled)
		d.start(t.Context(), t, calls, 2, context.Canceled)
		d.Close()
		d.start(t.Context(), t, calls, 3, ErrClosed)
		calls.Wait()
	})
}
