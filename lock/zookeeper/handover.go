package zookeeper

import (
	"context"
	"time"

	"github.com/ticketlock/ticketlock/internal/zkwire"
)

// A waiter whose predecessor has gone must normally list the queue again, which
// delays every handover by a round trip. Three facts together spare it that.
//
//  1. Nothing is ahead of it. Nodes join only at the back, so that is so if its
//     predecessor left with nothing ahead. Such a claim says so with a baton: a
//     node that it creates and deletes again in the transaction that deletes its
//     own. No listing ever shows a baton, but a watch on its path fires. A claim
//     that gives up, is broken while it waits or expires passes none, nor does
//     another library's.
//  2. Its own node stands. It watches that too, and events arrive in order.
//  3. No unlike recipe had come when it listed, which was so lately that one that
//     has come since is found as soon as it would be beside any holder.
//
// Without all three it lists, so a baton only ever saves time.

// batonPath is where the claim with this id passes its baton.
func batonPath(dir, id string) string { return dir + "/" + ownPrefix + "-baton-" + id }

// recent reports whether the claim is young enough for the third fact.
func (c *claim) recent() bool { return time.Since(c.since) < upkeepEvery }

// passesBaton picks the claims that waited briefly, since others are then likely to wait behind them.
func (c *claim) passesBaton() bool { return c.first && !c.alone && c.recent() }

// hasBaton reports whether the claim is known to be first without a listing.
func (l *lease) hasBaton(id string) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	c := l.claims[id]
	return c != nil && c.first && c.watch.Standing() && c.recent()
}

// awaitBaton is Await for a claim whose predecessor may pass a baton.
func (l *lease) awaitBaton(ctx context.Context, c *claim, own string, before node) error {
	dir := c.parent.path
	results := l.session.Pipeline(ctx,
		zkwire.Exists(batonPath(dir, before.id)).Watched(), zkwire.Get(own).Watched(), zkwire.Get(dir+"/"+before.Key).Watched())
	baton, ownNode, predecessor := results[0], results[1], results[2]
	defer baton.Watch.Release()
	l.reviewed(c, own, ownNode)
	err := unless(predecessor.Err, zkwire.ErrNoNode)
	if predecessor.Err == nil {
		err = zkwire.AwaitAny(ctx, predecessor.Watch) // a baton comes before this event
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	c.first = c.first || baton.Watch.SawCreation()
	return translate(err)
}

// follower returns our claim that has just found this node directly ahead, if it
// can expect a baton from it. The claim must list again before it is returned again.
func (l *lease) follower(dir, key string) (c *claim, own string, before node) {
	l.mu.Lock()
	defer l.mu.Unlock()
	p := l.parentAt(dir)
	if c = p.follower; c == nil || p.followed.Key != key || p.followed.id == "" || !c.recent() {
		return nil, "", node{}
	}
	p.follower = nil
	return c, c.path(), p.followed
}
