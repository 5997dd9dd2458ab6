package lock

import (
	"errors"
	"runtime"
	"time"

	"github.com/ticketlock/ticketlock/lock/driver"
)

// write is a change that is yet to be committed.
type write struct {
	op    driver.Op
	claim *claim
}

// outbox collects the writes that arise while a group is in flight. It is guarded by the client's mutex.
type outbox struct {
	joins   []write
	others  []write
	retries []write // wait out a pause before they are sent
	ready   chan struct{}
}

func (o *outbox) put(w write) {
	if w.op == driver.Join {
		o.joins = append(o.joins, w)
	} else {
		o.others = append(o.others, w)
	}
	select {
	case o.ready <- struct{}{}:
	default:
	}
}

// retry puts a write back, to be sent again after a pause.
func (o *outbox) retry(w write) { o.retries = append(o.retries, w) }

// take appends the next group: releases first, then one join a name, since the
// claims of one ZooKeeper multi share their serial. named is scratch space.
func (o *outbox) take(group []write, named map[string]bool) []write {
	group, o.others = takeWhere(group, o.others, func(write) bool { return true })
	clear(named)
	group, o.joins = takeWhere(group, o.joins, func(w write) bool {
		first := !named[w.claim.line.name]
		named[w.claim.line.name] = true
		return first
	})
	return group
}

// takeWhere moves the writes that fit from the front of pending to the group, and drops those no longer needed.
func takeWhere(group, pending []write, fits func(write) bool) (grown, rest []write) {
	rest = pending[:0]
	for i, w := range pending {
		if len(group) == driver.MaxGroup {
			if len(rest) == 0 {
				return group, pending[i:]
			}
			return group, append(rest, pending[i:]...)
		}
		switch {
		case !w.claim.needs(w.op):
		case fits(w):
			group = append(group, w)
		default:
			rest = append(rest, w)
		}
	}
	clear(pending[len(rest):])
	return group, rest
}

// committer sends a lease's writes, one group at a time. There is no timer: a
// lone write goes at once, and those that arise meanwhile form the next group.
type committer struct {
	*lease
	group    []write
	changes  []driver.Change
	named    map[string]bool
	retryDue <-chan time.Time // nil unless there are retries
}

func (l *lease) commitGroups() {
	c := committer{lease: l, named: make(map[string]bool)}
	for l.ctx.Err() == nil {
		if c.gather() {
			c.commit()
			continue
		}
		select {
		case <-l.outbox.ready:
		case <-c.retryDue:
			c.requeueRetries()
		case <-l.ctx.Done():
		}
	}
}

// gather takes the next group from the outbox, and reports whether there is one.
func (c *committer) gather() bool {
	select {
	case <-c.retryDue: // a steady stream of new writes must not starve the retries
		c.requeueRetries()
	default:
	}
	c.client.mu.Lock()
	defer c.client.mu.Unlock()
	clear(c.group)
	c.group, c.changes = c.outbox.take(c.group[:0], c.named), c.changes[:0]
	for _, w := range c.group {
		c.changes = append(c.changes, w.claim.send(w.op))
	}
	return len(c.group) > 0
}

func (c *committer) requeueRetries() {
	c.client.mu.Lock()
	defer c.client.mu.Unlock()
	c.outbox.others = append(c.outbox.others, c.outbox.retries...)
	c.outbox.retries, c.retryDue = nil, nil
}

func (c *committer) commit() {
	outcomes := c.remote.Commit(c.callContext(), c.changes)
	c.report("cannot write to the backend", outage(outcomes))
	c.apply(outcomes)
	if len(c.group) > 1 {
		c.yield()
	}
}

// yield lets the callers just woken join the next group, for as long as they
// keep coming. On busy cores one yield takes milliseconds, so it is also timed.
func (c *committer) yield() {
	const longest = 200 * time.Microsecond
	for start, seen := time.Now(), -1; time.Since(start) < longest; runtime.Gosched() {
		waiting := c.waiting()
		if waiting == seen {
			return
		}
		seen = waiting
	}
}

func (c *committer) waiting() int {
	c.client.mu.Lock()
	defer c.client.mu.Unlock()
	return len(c.outbox.joins) + len(c.outbox.others)
}

func (c *committer) apply(outcomes []driver.Outcome) {
	c.client.mu.Lock()
	defer c.client.mu.Unlock()
	if c.ctx.Err() != nil { // the claims went with the lease
		return
	}
	for i, w := range c.group {
		switch w.op {
		case driver.Join:
			w.claim.onJoined(outcomes[i])
		case driver.Leave:
			w.claim.onLeft(outcomes[i].Err)
		case driver.Lower:
			w.claim.onLowered(outcomes[i].Err)
		}
	}
	if c.retryDue == nil && len(c.outbox.retries) > 0 {
		c.retryDue = time.After(c.retryAfter())
	}
}

// outage returns the failure in a group that concerns more than one claim, if any.
func outage(outcomes []driver.Outcome) (failure error) {
	for _, o := range outcomes {
		switch {
		case o.Err == nil, errors.Is(o.Err, ErrRefused), errors.Is(o.Err, driver.ErrGone):
		case errors.Is(o.Err, driver.ErrExpired):
			return o.Err
		default:
			failure = o.Err
		}
	}
	return failure
}
