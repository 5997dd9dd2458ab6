package lock

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ticketlock/ticketlock/lock/driver"
	"github.com/ticketlock/ticketlock/lock/memory"
)

// dice is a seeded source that goroutines can share.
type dice struct {
	mu     sync.Mutex
	source *rand.Rand
}

func (d *dice) roll(n int) int {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.source.IntN(n)
}

// upTo favours short times, so that handoffs happen as well as expiries.
func (d *dice) upTo(most time.Duration) time.Duration {
	return time.Duration(d.roll(int(most))) >> d.roll(12)
}

var errDropped = errors.New("dropped")

// flakyBackend delays calls, loses requests and replies, and lets writes land late.
type flakyBackend struct {
	driver.Backend
	*dice
	calm time.Time // no faults after this
}

type flakyLease struct {
	driver.Lease
	backend *flakyBackend
}

func (b *flakyBackend) oneIn(n int) bool { return time.Now().Before(b.calm) && b.roll(n) == 0 }

func (b *flakyBackend) Open(ctx context.Context, ttl time.Duration, owner driver.Owner) (driver.Lease, error) {
	l, err := b.Backend.Open(ctx, ttl, owner)
	return flakyLease{l, b}, err
}

func (l flakyLease) Commit(ctx context.Context, changes []driver.Change) []driver.Outcome {
	b, dropped := l.backend, make([]driver.Outcome, len(changes))
	for i := range dropped {
		dropped[i].Err = errDropped
	}
	time.Sleep(b.upTo(5 * time.Millisecond))
	if b.oneIn(20) {
		if late := append([]driver.Change(nil), changes...); b.oneIn(2) {
			time.AfterFunc(b.upTo(time.Second), func() { l.Lease.Commit(ctx, late) })
		}
		return dropped
	}
	outcomes := l.Lease.Commit(ctx, changes)
	time.Sleep(b.upTo(5 * time.Millisecond))
	if b.oneIn(20) {
		return dropped
	}
	return outcomes
}

func (l flakyLease) Ahead(ctx context.Context, name, id string) ([]driver.Claim, error) {
	if l.backend.oneIn(20) {
		return nil, errDropped
	}
	defer time.Sleep(l.backend.upTo(5 * time.Millisecond))
	return l.Lease.Ahead(ctx, name, id)
}

func (l flakyLease) Renew(ctx context.Context) (time.Time, error) {
	if l.backend.oneIn(2) {
		<-ctx.Done()
		return time.Time{}, ctx.Err()
	}
	return l.Lease.Renew(ctx)
}

func (l flakyLease) Close(ctx context.Context) error {
	if l.backend.oneIn(2) {
		return errDropped
	}
	return l.Lease.Close(ctx)
}

// referee checks each grant of one name against the holds that are still live.
type referee struct {
	mu        sync.Mutex
	live      map[*Hold]driver.Shape
	exclusive int64 // the token of the last exclusive hold
}

func (r *referee) granted(t *testing.T, h *Hold, shape driver.Shape) {
	r.mu.Lock()
	defer r.mu.Unlock()
	used := shape.Weight
	for other, theirs := range r.live {
		if other.Context().Err() != nil {
			delete(r.live, other)
		} else if used += theirs.Weight; theirs.Capacity != shape.Capacity {
			used += shape.Capacity
		}
	}
	if h.Context().Err() != nil {
		return
	}
	if used > shape.Capacity || h.Token() <= r.exclusive {
		t.Errorf("%v was granted with token %d after %d, beside %v", shape, h.Token(), r.exclusive, r.live)
	}
	if r.live[h] = shape; shape.Weight == shape.Capacity {
		r.exclusive = h.Token()
	}
}

func (r *referee) downgrading(h *Hold) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.live[h] = driver.Reader.Shape()
}

func holdOnce(t *testing.T, c *Client, d *dice, r *referee) {
	shapes := []driver.Shape{
		driver.Mutex.Shape(), driver.Reader.Shape(), driver.Writer.Shape(),
		{Kind: driver.Slots, Weight: 1, Capacity: 3}, {Kind: driver.Slots, Weight: 2, Capacity: 3},
	}
	want := request{client: c, name: "m", shape: shapes[d.roll(len(shapes))]}
	ctx, cancel := context.WithTimeout(t.Context(), d.upTo(4*time.Second))
	defer cancel()
	h, err := want.acquire(ctx, t.Context(), d.roll(5) == 0)
	if err != nil {
		time.Sleep(d.upTo(100 * time.Millisecond))
		return
	}
	r.granted(t, h, want.shape)
	if want.shape.Kind == driver.Writer && d.roll(2) == 0 {
		r.downgrading(h)
		_ = h.Downgrade(ctx)
	}
	time.Sleep(d.upTo(100 * time.Millisecond))
	_ = h.Unlock()
}

func TestRandomFaults(t *testing.T) {
	for seed := range uint64(4) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) { randomFaults(t, &dice{source: rand.New(rand.NewPCG(seed, 0))}) })
		})
	}
}

func randomFaults(t *testing.T, d *dice) {
	server, r := memory.New(), &referee{live: make(map[*Hold]driver.Shape)}
	b := &flakyBackend{server, d, time.Now().Add(10 * time.Second)}
	ttl := WithTTL(time.Second)
	clients := []*Client{open(t, b, ttl), open(t, b, ttl), open(t, b, ttl, WithStrictOrder())}
	crowd(18, func(i int) {
		for time.Now().Before(b.calm) {
			if holdOnce(t, clients[i%len(clients)], d, r); d.roll(200) == 0 {
				server.Lose("m")
			}
		}
	})
	time.Sleep(3 * time.Second)
	for _, c := range clients {
		c.mu.Lock()
		if len(c.lines)+len(c.lease.claims)+c.lease.holds > 0 {
			t.Errorf("left over: lines %v, claims %v, %d holds", c.lines, c.lease.claims, c.lease.holds)
		}
		c.mu.Unlock()
		wantError(t, must(c.Mutex("m").TryLock(t.Context())).Unlock(), nil)
	}
}
