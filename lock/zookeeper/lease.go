package zookeeper

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"log"
	"sync"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/ticketlock/ticketlock/lock/driver"
)

// lease is one ZooKeeper session.
type lease struct {
	*Backend
	session *session
	conn    *zk.Conn
	events  <-chan zk.Event // closed when the Conn has stopped
	// node is an ephemeral node of our own. Renewals check it, and a write to it tells a multi's zxid.
	node    string
	workers sync.WaitGroup

	mu      sync.Mutex
	closed  bool
	probes  probes
	claims  map[string]*claim
	doubts  map[string]doubt
	parents map[string]*parent
	watches watches
}

func newLease(b *Backend) *lease {
	return &lease{
		Backend: b,
		node:    b.config.Root + "/" + ownPrefix + "-lease-" + rand.Text(),
		claims:  make(map[string]*claim),
		doubts:  make(map[string]doubt),
		parents: make(map[string]*parent),
		watches: watches{shared: make(map[watchKey]*watch), known: make(map[watchKey]bool)},
	}
}

func (l *lease) open(ctx context.Context, ttl time.Duration, owner driver.Owner) (err error) {
	start := time.Now()
	s := &session{config: &l.config, watched: l.anyWatches, expired: owner.Expired, opened: make(chan struct{})}
	s.ctx, s.end = context.WithCancelCause(context.Background())
	l.session = s
	l.conn, l.events, err = zk.Connect(l.config.Servers, ttl,
		zk.WithHostProvider(s), zk.WithDialer(s.dial), zk.WithEventCallback(l.notify),
		zk.WithLogger(log.New(io.Discard, "", 0)), zk.WithLogInfo(false))
	if err != nil {
		return err
	}

	select {
	case <-s.opened:
		err = l.moveIn(ctx)
	case <-s.ctx.Done():
		err = context.Cause(s.ctx)
	case <-ctx.Done():
		err = s.explain(ctx.Err())
	}
	if err != nil {
		l.disconnect(ctx)
		return err
	}
	l.probes = probes{proven: start, sent: start, answered: time.Now()}
	l.spawn(l.sweepRegularly)
	return nil
}

// moveIn sees the introduction through a broken connection, which the session survives.
func (l *lease) moveIn(ctx context.Context) error {
	for {
		err := l.do(ctx, l.introduce)
		if err == nil || ctx.Err() != nil || is(err, driver.ErrRefused, driver.ErrExpired) {
			return err
		}
		time.Sleep(roundPause)
	}
}

func (l *lease) introduce() error {
	if l.config.User != "" {
		if err := l.conn.AddAuth("digest", []byte(l.config.User+":"+l.config.Password)); err != nil {
			return fmt.Errorf("authenticate: %w", err)
		}
	}
	if err := unless(l.create(l.node, nil, zk.FlagEphemeral), zk.ErrNodeExists); err != nil {
		return fmt.Errorf("create a node under %s/: %w", l.config.Root, err)
	}
	return nil
}

func (l *lease) TTL() time.Duration { return l.session.ttl }

// probes turns committed writes into proof of how long the session will last.
//
// A ping proves nothing: a follower that is cut off answers it while the leader
// expires us. A committed write proves contact, but the leader does not count it
// as a sign of life; it counts the follower's reports, which come every half
// tick, at most a quarter of the timeout. So a probe vouches for the one before
// it, if that had been answered for longer than this.
type probes struct{ proven, sent, answered time.Time }

func (p *probes) committed(sent time.Time, ttl time.Duration) time.Time {
	if sent.Sub(p.answered) > ttl/4 {
		*p = probes{proven: p.sent, sent: sent, answered: time.Now()}
	}
	return p.proven
}

func (l *lease) Renew(ctx context.Context) (time.Time, error) {
	sent, wire := time.Now(), l.session.wire()
	err := l.do(ctx, func() error {
		_, err := l.conn.Multi(&zk.CheckVersionRequest{Path: l.node, Version: -1})
		return err
	})
	switch {
	case errors.Is(err, zk.ErrNoNode):
		return time.Time{}, errNodeDeleted
	case errors.Is(err, context.DeadlineExceeded):
		wire.hangUp() // there is still time to try another server
		fallthrough
	case err != nil:
		return time.Time{}, err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.probes.committed(sent, l.TTL()), nil
}

var errNodeDeleted = fmt.Errorf("%w: its node was deleted", driver.ErrExpired)

func (l *lease) Close(ctx context.Context) error {
	err := l.do(ctx, l.tidy)
	l.disconnect(ctx)
	if errors.Is(err, driver.ErrExpired) {
		return nil
	}
	return err
}

// disconnect ends the session if the server answers while ctx lasts, and stops every goroutine.
func (l *lease) disconnect(ctx context.Context) {
	l.mu.Lock()
	l.closed = true
	l.mu.Unlock()
	if !l.session.isOpen() {
		l.session.close()
	}
	stop := context.AfterFunc(ctx, l.session.close)
	defer stop()
	l.conn.Close()
	l.session.close()
	for range l.events { // the callback has seen them all
		continue
	}
	l.fireAll()
	l.workers.Wait()
}

// spawn runs work on a goroutine that Close waits for, unless it is too late for that.
func (l *lease) spawn(work func()) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.closed {
		l.workers.Go(work)
	}
	return !l.closed
}
