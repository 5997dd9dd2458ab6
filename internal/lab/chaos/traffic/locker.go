// Package traffic is the work that goes on while faults are injected: lockers,
// each a process of its own, and buyers. Both write down what they see.
package traffic

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	mathrand "math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/ticketlock/ticketlock/internal/lab/chaos/history"
	"github.com/ticketlock/ticketlock/internal/sleep"
	"github.com/ticketlock/ticketlock/lock"
	"github.com/ticketlock/ticketlock/lock/fence"
)

const (
	slots     = 3    // of the semaphore
	readers   = 1000 // more than there ever are
	briefHold = 60 * time.Millisecond
	longPause = 700 * time.Millisecond
)

// A locker keeps one client busy.
//
// All lockers take turns at a mutex, a read/write lock and a semaphore. Each
// also has a home lock, which it holds nearly all the time while the others
// queue for it: so whenever a fault strikes, it strikes a holder whose
// successor is waiting.
type locker struct {
	LockerConfig
	client  *lock.Client
	guard   *fence.Redis
	journal *history.Journal
	life    string // tells this process from earlier ones of its name
	ids     atomic.Int64
	workers sync.WaitGroup

	mu      sync.Mutex
	granted map[string]history.Time // the latest grant of each shared lock
}

// A request is one way to ask for a lock.
type request struct {
	weight, capacity int64
	wait, try        func(context.Context) (*lock.Hold, error)
}

func (l *locker) start(ctx context.Context) {
	l.life, l.granted = rand.Text()[:6], map[string]history.Time{"mutex": 0, "rw": 0, "semaphore": 0}
	stream := uint64(0)
	loop := func(step func(*mathrand.Rand)) {
		stream++
		random := mathrand.New(mathrand.NewPCG(l.Seed, stream))
		l.workers.Go(func() {
			for ctx.Err() == nil {
				step(random)
			}
		})
	}
	for _, pick := range []func(*mathrand.Rand) request{l.mutex, l.readOrWrite, l.semaphore} {
		for range 2 { // so that they hand the lock to each other
			loop(func(random *mathrand.Rand) { l.takeTurn(ctx, random, pick(random)) })
		}
	}
	loop(func(random *mathrand.Rand) { l.count(ctx, l.Name, Between(random, l.client.TTL(), 3*l.client.TTL())) })
	for _, owner := range l.Homes {
		loop(func(random *mathrand.Rand) {
			sleep.For(ctx, Between(random, 0, longPause))
			l.count(ctx, owner, Between(random, 0, briefHold))
		})
	}
}

func (l *locker) mutex(*mathrand.Rand) request {
	m := l.client.Mutex("mutex")
	return request{1, 1, m.Lock, m.TryLock}
}

func (l *locker) readOrWrite(random *mathrand.Rand) request {
	m := l.client.RWMutex("rw")
	if random.IntN(3) == 0 {
		return request{readers, readers, m.Lock, m.TryLock}
	}
	return request{1, readers, m.RLock, m.TryRLock}
}

func (l *locker) semaphore(random *mathrand.Rand) request {
	s, weight := l.client.Semaphore("semaphore", slots), 1+random.Int64N(slots)
	return request{
		weight, slots,
		func(ctx context.Context) (*lock.Hold, error) { return s.Acquire(ctx, weight) },
		func(ctx context.Context) (*lock.Hold, error) { return s.TryAcquire(ctx, weight) },
	}
}

// takeTurn holds a shared lock briefly. At times it first asks in a way that
// may leave a claim to withdraw.
func (l *locker) takeTurn(ctx context.Context, random *mathrand.Rand, r request) {
	sleep.For(ctx, Between(random, 0, longPause))
	var o *observer
	switch random.IntN(6) {
	case 0:
		o = l.acquire(ctx, r, r.try)
	case 1:
		hurried, cancel := context.WithTimeout(ctx, Between(random, 0, 10*time.Millisecond))
		o = l.acquire(hurried, r, r.wait)
		cancel()
	}
	if o == nil {
		if o = l.acquire(ctx, r, r.wait); o == nil {
			return
		}
	}
	defer o.hold.Unlock() //nolint:errcheck // the observer has recorded a loss, and a release is retried
	l.mu.Lock()
	l.granted[o.record.Lock] = o.record.Granted
	l.mu.Unlock()
	o.watch(ctx, Between(random, 0, briefHold))
	if r.weight == readers && random.IntN(2) == 0 {
		l.downgrade(ctx, o).watch(ctx, Between(random, 0, briefHold))
	}
}

// acquire returns nil if the lock was not granted.
func (l *locker) acquire(ctx context.Context, r request, ask func(context.Context) (*lock.Hold, error)) *observer {
	hold, err := ask(ctx)
	if err != nil {
		return nil
	}
	return &observer{journal: l.journal, hold: hold, record: history.Hold{
		ID: l.newID(), Client: l.Name, Lock: hold.Name(), Weight: r.weight, Capacity: r.capacity,
		Token: hold.Token(), Granted: history.Now(),
	}}
}

// downgrade returns the observer of the read hold, which begins where the write
// hold was last seen, so that no writer may come between them.
func (l *locker) downgrade(ctx context.Context, writer *observer) *observer {
	reader := &observer{journal: l.journal, hold: writer.hold, record: writer.record}
	r := &reader.record
	r.ID, r.Weight, r.Token, r.Granted, r.Sure = l.newID(), 1, 0, max(r.Granted, r.Seen), 0
	_ = writer.hold.Downgrade(ctx) // it is a read hold whatever the answer
	return reader
}

// count reads the counter of a home lock, holds the lock for d, and writes the
// counter back plus one. It writes even after a loss, as a careless program
// would, and leaves the rest to the fence.
func (l *locker) count(ctx context.Context, owner string, d time.Duration) {
	o := l.acquire(ctx, request{weight: 1, capacity: 1}, l.client.Mutex("home/"+owner).Lock)
	if o == nil {
		sleep.For(ctx, briefHold)
		return
	}
	defer o.hold.Unlock() //nolint:errcheck // as in takeTurn
	read := l.access(history.Access{Counter: o.record.Lock, Token: o.record.Token})
	o.watch(ctx, d)
	if read.Returned != 0 && !read.Stale {
		l.access(history.Access{Counter: read.Counter, Token: read.Token, Write: true, Value: read.Value + 1})
	}
}

func (l *locker) access(a history.Access) history.Access {
	a.ID, a.Called = l.newID(), history.Now()
	l.journal.Record(history.Event{Access: &a})
	var err error
	if a.Write {
		err = l.guard.Do(context.Background(), a.Token, "SET", a.Counter, a.Value).Err()
	} else {
		a.Value, err = l.guard.Do(context.Background(), a.Token, "GET", a.Counter).Int64()
	}
	if a.Stale = errors.Is(err, fence.ErrStale); a.Stale || err == nil || errors.Is(err, redis.Nil) {
		a.Returned = history.Now()
		l.journal.Record(history.Event{Access: &a})
	}
	return a
}

func (l *locker) newID() string { return fmt.Sprintf("%s/%s/%d", l.Name, l.life, l.ids.Add(1)) }

// Between returns a random duration from low up to high.
func Between(random *mathrand.Rand, low, high time.Duration) time.Duration {
	return low + time.Duration(random.Int64N(int64(high-low)))
}
