package lock

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/ticketlock/ticketlock/lock/driver"
)

// claim is one of our places in a queue on the server. This file is its whole
// life, in order: it joins the queue, waits for its turn, serves holds, and leaves.
//
//	unsent → joining → queued → held → draining → leaving → gone
//	            ↘ inDoubt ────────────────────────────────↗
//
// A claim may skip states, but never goes back. These rules always hold:
//
//   - Its Join is sent at most once. A Join that may have landed is followed by
//     Leaves until one succeeds, or the lease is lost.
//   - It is granted to a waiter only while its lease is alive by our own clock.
//   - Its holds end before its Leave is sent, and before its lease is closed.
//   - It is in lease.claims until it is gone. A lost lease has no claims.
//   - Its line and lease never change. Only moveTo changes its state.
//
// All methods but watch, look, showHost and awaitGone need the client's mutex. Those named
// on... are the events that drive a claim. Each ends with one call of
// [line.update], which starts no further event.
type claim struct {
	line  *line
	lease *lease
	id    string
	shape driver.Shape // the line's, until a downgrade
	state claimState

	// Set while it is queued.
	serial       int64
	ahead        int // claims before it when it last looked
	standing     standing
	stopWatching context.CancelFunc

	// Set while it is admitted.
	admitted time.Time
	turns    int64 // grants so far
	holds    []*Hold
	lowered  chan struct{} // made by a downgrade, and closed when the server has done it
	eviction *time.Timer   // makes a revoked claim leave even if nobody unlocks it
	evictAt  time.Time     // when eviction fires
	void     bool          // it was revoked for a cause that lets others in at once

	// Set on its way out.
	rejected bool          // the server refused its Join
	stuck    error         // why the server refused its last Leave
	removed  bool          // the server is known to be rid of it
	done     chan struct{} // closed when it is gone
}

type claimState uint8

const (
	unsent   claimState = iota // its Join is in the outbox
	joining                    // its Join is in flight
	queued                     // on the server, waiting for its turn
	inDoubt                    // its Join failed but may have landed, so a Leave is under way
	held                       // admitted, with at least one hold
	draining                   // downgraded or revoked: it keeps its holds, but serves no waiter
	leaving                    // its Leave is under way
	gone                       // removed from the server, or lost with its lease
)

// A claim serves this client's goroutines for a bounded count and time, and then
// goes to the back of the queue. The count lives in the low bits of the token.
const (
	turnBits   = 10
	maxTurns   = 1 << turnBits
	maxHandoff = 2 * time.Millisecond
)

// moveTo changes the state, and keeps the books of the line and the lease in step.
func (cl *claim) moveTo(next claimState) {
	ln := cl.line
	if cl.state == queued && cl.stopWatching != nil {
		cl.stopWatching()
	}
	if cl.state == held {
		ln.held--
	}
	if next == held {
		ln.held++
	}
	if ln.shape.Kind == driver.Candidate {
		cl.trackTerm(next)
	}
	if next >= held && ln.pending == cl {
		ln.pending = nil
	}
	if next >= leaving && cl.eviction != nil {
		cl.eviction.Stop()
	}
	if next == gone {
		ln.claims--
		delete(cl.lease.claims, cl.id)
		close(cl.done)
	}
	cl.state = next
}

func (cl *claim) trackTerm(next claimState) {
	if terms := cl.line.client.terms; next == held {
		terms[cl.line.name] = cl
	} else if terms[cl.line.name] == cl {
		delete(terms, cl.line.name)
	}
}

// Step 1: join the queue.

func newClaim(ln *line, l *lease, id string) *claim {
	cl := &claim{line: ln, lease: l, id: id, shape: ln.shape, done: make(chan struct{})}
	ln.claims++
	l.claims[id] = cl
	return cl
}

func join(ln *line, l *lease) *claim {
	cl := newClaim(ln, l, l.ids.next())
	l.outbox.put(write{driver.Join, cl})
	return cl
}

// needs reports whether a write that has waited in the outbox is still called for.
func (cl *claim) needs(op driver.Op) bool {
	switch op {
	case driver.Join:
		return cl.state == unsent
	case driver.Lower:
		return cl.state == draining
	default:
		return cl.state == leaving || cl.state == inDoubt
	}
}

// send returns the change for a write that is about to be committed.
func (cl *claim) send(op driver.Op) driver.Change {
	if op == driver.Join {
		cl.moveTo(joining)
		cl.line.sent = true
	}
	return driver.Change{Op: op, Name: cl.line.name, ID: cl.id, Shape: cl.shape, Note: cl.line.note}
}

func (cl *claim) onJoined(outcome driver.Outcome) {
	defer cl.line.update()
	switch cl.rejected = errors.Is(outcome.Err, ErrRefused); {
	case cl.state != joining: // it was withdrawn meanwhile, and its Leave is in the outbox
	case cl.rejected:
		cl.line.fail(outcome.Err)
	case outcome.Err != nil:
		// It stays the line's pending claim until it is gone, so an outage does not pile up claims.
		cl.moveTo(inDoubt)
		cl.line.reportDelay()
		cl.lease.outbox.retry(write{driver.Leave, cl})
	case outcome.Serial < 1 || outcome.Serial > driver.MaxSerial:
		cl.line.fail(fmt.Errorf("%w: serial %d does not fit in a token", ErrRefused, outcome.Serial))
	default:
		cl.moveTo(queued)
		cl.serial = outcome.Serial
		if cl.shape.Kind == driver.Candidate {
			cl.lease.workers.Go(cl.showHost)
		}
		var waitFor []driver.Claim
		if outcome.Listed {
			waitFor = cl.admitOrWait(outcome.Ahead)
		}
		if cl.state == queued {
			ctx, stop := context.WithCancel(cl.lease.ctx)
			cl.stopWatching = stop
			cl.lease.workers.Go(func() { cl.watch(ctx, waitFor) })
		}
	}
}

// Step 2: wait for its turn.

// watch runs in a goroutine of its own for as long as the claim is queued.
func (cl *claim) watch(ctx context.Context, waitFor []driver.Claim) {
	l := cl.lease
	for ctx.Err() == nil {
		if !l.alive(time.Now()) { // nothing can be admitted any more
			l.lose(errNotRenewed)
			return
		}
		ahead, err := cl.look(ctx, waitFor)
		l.client.mu.Lock()
		waitFor = cl.onLooked(ahead, err)
		l.client.mu.Unlock()
		if err != nil && ctx.Err() == nil { // the claim is still queued, so it is an outage
			l.report("cannot watch a queue", err)
			sleep(ctx, l.retryAfter())
		}
	}
}

// look waits for a change, and then asks for the claims ahead. The change alone proves
// little: the claim that left may have been waiting too, and our own may be gone.
func (cl *claim) look(ctx context.Context, waitFor []driver.Claim) ([]driver.Claim, error) {
	if len(waitFor) > 0 {
		if err := cl.lease.remote.Await(ctx, cl.line.name, waitFor); err != nil {
			return nil, err
		}
	}
	ctx, cancel := context.WithTimeout(ctx, cl.lease.callWithin())
	defer cancel()
	return cl.lease.remote.Ahead(ctx, cl.line.name, cl.id)
}

func (cl *claim) onLooked(ahead []driver.Claim, err error) (waitFor []driver.Claim) {
	defer cl.line.update()
	switch {
	case cl.state != queued:
	case err == nil:
		return cl.admitOrWait(ahead)
	case errors.Is(err, driver.ErrGone):
		cl.leave() // and the line claims again
	case errors.Is(err, ErrRefused):
		cl.line.fail(err)
	default:
		cl.line.reportDelay()
	}
	return nil
}

// admitOrWait gives the claim to the line's first waiter, or to all if they can
// share it. If the claims ahead leave no room, it returns those to wait for.
func (cl *claim) admitOrWait(ahead []driver.Claim) (waitFor []driver.Claim) {
	ln := cl.line
	if err := agree(ahead, cl.shape); err != nil {
		ln.fail(err)
		return nil
	}
	cl.ahead = len(ahead)
	if cl.standing, waitFor = judge(ahead, cl.shape); cl.standing != unblocked {
		ln.reportDelay()
		return waitFor
	}
	if cl.admitted = time.Now(); !cl.lease.alive(cl.admitted) {
		return nil
	}
	cl.moveTo(held)
	cl.grant(ln.pop())
	for ln.shared() && ln.waiters.Len() > 0 {
		cl.grant(ln.pop())
		ln.crowded = cl
	}
	return nil
}

// Step 3: serve holds.

func (cl *claim) grant(w *waiter) {
	// Only readers admitted together can outnumber the turns, and their tokens need not differ.
	cl.attach(w, cl.serial<<turnBits|min(cl.turns, maxTurns-1))
	cl.turns++
}

func (cl *claim) attach(w *waiter, token int64) {
	h := &w.hold
	h.claim, h.token, h.index = cl, token, len(cl.holds)
	cl.holds = append(cl.holds, h)
	cl.lease.holds++
	w.answer(nil)
}

func (cl *claim) mayGrantAgain(now time.Time) bool {
	return cl.state == held && cl.turns < maxTurns && now.Sub(cl.admitted) < maxHandoff && cl.lease.alive(now)
}

// onUnlocked takes a hold off the claim. After the last one, the claim passes to
// the next waiter or leaves. It reports whether the server has yet to remove the claim.
func (cl *claim) onUnlocked(h *Hold, now time.Time) bool {
	defer cl.line.update()
	last := len(cl.holds) - 1
	cl.holds[h.index] = cl.holds[last]
	cl.holds[h.index].index = h.index
	cl.holds[last], cl.holds = nil, cl.holds[:last]
	cl.lease.holds--
	cl.lease.signalIfVacant()

	switch ln := cl.line; {
	case len(cl.holds) > 0:
	case cl.mayGrantAgain(now) && !ln.shared() && ln.waiters.Len() > 0:
		cl.grant(ln.pop())
	default:
		cl.leave()
	}
	return cl.state == leaving
}

// onDowngraded turns a writer into a reader, which must not pass to the line's next writer.
func (cl *claim) onDowngraded() {
	defer cl.line.update()
	if cl.lowered == nil {
		cl.moveTo(draining)
		cl.shape, cl.lowered = driver.Reader.Shape(), make(chan struct{})
		cl.lease.outbox.put(write{driver.Lower, cl})
	}
}

func (cl *claim) onLowered(err error) {
	defer cl.line.update()
	if err == nil {
		close(cl.lowered)
	} else { // if the claim is not there, the next renewal revokes it
		cl.lease.outbox.retry(write{driver.Lower, cl})
	}
}

// Step 4: leave.

// leave starts to remove the claim from the server, if it may be there.
func (cl *claim) leave() {
	switch cl.state {
	case unsent:
		cl.removed = true
		cl.moveTo(gone)
	case joining, queued, held, draining:
		cl.moveTo(leaving)
		cl.lease.outbox.put(write{driver.Leave, cl})
	case inDoubt, leaving, gone:
	}
}

func (cl *claim) onLeft(err error) {
	defer cl.line.update()
	refused := errors.Is(err, ErrRefused)
	if err == nil || refused && cl.rejected { // a claim that never got in needs no Leave
		cl.removed = true
		cl.moveTo(gone)
		return
	}
	if cl.stuck = nil; refused {
		cl.stuck = err
	}
	if refused && cl.state == inDoubt { // its waiters would wait for it forever
		cl.line.fail(err)
	}
	cl.lease.outbox.retry(write{driver.Leave, cl})
}

// awaitGone returns nil once the server has removed the claim, or else why it has not.
func (cl *claim) awaitGone(ctx context.Context, tooLate <-chan struct{}) error {
	select {
	case <-cl.done:
		if cl.removed {
			return nil
		}
	case <-ctx.Done():
	case <-tooLate:
	}
	cl.lease.client.mu.Lock()
	defer cl.lease.client.mu.Unlock()
	switch {
	case cl.removed:
		return nil
	case cl.stuck != nil:
		return fmt.Errorf("the lock is not freed: %w", cl.stuck)
	}
	return fmt.Errorf("%w: the release is not confirmed yet", ErrUnavailable)
}

// At any step, the claim can be taken away. Both events return the holds that they ended.

// onRevoked ends a claim that was broken, removed or overtaken. If it has holds,
// it stays in the queue while they stop: until they are unlocked, or for a lease.
// If it has waiters they claim again, unless the cause is a refusal.
func (cl *claim) onRevoked(cause error) []*Hold {
	defer cl.line.update()
	cl.void = cl.void || !errors.Is(cause, errBroken)
	switch {
	case cl.state < held && errors.Is(cause, ErrRefused):
		cl.line.fail(cause)
	case cl.state < held:
		cl.leave()
	case cl.state < leaving && cl.eviction == nil:
		cl.moveTo(draining)
		cl.evictAt = time.Now().Add(cl.lease.ttl)
		cl.eviction = time.AfterFunc(cl.lease.ttl, func() {
			cl.lease.client.mu.Lock()
			defer cl.lease.client.mu.Unlock()
			cl.leave()
		})
		return cl.endHolds(fmt.Errorf("%w: %w", ErrLost, cause))
	}
	return nil
}

// onLeaseLost ends the claim at once. Its waiters claim again under the next lease.
func (cl *claim) onLeaseLost(cause error) []*Hold {
	defer cl.line.update()
	cl.moveTo(gone)
	return cl.endHolds(cause)
}

func (cl *claim) endHolds(cause error) (ended []*Hold) {
	for _, h := range cl.holds {
		if h.lost == nil {
			h.lost = cause
			h.end()
			ended = append(ended, h)
		}
	}
	return ended
}
