package zookeeper

import (
	"context"
	"slices"

	"github.com/go-zookeeper/zk"

	"github.com/ticketlock/ticketlock/lock/driver"
)

// list returns a queue as our server has it, which is no older than our own last write.
func (l *lease) list(dir string) ([]node, error) {
	children, _, err := l.conn.Children(dir)
	return parseQueue(children), unless(err, zk.ErrNoNode)
}

// catchUp makes our server apply what the leader has taken on so far.
func (l *lease) catchUp() error {
	_, err := l.conn.Sync("/")
	return err
}

func (l *lease) listFresh(dir string) ([]node, error) {
	if err := l.catchUp(); err != nil {
		return nil, err
	}
	return l.list(dir)
}

func (l *lease) Ahead(ctx context.Context, name, id string) ([]driver.Claim, error) {
	dir, list := l.dir(name), l.list
	if id == "" {
		list = l.listFresh
	}
	queue, err := call(ctx, l, func() ([]node, error) { return list(dir) })
	if err != nil {
		return nil, err
	}
	if id != "" {
		mine := place(queue, id)
		if mine < 0 {
			return nil, driver.ErrGone
		}
		if len(queue) == 1 {
			l.seenAlone(id)
		}
		queue = queue[:mine]
	}
	claims := make([]driver.Claim, len(queue))
	for i, n := range queue {
		claims[i] = n.Claim
	}
	return claims, nil
}

func (l *lease) Await(ctx context.Context, name string, claims []driver.Claim) error {
	dir := l.dir(name)
	if len(claims) == 0 {
		return l.awaitCandidate(ctx, dir)
	}
	// A downgrade replaces the node, so a change of shape is a deletion too.
	watches := make([]*watch, len(claims))
	for i, c := range claims {
		watches[i] = l.watch(dir+"/"+c.Key, onClaim)
	}
	return awaitAny(ctx, watches...)
}

func (l *lease) awaitCandidate(ctx context.Context, dir string) error {
	exists := func() (bool, error) {
		found, _, err := l.conn.Exists(dir)
		return found, err
	}
	found, err := call(ctx, l, exists)
	if err != nil {
		return err
	}
	if !found {
		return l.awaitUnless(ctx, l.watch(dir, onNode), exists)
	}
	return l.awaitUnless(ctx, l.watch(dir, onChildren), func() (bool, error) {
		queue, err := l.list(dir)
		return slices.ContainsFunc(queue, func(n node) bool { return n.Kind == driver.Candidate }), err
	})
}
