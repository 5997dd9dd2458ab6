package zookeeper

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/ticketlock/ticketlock/internal/zkwire"
	"github.com/ticketlock/ticketlock/lock/driver"
)

// idleParent is how long an unused parent is kept, in case its name is wanted again.
const idleParent = 2 * time.Second

func (p *parent) idle() bool { return p.claims == 0 && time.Since(p.used) >= idleParent }

// markForSweep has a node deleted when it has been idle for a while, if it is
// ours and empty then. It needs the mutex.
func (l *lease) markForSweep(path string) {
	if path != "" {
		l.parentAt(path).deleted = false
	}
}

// takeParents forgets some parents, and returns the paths of those that may still exist.
func (l *lease) takeParents(which func(*parent) bool) (paths []string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for path, p := range l.parents {
		if which(p) {
			delete(l.parents, path)
			p.watch.Release()
			p.childWatch.Release()
			if !p.deleted {
				paths = append(paths, path)
			}
		}
	}
	return paths
}

// sweep deletes those of the paths that are empty and have our marker, and marks
// the nodes above for a later sweep. The server reaps containers too, but only
// 10,000 a minute, which a lock for each order would outrun.
func (l *lease) sweep(ctx context.Context, paths []string) (failure error) {
	var deletes []zkwire.Op
	var next []string
	for i, r := range l.session.Pipeline(ctx, each(paths, zkwire.Get)...) {
		failure = cmp.Or(failure, unless(r.Err, zkwire.ErrNoNode, zkwire.ErrNoAuth))
		// Whoever has a child there will come back to it, or else the server will.
		removable := r.Stat.NumChildren == 0 && string(r.Data) == marker
		if removable {
			deletes = append(deletes, zkwire.Delete(paths[i], r.Stat.Version))
		}
		if removable || is(r.Err, zkwire.ErrNoNode) {
			next = append(next, above(paths[i]))
		}
	}
	if failure = cmp.Or(failure, l.deleteAll(ctx, deletes)); failure != nil {
		next = paths
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, path := range next {
		l.markForSweep(path)
	}
	return failure
}

// deleteAll deletes many nodes in few transactions, and passes over those that the server will not delete.
func (l *lease) deleteAll(ctx context.Context, deletes []zkwire.Op) (err error) {
	for some := range slices.Chunk(deletes, driver.MaxGroup) {
		if err = l.session.Do(ctx, atomically(some)).Err; zkwire.Rejected(err) && len(some) > 1 {
			err = l.session.Pipeline(ctx, some...)[len(some)-1].Err
		}
		if err != nil && !zkwire.Rejected(err) {
			return err
		}
	}
	return nil
}

// tidy deletes all that the lease has made. The end of the session would take
// its nodes too, but then nobody would be left to delete their parents.
func (l *lease) tidy(ctx context.Context) error {
	var deletes []zkwire.Op
	l.mu.Lock()
	for _, c := range l.claims {
		if c.node.Key != "" {
			deletes = append(deletes, zkwire.Delete(c.path(), zkwire.AnyVersion))
		}
	}
	if l.markForSweep(l.root); l.root != "" {
		deletes = append(deletes, zkwire.Delete(l.node, zkwire.AnyVersion))
	}
	l.mu.Unlock()
	err := l.deleteAll(ctx, deletes)
	for err == nil {
		paths := l.takeParents(func(*parent) bool { return true })
		if len(paths) == 0 {
			break
		}
		err = l.sweep(ctx, paths)
	}
	return err
}

// each makes a request for each item.
func each[T any](items []T, request func(T) zkwire.Op) []zkwire.Op {
	ops := make([]zkwire.Op, len(items))
	for i, item := range items {
		ops[i] = request(item)
	}
	return ops
}
