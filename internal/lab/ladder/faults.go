package ladder

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/ticketlock/ticketlock/internal/lab/rig"
	"github.com/ticketlock/ticketlock/internal/lab/shop"
	"github.com/ticketlock/ticketlock/internal/testbed/cluster"
)

// A fault strikes a sale in progress. over is closed when the rush has ended.
// It returns a sentence on what it saw.
type fault func(ctx context.Context, t trial, over <-chan struct{}) (string, error)

var errMissed = errors.New("the rush ended before the fault could strike: raise the stock or the limit")

// killHolder kills a replica that holds the lock. Once ZooKeeper has ended its
// sessions, which would free an ephemeral node, one more buyer tries.
func killHolder(ctx context.Context, t trial, over <-chan struct{}) (string, error) {
	holder, before, err := t.catchHolder(ctx, over)
	if err != nil {
		return "", err
	}
	expired, err := t.expiredSessions(ctx)
	if err != nil {
		return "", err
	}
	holder.Kill()
	killed := time.Now()
	err = cluster.Await(ctx, func(ctx context.Context) error {
		now, err := t.expiredSessions(ctx)
		if err == nil && now == expired {
			return errors.New("the killed replica's sessions live on")
		}
		return err
	})
	if err != nil {
		return "", err
	}
	survivor := t.fleet.Replicas[slices.IndexFunc(t.fleet.Replicas, (*rig.Replica).Running)]
	late, cancel := context.WithTimeout(ctx, shop.Lease)
	defer cancel()
	_, _ = survivor.Buy(late, t.sale, rig.OneTicket, "") // the stock shows whether it was served
	<-over
	after, err := t.inventory.Left(ctx, t.sale)
	return fmt.Sprintf("%d sold in the %.0f s after the kill", before-after, time.Since(killed).Seconds()), err
}

func (t trial) expiredSessions(ctx context.Context) (int64, error) {
	return t.zooKeeper.Servers[0].Metric(ctx, "zk_stale_sessions_expired")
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
		if left, err = t.inventory.Left(ctx, t.sale); err == nil && left > max(0, before-enough) && !closed(over) {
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
	if err := t.awaitCrowd(ctx, over); err != nil {
		return nil, 0, err
	}
	for !closed(over) {
		addr, err := t.inventory.MidSale(ctx)
		if err != nil {
			return nil, 0, err
		}
		i := slices.IndexFunc(t.fleet.Replicas, func(r *rig.Replica) bool { return r.Addr == addr })
		if i < 0 {
			continue
		}
		suspect := t.fleet.Replicas[i]
		suspect.Freeze()
		// All that a stopped replica has sent is with Redis, which acts on it no
		// later than on our next command.
		if err := errors.Join(suspect.AwaitFrozen(ctx), t.inventory.Redis.Ping(ctx).Err()); err != nil {
			return nil, 0, err
		}
		still, errStill := t.inventory.MidSale(ctx)
		left, errLeft := t.inventory.Left(ctx, t.sale)
		if err := errors.Join(errStill, errLeft); err != nil || still == addr && left > 0 {
			return suspect, left, err
		}
		suspect.Thaw()
	}
	return nil, 0, errMissed
}

// awaitCrowd waits until the first few tickets are sold. ab sends its first request
// alone, so freezing that buyer's replica would leave the others with nobody to serve.
func (t trial) awaitCrowd(ctx context.Context, over <-chan struct{}) error {
	return cluster.Await(ctx, func(ctx context.Context) error {
		left, err := t.inventory.Left(ctx, t.sale)
		if err == nil && t.stock-left <= t.rung.replicas && !closed(over) {
			return errors.New("the rush has not begun")
		}
		return err
	})
}

func closed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}
