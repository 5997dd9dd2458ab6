package zookeeper

import (
	"context"
	"crypto/rand"
	"fmt"
	"sync"
	"time"

	"github.com/ticketlock/ticketlock/internal/sleep"
	"github.com/ticketlock/ticketlock/internal/zkwire"
	"github.com/ticketlock/ticketlock/lock/driver"
)

// upkeepEvery is how often a lease reviews its claims and deletes idle parents.
const upkeepEvery = 250 * time.Millisecond

// lease is one ZooKeeper session.
type lease struct {
	*Backend
	session *zkwire.Session
	owner   driver.Owner
	// node is an ephemeral node of our own, which renewals check. It also keeps the root in place.
	node       string
	stopUpkeep context.CancelFunc
	upkeeper   sync.WaitGroup

	mu         sync.Mutex
	probes     probes
	claims     map[string]*claim
	parents    map[string]*parent
	pathBytes  int       // at least what the paths of the claims' nodes add up to
	doubtUntil time.Time // until when a claim that we gave up on may yet land
}

func (b *Backend) open(ctx context.Context, ttl time.Duration, owner driver.Owner) (*lease, error) {
	start, wire := time.Now(), b.wire
	wire.Timeout = ttl
	session, err := zkwire.Open(ctx, wire)
	if err != nil {
		return nil, err
	}
	l := &lease{
		Backend: b, session: session, owner: owner, node: b.root + "/" + ownPrefix + "-lease-" + rand.Text(),
		claims: make(map[string]*claim), parents: make(map[string]*parent),
	}
	if err := l.createLeaseNode(ctx); err != nil {
		_ = session.Close(ctx) // it has no claims, and would time out anyway
		return nil, fmt.Errorf("create a node under %s/: %w", b.root, err)
	}
	l.probes = probes{proven: start, sent: start, answered: time.Now()}
	upkeep, stop := context.WithCancel(context.Background())
	l.stopUpkeep = stop
	l.upkeeper.Go(func() { l.upkeep(upkeep) })
	return l, nil
}

// createLeaseNode is the last step of connecting, so it sees a broken connection
// through, as it does another client's deleting the root at the same moment.
func (l *lease) createLeaseNode(ctx context.Context) error {
	for pause := time.Duration(0); ; pause = 20 * time.Millisecond {
		err := unless(l.create(ctx, l.node, nil, zkwire.Ephemeral), zkwire.ErrNodeExists)
		if err == nil || zkwire.Permanent(err) || l.session.Err() != nil || !sleep.For(ctx, pause) {
			return err
		}
	}
}

// upkeep runs until the lease is closed or the session ends. What fails is taken up at the next tick.
func (l *lease) upkeep(ctx context.Context) {
	tick := time.NewTicker(upkeepEvery)
	defer tick.Stop()
	for {
		select {
		case <-tick.C:
			_ = l.review(ctx, (*claim).longHeld)
			_ = l.sweep(ctx, l.takeParents((*parent).idle))
		case <-l.session.Done():
			l.owner.Expired()
			return
		case <-ctx.Done():
			return
		}
	}
}

func (l *lease) TTL() time.Duration { return l.session.Timeout() }

// Close frees all claims in one step, by ending the session, and fails unless the
// server confirms that. Tidying comes first, and so gets only half of the time.
func (l *lease) Close(ctx context.Context) error {
	l.stopUpkeep()
	l.upkeeper.Wait()
	within := l.TTL()
	if deadline, ok := ctx.Deadline(); ok {
		within = time.Until(deadline) / 2
	}
	tidying, cancel := context.WithTimeout(ctx, within)
	defer cancel()
	_ = l.tidy(tidying) // the server reaps the containers that are left
	return translate(l.session.Close(ctx))
}
