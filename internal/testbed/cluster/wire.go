package cluster

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ticketlock/ticketlock/internal/sleep"
)

// A wire is one connection through a link.
type wire struct {
	link   *Link
	client net.Conn
	ctx    context.Context // ends when the wire is reset
	cancel context.CancelFunc

	torn      atomic.Bool               // a reply was dropped, so the stream has a gap
	replyLoss atomic.Pointer[replyLoss] // the next reply is to be lost
}

// A packet is the outcome of one read: data, or the error that ends a stream.
type packet struct {
	data []byte
	err  error
	due  time.Time
}

func newWire(link *Link, client net.Conn) *wire {
	ctx, cancel := context.WithCancel(link.ctx)
	return &wire{link: link, client: client, ctx: ctx, cancel: cancel}
}

func (w *wire) reset() {
	w.cancel()
	abort(w.client)
}

// abort closes a connection with a TCP reset.
func abort(conn net.Conn) {
	if tcp, ok := conn.(*net.TCPConn); ok {
		_ = tcp.SetLinger(0)
	}
	_ = conn.Close()
}

func (w *wire) run() {
	defer w.cancel()
	server, err := w.dial()
	if err != nil {
		w.reset()
		return
	}
	defer w.client.Close()
	defer server.Close()
	defer context.AfterFunc(w.ctx, func() { abort(server) })()

	var directions sync.WaitGroup
	directions.Go(func() { w.carry(w.client, server, &w.link.sent, w.passRequest) })
	directions.Go(func() { w.carry(server, w.client, &w.link.received, w.passReply) })
	directions.Wait()
}

func (w *wire) dial() (net.Conn, error) {
	if !w.hold(time.Time{}) {
		return nil, net.ErrClosed
	}
	return new(net.Dialer).DialContext(w.ctx, "tcp", *w.link.target.Load())
}

// carry moves one direction. It reads ahead of its writes, so that a delay
// adds latency without limiting throughput.
func (w *wire) carry(from, to net.Conn, count *atomic.Int64, pass func([]byte) bool) {
	packets := make(chan packet, 256)
	go w.read(from, packets)
	for p := range packets {
		switch {
		case !w.hold(p.due):
		case p.err != nil:
			w.finish(to, p.err)
		case pass(p.data):
			count.Add(int64(len(p.data)))
			if _, err := to.Write(p.data); err != nil {
				w.reset()
			}
		}
	}
}

func (w *wire) read(from net.Conn, packets chan<- packet) {
	defer close(packets)
	buffer := make([]byte, 32<<10)
	for {
		n, err := from.Read(buffer)
		packets <- packet{bytes.Clone(buffer[:n]), err, time.Now().Add(w.link.state().delay)}
		if err != nil {
			return
		}
	}
}

// finish passes on the end of a stream in the manner that it came.
func (w *wire) finish(to net.Conn, cause error) {
	tcp, ok := to.(*net.TCPConn)
	if !ok || !errors.Is(cause, io.EOF) || tcp.CloseWrite() != nil {
		w.reset()
	}
}

// hold waits until due and until the link is out of any black hole. It reports
// whether the wire is still open.
func (w *wire) hold(due time.Time) bool {
	if wait := time.Until(due); wait > 0 {
		sleep.For(w.ctx, wait)
	}
	if hole := w.link.state().hole; hole != nil {
		select {
		case <-hole:
		case <-w.ctx.Done():
		}
	}
	return w.ctx.Err() == nil
}

func (w *wire) passRequest(request []byte) bool {
	if t := w.link.takeReplyLoss(request); t != nil {
		w.replyLoss.Store(t)
	}
	return true
}

func (w *wire) passReply([]byte) bool {
	if t := w.replyLoss.Swap(nil); t != nil {
		w.reset()
		close(t.lost)
		return false
	}
	var drop bool
	// Marked under the link's lock, so that Heal cannot miss the gap.
	w.link.change(func(f *faults) {
		if drop = f.dropReplies || w.torn.Load(); drop {
			w.torn.Store(true)
		}
	})
	return !drop
}
