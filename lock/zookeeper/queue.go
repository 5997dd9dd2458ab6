package zookeeper

import (
	"cmp"
	"context"
	"slices"

	"github.com/ticketlock/ticketlock/internal/zkwire"
	"github.com/ticketlock/ticketlock/lock/driver"
)

// fresh reads as of no earlier than the call. Any other read is only no older than our own last write.
func (l *lease) fresh(ctx context.Context, read zkwire.Op) zkwire.Result {
	results := l.session.Pipeline(ctx, zkwire.Sync(), read)
	if results[0].Err != nil {
		return results[0]
	}
	return results[1]
}

// withSemaphore parses a listing of dir, and adds at the end the leases of a Curator semaphore there.
func (l *lease) withSemaphore(ctx context.Context, dir string, listing zkwire.Result) ([]node, error) {
	queue := parseQueue(listing.Names)
	if !slices.Contains(listing.Names, leasesChild) {
		return queue, translate(unless(listing.Err, zkwire.ErrNoNode))
	}
	leases := l.session.Do(ctx, zkwire.Children(dir+"/"+leasesChild))
	return append(queue, semaphoreLeases(leases.Names)...), translate(unless(leases.Err, zkwire.ErrNoNode, zkwire.ErrNoAuth))
}

func (l *lease) Ahead(ctx context.Context, name, id string) ([]driver.Claim, error) {
	dir := l.dir(name)
	if id == "" {
		listing := l.fresh(ctx, zkwire.Children(dir))
		return claimsOf(parseQueue(listing.Names)), translate(unless(listing.Err, zkwire.ErrNoNode))
	}
	if l.hasBaton(id) {
		return nil, nil
	}
	listing := l.session.Do(ctx, zkwire.Children(dir))
	queue, err := l.withSemaphore(ctx, dir, listing)
	mine := slices.IndexFunc(queue, func(n node) bool { return n.id == id })
	if err != nil || mine < 0 {
		return nil, cmp.Or(err, driver.ErrGone)
	}
	if err := unlike(queue, queue[mine]); err != nil {
		return nil, err
	}
	l.seenBehind(id, queue[:mine])
	if len(queue) == 1 && !slices.Contains(listing.Names, leasesChild) {
		l.seenAlone(ctx, id)
	}
	return claimsOf(queue[:mine]), nil
}

func claimsOf(queue []node) []driver.Claim {
	claims := make([]driver.Claim, len(queue))
	for i, n := range queue {
		claims[i] = n.Claim
	}
	return claims
}

// seenBehind takes note of the nodes that a listing showed ahead of our claim.
func (l *lease) seenBehind(id string, ahead []node) {
	l.mu.Lock()
	defer l.mu.Unlock()
	switch c := l.claims[id]; {
	case c == nil:
	case len(ahead) == 0:
		c.first = true
	default:
		c.parent.follower, c.parent.followed = c, ahead[len(ahead)-1]
	}
}

// seenAlone takes note of a listing that showed just our claim. If that is not
// our first on the name, more will follow, and a watch will spare their listings.
func (l *lease) seenAlone(ctx context.Context, id string) {
	l.mu.Lock()
	c := l.claims[id]
	if c != nil {
		c.alone = true
	}
	worthIt := c != nil && c.parent.joins > 1 && !c.parent.watch.Standing()
	l.mu.Unlock()
	if worthIt {
		w := l.session.Do(ctx, zkwire.Exists(c.parent.path).Watched()).Watch
		l.mu.Lock()
		defer l.mu.Unlock()
		c.parent.watch.Release()
		c.parent.watch = w
	}
}

// Await leaves its watches in place, for the next call to use: they go with the claims' nodes.
// A downgrade replaces the node, so a change of shape is a deletion too.
func (l *lease) Await(ctx context.Context, name string, claims []driver.Claim) error {
	dir := l.dir(name)
	if len(claims) == 0 {
		return translate(l.awaitCandidate(ctx, dir))
	}
	defer l.countAwait(dir)()
	if len(claims) == 1 {
		if c, own, before := l.follower(dir, claims[0].Key); c != nil {
			return l.awaitBaton(ctx, c, own, before)
		}
	}
	var watches []*zkwire.Watch
	var reads []zkwire.Op
	for _, c := range claims {
		if w := l.session.DataWatch(dir + "/" + c.Key); w != nil {
			watches = append(watches, w)
		} else {
			reads = append(reads, zkwire.Get(dir+"/"+c.Key).Watched())
		}
	}
	for _, r := range l.session.Pipeline(ctx, reads...) {
		if r.Err != nil {
			return translate(unless(r.Err, zkwire.ErrNoNode))
		}
		watches = append(watches, r.Watch)
	}
	return zkwire.AwaitAny(ctx, watches...)
}

func (l *lease) countAwait(dir string) (done func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	p := l.parentAt(dir)
	p.awaits++
	return func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		p.awaits--
	}
}

func (l *lease) awaitCandidate(ctx context.Context, dir string) error {
	r := l.session.Do(ctx, zkwire.Children(dir).Watched())
	over := r.Err != nil || slices.ContainsFunc(parseQueue(r.Names), func(n node) bool { return n.Kind == driver.Candidate })
	if is(r.Err, zkwire.ErrNoNode) {
		r = l.session.Do(ctx, zkwire.Exists(dir).Watched())
		over = !is(r.Err, zkwire.ErrNoNode)
	}
	defer r.Watch.Release()
	if over {
		return r.Err
	}
	return zkwire.AwaitAny(ctx, r.Watch)
}
