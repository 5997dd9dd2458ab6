package etcd

import (
	"context"
	"errors"
	"slices"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	clientv3 "go.etcd.io/etcd/client/v3"
)

var errMoveAgain = errors.New("a claim changed while it moved to a new lease")

// move attaches every claim to a lease of the present term, for the reason given at
// [lease.Renew]. If it fails halfway, the next renewal goes on from there.
func (l *lease) move(ctx context.Context, c *connection, now *pb.ResponseHeader) error {
	select {
	case l.writing <- struct{}{}:
		defer func() { <-l.writing }()
	case <-ctx.Done():
		return ctx.Err()
	}
	target := l.grants.Load()
	if target.term != now.GetRaftTerm() {
		granted, err := c.Grant(ctx, int64(l.ttl/time.Second))
		if err != nil {
			return err
		}
		target = &grant{granted.ID, now.GetRaftTerm(), append(slices.Clip(target.former), target.id)}
		l.grants.Store(target)
	}
	var behind []own
	for _, claim := range l.slots.all() {
		if claim.serial != 0 && claim.lease != target.id {
			behind = append(behind, claim)
		}
	}
	for group := range slices.Chunk(behind, perTxn) {
		if err := l.attach(ctx, c, group, target.id); err != nil {
			return err
		}
	}
	if err := c.revoke(ctx, target.former); err != nil {
		return err
	}
	l.grants.Store(&grant{id: target.id, term: target.term})
	return nil
}

// attach writes each claim and its mark again under a lease, which keeps its place in the queue.
// It touches no key that was written after it began, so it does no harm if it lands late.
func (l *lease) attach(ctx context.Context, c *connection, claims []own, id clientv3.LeaseID) error {
	began, err := l.askQuorum(ctx, c)
	if err != nil {
		return err
	}
	rewrite := func(key string) clientv3.Op {
		return clientv3.OpTxn([]clientv3.Cmp{
			clientv3.Compare(clientv3.ModRevision(key), ">", 0),
			clientv3.Compare(clientv3.ModRevision(key), "<", began.GetRevision()+1),
		}, []clientv3.Op{clientv3.OpPut(key, "", clientv3.WithIgnoreValue(), clientv3.WithLease(id))},
			[]clientv3.Op{clientv3.OpGet(key, clientv3.WithCountOnly())})
	}
	var ops []clientv3.Op
	for _, claim := range claims {
		ops = append(ops, rewrite(claim.key), rewrite(claim.slot+brokenSuffix))
	}
	done, err := c.Txn(ctx).Then(ops...).Commit()
	if err != nil {
		return err
	}
	for _, answer := range done.Responses {
		if tried := answer.GetResponseTxn(); !tried.GetSucceeded() && tried.GetResponses()[0].GetResponseRange().GetCount() > 0 {
			return errMoveAgain
		}
	}
	for _, claim := range claims { // one whose key is gone is found out by Claims
		l.slots.landed(claim, claim.serial, id)
	}
	return nil
}
