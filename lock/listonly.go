package lock

import (
	"context"
	"fmt"
	"time"

	"github.com/ticketlock/ticketlock/lock/driver"
)

var errListOnly = fmt.Errorf("%w: the client was opened only to list locks", ErrRefused)

// listOnly is a backend whose leases serve only to read. If the real
// backend can list without a lease, none is opened, and so nothing is written.
type listOnly struct{ driver.Backend }

func (b listOnly) Open(ctx context.Context, ttl time.Duration, owner driver.Owner) (driver.Lease, error) {
	lister, needsNoLease := b.Backend.(driver.Lister)
	if !needsNoLease {
		remote, err := b.Backend.Open(ctx, ttl, owner)
		return listOnlyLease{remote, remote}, err
	}
	_, err := lister.Inspect(ctx, "ticketlock") // any name will show that the server answers
	return listOnlyLease{lister, noUpkeep(ttl)}, err
}

// upkeep is the part of a [driver.Lease] that a client calls by itself.
type upkeep interface {
	TTL() time.Duration
	Renew(ctx context.Context) (time.Time, error)
	Claims(ctx context.Context) ([]driver.Stake, error)
	Close(ctx context.Context) error
}

type noUpkeep time.Duration

func (ttl noUpkeep) TTL() time.Duration                         { return time.Duration(ttl) }
func (noUpkeep) Renew(context.Context) (time.Time, error)       { return time.Now(), nil }
func (noUpkeep) Claims(context.Context) ([]driver.Stake, error) { return nil, nil }
func (noUpkeep) Close(context.Context) error                    { return nil }

type listOnlyLease struct {
	driver.Lister
	upkeep
}

func (listOnlyLease) Commit(_ context.Context, changes []driver.Change) []driver.Outcome {
	outcomes := make([]driver.Outcome, len(changes))
	for i := range outcomes {
		outcomes[i].Err = errListOnly
	}
	return outcomes
}

func (listOnlyLease) Ahead(context.Context, string, string) ([]driver.Claim, error) {
	return nil, errListOnly
}

func (l listOnlyLease) Load(ctx context.Context, name string) (driver.Value, error) {
	if values, ok := l.Lister.(driver.ValueLister); ok {
		return values.Load(ctx, name)
	}
	return driver.Value{}, errListOnly
}

func (l listOnlyLease) ValueNames(ctx context.Context, prefix string) ([]string, error) {
	return valueNames(ctx, l.Lister, prefix)
}

func (listOnlyLease) Await(context.Context, string, []driver.Claim) error { return errListOnly }
func (listOnlyLease) Swap(context.Context, string, int64, []byte) error   { return errListOnly }
func (listOnlyLease) AwaitValue(context.Context, string, int64) error     { return errListOnly }
func (listOnlyLease) Break(context.Context, string, string) error         { return errListOnly }
func (listOnlyLease) Diagnose(context.Context) ([]driver.Finding, error)  { return nil, errListOnly }
