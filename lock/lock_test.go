package lock

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ticketlock/ticketlock/lock/driver"
	"github.com/ticketlock/ticketlock/lock/memory"
)

// The promises that involve a backend are in package drivertest. These tests
// are for what the client does by itself, and run on a fake clock.

// slowBackend takes a millisecond to commit, and records the size of each group.
type slowBackend struct {
	driver.Backend
	mu     sync.Mutex
	groups []int
	deaf   atomic.Bool     // renewals hang
	setUps []time.Duration // are added to the first calls of Open
}

type slowLease struct {
	driver.Lease
	backend *slowBackend
}

func (b *slowBackend) Open(ctx context.Context, ttl time.Duration, owner driver.Owner) (driver.Lease, error) {
	l, err := b.Backend.Open(ctx, ttl, owner)
	if len(b.setUps) > 0 {
		time.Sleep(b.setUps[0])
		b.setUps = b.setUps[1:]
	}
	return slowLease{l, b}, err
}

func (l slowLease) Commit(ctx context.Context, changes []driver.Change) []driver.Outcome {
	l.backend.mu.Lock()
	l.backend.groups = append(l.backend.groups, len(changes))
	l.backend.mu.Unlock()
	time.Sleep(time.Millisecond)
	return l.Lease.Commit(ctx, changes)
}

func (l slowLease) Renew(ctx context.Context) (time.Time, error) {
	if l.backend.deaf.Load() {
		<-ctx.Done()
		return time.Time{}, ctx.Err()
	}
	return l.Lease.Renew(ctx)
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func open(t testing.TB, backend driver.Backend, options ...Option) *Client {
	t.Helper()
	c := must(New(t.Context(), backend, options...))
	t.Cleanup(func() { _ = c.Close() })
	return c
}

func wantError(t *testing.T, err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Fatalf("error = %v, want %v", err, want)
	}
}

func crowd(n int, work func(i int)) {
	var all sync.WaitGroup
	for i := range n {
		all.Go(func() { work(i) })
	}
	all.Wait()
}

func TestHoldEndsAMarginBeforeItsLease(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := &slowBackend{Backend: memory.New()}
		b.deaf.Store(true)
		start, c := time.Now(), open(t, b, WithTTL(time.Minute))
		h := must(c.Mutex("m").Lock(t.Context()))
		if left := h.Remaining() + time.Since(start); left != 50*time.Second {
			t.Errorf("it was sure to last %v, want 50s", left)
		}
		<-h.Context().Done()
		wantError(t, context.Cause(h.Context()), ErrLost)
		if took := time.Since(start); took != time.Minute-c.Margin() {
			t.Errorf("lost after %v, with a margin of %v", took, c.Margin())
		}

		b.deaf.Store(false)
		must(c.Mutex("m").Lock(t.Context())) // although the old hold is never unlocked
		if took := time.Since(start); took < time.Minute {
			t.Errorf("granted again after %v, inside the old holder's margin", took)
		}
	})
}

func TestSlowOpeningDoesNotCostTheFirstHold(t *testing.T) {
	const slow = DefaultTTL * 7 / 10
	for _, setUps := range [][]time.Duration{{slow}, {slow, slow}} {
		synctest.Test(t, func(t *testing.T) {
			c := open(t, &slowBackend{Backend: memory.New(), setUps: setUps})
			h := must(c.Mutex("m").Lock(t.Context()))
			time.Sleep(DefaultTTL)
			wantError(t, h.Unlock(), nil)
		})
	}
}

// A process that wakes from a pause may run before its timers do.
func TestOverdueLeaseGrantsNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := open(t, memory.New())
		h := must(c.Mutex("m").Lock(t.Context()))
		next := make(chan *Hold)
		go func() { next <- must(c.Mutex("m").Lock(t.Context())) }()
		synctest.Wait()

		h.claim.lease.deadline.Store(0)
		wantError(t, context.Cause(h.Context()), ErrLost)
		wantError(t, h.Unlock(), ErrLost)
		if successor := <-next; successor.claim.lease == h.claim.lease {
			t.Error("the lock was handed on under the overdue lease")
		}
	})
}

func TestHandoffIsBoundedInCountAndTime(t *testing.T) {
	for _, c := range []struct {
		section time.Duration
		most    int
	}{{0, maxTurns}, {maxHandoff / 4, 4}, {maxHandoff, 1}} {
		synctest.Test(t, func(t *testing.T) {
			m := open(t, &slowBackend{Backend: memory.New()}).Mutex("m")
			perClaim, most := make(map[int64]int), 0
			crowd(3*c.most, func(int) {
				h := must(m.Lock(t.Context()))
				perClaim[h.Token()>>turnBits]++
				most = max(most, perClaim[h.Token()>>turnBits])
				time.Sleep(c.section)
				_ = h.Unlock()
			})
			if most != c.most {
				t.Errorf("with sections of %v a claim served %d holds, want %d", c.section, most, c.most)
			}
		})
	}
}

func TestWritesThatWaitTravelTogether(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := &slowBackend{Backend: memory.New()}
		c, start := open(t, b), time.Now()
		must(c.Mutex("lone").Lock(t.Context()))
		if took := time.Since(start); took != time.Millisecond {
			t.Errorf("a lone caller waited %v, want one round trip", took)
		}
		crowd(2*driver.MaxGroup, func(i int) { must(c.Mutex(fmt.Sprint(i)).Lock(t.Context())) })
		if len(b.groups) > 4 || b.groups[2] != driver.MaxGroup {
			t.Errorf("groups = %v", b.groups)
		}
	})
}

func TestClientKeepsNothingOfOldNames(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := open(t, memory.New())
		crowd(200, func(i int) {
			ctx, cancel := context.WithTimeout(t.Context(), time.Duration(i)*time.Millisecond)
			defer cancel()
			_ = c.RWMutex(fmt.Sprint(i%20)).Do(ctx, func(context.Context) error {
				time.Sleep(30 * time.Millisecond)
				return nil
			})
		})
		synctest.Wait()
		if len(c.lines) != 0 || len(c.lease.claims) != 0 || c.lease.holds != 0 {
			t.Errorf("%d lines, %d claims and %d holds are left", len(c.lines), len(c.lease.claims), c.lease.holds)
		}
	})
}

func TestDoUnlocksAfterAPanic(t *testing.T) {
	m := open(t, memory.New()).Mutex("m")
	defer func() {
		if recover() == nil {
			t.Error("the panic was swallowed")
		}
		if _, err := m.TryLock(t.Context()); err != nil {
			t.Error(err)
		}
	}()
	_ = m.Do(t.Context(), func(context.Context) error { panic("boom") })
}

func TestDoKeepsBothTheLossAndTheFunctionsError(t *testing.T) {
	b, failure := memory.New(), errors.New("failure")
	err := open(t, b).Mutex("m").Do(t.Context(), func(context.Context) error {
		b.Lose("m")
		return failure
	})
	wantError(t, err, ErrLost)
	wantError(t, err, failure)
}

func TestCancellingEndsDoButNotAHold(t *testing.T) {
	c := open(t, memory.New())
	ctx, cancel := context.WithCancel(t.Context())
	h := must(c.Mutex("held").Lock(ctx))
	wantError(t, c.Mutex("done").Do(ctx, func(ctx context.Context) error {
		cancel()
		return ctx.Err()
	}), context.Canceled)
	wantError(t, h.Context().Err(), nil)
}

func TestWaiterSeesAnEventThatWasSetForAMoment(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		e, woken := open(t, memory.New()).Event("e"), make(chan error)
		go func() { woken <- e.Wait(t.Context()) }()
		synctest.Wait()
		wantError(t, e.value.update(t.Context(), func(s *state) (bool, error) {
			s.Count += 2 // set and reset before the waiter looks
			return true, nil
		}), nil)
		wantError(t, <-woken, nil)
	})
}

func TestStoredStateIsReadOrRefused(t *testing.T) {
	c := open(t, memory.New())
	store := func(name, data string) { wantError(t, c.lease.remote.Swap(t.Context(), name, 0, []byte(data)), nil) }
	store("one", `{"format":1,"recipe":"latch","size":5,"count":2,"writes":2,"recent":[7,8]}`)
	store("two", `{"format":2}`)
	if left, err := c.Latch("one", 5).Remaining(t.Context()); left != 3 {
		t.Errorf("Remaining = %d, %v, want 3", left, err)
	}
	if err := c.Latch("two", 5).CountDown(t.Context()); err == nil || !strings.Contains(err.Error(), "format 2") {
		t.Errorf("error = %v, want one that names the format", err)
	}
}

func TestBadInputIsNamed(t *testing.T) {
	c, ctx := open(t, memory.New()), t.Context()
	name := func(name string) error { return failure(c.Mutex(name).Lock(ctx)) }
	option := func(o Option) error {
		_, err := New(ctx, memory.New(), o)
		return err
	}
	_, noNames := c.MultiMutex().Lock(ctx)
	_, noID := c.Election("e").Campaign(ctx, "")
	_, badPrefix := c.Names(ctx, "a//")
	for want, err := range map[string]error{
		"is empty":          name(""),
		"limit is 512":      name(strings.Repeat("长", 1000)),
		"not UTF-8":         name("\xff"),
		"control":           name("a\n"),
		"byte order mark":   name("\uFEFFa"),
		"starts with":       name("/a"),
		`"a/"`:              name("a/"),
		`"a/../b"`:          name("a/../b"),
		"32 parts":          name(strings.Repeat("a/", 32) + "a"),
		"capacity 0":        failure(c.Semaphore("s", 0).Acquire(ctx, 1)),
		"weight 4":          failure(c.Semaphore("s", 3).Acquire(ctx, 4)),
		"weight -1":         failure(c.Semaphore("s", 3).TryAcquire(ctx, -1)),
		"count 0":           c.Latch("l", 0).Wait(ctx),
		"size -2":           c.Barrier("b", -2).Wait(ctx),
		`set ""`:            c.Event("").Set(ctx),
		"number of names 0": noNames,
		"candidate id":      noID,
		`list "a//"`:        badPrefix,
		"not a write hold":  must(c.Mutex("m").Lock(ctx)).Downgrade(ctx),
		"ttl -1s":           option(WithTTL(-time.Second)),
		"label":             option(WithLabel(strings.Repeat("x", 201))),
		"logger":            option(WithLogger(nil)),
	} {
		if !errors.Is(err, ErrInvalid) || !strings.Contains(err.Error(), want) || len(err.Error()) > 300 {
			t.Errorf("error = %v, want ErrInvalid and %q", err, want)
		}
	}
}

func TestLossIsLogged(t *testing.T) {
	var log strings.Builder
	b := memory.New()
	must(open(t, b, WithLogger(slog.New(slog.NewTextHandler(&log, nil)))).Mutex("nightly").Lock(t.Context()))
	if b.Lose("nightly"); !strings.Contains(log.String(), `msg="lock lost" name=nightly`) {
		t.Errorf("log = %q", log.String())
	}
}

func BenchmarkMutex(b *testing.B) {
	for _, goroutines := range []int{1, 64} {
		b.Run(fmt.Sprint(goroutines), func(b *testing.B) {
			m := open(b, memory.New()).Mutex("m")
			b.ReportAllocs()
			crowd(goroutines, func(int) {
				for range b.N / goroutines {
					_ = m.Do(b.Context(), func(context.Context) error { return nil })
				}
			})
		})
	}
}
