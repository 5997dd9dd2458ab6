package zookeeper

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"sync"
	"time"

	"github.com/ticketlock/ticketlock/internal/sleep"
	"github.com/ticketlock/ticketlock/lock/driver"
)

const (
	// roundPause separates two rounds of attempts on all servers.
	roundPause = 50 * time.Millisecond
	// firstConnectWithin is generous, since no hold is at stake yet.
	firstConnectWithin = 3 * time.Second
)

// session makes the connections of a zk.Conn, as its host provider and dialer.
// It ties the Conn to one ZooKeeper session: left alone, the Conn would open
// another after an expiry, and send queued requests on it.
type session struct {
	config  *Config
	watched func() bool // whether the Conn will set watches again after connecting
	expired func()

	ctx context.Context // ends when no more connections are to be made
	end context.CancelCauseFunc

	opened chan struct{} // closed after the first handshake, which sets ttl
	ttl    time.Duration

	// Only the Conn's own goroutine uses these.
	servers     []string
	next        int
	failures    int // attempts since the last handshake
	unreachable int // attempts in a row that found nobody listening

	mu      sync.Mutex
	current *wire
	failure error
}

// Init implements zk.HostProvider. Unlike the stock provider, it looks up no names.
func (s *session) Init(servers []string) error {
	s.servers = servers
	return nil
}

// Len implements zk.HostProvider.
func (s *session) Len() int { return len(s.servers) }

// Connected implements zk.HostProvider.
func (s *session) Connected() { s.failures = 0 }

// Next implements zk.HostProvider. Its second result makes the Conn fail what is
// queued and sleep for a second, which is of use only when the session is over.
func (s *session) Next() (server string, retryStart bool) {
	s.next = (s.next + 1) % len(s.servers)
	return s.servers[s.next], s.ctx.Err() != nil
}

func (s *session) isOpen() bool {
	select {
	case <-s.opened:
		return true
	default:
		return false
	}
}

func (s *session) dial(network, server string, _ time.Duration) (net.Conn, error) {
	if s.failures > 0 && s.failures%len(s.servers) == 0 {
		sleep.For(s.ctx, roundPause)
	}
	s.failures++
	within := firstConnectWithin
	if s.isOpen() {
		within = s.ttl / 5
	}
	ctx, cancel := context.WithTimeout(s.ctx, within)
	defer cancel()

	conn, err := s.connect(ctx, network, server)
	if err != nil {
		s.fail(err)
		if s.unreachable++; s.unreachable >= len(s.servers) && !s.isOpen() {
			s.end(err)
		}
		return nil, err
	}
	s.unreachable = 0
	return s.adopt(newWire(s, conn, within))
}

func (s *session) connect(ctx context.Context, network, server string) (net.Conn, error) {
	conn, err := s.config.Dial(ctx, network, server)
	if err != nil || s.config.TLS == nil {
		return conn, err
	}
	config := s.config.TLS.Clone()
	if config.ServerName == "" {
		config.ServerName, _, _ = net.SplitHostPort(server) // New has checked the address
	}
	secure := tls.Client(conn, config)
	if err := secure.HandshakeContext(ctx); err != nil {
		_ = conn.Close()
		return nil, fmt.Errorf("TLS handshake with %s: %w", server, err)
	}
	return secure, nil
}

func (s *session) adopt(w *wire) (net.Conn, error) {
	s.mu.Lock()
	s.current = w
	s.mu.Unlock()
	if s.ctx.Err() != nil { // close may have missed it
		_ = w.Close()
		return nil, context.Cause(s.ctx)
	}
	return w, nil
}

// greeted takes the server's answer to a handshake.
func (s *session) greeted(id int64, ttl time.Duration) error {
	switch {
	case id == 0 && s.isOpen():
		s.end(driver.ErrExpired)
		s.expired()
		return driver.ErrExpired
	case id == 0 || ttl <= 0:
		return errors.New("the server gave no session")
	case !s.isOpen():
		s.ttl = ttl
		close(s.opened)
	case ttl < s.ttl:
		// The lease was timed for longer than this server will keep it.
		s.end(fmt.Errorf("%w: a server shortened it from %v to %v", driver.ErrExpired, s.ttl, ttl))
		s.expired()
		return driver.ErrExpired
	}
	s.fail(nil)
	return nil
}

func (s *session) fail(err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.failure = err
}

// explain adds to a timeout the reason why there is no connection, if there is none.
func (s *session) explain(err error) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.failure == nil {
		return err
	}
	return fmt.Errorf("%w (%s)", err, s.failure.Error())
}

func (s *session) wire() *wire {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.current
}

func (s *session) close() {
	s.end(driver.ErrExpired)
	s.wire().hangUp()
}
