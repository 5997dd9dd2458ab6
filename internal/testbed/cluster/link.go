package cluster

import (
	"context"
	"maps"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// A Link is a TCP proxy that fails on demand. Give a client [Link.Addr] in
// place of the server's address. Faults add up until [Link.Heal]. It is safe
// for concurrent use.
type Link struct {
	Addr string

	target atomic.Pointer[string]
	ctx    context.Context // ends when the link is closed
	cancel context.CancelFunc
	work   sync.WaitGroup

	accepted, sent, received atomic.Int64

	mu       sync.Mutex
	listener net.Listener // nil while refusing
	wires    map[*wire]struct{}
	faults   faults
}

type faults struct {
	hole        chan struct{} // non-nil in a black hole, and closed at its end
	dropReplies bool
	delay       time.Duration
	replyLoss   *replyLoss
}

// A replyLoss waits for a request whose reply is to be lost.
type replyLoss struct {
	match func(request []byte) bool
	lost  chan struct{}
}

// Traffic counts what a [Link] has carried.
type Traffic struct {
	Connections int64 // accepted so far
	Sent        int64 // bytes delivered to the server
	Received    int64 // bytes delivered to clients
}

// Link starts a healthy link to the server at target.
func (c *Cluster) Link(target string) (*Link, error) {
	addr, err := c.Addr()
	if err != nil {
		return nil, err
	}
	l := &Link{Addr: addr, wires: map[*wire]struct{}{}}
	l.Retarget(target)
	l.ctx, l.cancel = context.WithCancel(context.Background())
	c.onClose(l.Close)
	return l, l.Heal()
}

// Retarget sends new connections to another server, as when a standby takes over
// its primary's address.
func (l *Link) Retarget(target string) { l.target.Store(&target) }

// BlackHole stops all traffic, as a cut cable does: neither end learns of
// anything, not even that the other has closed. As with TCP, what was sent
// meanwhile arrives after Heal, unless [Link.Reset] comes first.
func (l *Link) BlackHole() {
	l.change(func(f *faults) {
		if f.hole == nil {
			f.hole = make(chan struct{})
		}
	})
}

// DropReplies delivers requests and discards what the server sends. Heal
// resets the connections that lost anything.
func (l *Link) DropReplies() { l.change(func(f *faults) { f.dropReplies = true }) }

// LoseReply delivers the next request that match accepts, and resets its
// connection in place of the next bytes from the server. The channel is closed
// once that has happened. match sees the bytes of one read; nil accepts any.
func (l *Link) LoseReply(match func(request []byte) bool) <-chan struct{} {
	t := &replyLoss{match: match, lost: make(chan struct{})}
	l.change(func(f *faults) { f.replyLoss = t })
	return t.lost
}

// Delay adds latency in each direction, so a round trip grows by twice d.
func (l *Link) Delay(d time.Duration) { l.change(func(f *faults) { f.delay = d }) }

// Reset breaks every open connection. New ones are accepted.
func (l *Link) Reset() {
	for _, w := range l.open() {
		w.reset()
	}
}

// Refuse breaks every open connection and stops listening.
func (l *Link) Refuse() {
	l.mu.Lock()
	if l.listener != nil {
		_ = l.listener.Close()
		l.listener = nil
	}
	l.mu.Unlock()
	l.Reset()
}

// Heal ends every fault. It fails only if the link cannot listen again.
func (l *Link) Heal() error {
	l.change(func(f *faults) {
		if f.hole != nil {
			close(f.hole)
		}
		*f = faults{}
	})
	for _, w := range l.open() {
		if w.torn.Load() {
			w.reset()
		}
	}
	// A child that was being forked during Refuse holds the old listener for a moment.
	ctx, cancel := context.WithTimeout(l.ctx, attemptLimit)
	defer cancel()
	return Await(ctx, func(context.Context) error { return l.listen() })
}

// Traffic returns the counts so far.
func (l *Link) Traffic() Traffic {
	return Traffic{Connections: l.accepted.Load(), Sent: l.sent.Load(), Received: l.received.Load()}
}

// Close breaks the link for good and waits for its goroutines.
func (l *Link) Close() {
	l.cancel()
	l.Refuse()
	l.work.Wait()
}

func (l *Link) change(edit func(*faults)) {
	l.mu.Lock()
	defer l.mu.Unlock()
	edit(&l.faults)
}

func (l *Link) state() faults {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.faults
}

// takeReplyLoss returns the pending loss, once, if request is the one that it waits for.
func (l *Link) takeReplyLoss(request []byte) *replyLoss {
	t := l.state().replyLoss
	if t == nil || t.match != nil && !t.match(request) {
		return nil
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.faults.replyLoss != t {
		return nil
	}
	l.faults.replyLoss = nil
	return t
}

func (l *Link) open() []*wire {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Collect(maps.Keys(l.wires))
}

func (l *Link) listen() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.listener != nil || l.ctx.Err() != nil {
		return nil
	}
	listener, err := net.Listen("tcp", l.Addr)
	if err != nil {
		return err
	}
	l.listener = listener
	l.work.Go(func() { l.accept(listener) })
	return nil
}

func (l *Link) accept(listener net.Listener) {
	for {
		client, err := listener.Accept()
		if err != nil {
			return
		}
		l.accepted.Add(1)
		w := newWire(l, client)
		l.mu.Lock()
		l.wires[w] = struct{}{}
		refused := l.listener != listener
		l.mu.Unlock()
		if refused {
			w.reset()
		}
		l.work.Go(func() {
			w.run()
			l.mu.Lock()
			defer l.mu.Unlock()
			delete(l.wires, w)
		})
	}
}
