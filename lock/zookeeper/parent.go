package zookeeper

import (
	"errors"
	"time"

	"github.com/go-zookeeper/zk"
)

const (
	// marker is the data of the parents that we create. No other parent is ours to delete.
	marker = "ticketlock"
	// createTries bounds a race with other clients that delete empty parents.
	createTries = 5
)

// parent is what a lease knows of a node that has had its claims, or other
// children of ours. The lease's mutex guards it.
type parent struct {
	path    string
	claims  int
	joins   int
	used    time.Time
	exists  bool // as far as we know
	made    bool // by us, for our first claim
	deleted bool // by us, with our last claim

	// While the watch stands, the node has not been deleted and its counter has not restarted.
	watch *watch
	// When our last claim left, nobody was ahead of it. If the next gets the very
	// next sequence, nobody has joined since, and it holds without a listing.
	vacantAt    int64
	vacantWatch *watch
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
	return sequence == 0 || sequence == p.vacantAt && p.vacantWatch.standing()
}

// seenAlone takes note of a listing that showed just our claim. If that is not
// our first on the name, more will follow, and a watch will spare their listings.
func (l *lease) seenAlone(id string) {
	l.mu.Lock()
	c := l.claims[id]
	if c != nil {
		c.alone = true
	}
	worthIt := c != nil && c.parent.joins > 1 && !c.parent.watch.standing()
	l.mu.Unlock()
	if worthIt {
		w := l.watch(c.parent.path, onNode)
		l.mu.Lock()
		defer l.mu.Unlock()
		c.parent.watch = w
	}
}

// touch has a node deleted when it has been idle for a while, if it is ours and empty then.
func (l *lease) touch(path string) {
	if path != "" {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.parentAt(path).deleted = false
	}
}

// create makes a node, and the containers above it that are missing.
func (l *lease) create(path string, data []byte, flags int32) error {
	return l.withParents(path, func() error {
		if flags == zk.FlagContainer {
			return l.createContainers(path)
		}
		_, err := l.conn.Create(path, data, flags, l.acl)
		return err
	})
}

// withParents repeats a write to path, after making the containers above it, while they are missing.
func (l *lease) withParents(path string, write func() error) (err error) {
	for range createTries {
		if err = write(); !errors.Is(err, zk.ErrNoNode) {
			break
		}
		if err := unless(l.create(above(path), nil, zk.FlagContainer), zk.ErrNodeExists); err != nil {
			return err
		}
		l.touch(above(path))
	}
	return err
}

// createContainers makes all of the nodes or none. The server reaps a container
// that we fail to delete. A zk.Conn cannot decode the answer when this succeeds.
func (l *lease) createContainers(paths ...string) error {
	ops := make(multi, len(paths))
	for i, path := range paths {
		ops[i] = &zk.CreateRequest{Path: path, Data: []byte(marker), Acl: l.acl, Flags: zk.FlagContainer}
	}
	results, err := l.conn.Multi(ops...)
	if len(results) == 0 {
		return unless(err, zk.ErrAPIError)
	}
	return err
}

// ensure makes a parent unless it exists, and reports whether it did.
func (l *lease) ensure(path string) (made bool, err error) {
	err = l.create(path, nil, zk.FlagContainer)
	if errors.Is(err, zk.ErrNoAuth) { // we may be allowed in the node, though not above it
		if found, _, _ := l.conn.Exists(path); found {
			return false, nil
		}
	}
	return err == nil, unless(err, zk.ErrNodeExists)
}
