package drivertest

import (
	"context"
	"time"

	"github.com/ticketlock/ticketlock/lock/driver"
)

// tampered is a backend whose leases are wrapped, to count or spoil their calls.
type tampered struct {
	driver.Backend
	wrap func(driver.Lease) driver.Lease
}

func (b tampered) Open(ctx context.Context, ttl time.Duration, owner driver.Owner) (driver.Lease, error) {
	l, err := b.Backend.Open(ctx, ttl, owner)
	if err != nil {
		return nil, err
	}
	return b.wrap(l), nil
}

type commitFunc func(ctx context.Context, l driver.Lease, changes []driver.Change) []driver.Outcome

type commitHook struct {
	driver.Lease
	commit commitFunc
}

func (h commitHook) Commit(ctx context.Context, changes []driver.Change) []driver.Outcome {
	return h.commit(ctx, h.Lease, changes)
}

func onCommit(backend driver.Backend, commit commitFunc) driver.Backend {
	return tampered{backend, func(l driver.Lease) driver.Lease { return commitHook{l, commit} }}
}

func failAll(changes []driver.Change, err error) []driver.Outcome {
	outcomes := make([]driver.Outcome, len(changes))
	for i := range outcomes {
		outcomes[i].Err = err
	}
	return outcomes
}
