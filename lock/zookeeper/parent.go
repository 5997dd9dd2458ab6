package zookeeper

import (
	"context"
	"slices"
	"time"

	"github.com/ticketlock/ticketlock/internal/zkwire"
)

// marker is the data of the parents that we create. No other parent is ours to delete.
const marker = "ticketlock"

// parent is what a lease knows of a node that has had its claims, or other
// children of ours. The lease's mutex guards it.
type parent struct {
	path    string
	claims  int
	awaits  int // calls of Await in progress
	joins   int
	used    time.Time
	exists  bool // as far as we know
	made    bool // by us, for our first claim
	deleted bool // by us, with our last claim

	// While childWatch stands, no unlike recipe has come.
	childWatch *zkwire.Watch
	// While watch stands, the node has not been deleted and its counter has not restarted.
	watch *zkwire.Watch
	// When our last claim left, nobody was ahead of it. If the next gets the very
	// next sequence, nobody has joined since, and it holds without a listing.
	vacantAt    int64
	vacantWatch *zkwire.Watch
	// The last of our claims to list the queue and find a predecessor, and that predecessor.
	follower *claim
	followed node
}

// parentAt needs the mutex.
func (l *lease) parentAt(path string) *parent {
	p := l.parents[path]
	if p == nil {
		p = &parent{path: path, used: time.Now()}
		l.parents[path] = p
	}
	return p
}

// vacantFor reports whether a new claim with this sequence is certain to be first.
func (p *parent) vacantFor(sequence int64) bool {
	return sequence == 0 || sequence == p.vacantAt && p.vacantWatch.Standing()
}

func (l *lease) madeParent(s *step) {
	l.mu.Lock()
	defer l.mu.Unlock()
	s.claim.parent.made, s.claim.parent.deleted = true, false
}

// container creates a parent. The server reaps it if we fail to delete it.
func (l *lease) container(path string) zkwire.Op {
	return zkwire.Create(path, []byte(marker), zkwire.Container, l.acl)
}

// create makes a node, and the containers above it if they are missing.
func (l *lease) create(ctx context.Context, path string, data []byte, mode zkwire.Mode) error {
	op := zkwire.Create(path, data, mode, l.acl)
	if err := l.session.Do(ctx, op).Err; !is(err, zkwire.ErrNoNode) {
		return err
	}
	return lastWord(l.session.Pipeline(ctx, l.withAncestors(op)...)).Err
}

// withAncestors puts before a creation those of the containers above it, from the top down.
func (l *lease) withAncestors(create zkwire.Op) []zkwire.Op {
	ops := []zkwire.Op{create}
	for dir := above(create.Path()); dir != ""; dir = above(dir) {
		ops = append(ops, l.container(dir))
	}
	slices.Reverse(ops)
	return ops
}

// lastWord returns the last of the results of [lease.withAncestors]. If that lacks
// its parent because an ancestor was refused, it returns the refusal.
func lastWord(results []zkwire.Result) zkwire.Result {
	for _, r := range slices.Backward(results) {
		if zkwire.Permanent(r.Err) {
			return r
		}
		if !is(r.Err, zkwire.ErrNoNode) {
			break
		}
	}
	return results[len(results)-1]
}
