package etcd

import (
	"context"
	"errors"
	"math"
	"slices"
	"strconv"
	"sync/atomic"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/ticketlock/ticketlock/lock/driver"
)

// lease is a run of etcd leases, one for each Raft term, and the claims that are attached to them.
type lease struct {
	*Backend
	stem    string // what the last part of its keys begins with
	ttl     time.Duration
	grants  atomic.Pointer[grant]
	writing chan struct{} // holds a value during a Commit or a move
	slots   slots
	closed  context.Context
	close   context.CancelFunc
}

// grant is an etcd lease. It is never changed, only replaced.
type grant struct {
	id     clientv3.LeaseID
	term   uint64             // the Raft term just before it was granted
	former []clientv3.LeaseID // earlier leases, which may still have claims
}

// Open implements [driver.Backend]. etcd counts ttl in whole seconds, and grants at least two by default.
func (b *Backend) Open(ctx context.Context, ttl time.Duration, _ driver.Owner) (driver.Lease, error) {
	l := &lease{Backend: b, writing: make(chan struct{}, 1)}
	err := b.callAny(ctx, func(ctx context.Context, c *connection) error {
		now, err := b.askQuorum(ctx, c)
		if err != nil {
			return err
		}
		granted, err := c.Grant(ctx, int64(math.Ceil(ttl.Seconds())))
		if err == nil {
			l.stem, l.ttl = strconv.FormatInt(int64(granted.ID), 16)+slotInfix, time.Duration(granted.TTL)*time.Second
			l.grants.Store(&grant{id: granted.ID, term: now.GetRaftTerm()})
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	l.closed, l.close = context.WithCancel(context.Background())
	return l, nil
}

func (l *lease) TTL() time.Duration { return l.ttl }

// Renew sends a keep-alive, and then proves that every leader who could revoke the lease will honour it.
//
// A leader times leases by itself, and tells nobody of a keep-alive. So one that is cut off
// goes on answering them while its successor lets the lease run out. And one that was stalled
// may revoke, when it wakes, a lease that its successor has been renewing.
//
// So a keep-alive counts only if a later read, which needs a quorum, still finds the term in
// which the lease was granted. Then, of all leaders:
//
//   - those of earlier terms never knew the lease;
//   - that of this term took the keep-alive, and keeps the lease for a TTL from then;
//   - a later one takes office after the read began, and starts by giving every lease a full TTL.
//
// So the claims last for a TTL from the moment of sending. In a new term they first move to a
// new lease, whose grant stands in for the keep-alive. Only that writes to the server's disk.
func (l *lease) Renew(ctx context.Context) (time.Time, error) {
	sent := time.Now()
	return sent, l.callWithPatience(ctx, 0, func(ctx context.Context, c *connection) error {
		current := l.grants.Load()
		alive, err := c.keepAlive(ctx, current.id)
		if err != nil {
			return err
		}
		switch now, err := l.askQuorum(ctx, c); {
		case err != nil:
			return err
		case !alive:
			return rpctypes.ErrLeaseNotFound
		case now.GetRaftTerm() != current.term || len(current.former) > 0:
			return l.move(ctx, c, now)
		}
		return nil
	})
}

// keepAlive does not use the client's KeepAliveOnce, which would retry a member that has no leader.
func (c *connection) keepAlive(ctx context.Context, id clientv3.LeaseID) (alive bool, err error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	stream, err := pb.NewLeaseClient(c.ActiveConnection()).LeaseKeepAlive(ctx)
	if err != nil {
		return false, err
	}
	_ = stream.Send(&pb.LeaseKeepAliveRequest{ID: int64(id)}) // Recv has the cause of a failure
	answer, err := stream.Recv()
	return answer.GetTTL() > 0, err
}

// askQuorum returns the cluster's term and revision, as of no earlier than the call.
func (b *Backend) askQuorum(ctx context.Context, c *connection) (*pb.ResponseHeader, error) {
	read, err := c.Get(ctx, b.valueKey(""))
	if err != nil {
		return nil, err
	}
	return read.Header, nil
}

func (l *lease) Close(ctx context.Context) error {
	l.close()
	current := l.grants.Load()
	return l.callAny(ctx, func(ctx context.Context, c *connection) error {
		return c.revoke(ctx, append(slices.Clip(current.former), current.id))
	})
}

func (c *connection) revoke(ctx context.Context, ids []clientv3.LeaseID) error {
	for _, id := range ids {
		if _, err := c.Revoke(ctx, id); err != nil && !errors.Is(err, rpctypes.ErrLeaseNotFound) {
			return err
		}
	}
	return nil
}
