// Package memory is the backend for locks within one process, and for tests.
package memory

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/ticketlock/ticketlock/lock/driver"
)

// Backend keeps queues in memory. Clients that are given the same Backend share
// its locks, and closing one of them does not affect the others.
type Backend struct {
	mu     sync.Mutex
	serial int64
	queues map[string][]*claim
	values map[string]driver.Value
	sleep  map[topic]map[chan struct{}]struct{}
}

type claim struct {
	driver.Claim
	lease  *lease
	name   string
	serial int64
	note   []byte
	joined time.Time
	broken bool
}

// New returns an empty backend.
func New() *Backend {
	return &Backend{
		queues: make(map[string][]*claim),
		values: make(map[string]driver.Value),
		sleep:  make(map[topic]map[chan struct{}]struct{}),
	}
}

// Lose makes whoever holds name lose it, so that a test can see what a program
// does then. When it returns, their contexts have ended with cause lock.ErrLost.
// The lock is free once they unlock, or a lease later. Waiters go on waiting.
func (b *Backend) Lose(name string) {
	b.mu.Lock()
	queue := slices.Clone(b.queues[name])
	b.mu.Unlock()
	// Back to front, so that no waiter is admitted because one ahead of it was sent to the back.
	for _, c := range slices.Backward(queue) {
		c.lease.owner.Broken(c.Key)
	}
}

// Open implements [driver.Backend].
func (b *Backend) Open(_ context.Context, ttl time.Duration, owner driver.Owner) (driver.Lease, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	l := &lease{Backend: b, ttl: ttl, owner: owner, claims: make(map[string]*claim), ended: make(chan struct{})}
	l.expiry = time.AfterFunc(ttl, l.end)
	return l, nil
}

// Close implements [driver.Backend]. There is nothing to free.
func (b *Backend) Close() error { return nil }

// nextSerial follows the clock, so that tokens also rise across restarts of the process.
func (b *Backend) nextSerial() int64 {
	b.serial = max(b.serial+1, time.Now().UnixMicro())
	return b.serial
}

// topic is something that can be waited for: a claim, a value, or a name's next candidate.
type topic struct{ claim, value, election string }

func (b *Backend) wake(t topic) {
	for sleeper := range b.sleep[t] {
		select {
		case sleeper <- struct{}{}:
		default:
		}
	}
}

// await blocks until one of the topics is woken, unless ready says that there is no need.
func (l *lease) await(ctx context.Context, topics []topic, ready func() bool) error {
	l.mu.Lock()
	if ready() {
		l.mu.Unlock()
		return nil
	}
	woken := make(chan struct{}, 1)
	for _, t := range topics {
		if l.sleep[t] == nil {
			l.sleep[t] = make(map[chan struct{}]struct{})
		}
		l.sleep[t][woken] = struct{}{}
	}
	l.mu.Unlock()
	defer l.stopSleeping(topics, woken)

	select {
	case <-woken:
		return nil
	case <-l.ended:
		return driver.ErrExpired
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (b *Backend) stopSleeping(topics []topic, woken chan struct{}) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, t := range topics {
		if delete(b.sleep[t], woken); len(b.sleep[t]) == 0 {
			delete(b.sleep, t)
		}
	}
}
