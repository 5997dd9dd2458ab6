package lock

import (
	"container/list"
	"time"

	"github.com/ticketlock/ticketlock/lock/driver"
)

// A claim serves this client's goroutines for a bounded count and time, and then
// goes to the back of the queue. The count lives in the low bits of the token.
const (
	turnBits   = 10
	maxTurns   = 1 << turnBits
	maxHandoff = 2 * time.Millisecond
)

type lineKey struct {
	name    string
	shape   driver.Shape
	private uint64 // nonzero for a line that serves one request
}

// line is the local queue of goroutines that want the same shape of the same
// name. However long it is, it waits behind one claim. Its methods need the
// client's mutex.
type line struct {
	lineKey
	client  *Client
	note    []byte
	waiters list.List // of *Hold
	tries   int       // waiters that give up once they would have to wait
	next    *claim    // not yet admitted
	held    int64     // admitted claims
	crowded *claim    // the last claim that was admitted for several readers
	claimed bool      // one of its claims has been sent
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

// shared lines put any number of holds on one claim.
func (ln *line) shared() bool { return ln.shape.Kind == driver.Reader }

// full means that our own holds leave no room, so that a claim would be in vain.
func (ln *line) full() bool { return (ln.held+1)*ln.shape.Weight > ln.shape.Capacity }

func (ln *line) enter(h *Hold) {
	if cl := ln.crowded; cl != nil && ln.waiters.Len() == 0 && cl.mayServeAgain(time.Now()) {
		cl.grant(h)
		return
	}
	h.line, h.place = ln, ln.waiters.PushBack(h)
	if h.try {
		ln.tries++
	}
	ln.settle()
}

func (ln *line) remove(h *Hold) *Hold {
	ln.waiters.Remove(h.place)
	h.line, h.place = nil, nil
	if h.try {
		ln.tries--
	}
	return h
}

func waiter(e *list.Element) *Hold {
	h, _ := e.Value.(*Hold)
	return h
}

func (ln *line) pop() *Hold { return ln.remove(waiter(ln.waiters.Front())) }

// settle makes or withdraws the line's claim to match its waiters. It follows every change.
func (ln *line) settle() {
	if ln.tries > 0 && (ln.full() || ln.next != nil && ln.next.blocked) {
		ln.refuseTries()
	}
	wanted, l := ln.waiters.Len() > 0 && !ln.full(), ln.client.lease
	switch cl := ln.next; {
	case wanted && cl == nil && ln.claimed && ln.shape.Kind == driver.Member:
		ln.pop().answer <- errInDoubt // with a second claim it could count twice
	case wanted && cl == nil && l.ctx.Err() == nil:
		ln.next = l.join(ln)
	case !wanted && cl != nil:
		ln.next, cl.line = nil, nil
		cl.leave()
	}
	if ln.waiters.Len() == 0 && ln.held == 0 {
		delete(ln.client.lines, ln.lineKey)
	}
}

func (ln *line) refuseTries() {
	var withdrawn *claim
	if ln.tries == ln.waiters.Len() {
		withdrawn = ln.next
	}
	for e := ln.waiters.Back(); ln.tries > 0; {
		h := waiter(e)
		if e = e.Prev(); h.try {
			h.withdrawn = withdrawn
			ln.remove(h).answer <- ErrBusy
		}
	}
}

func (ln *line) fail(err error) {
	for ln.waiters.Len() > 0 {
		ln.pop().answer <- err
	}
	ln.settle()
}

// admit gives the line's claim to its first waiter, or to all if they can share.
func (ln *line) admit(cl *claim, now time.Time) {
	if cl.unwatch != nil {
		cl.unwatch()
	}
	cl.state, cl.admitted = held, now
	ln.next = nil
	ln.held++
	cl.grant(ln.pop())
	for ln.shared() && ln.waiters.Len() > 0 {
		cl.grant(ln.pop())
		ln.crowded = cl
	}
	ln.settle()
}

func (cl *claim) mayServeAgain(now time.Time) bool {
	return cl.line != nil && cl.turns < maxTurns && now.Sub(cl.admitted) < maxHandoff && cl.lease.alive(now)
}

func (cl *claim) grant(h *Hold) {
	// Only readers admitted together can outnumber the turns, and their tokens need not differ.
	cl.attach(h, cl.serial<<turnBits|min(cl.turns, maxTurns-1))
	cl.turns++
}

func (cl *claim) attach(h *Hold, token int64) {
	h.claim, h.token, h.index = cl, token, len(cl.holds)
	cl.holds = append(cl.holds, h)
	cl.lease.holds++
	h.answer <- nil
}

// detach takes an unlocked hold off its claim, and reports whether the claim now leaves.
func (cl *claim) detach(h *Hold, now time.Time) bool {
	last := len(cl.holds) - 1
	cl.holds[h.index] = cl.holds[last]
	cl.holds[h.index].index = h.index
	cl.holds[last], cl.holds = nil, cl.holds[:last]
	cl.lease.holds--
	cl.lease.noteVacancy()

	switch ln := cl.line; {
	case len(cl.holds) > 0:
		return false
	case cl.mayServeAgain(now) && !ln.shared() && ln.waiters.Len() > 0:
		cl.grant(ln.pop())
		ln.settle()
		return false
	}
	cl.leave()
	cl.quitLine()
	return true
}
