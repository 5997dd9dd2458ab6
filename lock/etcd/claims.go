package etcd

import (
	"context"
	"slices"
	"strings"

	"go.etcd.io/etcd/api/v3/mvccpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/ticketlock/ticketlock/lock/driver"
)

// Claims compares our slots with the lease's keys, which one call lists however many
// they are. That list is not linearizable, so a slot that looks wrong in it is read again.
func (l *lease) Claims(ctx context.Context) ([]driver.Stake, error) {
	ours := l.slots.all()
	attached, err := l.attachedKeys(ctx)
	if err != nil {
		return nil, err
	}
	var stakes []driver.Stake
	var suspects []own
	for _, claim := range ours {
		if claim.serial == 0 || attached[claim.key] && !attached[claim.slot+brokenSuffix] {
			stakes = append(stakes, driver.Stake{Name: claim.name, ID: claim.id})
		} else {
			suspects = append(suspects, claim)
		}
	}
	for key := range attached {
		if slot := slotOf(key); !l.slots.isTaken(slot) {
			suspects = append(suspects, own{slot: slot})
		}
	}
	for group := range slices.Chunk(suspects, perTxn) {
		found, err := l.examine(ctx, group)
		if err != nil {
			return nil, err
		}
		stakes = append(stakes, found...)
	}
	return stakes, nil
}

func (l *lease) attachedKeys(ctx context.Context) (map[string]bool, error) {
	keys := make(map[string]bool)
	return keys, l.call(ctx, func(ctx context.Context, c *connection) error {
		found, err := c.TimeToLive(ctx, l.grants.Load().id, clientv3.WithAttachedKeys())
		if err != nil {
			return err
		}
		if found.GrantedTTL == 0 {
			return rpctypes.ErrLeaseNotFound
		}
		for _, key := range found.Keys {
			keys[string(key)] = true
		}
		return nil
	})
}

// examine reads slots, and returns the claims that are still in theirs. It sweeps those that no claim owns.
func (l *lease) examine(ctx context.Context, suspects []own) (stakes []driver.Stake, err error) {
	ops := make([]clientv3.Op, len(suspects))
	for i, claim := range suspects {
		ops[i] = clientv3.OpGet(claim.slot, clientv3.WithRange(slotEnd(claim.slot)))
	}
	read, err := l.txn(ctx, nil, ops...)
	for i := 0; err == nil && i < len(suspects); i++ {
		switch claim, kvs := suspects[i], read.Responses[i].GetResponseRange().GetKvs(); {
		case claim.id == "":
			err = l.sweep(ctx, claim.slot, kvs)
		case slices.ContainsFunc(kvs, func(kv *mvccpb.KeyValue) bool { return kv.CreateRevision == claim.serial }):
			stakes = append(stakes, driver.Stake{Name: claim.name, ID: claim.id, Broken: slices.ContainsFunc(kvs, isMark)})
		}
	}
	return stakes, err
}

func isMark(kv *mvccpb.KeyValue) bool { return strings.HasSuffix(string(kv.Key), brokenSuffix) }

// sweep removes what a late Join or a restore has put in a free slot. The slot is
// free after the keys were read, so they are no live claim's, and only they are deleted.
func (l *lease) sweep(ctx context.Context, slot string, kvs []*mvccpb.KeyValue) (err error) {
	for i := 0; err == nil && i < len(kvs) && !l.slots.isTaken(slot); i++ {
		key := string(kvs[i].Key)
		_, err = l.txn(ctx, unchanged(key, kvs[i].ModRevision), clientv3.OpDelete(key))
	}
	return err
}
