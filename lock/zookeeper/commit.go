package zookeeper

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/ticketlock/ticketlock/lock/driver"
)

// multiSize keeps the largest multi to about half of the megabyte at which a server hangs up.
const multiSize = 100

// step is a change on its way to the server.
type step struct {
	driver.Change
	claim   *claim
	outcome *driver.Outcome
	done    bool
	mends   int

	child      string // the claim's node before the change
	withParent bool   // a Leave that deletes the parent too
	watch      *watch // on the parent, and standing before a Leave was sent
	first      int    // index of its first operation in the multi
}

// Commit does not heed its context. A request is answered, or fails with its
// connection, within two thirds of a lease; giving up sooner would only add doubt.
func (l *lease) Commit(_ context.Context, changes []driver.Change) []driver.Outcome {
	outcomes := make([]driver.Outcome, len(changes))
	for steps := range slices.Chunk(l.plan(changes, outcomes), multiSize) {
		l.findNodes(steps)
		l.makeParents(steps)
		l.send(steps)
	}
	return outcomes
}

func (l *lease) plan(changes []driver.Change, outcomes []driver.Outcome) []*step {
	l.mu.Lock()
	defer l.mu.Unlock()
	all, steps := make([]step, len(changes)), make([]*step, len(changes))
	for i, change := range changes {
		c := l.track(change.Name, change.ID)
		all[i] = step{Change: change, claim: c, outcome: &outcomes[i], child: c.child}
		switch steps[i] = &all[i]; change.Op {
		case driver.Join:
			c.parent.joins++
		case driver.Lower:
			c.child = ""
		case driver.Leave:
		}
	}
	for _, s := range steps {
		if p := s.claim.parent; s.Op == driver.Leave {
			// Most names that are used once, such as an order's, are never used again.
			s.withParent = p.made && p.joins == 1 && s.claim.alone
			if p.watch.standing() {
				s.watch = p.watch
			}
		}
	}
	return steps
}

func (l *lease) finish(s *step, err error) { s.done, s.outcome.Err = true, l.translate(err) }

func pending(steps []*step, also func(*step) bool) (some []*step) {
	for _, s := range steps {
		if !s.done && also(s) {
			some = append(some, s)
		}
	}
	return some
}

// findNodes looks up the claims whose last reply was lost. One that never got
// its serial, on a path that we may not even read, is taken to have been refused.
func (l *lease) findNodes(steps []*step) {
	lost := pending(steps, func(s *step) bool { return s.Op != driver.Join && s.child == "" })
	_ = pipeline(len(lost), func(i int) error { // each step keeps its own error
		s := lost[i]
		queue, err := l.listFresh(s.claim.parent.path)
		if at := place(queue, s.ID); at >= 0 {
			s.child = queue[at].Key
		} else if err != nil && (s.claim.serial != 0 || !errors.Is(err, zk.ErrNoAuth)) {
			l.finish(s, err)
		} else {
			l.missing(s)
		}
		return nil
	})
	for _, s := range pending(steps, func(s *step) bool { return s.Op == driver.Lower }) {
		if n, _ := parseNode(s.child); n.Kind == driver.Reader {
			l.mu.Lock()
			s.claim.child, s.done = s.child, true
			l.mu.Unlock()
		}
	}
}

// missing settles a Leave or Lower whose node is not there.
func (l *lease) missing(s *step) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if s.claim.serial == 0 {
		l.doubts[s.ID] = doubt{s.Name, time.Now().Add(l.TTL())}
	}
	l.untrack(s.ID)
	if s.done = true; s.Op == driver.Lower {
		s.outcome.Err = driver.ErrGone
	}
}

// makeParents creates the parents not known to exist: together, since new names come in crowds, or else one by one.
func (l *lease) makeParents(steps []*step) {
	l.mu.Lock()
	joins := pending(steps, func(s *step) bool { return s.Op == driver.Join && !s.claim.parent.exists })
	l.mu.Unlock()
	paths := make([]string, len(joins))
	for i, s := range joins {
		paths[i] = s.claim.parent.path
	}
	if len(joins) > 1 && l.createContainers(paths...) == nil {
		for _, s := range joins {
			l.parentIsThere(s, true)
		}
		return
	}
	_ = pipeline(len(joins), func(i int) error { // each step keeps its own error
		l.makeParent(joins[i])
		return nil
	})
}

func (l *lease) makeParent(s *step) {
	made, err := l.ensure(s.claim.parent.path)
	if err != nil {
		l.refuse(s, err)
		return
	}
	l.parentIsThere(s, made)
}

func (l *lease) parentIsThere(s *step, made bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	p := s.claim.parent
	p.exists, p.made, p.deleted = true, made, false
}

// refuse fails a step, and names its path.
func (l *lease) refuse(s *step, err error) {
	l.finish(s, fmt.Errorf("zookeeper: %s: %w", s.claim.parent.path, err))
}
