package lock

import (
	"container/list"
	"time"

	"github.com/ticketlock/ticketlock/lock/driver"
)

// line is the local queue of goroutines that want the same shape of the same
// name. However long it is, it waits behind one claim. It is in Client.lines
// while it has a waiter or a claim. Its methods need the client's mutex.
type line struct {
	lineKey
	client *Client
	note   []byte

	waiters list.List // of *waiter, in order of arrival
	tries   int       // how many of them give up rather than wait for a holder

	claims  int    // how many of its claims are not gone
	held    int64  // how many of those are in state held
	pending *claim // the one that is not yet admitted, if any
	crowded *claim // the last one that was admitted for several readers
	sent    bool   // a Join has been sent
	dropped bool   // it has left Client.lines, where another may now have its key
}

type lineKey struct {
	name    string
	shape   driver.Shape
	private uint64 // nonzero for a line that serves one request
}

func (c *Client) lineFor(r request) *line {
	key := lineKey{name: r.name, shape: r.shape}
	if c.strict || r.private {
		c.private++
		key.private = c.private
	}
	ln := c.lines[key]
	if ln == nil {
		ln = &line{lineKey: key, client: c, note: c.note}
		if r.note != nil {
			ln.note = r.note
		}
		c.lines[key] = ln
	}
	return ln
}

// inUse reports whether the request would stand behind other goroutines of the client,
// or behind a claim that one of them has left in doubt.
func (c *Client) inUse(r request) bool {
	ln := c.lines[lineKey{name: r.name, shape: r.shape}]
	return ln != nil && (ln.waiters.Len() > 0 || ln.held > 0 || ln.pending != nil)
}

// shared lines put any number of holds on one claim.
func (ln *line) shared() bool { return ln.shape.Kind == driver.Reader }

// full means that our own holds leave no room, so that a claim would be in vain.
func (ln *line) full() bool { return (ln.held+1)*ln.shape.Weight > ln.shape.Capacity }

// pendingIs reports whether the line has a claim that waits, with this standing.
func (ln *line) pendingIs(s standing) bool { return ln.pending != nil && ln.pending.standing == s }

// update makes or withdraws the line's claim to match its waiters. It must follow
// every change to either, so that a claim is never admitted with nobody to take it.
func (ln *line) update() {
	if ln.tries > 0 && (ln.full() || ln.pendingIs(busy)) {
		ln.refuseTries()
	}
	wanted, l := ln.waiters.Len() > 0 && !ln.full(), ln.client.lease
	switch {
	case !wanted && ln.pending != nil:
		ln.pending.leave()
	case !wanted || ln.pending != nil:
	case ln.sent && ln.shape.Kind == driver.Member: // its first claim may have been counted in a round
		ln.fail(errInDoubt)
	case l.ctx.Err() == nil: // or else the next lease updates every line
		ln.pending = join(ln, l)
	}
	if ln.waiters.Len() == 0 && ln.claims == 0 && !ln.dropped {
		ln.dropped = true
		delete(ln.client.lines, ln.lineKey)
	}
}

// add puts a waiter at the back, unless it can join readers that were just admitted.
func (ln *line) add(w *waiter) {
	if cl := ln.crowded; cl != nil && ln.waiters.Len() == 0 && cl.mayGrantAgain(time.Now()) {
		cl.grant(w)
		return
	}
	w.place = ln.waiters.PushBack(w)
	if w.try {
		ln.tries++
	}
}

func (ln *line) remove(w *waiter) *waiter {
	ln.waiters.Remove(w.place)
	w.place = nil
	if w.try {
		ln.tries--
	}
	return w
}

func (ln *line) first() *waiter { return ln.waiters.Front().Value.(*waiter) }

// reportDelay tells the first waiter that its claim must wait for another, or for a retry.
func (ln *line) reportDelay() {
	select {
	case ln.first().delayed <- struct{}{}:
	default:
	}
}

func (ln *line) pop() *waiter { return ln.remove(ln.first()) }

func (ln *line) fail(err error) {
	for ln.waiters.Len() > 0 {
		ln.pop().answer(err)
	}
}

func (ln *line) refuseTries() {
	var withdrawn *claim
	if ln.tries == ln.waiters.Len() {
		withdrawn = ln.pending
	}
	for e := ln.waiters.Back(); ln.tries > 0; {
		w := e.Value.(*waiter)
		if e = e.Prev(); w.try {
			w.withdrawn = withdrawn
			ln.remove(w).answer(ErrBusy)
		}
	}
}
