package zkwire

import (
	"bufio"
	"crypto/tls"
	"fmt"
	"math"
	"net"
	"sync"
	"time"
)

// The xids of frames that answer no numbered request.
const (
	eventXid = -1
	pingXid  = -2
	authXid  = -4
)

// conn is one connection of a session. Callers queue requests, one goroutine
// writes all that are queued at once, and another reads the replies in order.
type conn struct {
	socket net.Conn
	in     *bufio.Reader
	queued chan struct{} // holds a token while the writer has work
	zxid   int64         // the highest that the server has shown; only the reader uses it

	mu             sync.Mutex
	broken         bool
	unsent         encoder
	waiting        []*batch
	sent, answered int64 // counts of numbered requests
	watches        map[watchKey]*Watch
}

// batch is requests that were queued together. Its results are the reader's until done is closed.
type batch struct {
	ops     []Op
	results []Result
	next    int // the first that has no result
	done    chan struct{}
}

func newConn(socket net.Conn) *conn {
	return &conn{
		socket:  socket,
		in:      bufio.NewReaderSize(socket, 32<<10),
		queued:  make(chan struct{}, 1),
		watches: make(map[watchKey]*Watch),
	}
}

// xid numbers the nth request. It stays positive, since the other numbers have meanings.
func xid(n int64) int32 { return int32(n%math.MaxInt32) + 1 }

// send queues requests, or returns nil if the connection has broken.
func (c *conn) send(ops []Op) *batch {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.broken {
		return nil
	}
	return c.enqueue(ops)
}

// enqueue needs the mutex.
func (c *conn) enqueue(ops []Op) *batch {
	b := &batch{ops: ops, results: make([]Result, len(ops)), done: make(chan struct{})}
	for i := range ops {
		if !c.unsent.request(xid(c.sent), &ops[i]) {
			b.results[i] = failed(&ops[i], ErrTooLarge)
			continue
		}
		if c.sent++; ops[i].watch {
			b.results[i].Watch = c.share(&ops[i])
		}
	}
	if !b.advance() {
		c.waiting = append(c.waiting, b)
	}
	select {
	case c.queued <- struct{}{}:
	default:
	}
	return b
}

// advance passes over the requests that were never sent, and reports whether the batch is done.
func (b *batch) advance() bool {
	for b.next < len(b.ops) && b.results[b.next].Err != nil {
		b.next++
	}
	if b.next < len(b.ops) {
		return false
	}
	close(b.done)
	return true
}

// serve carries requests and replies until the connection breaks, and returns why it did.
func (c *conn) serve(timeout time.Duration) error {
	stop := make(chan struct{})
	var writer sync.WaitGroup
	writer.Go(func() { c.write(timeout/3, stop) })
	err := c.read(timeout * 2 / 3)
	close(stop)
	c.hangUp()
	writer.Wait()
	return err
}

func (c *conn) write(pingEvery time.Duration, stop <-chan struct{}) {
	ping := time.NewTicker(pingEvery)
	defer ping.Stop()
	var sending encoder
	for {
		select {
		case <-c.queued:
			c.mu.Lock()
			sending, c.unsent = c.unsent, sending
			c.mu.Unlock()
		case <-ping.C:
			sending.request(pingXid, &Op{code: opPing})
		case <-stop:
			return
		}
		if len(sending.out) == 0 { // the last write took these requests along
			continue
		}
		if _, err := c.socket.Write(sending.out); err != nil {
			c.hangUp()
			return
		}
		sending.out = sending.out[:0]
	}
}

func (c *conn) read(longestSilence time.Duration) error {
	for {
		if err := c.socket.SetReadDeadline(time.Now().Add(longestSilence)); err != nil {
			return err
		}
		d, err := readFrame(c.in, MaxReply)
		if err == nil {
			err = c.receive(&d)
		}
		if err != nil {
			return err
		}
	}
}

// receive takes in one frame. An error means that the connection is of no more use.
func (c *conn) receive(d *decoder) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	h := d.header()
	switch {
	case d.err != nil, h.xid == pingXid:
	case h.xid == eventXid:
		c.notify(d.event())
	case h.code == ErrSessionExpired, h.code == ErrSessionMoved:
		return h.code
	case len(c.waiting) == 0 || h.xid != xid(c.answered):
		return fmt.Errorf("%w: a reply is out of order", errMalformed)
	default:
		c.answer(h, d)
	}
	return d.err
}

// answer gives the oldest request its result. It needs the mutex.
func (c *conn) answer(h header, d *decoder) {
	b := c.waiting[0]
	op, r := &b.ops[b.next], &b.results[b.next]
	if d.reply(h, op, r); d.err != nil {
		*r = Result{}
		return
	}
	if watchesMissingNode := op.code == opExists && h.code == ErrNoNode; op.watch && h.code != 0 && !watchesMissingNode {
		c.fire(r.Watch.key)
	}
	c.zxid = max(c.zxid, h.zxid)
	c.answered++
	if b.next++; b.advance() {
		c.waiting[0] = nil
		c.waiting = c.waiting[1:]
	}
}

// abandon fails the requests that have no answer, and fires every watch.
func (c *conn) abandon(cause error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.broken = true
	for key := range c.watches {
		c.fire(key)
	}
	for _, b := range c.waiting {
		for i := b.next; i < len(b.ops); i++ {
			b.results[i] = failed(&b.ops[i], cause)
		}
		close(b.done)
	}
	c.waiting = nil
}

// forsake releases the watches of a batch whose caller has stopped waiting.
func (c *conn) forsake(b *batch) {
	var watches []*Watch
	c.mu.Lock()
	for i := range b.results {
		watches = append(watches, b.results[i].Watch)
	}
	c.mu.Unlock()
	for _, w := range watches {
		w.Release()
	}
}

func (c *conn) hangUp() {
	socket := c.socket
	if secure, ok := socket.(*tls.Conn); ok {
		socket = secure.NetConn() // a TLS goodbye could block
	}
	_ = socket.Close()
}

func failed(op *Op, err error) Result {
	if op.watch {
		return Result{Err: err, Watch: firedWatch()}
	}
	return Result{Err: err}
}
