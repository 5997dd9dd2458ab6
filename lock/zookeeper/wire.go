package zookeeper

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"time"
)

// The little of ZooKeeper's protocol that a wire must know.
const (
	opAuth       = 100
	opSetWatches = 101
	// A handshake's answer starts with its length, a version, the timeout in milliseconds and the session id.
	greetingHead = 4 + 4 + 4 + 8
	maxGreeting  = 256
)

// wire is one connection of a session. It reads the handshake, which a zk.Conn
// keeps private and waits too long for, and buffers what follows.
type wire struct {
	net.Conn
	session     *session
	in          *bufio.Reader
	greetWithin time.Duration
	greeted     bool

	// After reconnecting, a Conn reads its last zxid to set its watches again,
	// in a race with the replies that update it. So they are held back till then.
	holdReplies atomic.Bool
	needWatches bool
	watchesSet  chan struct{}
	release     func()
}

func newWire(s *session, conn net.Conn, greetWithin time.Duration) *wire {
	w := &wire{Conn: conn, session: s, in: bufio.NewReaderSize(conn, 32<<10), greetWithin: greetWithin}
	w.needWatches, w.watchesSet = s.watched(), make(chan struct{})
	w.release = sync.OnceFunc(func() { close(w.watchesSet) })
	return w
}

// Write is called once for each request, the first being the handshake.
func (w *wire) Write(request []byte) (int, error) {
	if !w.greeted {
		w.greeted = true
		return w.greet(request)
	}
	if w.needWatches {
		switch binary.BigEndian.Uint32(request[8:]) {
		case opAuth: // the Conn sends nothing else until this is answered
		case opSetWatches:
			w.release()
		default:
			w.holdReplies.Store(true)
		}
	}
	return w.Conn.Write(request)
}

func (w *wire) Read(p []byte) (int, error) {
	n, err := w.in.Read(p)
	if w.needWatches && w.holdReplies.Load() {
		select {
		case <-w.watchesSet:
		case <-time.After(w.greetWithin):
			w.release()
		}
	}
	return n, err
}

func (w *wire) greet(request []byte) (int, error) {
	head, err := w.exchange(request)
	if errors.Is(err, io.EOF) {
		err = errors.New("it hung up: it has no quorum, too many connections from this address, or needs TLS")
	}
	if err == nil {
		ttl := time.Duration(int32(binary.BigEndian.Uint32(head[8:]))) * time.Millisecond
		err = w.session.greeted(int64(binary.BigEndian.Uint64(head[12:])), ttl)
	}
	if err != nil {
		w.session.fail(fmt.Errorf("handshake with %s: %w", w.RemoteAddr(), err))
		return 0, err
	}
	return len(request), nil
}

// exchange sends the handshake and waits for the whole answer, which it leaves for the Conn to read.
func (w *wire) exchange(request []byte) ([]byte, error) {
	if err := w.SetDeadline(time.Now().Add(w.greetWithin)); err != nil {
		return nil, err
	}
	if _, err := w.Conn.Write(request); err != nil {
		return nil, err
	}
	prefix, err := w.in.Peek(4)
	if err != nil {
		return nil, err
	}
	size := 4 + int(binary.BigEndian.Uint32(prefix))
	if size < greetingHead || size > maxGreeting {
		return nil, errors.New("its answer is not ZooKeeper's")
	}
	return w.in.Peek(size)
}

// hangUp makes the Conn try the next server. A nil wire has nothing to close.
func (w *wire) hangUp() {
	if w == nil {
		return
	}
	conn := w.Conn
	if secure, ok := conn.(interface{ NetConn() net.Conn }); ok {
		conn = secure.NetConn() // a TLS goodbye could block
	}
	_ = conn.Close()
}
