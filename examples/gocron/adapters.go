package main

import (
	"context"
	"errors"
	"time"

	"github.com/go-co-op/gocron/v2"

	"github.com/ticketlock/ticketlock/lock"
)

var (
	errAlreadyRun = errors.New("the job has run in this period")
	errNotLeader  = errors.New("another scheduler leads")
)

// locker is a [gocron.Locker] for jobs that are due once in each period. A plain
// mutex would not do: a scheduler that ticks a little later would find it free again.
type locker struct {
	locks  *lock.Client
	period time.Duration
}

func (l locker) Lock(ctx context.Context, job string) (gocron.Lock, error) {
	key, mutex := lock.Period(l.period), l.locks.Mutex("jobs/"+lock.EscapeName(job))
	hold, err := mutex.TryLock(ctx)
	if err != nil {
		return nil, err
	}
	// gocron calls the job itself, after we return. So Once only uses up the key.
	first, err := mutex.Once(hold.Context(), key, func(context.Context) error { return nil })
	if err == nil && !first {
		err = errAlreadyRun
	}
	if err != nil {
		return nil, errors.Join(err, hold.Unlock())
	}
	return jobLock{hold}, nil
}

type jobLock struct{ hold *lock.Hold }

func (l jobLock) Unlock(context.Context) error { return l.hold.Unlock() }

// elector is a [gocron.Elector]: the leader runs every job, whatever its schedule.
type elector struct{ election *lock.Election }

// stand keeps this process in the race until ctx ends.
func (e elector) stand(ctx context.Context, id string) error {
	return e.election.Run(ctx, id, func(ctx context.Context) error {
		<-ctx.Done()
		return nil
	})
}

func (e elector) IsLeader(context.Context) error {
	if !e.election.Leading() {
		return errNotLeader
	}
	return nil
}
