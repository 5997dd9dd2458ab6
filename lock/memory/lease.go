package memory

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/ticketlock/ticketlock/lock/driver"
)

type lease struct {
	*Backend
	ttl    time.Duration
	owner  driver.Owner
	expiry *time.Timer
	ended  chan struct{}
	claims map[string]*claim // nil once the lease has ended
}

func (l *lease) TTL() time.Duration { return l.ttl }

func (l *lease) Renew(context.Context) (time.Time, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	now := time.Now()
	if !l.expiry.Stop() {
		return now, driver.ErrExpired
	}
	l.expiry.Reset(l.ttl)
	return now, nil
}

func (l *lease) Close(context.Context) error {
	l.end()
	return nil
}

func (l *lease) end() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.claims == nil {
		return
	}
	l.expiry.Stop()
	for _, c := range l.claims {
		l.leave(c)
	}
	l.claims = nil
	close(l.ended)
}

func (l *lease) Claims(context.Context) ([]driver.Stake, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.claims == nil {
		return nil, driver.ErrExpired
	}
	stakes := make([]driver.Stake, 0, len(l.claims))
	for id, c := range l.claims {
		stakes = append(stakes, driver.Stake{Name: c.name, ID: id, Broken: c.broken})
	}
	return stakes, nil
}

func (l *lease) Commit(_ context.Context, changes []driver.Change) []driver.Outcome {
	l.mu.Lock()
	defer l.mu.Unlock()
	outcomes := make([]driver.Outcome, len(changes))
	for i, change := range changes {
		switch c := l.claims[change.ID]; {
		case l.claims == nil:
			outcomes[i].Err = driver.ErrExpired
		case change.Op == driver.Join:
			outcomes[i] = l.join(change)
		case change.Op == driver.Lower && c == nil:
			outcomes[i].Err = driver.ErrGone
		case change.Op == driver.Lower:
			c.Shape = change.Shape
			l.wake(topic{claim: c.Key})
		case c != nil:
			l.leave(c)
		}
	}
	return outcomes
}

func (l *lease) join(change driver.Change) driver.Outcome {
	c := &claim{
		Claim: driver.Claim{Key: change.ID, Shape: change.Shape},
		lease: l, name: change.Name, serial: l.nextSerial(), note: change.Note, joined: time.Now(),
	}
	ahead := l.queues[c.name]
	l.claims[c.Key], l.queues[c.name] = c, append(ahead, c)
	if c.Kind == driver.Candidate {
		l.wake(topic{election: c.name})
	}
	return driver.Outcome{Serial: c.serial, Listed: true, Ahead: public(ahead)}
}

func (l *lease) leave(c *claim) {
	delete(l.claims, c.Key)
	l.queues[c.name] = slices.DeleteFunc(l.queues[c.name], func(other *claim) bool { return other == c })
	if len(l.queues[c.name]) == 0 {
		delete(l.queues, c.name)
	}
	l.wake(topic{claim: c.Key})
}

func public(queue []*claim) []driver.Claim {
	claims := make([]driver.Claim, len(queue))
	for i, c := range queue {
		claims[i] = c.Claim
	}
	return claims
}

func (l *lease) Ahead(_ context.Context, name, id string) ([]driver.Claim, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	queue := l.queues[name]
	if id == "" {
		return public(queue), nil
	}
	place := slices.Index(queue, l.claims[id])
	if place < 0 {
		return nil, driver.ErrGone
	}
	return public(queue[:place]), nil
}

func (l *lease) Await(ctx context.Context, name string, claims []driver.Claim) error {
	if len(claims) == 0 {
		return l.await(ctx, []topic{{election: name}}, func() bool {
			return slices.ContainsFunc(l.queues[name], func(c *claim) bool { return c.Kind == driver.Candidate })
		})
	}
	topics, missing := make([]topic, len(claims)), make(map[driver.Claim]bool, len(claims))
	for i, c := range claims {
		topics[i], missing[c] = topic{claim: c.Key}, true
	}
	return l.await(ctx, topics, func() bool {
		for _, c := range l.queues[name] {
			delete(missing, c.Claim)
		}
		return len(missing) > 0
	})
}

func (l *lease) Load(_ context.Context, name string) (driver.Value, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.values[name], nil
}

func (l *lease) Swap(_ context.Context, name string, version int64, data []byte) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	switch {
	case l.values[name].Version != version:
		return driver.ErrConflict
	case len(data) == 0:
		delete(l.values, name)
	default:
		l.values[name] = driver.Value{Data: slices.Clone(data), Version: l.nextSerial()}
	}
	l.wake(topic{value: name})
	return nil
}

func (l *lease) AwaitValue(ctx context.Context, name string, version int64) error {
	return l.await(ctx, []topic{{value: name}}, func() bool { return l.values[name].Version != version })
}

func (l *lease) Names(_ context.Context, prefix string) ([]string, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return withPrefix(l.queues, prefix), nil
}

func (l *lease) ValueNames(_ context.Context, prefix string) ([]string, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return withPrefix(l.values, prefix), nil
}

func withPrefix[V any](byName map[string]V, prefix string) (names []string) {
	for name := range byName {
		if strings.HasPrefix(name, prefix) {
			names = append(names, name)
		}
	}
	return names
}

func (l *lease) Inspect(_ context.Context, name string) ([]driver.Record, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	records := make([]driver.Record, len(l.queues[name]))
	for i, c := range l.queues[name] {
		records[i] = driver.Record{Claim: c.Claim, Serial: c.serial, Note: c.note, Age: time.Since(c.joined), Broken: c.broken}
	}
	return records, nil
}

func (l *lease) Break(_ context.Context, name, key string) error {
	var owner driver.Owner
	l.mu.Lock()
	for _, c := range l.queues[name] {
		if c.Key == key {
			c.broken, owner = true, c.lease.owner
		}
	}
	l.mu.Unlock()
	if owner != nil {
		owner.Broken(key)
	}
	return nil
}

func (l *lease) Diagnose(context.Context) ([]driver.Finding, error) {
	return []driver.Finding{{
		Problem: "the memory backend excludes only goroutines of this process",
		Remedy:  "use a zk://, etcd://, redis://, postgres:// or mysql:// URL to lock across processes",
	}}, nil
}
