package zookeeper

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"time"

	"github.com/ticketlock/ticketlock/internal/zkwire"
	"github.com/ticketlock/ticketlock/lock/driver"
)

// step is a change on its way to the server.
type step struct {
	driver.Change
	claim   *claim
	outcome *driver.Outcome
	node    node // the claim's, before the change and then after it

	newParent  bool          // a Join whose parent is not known to exist
	withParent bool          // a Leave that deletes the parent too
	withBaton  bool          // a Leave that tells its successor that nobody is ahead
	watch      *zkwire.Watch // on the parent, and standing before a Leave was sent
}

// Commit sends the changes in one transaction. That fails whole, so if the server
// rejects it, which changes nothing, each change gets its own answer in a second
// round trip. A write whose outcome is unknown is never sent again.
func (l *lease) Commit(ctx context.Context, changes []driver.Change) []driver.Outcome {
	outcomes := make([]driver.Outcome, len(changes))
	steps := l.findNodes(ctx, l.plan(changes, outcomes))
	if len(steps) > 0 && !l.sendTogether(ctx, steps) {
		l.sendApart(ctx, steps)
	}
	for _, s := range steps {
		if s.outcome.Err == nil && (s.node.sequence < 0 || s.node.sequence >= l.sequenceLimit) {
			l.drain(ctx, s)
		}
	}
	return outcomes
}

// plan returns the changes that need the server, and gives the others their outcome.
func (l *lease) plan(changes []driver.Change, outcomes []driver.Outcome) []*step {
	l.mu.Lock()
	defer l.mu.Unlock()
	steps := make([]*step, 0, len(changes))
	for i, change := range changes {
		c := l.claims[change.ID]
		if change.Op == driver.Join {
			c, outcomes[i].Err = l.admit(change)
		} else if c == nil && change.Op == driver.Lower {
			outcomes[i].Err = driver.ErrGone
		}
		if c != nil {
			steps = append(steps, &step{Change: change, claim: c, outcome: &outcomes[i], node: c.node})
		}
	}
	for _, s := range steps {
		switch p := s.claim.parent; s.Op {
		case driver.Join:
			s.newParent = !p.exists
		case driver.Lower:
			s.claim.node = node{}
		case driver.Leave:
			// Most names that are used once, such as an order's, are never used again.
			s.withParent, s.watch = p.made && p.joins == 1 && s.claim.alone, p.watch
			s.withBaton = s.claim.passesBaton()
		}
	}
	return steps
}

// admit tracks a new claim, unless the session has all the nodes that a server can bear. It needs the mutex.
func (l *lease) admit(join driver.Change) (*claim, error) {
	c := l.track(join.Name, join.ID)
	if l.pathBytes > zkwire.MaxEphemeralBytes {
		l.untrack(c)
		return nil, fmt.Errorf("%w: this client has %d claims, and their paths fill the %d bytes that ZooKeeper can log "+
			"for one session: release some, shorten the names or use several clients", driver.ErrRefused, len(l.claims), zkwire.MaxEphemeralBytes)
	}
	c.parent.joins++
	return c, nil
}

// findNodes looks up the claims whose last reply was lost, and returns the steps that are still to be sent.
func (l *lease) findNodes(ctx context.Context, steps []*step) []*step {
	lost := func(s *step) bool { return s.Op != driver.Join && s.node.Key == "" }
	var paths map[string]string
	var err error
	if slices.ContainsFunc(steps, lost) {
		paths, err = l.ownNodes(ctx)
	}
	return slices.DeleteFunc(steps, func(s *step) bool {
		if lost(s) {
			if s.node, _ = parseNode(path.Base(paths[s.ID])); s.node.Key == "" {
				l.record(s, zkwire.Result{Err: cmp.Or[error](err, zkwire.ErrNoNode)})
				return true
			}
		}
		lowered := s.Op == driver.Lower && s.node.Kind == driver.Reader
		if lowered {
			l.record(s, zkwire.Result{Path: s.node.Key})
		}
		return lowered
	})
}

// sendTogether creates the new parents and commits all steps in one round trip.
// It reports false if the steps were rejected, and so have no outcome yet.
func (l *lease) sendTogether(ctx context.Context, steps []*step) bool {
	var parents []zkwire.Op
	writes, last := make([]zkwire.Op, 0, len(steps)), make([]int, len(steps))
	for i, s := range steps {
		if s.newParent {
			parents = append(parents, l.container(s.claim.parent.path))
		}
		writes = l.appendWrites(writes, s)
		last[i] = len(writes) - 1
	}
	requests := []zkwire.Op{atomically(writes)}
	if len(parents) > 0 {
		requests = []zkwire.Op{atomically(parents), requests[0]}
	}
	results := l.session.Pipeline(ctx, requests...)
	for _, s := range steps {
		if s.newParent && results[0].Err == nil {
			l.madeParent(s)
		}
	}
	whole := results[len(results)-1]
	if zkwire.Rejected(whole.Err) {
		return false
	}
	for i, s := range steps {
		l.record(s, part(whole, last[i]))
	}
	return true
}

// sendApart makes each step a request of its own, in a form that assumes nothing about its parent.
func (l *lease) sendApart(ctx context.Context, steps []*step) {
	var requests []zkwire.Op
	counts := make([]int, len(steps))
	for i, s := range steps {
		s.withParent, s.withBaton = false, false
		own := []zkwire.Op{atomically(l.appendWrites(nil, s))}
		if s.Op == driver.Join {
			own = l.withAncestors(own[0])
		}
		requests, counts[i] = append(requests, own...), len(own)
	}
	results := l.session.Pipeline(ctx, requests...)
	for i, s := range steps {
		own := results[:counts[i]]
		if results = results[len(own):]; s.Op == driver.Join && own[len(own)-2].Err == nil {
			l.madeParent(s)
		}
		l.record(s, part(lastWord(own), 1))
	}
}

func (l *lease) appendWrites(writes []zkwire.Op, s *step) []zkwire.Op {
	dir := s.claim.parent.path
	if s.Op == driver.Join {
		return append(writes, zkwire.Create(dir+"/"+nodePrefix(s.ID, s.Shape), s.Note, zkwire.EphemeralSequential, l.acl))
	}
	if s.withBaton {
		baton := batonPath(dir, s.ID)
		writes = append(writes, zkwire.Create(baton, nil, zkwire.Persistent, l.acl), zkwire.Delete(baton, zkwire.AnyVersion))
	}
	writes = append(writes, zkwire.Delete(dir+"/"+s.node.Key, zkwire.AnyVersion))
	switch {
	case s.Op == driver.Lower:
		return append(writes, zkwire.Create(dir+"/"+loweredNode(s.ID, s.claim.serial, s.node.sequence), s.Note, zkwire.Ephemeral, l.acl))
	case s.withParent: // our claim has kept the node from being replaced, and the version says that nobody wrote to it
		return append(writes, zkwire.Delete(dir, 0))
	}
	return writes
}

// atomically spares the server the cost of a transaction when there is just one write.
func atomically(writes []zkwire.Op) zkwire.Op {
	if len(writes) == 1 {
		return writes[0]
	}
	return zkwire.Transaction(writes...)
}

// part returns the result of write i, from the answer to [atomically].
func part(whole zkwire.Result, i int) zkwire.Result {
	if whole.Err != nil || whole.Parts == nil {
		return whole
	}
	return whole.Parts[i]
}

// record gives a step its outcome, from the result of its last write.
func (l *lease) record(s *step, r zkwire.Result) {
	l.mu.Lock()
	defer l.mu.Unlock()
	switch c := s.claim; {
	case s.Op != driver.Join && is(r.Err, zkwire.ErrNoNode):
		if l.untrack(c); c.serial == 0 { // its Join was never answered, and could still be on its way
			l.doubtUntil = time.Now().Add(l.TTL())
		}
		if s.Op == driver.Lower {
			s.outcome.Err = driver.ErrGone
		}
	case r.Err != nil:
		if s.Op == driver.Join && zkwire.Rejected(r.Err) {
			l.untrack(c)
		}
		s.fail(r.Err)
	case s.Op == driver.Leave:
		l.left(s)
	default:
		s.node, _ = parseNode(path.Base(r.Path))
		if c.node = s.node; s.Op == driver.Join {
			c.serial, c.alone = r.Zxid, c.parent.vacantFor(s.node.sequence)
			c.parent.exists, c.parent.deleted = true, false
			*s.outcome = driver.Outcome{Serial: c.serial, Listed: c.alone}
		}
	}
}

func (s *step) fail(err error) {
	s.outcome.Err = fmt.Errorf("zookeeper: %s: %w", s.claim.parent.path, translate(err))
}

// left takes in a Leave that succeeded. It needs the mutex.
func (l *lease) left(s *step) {
	l.untrack(s.claim)
	p := s.claim.parent
	if s.claim.alone {
		p.vacantAt, p.vacantWatch = s.node.sequence+1, s.watch
	}
	if s.withParent {
		p.exists, p.deleted = false, true
		l.markForSweep(above(p.path))
	}
}

// drain keeps a parent's counter from overflowing, after which claims would sort
// wrongly. New claims are turned away until the queue is empty and the parent can go.
func (l *lease) drain(ctx context.Context, s *step) {
	dir := s.claim.parent.path
	if s.Op == driver.Leave {
		_ = l.sweep(ctx, []string{dir}) // the next claim to be turned away tries again
	} else if r := l.session.Do(ctx, zkwire.Get(dir)); r.Err == nil && string(r.Data) != marker {
		s.fail(fmt.Errorf("%w: its sequence numbers are running out: delete it while nobody holds the lock", driver.ErrRefused))
	} else {
		s.fail(errors.New("its sequence numbers are running out, so it is being emptied"))
	}
}
