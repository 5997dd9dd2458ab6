package office

import (
	"math/rand/v2"
	"sync/atomic"
	"time"

	"github.com/ticketlock/ticketlock/internal/sleep"
	"github.com/ticketlock/ticketlock/lock"
)

const (
	// contentionLasts is how long a sign of contention counts.
	contentionLasts = 100 * time.Millisecond
	// conflictsOfARush is more than chance brings to a quiet sale while thousands are selling.
	conflictsOfARush = 3
	// rushLasts is how long a desk keeps to the lock after a turn that showed a rush.
	rushLasts = 250 * time.Millisecond
	// longestRun is about how long a desk may append batch after batch without the lock.
	// A desk that wins every race meets no conflict, and would never let another in.
	longestRun = 100 * time.Millisecond

	// The wait for the lock allows for a dozen replicas' batches, within these bounds.
	shortestLockWait = 60 * time.Millisecond
	longestLockWait  = 300 * time.Millisecond
	// jitter is how much of a race is decided by chance alone.
	jitter = 2 * time.Millisecond
)

// LockName returns the name of the lock under which replicas take turns at a sale.
func LockName(sale string) string { return "ticketd/" + sale }

// turns decides how a desk shares its sale with other replicas. None of it matters
// to safety, only to how much work is wasted on conflicts. A desk escalates thus:
//
//  1. It appends at once.
//  2. After a conflict it reads before it appends, until a read finds nothing new.
//  3. After three conflicts in quick succession it takes the lock for each batch, for
//     as long as other replicas write between its batches and buyers pile up.
//  4. If the lock is slow to come, it makes random pauses instead.
type turns struct {
	env      *env
	lockName string

	readFirst    bool
	batchTime    time.Duration // of the last read and append
	position     int64         // of the desk's last entry
	lastCommit   time.Time
	lastConflict time.Time
	conflicts    int // in quick succession, up to the last
	lockUntil    time.Time
	runEnds      time.Time
	retrying     bool // the batch in hand has met a conflict
	tookTurn     bool // it has waited for the lock, or paused
	hold         *lock.Hold

	claimed atomic.Bool // a request for the lock is under way, perhaps one that was given up
}

// resume is called when a desk that was idle has jobs. Its run goes on if it was
// idle too briefly for another replica to read and then append.
func (t *turns) resume() {
	if time.Since(t.lastCommit) > t.batchTime-jitter {
		t.begin()
	}
}

// begin starts a run.
//
// Runs end on ticks of the clock, so that the desks of all busy sales make way at
// the same moment. A joint batch needs that: it must get into all of its ledgers at once.
func (t *turns) begin() {
	earliest := time.Now().Add(longestRun / 2)
	t.runEnds = earliest.Add(longestRun - time.Duration(earliest.UnixNano())%longestRun)
}

// wait returns when the desk should try its next batch. The hold is not watched:
// should the lock be lost, the append conflicts or is right anyway.
func (t *turns) wait() {
	now := time.Now()
	if t.hold != nil || now.After(t.lockUntil) && now.Before(t.runEnds) {
		return
	}
	if t.hold = t.lock(); t.hold == nil {
		// The pause has room for another's batch. A desk that has lost a race pauses less, so that it wins the next.
		span := min(3*t.batchTime, longestLockWait)
		if t.retrying {
			span /= 3
		}
		sleep.For(t.env.ctx, rand.N(span+1))
	}
	t.begin()
	t.readFirst, t.tookTurn = true, true
}

// lock returns nil if the lock is not granted soon. The request then stays in the
// lock's queue, and no other is made until it ends, so a dead holder delays one
// batch and not all of them.
func (t *turns) lock() *lock.Hold {
	locks := t.env.workingLocks()
	if locks == nil || t.claimed.Swap(true) {
		return nil
	}
	granted, gaveUp := make(chan *lock.Hold), make(chan struct{})
	t.env.spawn(func() {
		ctx, cancel := t.env.call()
		hold, _ := locks.Mutex(t.lockName).Lock(ctx) // the client logs its failures
		cancel()
		t.claimed.Store(false)
		select {
		case granted <- hold:
		case <-gaveUp:
			unlock(hold)
		}
	})
	select {
	case hold := <-granted:
		return hold
	case <-time.After(min(max(16*t.batchTime, shortestLockWait), longestLockWait)):
		close(gaveUp)
		return nil
	}
}

// conflicted is called when another replica's append got in first.
func (t *turns) conflicted() {
	now := time.Now()
	if now.Sub(t.lastConflict) > contentionLasts+t.batchTime {
		t.conflicts = 0
	}
	if t.conflicts++; t.conflicts >= conflictsOfARush {
		t.lockUntil = now.Add(contentionLasts)
	} else if now.Sub(t.lockUntil) > busyPollFor { // in a rush, no poll could keep up
		t.env.staleWrite.Store(true)
	}
	t.lastConflict, t.readFirst, t.retrying = now, true, true
}

// committed is called when a batch of so many jobs has been appended after a position.
func (t *turns) committed(after int64, jobs int) {
	if t.tookTurn && after != t.position && jobs > 1 {
		t.lockUntil = time.Now().Add(rushLasts)
	}
	t.position, t.lastCommit = after+1, time.Now()
}

// release ends a turn. Not waiting for the lock server lets the next turn's claim
// travel with the release, which keeps trying by itself.
func (t *turns) release() {
	if hold := t.hold; hold != nil {
		t.env.spawn(func() { unlock(hold) })
	}
	t.hold, t.retrying, t.tookTurn = nil, false, false
}

func unlock(hold *lock.Hold) {
	if hold != nil {
		_ = hold.Unlock() // the work is done, whether or not the lock lasted
	}
}
