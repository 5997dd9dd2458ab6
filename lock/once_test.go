package lock

import (
	"context"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ticketlock/ticketlock/lock/driver"
	"github.com/ticketlock/ticketlock/lock/memory"
)

func TestSchedulersThatTickApartRunEachPeriodOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := memory.New()
		var runs atomic.Int64
		crowd(3, func(i int) {
			m := open(t, server).Mutex("job")
			time.Sleep(time.Duration(i) * 100 * time.Millisecond)
			for range 5 {
				must(m.Once(t.Context(), Period(time.Second), func(context.Context) error { runs.Add(1); return nil }))
				time.Sleep(time.Second)
			}
		})
		if runs.Load() != 5 {
			t.Errorf("5 periods had %d runs", runs.Load())
		}
	})
}

func TestCrashedRunIsNeitherAwaitedNorRepeatedUntilForgotten(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server, ctx := memory.New(), t.Context()
		crashing, c := open(t, server), open(t, server)
		go func() {
			_, _ = crashing.Mutex("job").Once(ctx, "k", func(context.Context) error { <-ctx.Done(); return nil })
		}()
		synctest.Wait()
		m := c.Mutex("job")
		if must(m.Once(within(t, time.Second), "k", nothing)) {
			t.Error("it ran beside the first run")
		}
		_, err := m.Once(within(t, time.Second), "other", nothing)
		wantError(t, err, context.DeadlineExceeded)

		wantError(t, crashing.Close(), nil)
		if must(m.Once(ctx, "k", nothing)) || must(c.Record(ctx, "job")).Outcome != unfinished {
			t.Errorf("after a crash it ran again, or the record is %+v", must(c.Record(ctx, "job")))
		}
		for _, want := range []bool{true, false} {
			if used, err := m.Forget(ctx, "k"); used != want || err != nil {
				t.Errorf("Forget = %v, %v, want %v, nil", used, err, want)
			}
		}
		ran, err := m.Once(ctx, "k", func(context.Context) error { return errDropped })
		if wantError(t, err, errDropped); !ran || must(c.Record(ctx, "job")).Outcome != failedRun {
			t.Errorf("after Forget: ran = %v, record = %+v", ran, must(c.Record(ctx, "job")))
		}
	})
}

func TestJobsRecordStaysSmall(t *testing.T) {
	c, ctx := open(t, memory.New()), t.Context()
	m := c.Mutex("job")
	key := func(i int) string { return fmt.Sprintf("%s%03d", strings.Repeat("\x00", maxKey-3), i) }
	for i := range 2 * keptKeys {
		must(m.Once(ctx, key(i), nothing))
	}
	if size := len(must(c.lease.remote.Load(ctx, "job")).Data); size > driver.MaxValue {
		t.Errorf("the record has %d bytes", size)
	}
	if must(m.Once(ctx, key(keptKeys), nothing)) || !must(m.Once(ctx, key(keptKeys-1), nothing)) {
		t.Errorf("it does not keep exactly the latest %d keys", keptKeys)
	}
	for _, bad := range []string{Period(0), key(0) + "x"} {
		_, err := m.Once(ctx, bad, nothing)
		wantError(t, err, ErrInvalid)
	}
	wantError(t, c.Event("job").Set(ctx), ErrInvalid)
}
