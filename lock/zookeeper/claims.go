package zookeeper

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/ticketlock/ticketlock/lock/driver"
)

// claim is what a lease knows of one of its claims. The lease's mutex guards it.
type claim struct {
	name   string
	parent *parent
	// child is the name of its node. It is empty from when a write that makes
	// or replaces the node is sent, until the answer or a listing tells.
	child    string
	sequence int64
	serial   int64
	alone    bool // nobody was ahead of it, and nobody behind when it last looked
}

// doubt is a claim that was not found after its reply was lost. The request
// may still have been on its way, so we look again for as long as a lease.
type doubt struct {
	name  string
	until time.Time
}

// stake is a claim and where to look for it.
type stake struct {
	driver.Stake
	child string
	path  string
	gone  bool
}

func (l *lease) Claims(ctx context.Context) ([]driver.Stake, error) {
	return call(ctx, l, func() ([]driver.Stake, error) {
		stakes := l.stakes()
		for chunk := range slices.Chunk(stakes, multiSize) {
			if err := l.verify(chunk); err != nil {
				return nil, err
			}
		}
		strays, err := l.strays()
		return append(strays, l.standing(stakes)...), err
	})
}

func (l *lease) stakes() []stake {
	l.mu.Lock()
	defer l.mu.Unlock()
	stakes := make([]stake, 0, len(l.claims))
	for id, c := range l.claims {
		s := stake{Stake: driver.Stake{Name: c.name, ID: id}, child: c.child}
		if c.child != "" {
			s.path = c.parent.path + "/" + c.child
		}
		stakes = append(stakes, s)
	}
	return stakes
}

// verify finds out which nodes are gone or broken. Breaking a claim raises its node's version.
func (l *lease) verify(stakes []stake) error {
	var checks multi
	for _, s := range stakes {
		if s.child != "" {
			checks = append(checks, &zk.CheckVersionRequest{Path: s.path, Version: 0})
		}
	}
	if len(checks) == 0 {
		return nil
	}
	if results, err := l.conn.Multi(checks...); culprit(results, err) < 0 {
		return err
	}
	return pipeline(len(stakes), func(i int) error {
		s := &stakes[i]
		if s.child == "" {
			return nil
		}
		found, stat, err := l.conn.Exists(s.path)
		s.gone, s.Broken = err == nil && !found, err == nil && found && stat.Version > 0
		return err
	})
}

// standing leaves out the claims that have gone, but not one whose node we replaced meanwhile.
func (l *lease) standing(stakes []stake) []driver.Stake {
	l.mu.Lock()
	defer l.mu.Unlock()
	var standing []driver.Stake
	for _, s := range stakes {
		if c := l.claims[s.ID]; c != nil && (!s.gone || c.child != s.child) {
			standing = append(standing, s.Stake)
		}
	}
	return standing
}

// strays returns the doubtful claims that have turned up after all.
func (l *lease) strays() ([]driver.Stake, error) {
	l.mu.Lock()
	maps.DeleteFunc(l.doubts, func(_ string, d doubt) bool { return time.Now().After(d.until) })
	doubts := maps.Clone(l.doubts)
	l.mu.Unlock()

	ids := slices.Collect(maps.Keys(doubts))
	found := make([]driver.Stake, len(ids))
	err := pipeline(len(ids), func(i int) error {
		name := doubts[ids[i]].name
		queue, err := l.list(l.dir(name))
		if place(queue, ids[i]) >= 0 {
			found[i] = driver.Stake{Name: name, ID: ids[i]}
		}
		return unless(err, zk.ErrNoAuth)
	})
	return slices.DeleteFunc(found, func(s driver.Stake) bool { return s.ID == "" }), err
}

// track returns the record of a claim, which it starts if there is none. It needs the mutex.
func (l *lease) track(name, id string) *claim {
	c := l.claims[id]
	if c == nil {
		c = &claim{name: name, parent: l.parentAt(l.dir(name))}
		c.parent.claims++
		l.claims[id] = c
	}
	return c
}

// untrack forgets a claim that is not on the server. It needs the mutex.
func (l *lease) untrack(id string) {
	if c := l.claims[id]; c != nil {
		c.parent.claims--
		c.parent.used = time.Now()
		delete(l.claims, id)
	}
}
