package lock

import (
	"context"
	"slices"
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
// joins; the others then go on waiting. A member that fails still counts until
// the backend has removed its claim.
func (b *Barrier) Wait(ctx context.Context) error {
	member := request{
		client:  b.value.client,
		name:    b.value.name,
		shape:   driver.Shape{Kind: driver.Member, Capacity: b.size},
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
		return false, b.trip(h.Context(), s)
	})
	brief, cancel := context.WithTimeout(context.WithoutCancel(ctx), withdrawWithin)
	defer cancel()
	_ = unlock(brief, h) // the client withdraws the claim in any case
	return failed("wait at", b.value.name, err)
}

// trip lets the next round through if it is complete.
func (b *Barrier) trip(ctx context.Context, seen state) error {
	last, err := outlast(ctx, func(ctx context.Context) (int64, error) { return b.lastOfRound(ctx, seen.Count) })
	if last == 0 {
		return err
	}
	_, err = outlast(ctx, func(ctx context.Context) (struct{}, error) {
		return struct{}{}, b.value.update(ctx, func(s *state) (bool, error) {
			unchanged := s.Count == seen.Count
			s.Count = last
			return unchanged, nil
		})
	})
	return err
}

// lastOfRound returns the serial of the member that completes the round after passed, or 0.
func (b *Barrier) lastOfRound(ctx context.Context, passed int64) (int64, error) {
	c, name := b.value.client, b.value.name
	queue, err := c.queue(ctx, name) // far cheaper than the records, and mostly enough
	if int64(len(queue)) < b.size {
		return 0, err
	}
	records, err := c.records(ctx, name)
	records = slices.DeleteFunc(records, func(r driver.Record) bool { return r.Kind != driver.Member || r.Serial <= passed })
	if int64(len(records)) < b.size {
		return 0, err
	}
	return records[b.size-1].Serial, nil
}

// Delete removes the record of a barrier that nobody uses any more.
func (b *Barrier) Delete(ctx context.Context) error { return b.value.remove(ctx) }
