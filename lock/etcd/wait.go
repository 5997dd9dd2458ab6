package etcd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"go.etcd.io/etcd/api/v3/mvccpb"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/ticketlock/ticketlock/lock/driver"
)

var errWatchEnded = errors.New("the watch ended")

func (l *lease) Ahead(ctx context.Context, name, id string) ([]driver.Claim, error) {
	read, err := l.get(ctx, l.folder(name), clientv3.WithPrefix())
	if err != nil {
		return nil, err
	}
	claim, _ := l.slots.find(id)
	ahead, found := claimsBefore(parseQueue(l.folder(name), read.Kvs), claim.serial)
	if !found && id != "" {
		return nil, driver.ErrGone
	}
	return ahead, nil
}

func (l *lease) Await(ctx context.Context, name string, claims []driver.Claim) error {
	if len(claims) == 1 {
		key, written := parseHandle(claims[0].Key)
		return l.awaitWrite(ctx, key, written)
	}
	awaited := make(map[string]bool, len(claims))
	for _, c := range claims {
		key, _ := parseHandle(c.Key)
		awaited[key] = true
	}
	return l.await(ctx, l.folder(name), []clientv3.OpOption{clientv3.WithPrefix()},
		func(found *clientv3.GetResponse) bool {
			return queueChanged(parseQueue(l.folder(name), found.Kvs), claims)
		},
		func(e *clientv3.Event) bool {
			if len(claims) > 0 {
				return awaited[string(e.Kv.Key)]
			}
			return queueChanged(parseQueue(l.folder(name), []*mvccpb.KeyValue{e.Kv}), nil)
		})
}

// queueChanged reports whether one of the claims is no longer as it was or, given none, whether there is a candidate.
func queueChanged(queue []driver.Record, claims []driver.Claim) bool {
	if len(claims) == 0 {
		return slices.ContainsFunc(queue, func(r driver.Record) bool { return r.Kind == driver.Candidate })
	}
	present := make(map[string]bool, len(queue))
	for _, r := range queue {
		present[r.Key] = true
	}
	return slices.ContainsFunc(claims, func(c driver.Claim) bool { return !present[c.Key] })
}

// awaitWrite blocks while key was last written at this revision, or is missing if that is 0.
func (l *lease) awaitWrite(ctx context.Context, key string, written int64) error {
	return l.await(ctx, key, nil,
		func(found *clientv3.GetResponse) bool { return valueOf(found).Version != written },
		func(e *clientv3.Event) bool { return e.Kv.ModRevision > written })
}

// await starts a watch, then reads the same keys, and blocks until the reading or an event satisfies it.
//
// The watch starts at the present, never at a past revision. etcd serves the past
// only every 100 ms, and not at all after a compaction.
func (l *lease) await(ctx context.Context, key string, scope []clientv3.OpOption, already func(*clientv3.GetResponse) bool, wakes func(*clientv3.Event) bool) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(l.closed, cancel)()
	return l.callWithPatience(ctx, math.MaxInt64, func(ctx context.Context, c *connection) error {
		for update := range c.Watch(ctx, key, append(slices.Clip(scope), clientv3.WithCreatedNotify())...) {
			switch {
			case update.CompactRevision != 0, slices.ContainsFunc(update.Events, wakes):
				return nil
			case update.Err() != nil && ctx.Err() == nil:
				return fmt.Errorf("%w: %w", errWatchEnded, update.Err())
			case update.Created:
				if found, err := c.Get(ctx, key, scope...); err != nil || already(found) {
					return err
				}
			}
		}
		return cmp.Or(ctx.Err(), errWatchEnded)
	})
}
