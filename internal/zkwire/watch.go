package zkwire

import (
	"context"
	"sync/atomic"
)

// watchKind is what a watch is set on, as in ZooKeeper's WatcherType.
type watchKind int32

const (
	onChildren watchKind = 1
	onData     watchKind = 2
)

// eventType is what happened to a watched node.
type eventType int32

const (
	nodeCreated     eventType = 1
	nodeDeleted     eventType = 2
	dataChanged     eventType = 3
	childrenChanged eventType = 4
)

type watchKey struct {
	path string
	kind watchKind
}

// Watch fires once, when what it watches changes, and before the answer to any
// request that saw the change is delivered. It may also fire for no change, and
// does when the connection breaks, since events could be missed from then on.
//
// The server has one watch for each path and connection, so all who ask for it share it.
type Watch struct {
	fired context.Context
	fire  context.CancelFunc

	conn  *conn
	key   watchKey
	users int // guarded by the connection's mutex

	created atomic.Bool
}

// firedWatch returns a watch that was never set.
func firedWatch() *Watch {
	w := new(Watch)
	w.fired, w.fire = context.WithCancel(context.Background())
	w.fire()
	return w
}

// Standing reports whether the watch has yet to fire. A nil watch does not stand.
func (w *Watch) Standing() bool { return w != nil && w.fired.Err() == nil }

// SawCreation reports whether the watch has fired because its node was created.
func (w *Watch) SawCreation() bool { return w.created.Load() }

// Release gives up one request's share of the watch. When nobody has a share,
// the watch is removed from the server. One that has fired, or is nil, needs no release.
func (w *Watch) Release() {
	if !w.Standing() {
		return
	}
	c := w.conn
	c.mu.Lock()
	defer c.mu.Unlock()
	if w.users--; w.users == 0 && c.watches[w.key] == w {
		c.fire(w.key)
		c.enqueue([]Op{{code: opRemoveWatches, path: w.key.path, kind: w.key.kind}})
	}
}

// AwaitAny blocks until one of at least one watches has fired, or ctx ends.
func AwaitAny(ctx context.Context, watches ...*Watch) error {
	woken := ctx
	if len(watches) > 1 {
		var wake context.CancelFunc
		woken, wake = context.WithCancel(ctx)
		defer wake()
		for _, w := range watches[1:] {
			defer context.AfterFunc(w.fired, wake)()
		}
	}
	select {
	case <-watches[0].fired.Done():
	case <-woken.Done():
	}
	return ctx.Err()
}

// DataWatch returns the watch that a Get or Exists has left standing on a path,
// or nil. The caller gets no share of it, so it fires if the others release it.
func (s *Session) DataWatch(path string) *Watch {
	c, _ := s.connection()
	if c == nil {
		return nil
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.watches[watchKey{path, onData}]
}

// share gives a request its share of a watch. It is called under the mutex, as
// the request is queued, so that a removal is either queued before it or not at all.
func (c *conn) share(op *Op) *Watch {
	key := watchKey{op.path, op.kind}
	w := c.watches[key]
	if w == nil {
		w = &Watch{conn: c, key: key}
		w.fired, w.fire = context.WithCancel(context.Background())
		c.watches[key] = w
	}
	w.users++
	return w
}

// notify fires the watches that an event is for. It needs the mutex.
func (c *conn) notify(change eventType, path string) {
	if w := c.watches[watchKey{path, onData}]; w != nil && change == nodeCreated {
		w.created.Store(true)
	}
	if change == nodeCreated || change == dataChanged || change == nodeDeleted {
		c.fire(watchKey{path, onData})
	}
	if change == childrenChanged || change == nodeDeleted {
		c.fire(watchKey{path, onChildren})
	}
}

// fire needs the mutex.
func (c *conn) fire(key watchKey) {
	if w := c.watches[key]; w != nil {
		delete(c.watches, key)
		w.fire()
	}
}
