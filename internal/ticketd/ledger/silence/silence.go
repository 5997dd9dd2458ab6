// Package silence closes the connections that a network fault has cut off.
//
// Such a connection shows no error, so a pool would spend a whole timeout on
// each of its own, one after another. Here the first timeout ends them all.
package silence

import (
	"context"
	"errors"
	"net"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
)

// longEnough is the least silence that counts. A call that gave up sooner says
// more about its caller than about the network.
const longEnough = 500 * time.Millisecond

// A Dial opens a connection.
type Dial = func(ctx context.Context, network, address string) (net.Conn, error)

// A Watcher knows the connections of one client. The zero Watcher is ready.
type Watcher struct {
	calls atomic.Int64 // counts calls of Watch, and so tells what came before one
	conns sync.Map     // of *conn
}

type conn struct {
	net.Conn
	watcher *Watcher
	heard   atomic.Int64 // Watcher.calls when the server last sent something
}

// Dialer returns dial, with its connections watched.
func (w *Watcher) Dialer(dial Dial) Dial {
	return func(ctx context.Context, network, address string) (net.Conn, error) {
		raw, err := dial(ctx, network, address)
		if err != nil {
			return nil, err
		}
		c := &conn{Conn: raw, watcher: w}
		c.heard.Store(w.calls.Load())
		w.conns.Store(c, nil)
		if socket, ok := raw.(syscall.Conn); ok { // by which go-redis sees that a connection is closed
			return struct {
				*conn
				syscall.Conn
			}{c, socket}, nil
		}
		return c, nil
	}
}

// Watch begins a call. If ctx has run out by its end, every connection on which
// nothing has arrived since it began is closed, whether idle or in use.
func (w *Watcher) Watch(ctx context.Context) (end func()) {
	call, began := w.calls.Add(1), time.Now()
	return func() {
		deadline, bounded := ctx.Deadline() // a socket's deadline may pass just before the context notices
		if !bounded || time.Now().Before(deadline) || time.Since(began) < longEnough {
			return
		}
		for key := range w.conns.Range {
			if c := key.(*conn); c.heard.Load() < call {
				_ = c.Close() // its user will learn of it
			}
		}
	}
}

func (c *conn) Read(b []byte) (int, error) {
	n, err := c.Conn.Read(b)
	if n > 0 {
		c.heard.Store(c.watcher.calls.Load())
	}
	return n, err
}

func (c *conn) Close() error {
	c.watcher.conns.Delete(c)
	return c.Conn.Close()
}

// Closed reports whether a connection from a Dialer, perhaps under TLS, has been closed.
func Closed(c net.Conn) bool { return errors.Is(c.SetDeadline(time.Time{}), net.ErrClosed) }
