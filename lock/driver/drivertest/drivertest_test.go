package drivertest

import (
	"context"
	"fmt"
	"runtime"
	"slices"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ticketlock/ticketlock/lock/driver"
	"github.com/ticketlock/ticketlock/lock/memory"
)

// broken is the memory backend with one flaw.
type broken struct {
	driver.Lease
	flaw string
}

func (b broken) Commit(ctx context.Context, changes []driver.Change) []driver.Outcome {
	changes = slices.Clone(changes)
	for i, c := range changes {
		switch {
		case b.flaw == "releases on downgrade" && c.Op == driver.Lower:
			changes[i].Op = driver.Leave
		case b.flaw == "never releases" && c.Op == driver.Leave:
			changes[i].ID = ""
		case b.flaw == "clips names":
			changes[i].Name = c.Name[:min(len(c.Name), 15)]
		}
	}
	outcomes := b.Lease.Commit(ctx, changes)
	for i := range outcomes {
		switch b.flaw {
		case "hides the queue":
			outcomes[i].Ahead = nil
		case "repeats serials":
			outcomes[i].Serial = 1
		}
	}
	return outcomes
}

func (b broken) Renew(ctx context.Context) (time.Time, error) {
	if b.flaw == "does not renew" {
		return time.Now(), nil
	}
	since, err := b.Lease.Renew(ctx)
	if b.flaw == "overstates the lease" {
		since = since.Add(shortTTL / 2)
	}
	return since, err
}

func (b broken) Await(ctx context.Context, name string, claims []driver.Claim) error {
	if b.flaw == "wakes nobody" {
		<-ctx.Done()
	}
	return b.Lease.Await(ctx, name, claims)
}

func (b broken) Claims(ctx context.Context) ([]driver.Stake, error) {
	if b.flaw == "cannot list its claims" {
		return nil, errLinkDown
	}
	return b.Lease.Claims(ctx)
}

func (b broken) Swap(ctx context.Context, name string, version int64, data []byte) error {
	if v, _ := b.Load(ctx, name); b.flaw == "ignores versions" {
		version = v.Version
	}
	return b.Lease.Swap(ctx, name, version, data)
}

func TestSuiteCatchesBrokenDrivers(t *testing.T) {
	checks := slices.Concat(quickChecks(), leaseChecks())
	for flaw, name := range map[string]string{
		"hides the queue":        "ClientsAreServedInOrder",
		"repeats serials":        "MutexExcludesAndTokensRise",
		"releases on downgrade":  "DowngradeKeepsAWriterOut",
		"never releases":         "ManyNamesLeaveNothing",
		"clips names":            "EveryNameIsItsOwnLock",
		"does not renew":         "HoldOutlivesItsDeadlineAndThreeLeases",
		"overstates the lease":   "CutOffHolderIsToldBeforeItsSuccessor",
		"wakes nobody":           "ReaderWaitsForAMutex",
		"cannot list its claims": "ClaimThatLandsLateIsSwept",
		"ignores versions":       "ValuesChangeByCompareAndSet",
	} {
		t.Run(flaw, func(t *testing.T) {
			c := checks[slices.IndexFunc(checks, func(c check) bool { return c.name == name })]
			if failure := verdict(t, c, ""); failure != "" {
				t.Errorf("%s fails on a sound driver: %s", name, failure)
			}
			if verdict(t, c, flaw) == "" {
				t.Errorf("%s passes on a driver that %s", name, flaw)
			}
		})
	}
}

// verdict runs a check on a driver with the flaw, and returns why it failed, if it did.
func verdict(t *testing.T, c check, flaw string) string {
	t.Helper()
	var r recorder
	synctest.Test(t, func(t *testing.T) {
		r.TB = t
		server, done := memory.New(), make(chan struct{})
		go func() {
			defer close(done)
			c.run(newFixture(&r, Harness{
				Connect: func(testing.TB, bool) (driver.Backend, Link) {
					return Linked(tampered{server, func(l driver.Lease) driver.Lease { return broken{l, flaw} }})
				},
				Residue: func(tb testing.TB, prefix string) int {
					l, _ := server.Open(tb.Context(), time.Millisecond, deafOwner{})
					names, _ := l.Names(tb.Context(), prefix)
					return len(names)
				},
			}))
		}()
		<-done
	})
	if failure := r.failure.Load(); failure != nil {
		return *failure
	}
	return ""
}

// recorder notes a failure instead of failing the test.
type recorder struct {
	testing.TB
	failure atomic.Pointer[string]
}

func (r *recorder) Fatal(args ...any) {
	r.failure.Store(new(fmt.Sprint(args...)))
	runtime.Goexit()
}

func (r *recorder) Fatalf(format string, args ...any) { r.Fatal(fmt.Sprintf(format, args...)) }
