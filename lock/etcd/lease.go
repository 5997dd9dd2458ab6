package etcd

import (
	"context"
	"errors"
	"math"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/ticketlock/ticketlock/lock/driver"
)

var errElection = errors.New("the leader changed during a renewal")

// lease is an etcd lease, and the claims that are attached to it.
type lease struct {
	*Backend
	id     clientv3.LeaseID
	ttl    time.Duration
	slots  slots
	closed context.Context
	close  context.CancelFunc
}

// Open implements [driver.Backend]. etcd counts ttl in whole seconds, and grants at least two by default.
func (b *Backend) Open(ctx context.Context, ttl time.Duration, _ driver.Owner) (driver.Lease, error) {
	var granted *clientv3.LeaseGrantResponse
	err := b.callAny(ctx, func(ctx context.Context, c *connection) (err error) {
		if _, err = b.quorumTerm(ctx, c); err == nil { // a user who could not renew is refused now
			granted, err = c.Grant(ctx, int64(math.Ceil(ttl.Seconds())))
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	l := &lease{Backend: b, id: granted.ID, ttl: time.Duration(granted.TTL) * time.Second}
	l.closed, l.close = context.WithCancel(context.Background())
	return l, nil
}

func (l *lease) TTL() time.Duration { return l.ttl }

// Renew sends a keep-alive, and then proves that the true leader took it.
//
// Only a leader times leases, and it answers a keep-alive without asking the others.
// So one that is cut off or stalled goes on answering while its successor lets the
// lease run out. The proof is a linearizable read, which needs a quorum:
//
//   - The answer to a keep-alive has the member's term from before it was passed on,
//     and the read has the term from after the quorum answered.
//   - If the two are equal, the leader of that term took the keep-alive, and
//     no later one had taken office by then.
//   - That leader keeps the lease for a TTL from the keep-alive. Any later one, also
//     after a restart, begins by giving every lease a full TTL.
//
// Either way the lease lasts for a TTL from the moment of sending. Nothing is written to disk.
func (l *lease) Renew(ctx context.Context) (time.Time, error) {
	sent := time.Now()
	return sent, l.callWithPatience(ctx, 0, func(ctx context.Context, c *connection) error {
		before, err := l.keepAlive(ctx, c)
		if err != nil {
			return err
		}
		after, err := l.quorumTerm(ctx, c)
		if err == nil && after != before {
			return errElection
		}
		return err
	})
}

// keepAlive does not use the client's KeepAliveOnce, which would retry a member that has no leader.
func (l *lease) keepAlive(ctx context.Context, c *connection) (term uint64, err error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	stream, err := pb.NewLeaseClient(c.ActiveConnection()).LeaseKeepAlive(ctx)
	if err != nil {
		return 0, err
	}
	_ = stream.Send(&pb.LeaseKeepAliveRequest{ID: int64(l.id)}) // Recv has the cause of a failure
	answer, err := stream.Recv()
	if err == nil && answer.GetTTL() <= 0 {
		err = rpctypes.ErrLeaseNotFound
	}
	return answer.GetHeader().GetRaftTerm(), err
}

func (b *Backend) quorumTerm(ctx context.Context, c *connection) (uint64, error) {
	read, err := c.Get(ctx, b.valueKey(""))
	if err != nil {
		return 0, err
	}
	return read.Header.GetRaftTerm(), nil
}

func (l *lease) Close(ctx context.Context) error {
	l.close()
	err := l.callAny(ctx, func(ctx context.Context, c *connection) error {
		_, err := c.Revoke(ctx, l.id)
		return err
	})
	if errors.Is(err, driver.ErrExpired) {
		return nil
	}
	return err
}
