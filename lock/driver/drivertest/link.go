package drivertest

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/ticketlock/ticketlock/lock/driver"
)

var errLinkDown = errors.New("the link is down")

// Linked puts a faulty link in front of a backend that has no network of its
// own. It carries the calls that leases and queues need.
func Linked(backend driver.Backend) (driver.Backend, Link) {
	l := &link{Backend: backend, healed: make(chan struct{})}
	return l, l
}

type fault uint8

const (
	healthy fault = iota
	blackHole
	dropReplies
	refuse
)

type link struct {
	driver.Backend
	mu     sync.Mutex
	fault  fault
	healed chan struct{}
}

func (k *link) BlackHole()   { k.set(blackHole) }
func (k *link) DropReplies() { k.set(dropReplies) }
func (k *link) Refuse()      { k.set(refuse) }

func (k *link) Heal() error {
	k.set(healthy)
	return nil
}

func (k *link) set(f fault) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.fault = f; f == healthy {
		close(k.healed)
		k.healed = make(chan struct{})
	}
}

func (k *link) carry(ctx context.Context, call func() error) error {
	k.mu.Lock()
	fault, healed := k.fault, k.healed
	k.mu.Unlock()
	switch fault {
	case healthy:
		return call()
	case refuse:
		return errLinkDown
	case dropReplies:
		_ = call() // this is the reply that is dropped
	case blackHole:
	}
	select {
	case <-healed:
	case <-ctx.Done():
	}
	return errLinkDown
}

func (k *link) Open(ctx context.Context, ttl time.Duration, owner driver.Owner) (driver.Lease, error) {
	l := linkedLease{link: k}
	err := k.carry(ctx, func() (err error) {
		l.Lease, err = k.Backend.Open(ctx, ttl, owner)
		return err
	})
	return l, err
}

type linkedLease struct {
	driver.Lease
	link *link
}

func (l linkedLease) Renew(ctx context.Context) (since time.Time, err error) {
	err = l.link.carry(ctx, func() (err error) {
		since, err = l.Lease.Renew(ctx)
		return err
	})
	return since, err
}

func (l linkedLease) Close(ctx context.Context) error {
	return l.link.carry(ctx, func() error { return l.Lease.Close(ctx) })
}

func (l linkedLease) Commit(ctx context.Context, changes []driver.Change) (outcomes []driver.Outcome) {
	err := l.link.carry(ctx, func() error {
		outcomes = l.Lease.Commit(ctx, changes)
		return nil
	})
	if err != nil {
		return failAll(changes, err)
	}
	return outcomes
}

func (l linkedLease) Ahead(ctx context.Context, name, id string) (ahead []driver.Claim, err error) {
	err = l.link.carry(ctx, func() (err error) {
		ahead, err = l.Lease.Ahead(ctx, name, id)
		return err
	})
	return ahead, err
}
