package etcd

import (
	"context"
	"errors"
	"slices"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/ticketlock/ticketlock/lock/driver"
)

// perTxn is how many changes share a transaction. A Join takes two operations, and a stock
// server allows 128, of which a nested transaction needs up to two. The largest is far below its 1.5 MiB.
const perTxn = 63

var errSlotInUse = errors.New("etcd: the claim's key was there already")

// step is a change on its way to the server.
type step struct {
	driver.Change
	claim   own
	outcome *driver.Outcome
}

// Commit sends the changes as one transaction, or as a few if they are many.
// A Join lists the claims ahead in the same transaction, just before it adds its own.
func (l *lease) Commit(ctx context.Context, changes []driver.Change) []driver.Outcome {
	l.writing <- struct{}{} // a move ends with its renewal, which has a shorter time limit than a Commit
	defer func() { <-l.writing }()
	outcomes := make([]driver.Outcome, len(changes))
	steps := make([]step, 0, len(changes))
	for i, c := range changes {
		claim, known := l.slots.find(c.ID)
		switch {
		case c.Op == driver.Join:
			claim = l.slots.take(l.folder(c.Name)+l.stem, c)
		case !known && c.Op == driver.Leave:
			continue
		case !known || claim.serial == 0 && c.Op != driver.Leave:
			outcomes[i].Err = driver.ErrGone
			continue
		}
		steps = append(steps, step{c, claim, &outcomes[i]})
	}
	for group := range slices.Chunk(steps, perTxn) {
		l.send(ctx, group)
	}
	return outcomes
}

// send commits steps together. If the server refuses, it halves them until the step at fault stands alone.
func (l *lease) send(ctx context.Context, steps []step) {
	ops := make([]clientv3.Op, 0, 2*len(steps))
	for _, s := range steps {
		ops = l.appendOps(ops, s)
	}
	done, err := l.apply(untimed{ctx}, ops)
	switch refused := errors.Is(err, driver.ErrRefused); {
	case err == nil:
		answers := done.Responses
		for _, s := range steps {
			answers = l.settle(s, done.Header.GetRevision(), answers)
		}
		return
	case refused && len(steps) > 1:
		l.send(ctx, steps[:len(steps)/2])
		l.send(ctx, steps[len(steps)/2:])
		return
	case !refused:
		l.slots.retireAll()
	}
	for _, s := range steps {
		s.outcome.Err = err
	}
}

// untimed ends with its context, but keeps the deadline from gRPC, which would have the server
// run a timer too. The server learns of the end all the same, since the call is then reset.
type untimed struct{ context.Context }

func (untimed) Deadline() (time.Time, bool) { return time.Time{}, false }

// apply is a transaction, but sends a lone deletion as it is, which costs the server less.
func (l *lease) apply(ctx context.Context, ops []clientv3.Op) (*clientv3.TxnResponse, error) {
	if len(ops) > 1 || !ops[0].IsDelete() {
		return l.txn(ctx, nil, ops...)
	}
	err := l.call(ctx, func(ctx context.Context, c *connection) error {
		_, err := c.Do(ctx, ops[0])
		return err
	})
	return &clientv3.TxnResponse{Responses: make([]*pb.ResponseOp, 1)}, err // the answer to a Leave is never read
}

func (l *lease) appendOps(ops []clientv3.Op, s step) []clientv3.Op {
	if s.Op == driver.Leave {
		return append(ops, clientv3.OpDelete(s.claim.slot, clientv3.WithRange(slotEnd(s.claim.slot))))
	}
	key, value := s.claim.key, claimValue(s.Change, s.claim.joined)
	if s.Op == driver.Join {
		put := clientv3.OpPut(key, value, clientv3.WithLease(l.grants.Load().id))
		return append(ops, clientv3.OpGet(l.folder(s.Name), clientv3.WithPrefix()), put)
	}
	put := clientv3.OpPut(key, value, clientv3.WithIgnoreLease())
	stillQueued := clientv3.Compare(clientv3.CreateRevision(key), "=", s.claim.serial)
	return append(ops, clientv3.OpTxn([]clientv3.Cmp{stillQueued}, []clientv3.Op{put}, nil))
}

// settle sets a step's outcome from the answers to its operations, and returns the answers that follow.
func (l *lease) settle(s step, revision int64, answers []*pb.ResponseOp) []*pb.ResponseOp {
	switch {
	case s.Op == driver.Join:
		kvs := answers[0].GetResponseRange().GetKvs()
		if _, there := slices.BinarySearchFunc(kvs, s.claim.key, compareKey); there {
			s.outcome.Err = errSlotInUse // a restore brought an earlier claim back, and this one must not inherit its place
		} else {
			ahead, _ := claimsBefore(parseQueue(l.folder(s.Name), kvs), revision)
			l.slots.landed(s.claim, revision, l.grants.Load().id)
			*s.outcome = driver.Outcome{Serial: revision, Listed: true, Ahead: ahead}
		}
		return answers[2:]
	case s.Op == driver.Leave:
		l.slots.free(s.claim)
	case !answers[0].GetResponseTxn().GetSucceeded():
		s.outcome.Err = driver.ErrGone
	}
	return answers[1:]
}
