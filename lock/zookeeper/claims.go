package zookeeper

import (
	"cmp"
	"context"
	"maps"
	"path"
	"slices"
	"time"

	"github.com/ticketlock/ticketlock/internal/zkwire"
	"github.com/ticketlock/ticketlock/lock/driver"
)

// claim is what a lease knows of one of its claims. The lease's mutex guards it.
type claim struct {
	driver.Stake
	parent *parent
	since  time.Time
	// node is empty from when a write that makes or replaces it is sent, until
	// the answer or a list of the session's nodes tells.
	node   node
	serial int64
	first  bool          // nobody is ahead of it
	alone  bool          // nobody was ahead of it, and nobody behind when it last looked
	watch  *zkwire.Watch // while it stands, the node has been neither deleted nor broken
}

func (c *claim) path() string { return c.parent.path + "/" + c.node.Key }

// longHeld picks the claims that are worth watching between renewals. Waiters
// list the queue before they hold, and would all be woken by each change to it.
func (c *claim) longHeld() bool {
	return c.parent.claims > c.parent.awaits && time.Since(c.since) >= upkeepEvery
}

// track starts the record of a claim. It needs the mutex.
func (l *lease) track(name, id string) *claim {
	c := &claim{Stake: driver.Stake{Name: name, ID: id}, parent: l.parentAt(l.dir(name)), since: time.Now()}
	c.parent.claims++
	l.pathBytes += len(c.parent.path) + maxChildBytes
	l.claims[id] = c
	return c
}

// untrack forgets a claim that is not on the server. It needs the mutex.
func (l *lease) untrack(c *claim) {
	if l.claims[c.ID] == c {
		c.parent.claims--
		c.parent.used = time.Now()
		l.pathBytes -= len(c.parent.path) + maxChildBytes
		delete(l.claims, c.ID)
	}
}

func (l *lease) Claims(ctx context.Context) ([]driver.Stake, error) {
	if err := cmp.Or(l.adoptStrays(ctx), l.review(ctx, func(*claim) bool { return true })); err != nil {
		return nil, translate(err)
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	stakes := make([]driver.Stake, 0, len(l.claims))
	for _, c := range l.claims {
		stakes = append(stakes, c.Stake)
	}
	return stakes, translate(l.session.Err())
}

// ownNodes returns the paths of the claims that the server has under this session, by id.
func (l *lease) ownNodes(ctx context.Context) (map[string]string, error) {
	r, paths := l.fresh(ctx, zkwire.Ephemerals()), make(map[string]string)
	for _, own := range r.Names {
		if n, ok := parseNode(path.Base(own)); ok {
			paths[n.id] = own
		}
	}
	return paths, r.Err
}

// adoptStrays tracks the claims that landed after we had given up on them, so that they are told to leave.
func (l *lease) adoptStrays(ctx context.Context) error {
	l.mu.Lock()
	inDoubt := time.Now().Before(l.doubtUntil)
	l.mu.Unlock()
	if !inDoubt {
		return nil
	}
	paths, err := l.ownNodes(ctx)
	l.mu.Lock()
	defer l.mu.Unlock()
	for id, own := range paths {
		if l.claims[id] == nil {
			l.track(l.nameOf(above(own)), id).node, _ = parseNode(path.Base(own))
		}
	}
	return err
}

// review finds out which of the chosen claims were deleted or broken, or have
// been joined by an unlike recipe. It reads with watches and passes over what is
// still watched, so a hold that nothing happens to costs no further request.
func (l *lease) review(ctx context.Context, chosen func(*claim) bool) error {
	var (
		claims  []*claim
		reads   []zkwire.Op
		parents = make(map[*parent]bool)
	)
	l.mu.Lock()
	for _, c := range l.claims {
		if c.node.Key != "" && !c.watch.Standing() && chosen(c) {
			claims, reads = append(claims, c), append(reads, zkwire.Get(c.path()).Watched())
		}
		if !c.parent.childWatch.Standing() && c.longHeld() {
			parents[c.parent] = true
		}
	}
	l.mu.Unlock()

	var failure error
	for i, r := range l.session.Pipeline(ctx, reads...) {
		l.reviewed(claims[i], reads[i].Path(), r)
		failure = cmp.Or(failure, unless(r.Err, zkwire.ErrNoNode))
	}
	l.revokeUnlike(ctx, slices.Collect(maps.Keys(parents)))
	return failure
}

// reviewed takes in a read of a claim's node. Breaking a claim raises the node's version.
func (l *lease) reviewed(c *claim, path string, r zkwire.Result) {
	l.mu.Lock()
	defer l.mu.Unlock()
	switch {
	case c.path() != path: // we have replaced the node meanwhile
	case is(r.Err, zkwire.ErrNoNode):
		l.untrack(c)
	default:
		c.watch, c.Broken = r.Watch, c.Broken || r.Stat.Version > 0
	}
}
