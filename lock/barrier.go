package lock

import (
	"context"
	"crypto/rand"
	"slices"
	"sync"
	"time"

	"github.com/ticketlock/ticketlock/lock/driver"
)

const (
	maxBarrier = 1000
	// withdrawWithin is how long a member that gives up stays to see its claim go.
	withdrawWithin = 250 * time.Millisecond
)

// Barrier holds callers back until a given number of them wait, and then lets
// that many through. It can be used again and again, and keeps a small record
// on the backend until Delete.
//
// Members are claims, so one that gives up or dies stops counting. The value
// holds the serial of the last member let through.
type Barrier struct {
	value value
	size  int64
}

// Barrier returns the barrier of this name, for 1 to 1,000 members. A member
// gets [ErrCapacity] while others wait with another size.
func (c *Client) Barrier(name string, size int64) *Barrier {
	return &Barrier{value{c, name, "barrier"}, size}
}

// Wait blocks until enough members wait at the same time. It fails when ctx ends,
// or with [ErrLost] when the lease does or the backend fails while the member
// joins; the others then go on waiting. Other clients still count a member that
// failed until the backend has removed its claim, but only once if it waits again.
func (b *Barrier) Wait(ctx context.Context) error {
	c, name := b.value.client, b.value.name
	seat := c.seats.take(name)
	defer c.seats.free(name, seat)
	member := request{
		client:  c,
		name:    name,
		shape:   driver.Shape{Kind: driver.Member, Capacity: b.size},
		note:    owner{Label: c.label, Seat: seat}.note(),
		private: true,
		invalid: checkRange("size", b.size, maxBarrier),
	}
	h, err := member.acquire(ctx, ctx, false)
	if err != nil {
		return err
	}
	err = b.value.until(h.Context(), func(s state) (bool, error) {
		if s.Count >= h.claim.serial {
			// A member whose lease ran out was not counted, even if later ones have passed.
			return true, context.Cause(h.claim.lease.ctx)
		}
		if int64(h.claim.ahead)+1 < b.size { // too near the front ever to complete a round
			return false, nil
		}
		return false, b.trip(h.Context(), s.Count)
	})
	brief, cancel := context.WithTimeout(context.WithoutCancel(ctx), withdrawWithin)
	defer cancel()
	_ = unlock(brief, h) // the client withdraws the claim in any case
	return failed("wait at", name, err)
}

// trip lets the round after the member with serial passed through, if it is complete.
func (b *Barrier) trip(ctx context.Context, passed int64) error {
	c, name := b.value.client, b.value.name
	queue, err := c.queue(ctx, name) // far cheaper than the records, and mostly enough
	if int64(len(queue)) < b.size {
		return err
	}
	records, err := c.records(ctx, name)
	members := b.waiting(records, passed)
	if int64(len(members)) < b.size {
		return err
	}
	return b.value.update(ctx, func(s *state) (bool, error) {
		unchanged := s.Count == passed
		s.Count = members[b.size-1]
		return unchanged, nil
	})
}

// waiting returns, in order, the serials of the members that have not passed. It
// leaves out the claims that seem dead: one whose lease looks expired, one whose
// seat a later claim has, and one whose seat is ours and empty.
func (b *Barrier) waiting(records []driver.Record, passed int64) (serials []int64) {
	counted := make(map[seat]bool)
	for _, r := range slices.Backward(records) {
		if r.Kind != driver.Member || r.Serial <= passed || r.Unconfirmed {
			continue
		}
		at := ownerOf(r).Seat // a member from an older release has none
		if at == (seat{}) || !counted[at] && !b.value.client.seats.isEmpty(b.value.name, at) {
			counted[at] = true
			serials = append(serials, r.Serial)
		}
	}
	slices.Reverse(serials)
	return serials
}

// Delete removes the record of a barrier that nobody uses any more.
func (b *Barrier) Delete(ctx context.Context) error { return b.value.remove(ctx) }

// seat tells the members of a barrier apart. A Wait that fails in an outage can
// leave its claim behind, and the next Wait must not count beside it. So each
// Wait takes its client's lowest empty seat, and each seat counts once.
type seat struct {
	Client string `json:"client"`
	Number int    `json:"number"`
}

// seats is which of a client's seats are taken, at each barrier.
type seats struct {
	client string // random
	mu     sync.Mutex
	taken  map[seatKey]bool
}

type seatKey struct {
	barrier string
	number  int
}

func newSeats() *seats { return &seats{client: rand.Text(), taken: make(map[seatKey]bool)} }

func (s *seats) take(barrier string) seat {
	s.mu.Lock()
	defer s.mu.Unlock()
	key := seatKey{barrier: barrier}
	for s.taken[key] {
		key.number++
	}
	s.taken[key] = true
	return seat{s.client, key.number}
}

func (s *seats) free(barrier string, at seat) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.taken, seatKey{barrier, at.Number})
}

// isEmpty reports whether the seat is this client's, and no Wait has it.
func (s *seats) isEmpty(barrier string, at seat) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return at.Client == s.client && !s.taken[seatKey{barrier, at.Number}]
}
