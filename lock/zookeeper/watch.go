package zookeeper

import (
	"context"
	"errors"
	"sync/atomic"

	"github.com/go-zookeeper/zk"

	"github.com/ticketlock/ticketlock/lock/driver"
)

// watchKind says what a watch is set on.
type watchKind uint8

const (
	onClaim    watchKind = iota // a node that exists; a missing one leaves no watch behind
	onNode                      // a node that may not exist yet
	onChildren                  // the children of a node that exists
)

type watchKey struct {
	path string
	kind watchKind
}

// watch is shared by all who wait for one path, since a zk.Conn keeps every watch until it fires.
type watch struct {
	set   chan struct{}   // closed when the server has answered the request to set it
	fired context.Context // ends when it fires; the cause is the failure to set it, if any
	fire  context.CancelCauseFunc
	users atomic.Int32 // calls of awaitUnless
}

type watches struct {
	shared map[watchKey]*watch
	// known are those that the Conn keeps, and sets again when it reconnects,
	// each with whether it waits for a missing node.
	known map[watchKey]bool
}

// errFired is the cause of a watch that did its job.
var errFired = errors.New("the watch fired")

// watch returns the path's watch, and starts to set it if there is none.
func (l *lease) watch(path string, kind watchKind) *watch {
	key := watchKey{path, kind}
	l.mu.Lock()
	w := l.watches.shared[key]
	if w != nil {
		l.mu.Unlock()
		return w
	}
	w = &watch{set: make(chan struct{})}
	w.fired, w.fire = context.WithCancelCause(context.Background())
	l.watches.shared[key] = w
	l.mu.Unlock()

	if !l.spawn(func() { l.setWatch(key, w) }) {
		l.settle(key, w, false, driver.ErrExpired)
	}
	return w
}

func (l *lease) setWatch(key watchKey, w *watch) {
	var err error
	exists := true
	switch key.kind {
	case onClaim:
		_, _, _, err = l.conn.GetW(key.path)
	case onNode:
		exists, _, _, err = l.conn.ExistsW(key.path)
	case onChildren:
		_, _, _, err = l.conn.ChildrenW(key.path)
	}
	l.settle(key, w, !exists, l.translate(err))
}

func (l *lease) settle(key watchKey, w *watch, missing bool, err error) {
	defer close(w.set)
	l.mu.Lock()
	defer l.mu.Unlock()
	switch {
	case l.watches.shared[key] != w: // it has fired already
	case err != nil:
		delete(l.watches.shared, key)
		w.fire(err)
	default:
		l.watches.known[key] = missing
	}
}

// abandonedWatches returns the missing nodes that are watched, though nobody waits for them.
func (l *lease) abandonedWatches() (paths []string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for key, missing := range l.watches.known {
		if w := l.watches.shared[key]; missing && (w == nil || w.users.Load() == 0) {
			paths = append(paths, key.path)
		}
	}
	return paths
}

// notify is the Conn's event callback. It runs before the Conn delivers any later reply.
func (l *lease) notify(event zk.Event) {
	switch event.Type {
	case zk.EventNodeCreated, zk.EventNodeDataChanged:
		l.fire(event.Path, onClaim, onNode)
	case zk.EventNodeChildrenChanged:
		l.fire(event.Path, onChildren)
	case zk.EventNodeDeleted:
		l.fire(event.Path, onClaim, onNode, onChildren)
	default:
		if event.State == zk.StateDisconnected { // events may be missed, so everyone looks again
			l.fireAll()
		}
	}
}

func (l *lease) fire(path string, kinds ...watchKind) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, kind := range kinds {
		key := watchKey{path, kind}
		if w := l.watches.shared[key]; w != nil {
			w.fire(errFired)
		}
		delete(l.watches.shared, key)
		delete(l.watches.known, key)
	}
}

func (l *lease) fireAll() {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, w := range l.watches.shared {
		w.fire(errFired)
	}
	clear(l.watches.shared)
}

func (l *lease) anyWatches() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return len(l.watches.known) > 0
}

// standing reports whether the watch has been set and has not fired. A nil watch does not stand.
func (w *watch) standing() bool {
	if w == nil {
		return false
	}
	select {
	case <-w.set:
		return w.fired.Err() == nil
	default:
		return false
	}
}

// awaitAny blocks until one of the watches fires, or finds its node missing.
func awaitAny(ctx context.Context, watches ...*watch) error {
	ctx, wake := context.WithCancelCause(ctx)
	defer wake(nil)
	for _, w := range watches[1:] {
		defer context.AfterFunc(w.fired, func() { wake(context.Cause(w.fired)) })()
	}
	select {
	case <-watches[0].fired.Done():
		wake(context.Cause(watches[0].fired))
	case <-ctx.Done():
	}
	return unless(context.Cause(ctx), errFired, zk.ErrNoNode)
}

// awaitUnless blocks until the watch fires, unless what it waits for had happened before it was set.
func (l *lease) awaitUnless(ctx context.Context, w *watch, happened func() (bool, error)) error {
	w.users.Add(1)
	defer w.users.Add(-1)
	over, err := call(ctx, l, func() (bool, error) {
		<-w.set
		return happened()
	})
	if over || err != nil {
		return err
	}
	return awaitAny(ctx, w)
}
