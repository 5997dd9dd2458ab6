// Package expiry decides when one client may end another's lease, on a server
// whose clock cannot be trusted.
//
// A server stores with each lease a stamp that every renewal changes. A client
// that has read a stamp waits for the lease's length on its own monotonic clock,
// and then asks the server to end the lease if it still has that stamp.
//
// This is safe because the owner counts its lease from when it sent its last
// successful renewal. That was before the stamp was written, and so before it was read.
package expiry

import (
	"math"
	"sync"
	"time"
)

// Checks is how many times, within one length of a lease, a client that waits
// behind it should read its stamp. The last renewal is seen at most one such
// interval late, which delays the takeover from a dead owner by as much.
const Checks = 8

// A Sighting says that a lease is over once Left has passed, unless its stamp changes.
type Sighting[ID comparable] struct {
	Lease ID
	Stamp int64
	Left  time.Duration // the lease's length, less any time that it is known to have had this stamp
}

// A Tracker times the leases that one client has seen. The zero value is ready,
// and safe for concurrent use. It keeps a lease until [Tracker.TakeDue] returns it.
type Tracker[ID comparable] struct {
	mu       sync.Mutex
	leases   map[ID]countdown
	earliest time.Time // no lease is due before this
}

type countdown struct {
	stamp int64
	due   time.Time
}

// Observe records sightings that the server has already sent. It returns the time
// until the first of them is due, which is very long if there is none.
func (t *Tracker[ID]) Observe(sightings ...Sighting[ID]) time.Duration {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.leases == nil {
		t.leases = make(map[ID]countdown)
	}
	now, soonest := time.Now(), time.Duration(math.MaxInt64)
	for _, s := range sightings {
		c, known := t.leases[s.Lease]
		if due := now.Add(s.Left); !known || c.stamp != s.Stamp || due.Before(c.due) {
			c = countdown{s.Stamp, due}
			t.leases[s.Lease] = c
		}
		if c.due.Before(t.earliest) {
			t.earliest = c.due
		}
		soonest = min(soonest, c.due.Sub(now))
	}
	return soonest
}

// TakeDue returns, and forgets, the leases whose time is up. The caller ends each
// on condition that it still has its stamp. If that fails, it can give them back to Observe.
func (t *Tracker[ID]) TakeDue() (due []Sighting[ID]) {
	t.mu.Lock()
	defer t.mu.Unlock()
	now := time.Now()
	if now.Before(t.earliest) {
		return nil
	}
	t.earliest = now.Add(time.Hour)
	for id, c := range t.leases {
		if !c.due.After(now) {
			due = append(due, Sighting[ID]{Lease: id, Stamp: c.stamp})
			delete(t.leases, id)
		} else if c.due.Before(t.earliest) {
			t.earliest = c.due
		}
	}
	return due
}

// All returns every lease with the time that it has left. A client that is closing
// stores these on the server for the next one to go on from. Otherwise a dead
// lease would never end where no client lives for as long as a lease.
func (t *Tracker[ID]) All() (all []Sighting[ID]) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for id, c := range t.leases {
		all = append(all, Sighting[ID]{id, c.stamp, max(time.Until(c.due), 0)})
	}
	return all
}
