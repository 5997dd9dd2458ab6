package zookeeper

import (
	"errors"
	"time"

	"github.com/go-zookeeper/zk"
)

// idleParent is how long an unused parent is kept, in case its name is wanted again.
const idleParent = 2 * time.Second

// sweepRegularly deletes our empty parents. The server reaps containers too,
// but only 10,000 a minute, which a lock for each order would outrun.
func (l *lease) sweepRegularly() {
	tick := time.NewTicker(idleParent / 2)
	defer tick.Stop()
	for {
		select {
		case <-tick.C:
			_ = l.sweep(l.takeParents(func(p *parent) bool { // what fails is tried again
				return p.claims == 0 && time.Since(p.used) >= idleParent
			}))
			l.dischargeWatches()
		case <-l.session.ctx.Done():
			return
		}
	}
}

// dischargeWatches fires the watches on nodes that may never come, by making and
// deleting each in one step. A zk.Conn has no other way to be rid of a watch.
func (l *lease) dischargeWatches() {
	paths := l.abandonedWatches()
	_ = pipeline(len(paths), func(i int) error { // what fails is tried again
		path := paths[i]
		err := l.withParents(path, func() error {
			_, err := l.conn.Multi(&zk.CreateRequest{Path: path, Acl: l.acl}, &zk.DeleteRequest{Path: path, Version: -1})
			return err
		})
		if errors.Is(err, zk.ErrNoAuth) { // then it stays until the session ends
			l.fire(path, onNode)
		}
		return err
	})
}

// takeParents forgets some parents, and returns the paths of those that may still exist.
func (l *lease) takeParents(which func(*parent) bool) (paths []string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for path, p := range l.parents {
		if which(p) {
			delete(l.parents, path)
			if !p.deleted {
				paths = append(paths, path)
			}
		}
	}
	return paths
}

func (l *lease) sweep(paths []string) error {
	return pipeline(len(paths), func(i int) error {
		err := l.removeIfOurs(paths[i])
		if err != nil {
			l.touch(paths[i])
		}
		return err
	})
}

// removeIfOurs deletes an empty parent that has our marker, and marks the one above for a later sweep.
func (l *lease) removeIfOurs(path string) error {
	data, stat, err := l.conn.Get(path)
	if err == nil {
		if stat.NumChildren > 0 || string(data) != marker {
			return nil // whoever has a child there will come back to it, or else the server will
		}
		err = l.conn.Delete(path, stat.Version)
	}
	if err == nil || errors.Is(err, zk.ErrNoNode) {
		l.touch(above(path))
	}
	return unless(err, zk.ErrNoNode, zk.ErrNotEmpty, zk.ErrBadVersion, zk.ErrNoAuth)
}

// tidy deletes all that the lease has made. The end of the session would take
// its nodes too, but then nobody would be left to delete their parents.
func (l *lease) tidy() error {
	var nodes []string
	for _, s := range l.stakes() {
		if s.child != "" {
			nodes = append(nodes, s.path)
		}
	}
	if l.config.Root != "" {
		nodes = append(nodes, l.node)
		l.touch(l.config.Root)
	}
	err := pipeline(len(nodes), func(i int) error { return unless(l.conn.Delete(nodes[i], -1), zk.ErrNoNode) })
	for err == nil {
		paths := l.takeParents(func(*parent) bool { return true })
		if len(paths) == 0 {
			break
		}
		err = l.sweep(paths)
	}
	return err
}
