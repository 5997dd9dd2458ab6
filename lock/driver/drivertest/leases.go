package drivertest

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/ticketlock/ticketlock/lock"
	"github.com/ticketlock/ticketlock/lock/driver"
)

func leaseChecks() []check {
	return []check{
		{"CutOffHolderIsToldBeforeItsSuccessor", cutOffHolderIsToldBeforeItsSuccessor},
		{"HoldOutlivesItsDeadlineAndThreeLeases", holdOutlivesItsDeadlineAndThreeLeases},
		{"LostRepliesLeaveOneClaim", lostRepliesLeaveOneClaim},
		{"ClaimThatLandsLateIsSwept", claimThatLandsLateIsSwept},
		{"UnlockDuringAnOutageFreesTheLockAfterIt", unlockDuringAnOutageFreesTheLockAfterIt},
		{"DeadlinesHoldWhileTheServerIsDown", deadlinesHoldWhileTheServerIsDown},
		{"ExpiredWaiterIsNotGrantedOnItsDeadClaim", expiredWaiterIsNotGrantedOnItsDeadClaim},
		{"FiftyDeadWaitersCostOneLease", fiftyDeadWaitersCostOneLease},
		{"DeadBarrierMemberStopsCounting", deadBarrierMemberStopsCounting},
		{"BreakTellsTheOwnerFirst", breakTellsTheOwnerFirst},
		{"BrokenClaimGoesWithoutAnUnlock", brokenClaimGoesWithoutAnUnlock},
		{"ManyNamesLeaveNothing", manyNamesLeaveNothing},
	}
}

// succeed queues behind h, and fails if it is granted the lock while h's context is live.
func (f *fixture) succeed(c *lock.Client, h *lock.Hold) *pending {
	f.Helper()
	return f.queue(c, func(ctx context.Context) (*lock.Hold, error) {
		next, err := c.Mutex(f.name).Lock(ctx)
		if err == nil && (h.Context().Err() == nil || next.Token() <= h.Token()) {
			err = fmt.Errorf("granted token %d while the hold with token %d had error %q", next.Token(), h.Token(), fmt.Sprint(h.Context().Err()))
		}
		return next, err
	})
}

func (f *fixture) awaitRenewal(h *lock.Hold) {
	f.Helper()
	before := h.Remaining()
	f.eventually("a renewal", func() bool {
		f.ok(context.Cause(h.Context()))
		now := h.Remaining()
		renewed := now > before
		before = now
		return renewed
	})
}

func cutOffHolderIsToldBeforeItsSuccessor(f *fixture) {
	a, link := f.faultyClient()
	h := f.take(a.Mutex(f.name).Lock)
	successor := f.succeed(f.client(), h)
	f.awaitRenewal(h) // so that the deadline comes from one
	f.ok(h.Context().Err())
	link.BlackHole()
	next := successor.granted()
	f.fails(context.Cause(h.Context()), lock.ErrLost)
	f.fails(h.Unlock(), lock.ErrLost)

	f.ok(link.Heal())
	again := f.ask(a.Mutex(f.name).Lock) // on a new lease
	again.waits()
	f.ok(next.Unlock())
	f.ok(again.granted().Context().Err())
}

func holdOutlivesItsDeadlineAndThreeLeases(f *fixture) {
	a, b := f.client(lock.WithTTL(shortTTL)), f.client(lock.WithTTL(shortTTL))
	var h *lock.Hold
	f.eventually("a grant within a second", func() bool {
		h, _ = a.Mutex(f.name).Lock(f.within(time.Second))
		return h != nil
	})
	successor := f.succeed(b, h)
	time.Sleep(3 * shortTTL)
	f.ok(context.Cause(h.Context()))
	f.ok(h.Unlock())
	successor.granted()
}

func lostRepliesLeaveOneClaim(f *fixture) {
	observer := f.client()
	a, link, failures := f.watchedClient()
	for range 2 { // so that the backend has nothing to prepare, and the next request is the claim itself
		f.ok(f.take(a.Mutex(f.name).Lock).Unlock())
	}

	link.DropReplies()
	asking := f.ask(a.Mutex(f.name).Lock)
	f.awaitClaims(observer, 1)
	f.eventually("the claim to fail", func() bool { return failures[driver.Join].Load() > 0 })
	f.eventually("its withdrawal to fail too", func() bool { return failures[driver.Leave].Load() > 0 })
	f.ok(link.Heal())

	h := asking.granted()
	f.awaitClaims(observer, 1)
	f.ok(h.Unlock())
	f.take(observer.Mutex(f.name).TryLock)
}

func claimThatLandsLateIsSwept(f *fixture) {
	late := make(chan func() error, 1)
	var delayed atomic.Bool
	a := f.open(onCommit(f.backend(), func(ctx context.Context, l driver.Lease, changes []driver.Change) []driver.Outcome {
		if delayed.Swap(true) {
			return l.Commit(ctx, changes)
		}
		join := changes[0]
		late <- func() error { return l.Commit(f.ctx, []driver.Change{join})[0].Err }
		return failAll(changes, errLinkDown)
	}), lock.WithTTL(shortTTL))
	f.ok(f.take(a.Mutex(f.name).Lock).Unlock())

	f.ok((<-late)())
	f.take(f.client().Mutex(f.name).Lock)
}

func unlockDuringAnOutageFreesTheLockAfterIt(f *fixture) {
	a, link, failures := f.watchedClient()
	h, other := f.take(a.Mutex(f.name).Lock), f.take(a.Mutex(f.name+"/other").Lock)
	successor := f.succeed(f.client(), h)
	link.Refuse()
	unlocking := f.start(func(context.Context) error { return h.Unlock() })
	f.eventually("the release to fail", func() bool { return failures[driver.Leave].Load() > 0 })
	f.ok(link.Heal())
	successor.granted()
	if err := unlocking.result(); err != nil {
		f.fails(err, lock.ErrUnavailable)
	}
	f.ok(context.Cause(other.Context())) // the release was sent again: the lease did not just run out
}

func deadlinesHoldWhileTheServerIsDown(f *fixture) {
	a, link := f.faultyClient()
	for _, fail := range []func(){link.BlackHole, link.Refuse} {
		fail()
		brief := f.within(glance)
		hasty := f.ask(func(context.Context) (*lock.Hold, error) { return a.Mutex(f.name).Lock(brief) })
		f.fails(hasty.result(), context.DeadlineExceeded)
	}
	waiting := f.ask(a.Mutex(f.name + "/patient").Lock)
	f.refused(a.Mutex(f.name).TryLock, lock.ErrUnavailable)
	f.fails(a.Err(), lock.ErrUnavailable)
	f.ok(link.Heal())
	waiting.granted()
	f.eventually("the client to be healthy", func() bool { return a.Err() == nil })
}

func expiredWaiterIsNotGrantedOnItsDeadClaim(f *fixture) {
	a, c := f.client(), f.client()
	b, link := f.faultyClient()
	h := f.take(a.Mutex(f.name).Lock)
	waiter := f.queue(a, b.Mutex(f.name).Lock)
	link.BlackHole()
	f.awaitClaims(a, 1)
	f.ok(h.Unlock())
	next := f.take(c.Mutex(f.name).Lock)

	f.ok(link.Heal())
	f.awaitClaims(a, 2) // it claims again, at the back
	waiter.waits()
	f.ok(next.Unlock())
	if h := waiter.granted(); h.Token() <= next.Token() {
		f.Fatalf("token %d came after %d", h.Token(), next.Token())
	}
}

func fiftyDeadWaitersCostOneLease(f *fixture) {
	a, b := f.client(), f.client()
	h := f.take(a.Mutex(f.name).Lock)
	var links []Link
	for range 5 {
		doomed, link := f.faultyClient(lock.WithStrictOrder())
		links = append(links, link)
		for range 10 {
			f.ask(doomed.Mutex(f.name).Lock)
		}
	}
	f.awaitClaims(a, 51)
	last := f.queue(a, b.Mutex(f.name).Lock)

	for _, link := range links {
		link.BlackHole()
	}
	f.ok(h.Unlock())
	last.granted() // sooner than the five leases would take one after another
}

// grantSignal is a trace that is closed when its client's only request ends.
type grantSignal chan struct{}

func (g grantSignal) Waited(string, time.Duration, error) { close(g) }
func (grantSignal) Waiting(string)                        {}
func (grantSignal) Unlocked(string, time.Duration)        {}
func (grantSignal) Lost(string)                           {}

func deadBarrierMemberStopsCounting(f *fixture) {
	a := f.client()
	joined := make(grantSignal)
	doomed, link := f.faultyClient(lock.WithTrace(joined))
	dead := f.start(doomed.Barrier(f.name, 2).Wait)
	f.await("the member to join", joined)
	link.BlackHole()
	f.fails(dead.result(), lock.ErrLost)
	f.awaitClaims(a, 0)

	second := f.start(a.Barrier(f.name, 2).Wait)
	f.awaitClaims(a, 1)
	second.waits()
	f.ok(a.Barrier(f.name, 2).Wait(f.within(patience)))
	f.ok(second.result())
}

func breakTellsTheOwnerFirst(f *fixture) {
	a, b := f.client(lock.WithTTL(shortTTL)), f.client()
	h, other := f.take(a.Mutex(f.name).Lock), f.take(a.Mutex(f.name+"/other").Lock)
	successor := f.succeed(b, h)
	breaking := f.start(func(ctx context.Context) error { return b.Break(ctx, f.name, h.Token()) })
	f.awaitLoss(h)
	successor.waits() // the owner has time to stop
	if first := f.claims(b)[0]; !first.Broken {
		f.Fatalf("first claim = %+v, want it broken", first)
	}
	f.fails(h.Unlock(), lock.ErrLost)
	f.ok(breaking.result())
	successor.granted()
	f.ok(context.Cause(other.Context()))
}

func brokenClaimGoesWithoutAnUnlock(f *fixture) {
	a, b := f.client(lock.WithTTL(shortTTL)), f.client()
	h := f.take(a.Mutex(f.name).Lock)
	successor := f.succeed(b, h)
	f.ok(b.Break(f.within(patience), f.name, h.Token()))
	next := successor.granted()
	f.fails(h.Unlock(), lock.ErrLost)
	f.refused(a.Mutex(f.name).TryLock, lock.ErrBusy) // the late Unlock freed nothing
	f.ok(next.Unlock())
}

func manyNamesLeaveNothing(f *fixture) {
	c := f.client()
	h := f.take(c.Mutex(f.name).Lock)
	if f.Residue(f.TB, f.name) == 0 {
		f.Fatal("the harness's Residue does not see a held lock")
	}
	f.ok(h.Unlock())

	var next atomic.Int64
	f.crowd(32, func(ctx context.Context, _ int) (err error) {
		for n := next.Add(1); n <= int64(manyNames()) && err == nil; n = next.Add(1) {
			err = c.Mutex(fmt.Sprintf("%s/%d/%d", f.name, n/500, n)).Do(ctx, context.Cause)
		}
		return err
	})
	f.eventually("the server to be clean, with the client still open", func() bool { return f.Residue(f.TB, f.name) == 0 })
}
