package zookeeper

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/go-zookeeper/zk"

	"github.com/ticketlock/ticketlock/lock/driver"
)

// setbacks is how often a multi is mended and sent again whole. After that each name goes alone.
const setbacks = 2

// send commits steps in one multi. A multi fails whole, so the step at fault is mended or dropped, and the rest go again.
func (l *lease) send(steps []*step) {
	for tries := 0; ; tries++ {
		if steps = pending(steps, func(*step) bool { return true }); len(steps) == 0 {
			return
		}
		if tries > setbacks && l.sendApart(steps) {
			return
		}
		results, err := l.transact(l.operations(steps))
		switch at := culprit(results, err); {
		case err == nil:
			l.record(steps, results)
		case at < 0:
			l.failAll(steps, err)
		case at == len(results)-1 && steps[len(steps)-1].Op == driver.Join:
			l.failAll(steps, errNodeDeleted)
		default:
			i := slices.IndexFunc(steps, func(s *step) bool { return s.first > at })
			if i < 0 {
				i = len(steps)
			}
			l.mend(steps[i-1], at-steps[i-1].first, err)
		}
	}
}

// transact spares the server the cost of a multi when there is just one node to delete.
func (l *lease) transact(ops multi) ([]zk.MultiResponse, error) {
	lone, ok := ops[0].(*zk.DeleteRequest)
	if !ok || len(ops) > 1 {
		return l.conn.Multi(ops...)
	}
	err := l.conn.Delete(lone.Path, lone.Version)
	if is(err, zk.ErrNoNode, zk.ErrNoAuth) {
		return []zk.MultiResponse{{Error: err}}, err
	}
	return nil, err
}

func (l *lease) failAll(steps []*step, err error) {
	for _, s := range steps {
		l.finish(s, err)
	}
}

// sendApart sends each name's steps on their own, and reports whether there were several names.
func (l *lease) sendApart(steps []*step) bool {
	byName := make(map[string][]*step)
	for _, s := range steps {
		byName[s.Name] = append(byName[s.Name], s)
	}
	groups := slices.Collect(maps.Values(byName))
	return len(groups) > 1 && pipeline(len(groups), func(i int) error {
		l.send(groups[i])
		return nil
	}) == nil
}

func (l *lease) operations(steps []*step) multi {
	ops := make(multi, 0, len(steps)+1)
	for _, s := range steps {
		s.first = len(ops)
		dir := s.claim.parent.path
		if s.Op != driver.Join {
			ops = append(ops, &zk.DeleteRequest{Path: dir + "/" + s.child, Version: -1})
		}
		switch {
		case s.Op == driver.Join:
			ops = append(ops, &zk.CreateRequest{Path: dir + "/" + nodePrefix(s.ID, s.Shape), Data: s.Note, Acl: l.acl, Flags: zk.FlagEphemeralSequential})
		case s.Op == driver.Lower:
			ops = append(ops, &zk.CreateRequest{Path: dir + "/" + s.lowered(), Data: s.Note, Acl: l.acl, Flags: zk.FlagEphemeral})
		case s.withParent: // our claim has kept the node from being replaced, and the version from being written
			ops = append(ops, &zk.DeleteRequest{Path: dir, Version: 0})
		}
	}
	if steps[len(steps)-1].Op == driver.Join { // joins come last
		ops = append(ops, &zk.SetDataRequest{Path: l.node, Version: -1})
	}
	return ops
}

func (s *step) lowered() string { return loweredNode(s.ID, s.claim.serial, s.claim.sequence) }

// mend deals with the server's no to a step's first or second operation.
func (l *lease) mend(s *step, operation int, err error) {
	switch s.mends++; {
	case s.Op == driver.Leave && operation == 1:
		s.withParent = false
	case s.Op != driver.Join && operation == 0 && errors.Is(err, zk.ErrNoNode):
		l.missing(s)
	case errors.Is(err, zk.ErrNoNode) && s.mends < createTries:
		l.makeParent(s)
	case errors.Is(err, zk.ErrNoNode):
		l.refuse(s, err)
	default:
		l.refuse(s, fmt.Errorf("%w: %s", driver.ErrRefused, err.Error()))
	}
}

// record takes in a multi that succeeded.
func (l *lease) record(steps []*step, results []zk.MultiResponse) {
	var worn []*step
	l.mu.Lock()
	for _, s := range steps {
		switch s.done = true; s.Op {
		case driver.Join:
			s.joined(results[s.first].String, results[len(results)-1].Stat.Mzxid)
		case driver.Lower:
			s.claim.child = s.lowered()
		case driver.Leave:
			l.left(s)
		}
		if sequence := s.claim.sequence; sequence < 0 || sequence >= l.sequenceLimit {
			worn = append(worn, s)
		}
	}
	l.mu.Unlock()
	for _, s := range worn {
		l.drain(s)
	}
}

func (s *step) joined(path string, zxid int64) {
	c := s.claim
	c.child = path[len(c.parent.path)+1:]
	n, _ := parseNode(c.child) // we chose all of the name but the number
	c.sequence, c.serial, c.alone = n.sequence, zxid, c.parent.vacantFor(n.sequence)
	*s.outcome = driver.Outcome{Serial: zxid, Listed: c.alone}
}

func (l *lease) left(s *step) {
	l.untrack(s.ID)
	p := s.claim.parent
	if s.claim.alone {
		p.vacantAt, p.vacantWatch = s.claim.sequence+1, s.watch
	}
	if s.withParent {
		p.exists, p.deleted = false, true
		if dir := above(p.path); dir != "" {
			l.parentAt(dir).deleted = false
		}
	}
}

// drain keeps a parent's counter from overflowing, after which claims would sort
// wrongly. New claims are turned away until the queue is empty and the parent can go.
func (l *lease) drain(s *step) {
	dir := s.claim.parent.path
	if s.Op == driver.Leave {
		_ = l.removeIfOurs(dir) // the next claim to be turned away tries again
		return
	}
	err := errors.New("its sequence numbers are running out, so it is being emptied")
	if data, _, failure := l.conn.Get(dir); failure == nil && string(data) != marker {
		err = fmt.Errorf("%w: its sequence numbers are running out: delete it while nobody holds the lock", driver.ErrRefused)
	}
	l.refuse(s, err)
}
