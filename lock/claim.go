package lock

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/ticketlock/ticketlock/lock/driver"
)

// claimState only ever moves down this list.
type claimState uint8

const (
	unsent  claimState = iota // its Join is in the outbox
	joining                   // its Join is in flight
	queued                    // on the server, not yet admitted
	held                      // admitted, with at least one hold
	leaving                   // its Leave is under way
	gone
)

// claim is one of our places in a queue. Its methods need the client's mutex.
type claim struct {
	lease *lease
	name  string
	id    string
	shape driver.Shape
	note  []byte

	state   claimState
	line    *line // whom it serves; nil once it is to serve nobody new
	serial  int64
	ahead   int                // claims before it when it last looked
	refused bool               // the server turned its Join down
	blocked bool               // it has been seen to wait
	unwatch context.CancelFunc // ends the goroutine that waits for its turn

	holds    []*Hold
	admitted time.Time
	turns    int64       // grants so far
	evict    *time.Timer // makes a revoked claim leave even if nobody unlocks it

	lowered chan struct{} // made by Downgrade; closed when the server has done it
	left    chan struct{} // closed when the server is known to be rid of it
}

func (l *lease) newClaim(name, id string) *claim {
	cl := &claim{lease: l, name: name, id: id, left: make(chan struct{})}
	l.claims[id] = cl
	return cl
}

// join starts a claim for a line.
func (l *lease) join(ln *line) *claim {
	cl := l.newClaim(ln.name, l.ids.next())
	cl.line, cl.shape, cl.note = ln, ln.shape, ln.note
	l.outbox.put(write{driver.Join, cl})
	return cl
}

// leave starts to remove the claim from the server, if it may be there.
func (cl *claim) leave() {
	if cl.unwatch != nil {
		cl.unwatch()
	}
	if cl.evict != nil {
		cl.evict.Stop()
	}
	switch cl.state {
	case unsent:
		cl.forget()
	case joining, queued, held:
		cl.state = leaving
		cl.lease.outbox.put(write{driver.Leave, cl})
	case leaving, gone:
	}
}

func (cl *claim) forget() {
	cl.state = gone
	delete(cl.lease.claims, cl.id)
	close(cl.left)
	cl.quitLine()
}

// quitLine stops the claim from serving its line, which makes another if it needs one.
func (cl *claim) quitLine() {
	ln := cl.line
	if ln == nil {
		return
	}
	cl.line = nil
	if ln.next == cl {
		ln.next = nil
	} else {
		ln.held--
	}
	ln.settle()
}

// wants reports whether a write from the outbox is still called for.
func (cl *claim) wants(op driver.Op) bool {
	return cl.state == [...]claimState{driver.Join: unsent, driver.Leave: leaving, driver.Lower: held}[op]
}

func (cl *claim) send(op driver.Op) driver.Change {
	if op == driver.Join {
		cl.state, cl.line.claimed = joining, true
	}
	return driver.Change{Op: op, Name: cl.name, ID: cl.id, Shape: cl.shape, Note: cl.note}
}

func (cl *claim) committed(op driver.Op, outcome driver.Outcome) {
	switch {
	case op == driver.Join:
		cl.joined(outcome)
	case cl.refused && errors.Is(outcome.Err, ErrRefused): // it never got in
		cl.forget()
	case outcome.Err != nil:
		cl.retry(op) // if a Lower found no claim, the next renewal revokes its holds
	case op == driver.Lower:
		close(cl.lowered)
	default:
		cl.forget()
	}
}

func (cl *claim) retry(op driver.Op) {
	cl.lease.outbox.retries = append(cl.lease.outbox.retries, write{op, cl})
}

func (cl *claim) joined(outcome driver.Outcome) {
	switch cl.refused = errors.Is(outcome.Err, ErrRefused); {
	case cl.state != joining: // withdrawn meanwhile, and its Leave is in the outbox
	case cl.refused:
		cl.line.fail(outcome.Err)
	case outcome.Err != nil:
		// It may have landed. The line claims again only once this one has
		// left, so an outage does not pile up claims.
		cl.state = leaving
		cl.retry(driver.Leave)
	case outcome.Serial < 1 || outcome.Serial > driver.MaxSerial:
		cl.line.fail(fmt.Errorf("%w: serial %d does not fit in a token", ErrRefused, outcome.Serial))
	default:
		cl.state, cl.serial = queued, outcome.Serial
		var waitFor []driver.Claim
		if outcome.Listed {
			waitFor = cl.judge(outcome.Ahead)
		}
		if cl.state == queued {
			cl.startWatching(waitFor)
		}
	}
}

// judge admits a queued claim, or returns what it must wait for.
func (cl *claim) judge(ahead []driver.Claim) []driver.Claim {
	if err := agree(ahead, cl.shape); err != nil {
		cl.line.fail(err)
		return nil
	}
	cl.ahead = len(ahead)
	waitFor := blockers(ahead, cl.shape)
	if len(waitFor) > 0 {
		cl.blocked = true
		cl.line.settle()
	} else if now := time.Now(); cl.lease.alive(now) {
		cl.line.admit(cl, now)
	}
	return waitFor
}

// revoke takes a claim away from its users, and returns the holds that this ended.
func (cl *claim) revoke(cause error) []*Hold {
	if cl.state == queued {
		cl.leave()
		cl.quitLine()
	}
	if cl.state != held || cl.evict != nil {
		return nil
	}
	cl.evict = time.AfterFunc(cl.lease.ttl, func() {
		cl.lease.client.mu.Lock()
		defer cl.lease.client.mu.Unlock()
		cl.leave()
	})
	lost := cl.endHolds(cause)
	cl.quitLine()
	return lost
}

func (cl *claim) endHolds(cause error) (lost []*Hold) {
	for _, h := range cl.holds {
		if h.lost == nil {
			h.lost = cause
			h.end(cause)
			lost = append(lost, h)
		}
	}
	return lost
}
