package drivertest

import (
	"context"
	"errors"
	"sync/atomic"

	"github.com/ticketlock/ticketlock/lock"
	"github.com/ticketlock/ticketlock/lock/driver"
)

func signalChecks() []check {
	return []check{
		{"ElectionIsObserved", electionIsObserved},
		{"EventReleasesItsWaiters", eventReleasesItsWaiters},
		{"LatchCountsEachCallOnce", latchCountsEachCallOnce},
		{"BarrierForgetsThoseWhoGaveUp", barrierForgetsThoseWhoGaveUp},
		{"BarrierMemberNeverClaimsTwice", barrierMemberNeverClaimsTwice},
		{"BarrierPassesWholeRounds", barrierPassesWholeRounds},
	}
}

func campaign(e *lock.Election, id string) taker {
	return func(ctx context.Context) (*lock.Hold, error) {
		term, err := e.Campaign(ctx, id)
		return term.Hold, err
	}
}

func electionIsObserved(f *fixture) {
	c := f.client()
	e, watched := c.Election(f.name), f.client().Election(f.name)
	var seen atomic.Pointer[lock.Leader]
	f.start(func(ctx context.Context) error {
		for leader, err := range watched.Observe(ctx) {
			if err != nil {
				return err
			}
			seen.Store(&leader)
		}
		return nil
	})
	observed := func(want lock.Leader) {
		f.Helper()
		f.eventually("the observer to see "+want.ID, func() bool { return seen.Load() != nil && *seen.Load() == want })
	}
	observed(lock.Leader{})
	_, err := watched.Leader(f.ctx)
	f.fails(err, lock.ErrNoLeader)

	first := lock.Term{Hold: f.take(campaign(e, "甲"))}
	observed(lock.Leader{ID: "甲", Token: first.Token()})
	runnerUp := f.queue(c, campaign(e, "乙"))
	runnerUp.waits()
	f.ok(first.Resign())
	second := runnerUp.granted()
	observed(lock.Leader{ID: "乙", Token: second.Token()})
	f.ok(second.Unlock())
	observed(lock.Leader{})
}

func eventReleasesItsWaiters(f *fixture) {
	setter := f.client()
	a, b := setter.Event(f.name), f.client().Event(f.name)
	waiting := f.start(b.Wait)
	waiting.waits()
	f.ok(a.Set(f.ctx))
	f.ok(a.Set(f.ctx))
	f.ok(waiting.result())
	f.ok(setter.Close())
	f.ok(b.Wait(f.within(patience))) // it outlives its setter

	f.ok(b.Reset(f.ctx))
	if set, err := b.IsSet(f.ctx); set || err != nil {
		f.Fatalf("IsSet = %v, %v after Reset", set, err)
	}
	f.fails(b.Wait(f.within(glance)), context.DeadlineExceeded)
	f.ok(b.Delete(f.ctx))
	f.eventually("the event to go", func() bool { return f.Residue(f.TB, f.name) == 0 })
}

// forgetful loses the reply to every other write of a value.
type forgetful struct {
	driver.Lease
	swaps *atomic.Int64
}

func (l forgetful) Swap(ctx context.Context, name string, version int64, data []byte) error {
	err := l.Lease.Swap(ctx, name, version, data)
	if l.swaps.Add(1)%2 == 1 {
		return errLinkDown
	}
	return err
}

func latchCountsEachCallOnce(f *fixture) {
	var swaps atomic.Int64
	c := f.client()
	unlucky := f.open(tampered{f.backend(), func(l driver.Lease) driver.Lease { return forgetful{l, &swaps} }})
	latches := []*lock.Latch{c.Latch(f.name, 7), unlucky.Latch(f.name, 7)}
	waiting := f.start(latches[0].Wait)
	f.crowd(6, func(ctx context.Context, i int) error { return latches[i%2].CountDown(ctx) })
	if left, err := latches[0].Remaining(f.ctx); left != 1 {
		f.Fatalf("Remaining = %d, %v, want 1", left, err)
	}
	waiting.waits()
	f.fails(c.Latch(f.name, 8).CountDown(f.ctx), lock.ErrCapacity)
	f.fails(c.Event(f.name).Set(f.ctx), lock.ErrInvalid)
	f.ok(repeat(2, func() error { return latches[0].CountDown(f.ctx) })) // the second finds it open
	f.ok(waiting.result())
	f.ok(latches[1].Wait(f.within(patience)))
}

func barrierForgetsThoseWhoGaveUp(f *fixture) {
	c := f.client()
	a, b := c.Barrier(f.name, 3), f.client().Barrier(f.name, 3)
	f.crowd(2, func(context.Context, int) error {
		if err := a.Wait(f.within(glance)); !errors.Is(err, context.DeadlineExceeded) {
			return errors.Join(errors.New("a member did not time out"), err)
		}
		return nil
	})
	f.awaitClaims(c, 0)

	third := f.start(b.Wait)
	f.awaitClaims(c, 1)
	third.waits()
	f.fails(c.Barrier(f.name, 2).Wait(f.within(patience)), lock.ErrCapacity)
	f.crowd(2, func(ctx context.Context, _ int) error { return a.Wait(ctx) })
	f.ok(third.result())
}

// Others may have counted the claim whose reply was lost, so a second one could count twice.
func barrierMemberNeverClaimsTwice(f *fixture) {
	var lost atomic.Bool
	c := f.open(onCommit(f.backend(), func(ctx context.Context, l driver.Lease, changes []driver.Change) []driver.Outcome {
		outcomes := l.Commit(ctx, changes)
		if !lost.Swap(true) {
			return failAll(changes, errLinkDown)
		}
		return outcomes
	}))
	f.fails(c.Barrier(f.name, 2).Wait(f.within(patience)), lock.ErrLost)
	f.awaitClaims(c, 0)
}

func barrierPassesWholeRounds(f *fixture) {
	clients := []*lock.Client{f.client(), f.client()}
	var arrived atomic.Int64
	f.crowd(4, func(ctx context.Context, i int) error {
		for round := range int64(5) {
			arrived.Add(1)
			if err := clients[i%2].Barrier(f.name, 4).Wait(ctx); err != nil {
				return err
			}
			if arrived.Load() < 4*(round+1) {
				return errors.New("a member passed before all had arrived")
			}
		}
		return nil
	})
}
