package ladder

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/ticketlock/ticketlock/internal/lab/rig"
	"github.com/ticketlock/ticketlock/internal/testbed/cluster"
)

// A fault strikes a sale in progress. over is closed when the rush has ended.
// It returns a sentence on what it saw.
type fault func(ctx context.Context, t trial, over <-chan struct{}) (string, error)

var errMissed = errors.New("the rush ended before the fault could strike: raise the stock or the limit")

// killHolder kills a replica that holds the lock.
func killHolder(ctx context.Context, t trial, over <-chan struct{}) (string, error) {
	holder, before, err := t.catchHolder(ctx, over)
	if err != nil {
		return "", err
	}
	holder.Kill()
	killed := time.Now()
	<-over
	after, err := t.backroom.Left(ctx, t.sale)
	return fmt.Sprintf("%d sold in the %.0f s after the kill", before-after, time.Since(killed).Seconds()), err
}

// freezeHolder stops a replica that holds the lock until the others, having
// waited out its lease, sell again.
func freezeHolder(ctx context.Context, t trial, over <-chan struct{}) (string, error) {
	const enough = 2 // the holder's own ticket, and one that its write will bring back
	holder, before, err := t.catchHolder(ctx, over)
	if err != nil {
		return "", err
	}
	defer holder.Thaw()
	frozen, left := time.Now(), before
	err = cluster.Await(ctx, func(ctx context.Context) (err error) {
		if left, err = t.backroom.Left(ctx, t.sale); err == nil && left > max(0, before-enough) && !closed(over) {
			return errors.New("the other replicas do not sell")
		}
		return err
	})
	if err == nil && left == before {
		err = errMissed
	}
	return fmt.Sprintf("frozen for %.1f s, while others sold %d", time.Since(frozen).Seconds(), before-left), err
}

// catchHolder freezes a replica between its read of the stock and its write,
// and returns the stock. The seller does nothing to help: we watch Redis, stop
// the replica, and let it go again if it had moved on.
func (t trial) catchHolder(ctx context.Context, over <-chan struct{}) (*rig.Replica, int, error) {
	const inFlight = 30 * time.Millisecond // for a write sent just before the stop to arrive
	for !closed(over) {
		addr, err := t.backroom.MidSale(ctx)
		if err != nil {
			return nil, 0, err
		}
		i := slices.IndexFunc(t.fleet.Replicas, func(r *rig.Replica) bool { return r.Addr == addr })
		if i < 0 {
			continue
		}
		suspect := t.fleet.Replicas[i]
		suspect.Freeze()
		time.Sleep(inFlight)
		still, errStill := t.backroom.MidSale(ctx)
		left, errLeft := t.backroom.Left(ctx, t.sale)
		if err := errors.Join(errStill, errLeft); err != nil || still == addr && left > 0 {
			return suspect, left, err
		}
		suspect.Thaw()
	}
	return nil, 0, errMissed
}

func closed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}
