package zkwire

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"math"
	"net"
	"syscall"
	"time"

	"github.com/ticketlock/ticketlock/internal/sleep"
)

const (
	// roundPause separates two rounds of attempts on all servers.
	roundPause = 50 * time.Millisecond
	// firstConnectWithin bounds an attempt while no session is at stake.
	firstConnectWithin = 3 * time.Second
	// maxGreeting bounds the answer to a handshake, which has 37 bytes.
	maxGreeting = 256
)

var errHungUp = errors.New("it hung up: it has no quorum, too many connections from this address, older data than this client has seen, or needs TLS")

// connect tries the servers in turn until one takes the session. After the
// opening, it fails only when ctx or the session has ended.
func (s *Session) connect(ctx context.Context, opening bool) (*conn, error) {
	servers := s.config.Servers
	for attempts, unreachable := 1, 0; ; attempts++ {
		within := firstConnectWithin
		if !opening {
			within = s.timeout / 5
		}
		c, reached, err := s.attempt(ctx, servers[s.next], within)
		s.next = (s.next + 1) % len(servers)
		if unreachable++; reached {
			unreachable = 0
		}
		switch {
		case err == nil, errors.Is(err, ErrSessionExpired):
			return c, err
		case ctx.Err() != nil:
			return nil, s.explain(ctx.Err())
		case opening && (Permanent(err) || unreachable == len(servers)):
			return nil, err
		}
		s.setConnection(nil, err)
		if attempts%len(servers) == 0 && !sleep.For(ctx, roundPause) {
			return nil, s.explain(ctx.Err())
		}
	}
}

// attempt connects to one server, and reports whether it got as far as the handshake.
func (s *Session) attempt(ctx context.Context, server string, within time.Duration) (c *conn, reached bool, err error) {
	ctx, cancel := context.WithTimeout(ctx, within)
	defer cancel()
	host, _, _ := net.SplitHostPort(server) // the dialer reports a bad address
	socket, err := s.dial(ctx, server, host)
	if err != nil {
		return nil, false, err
	}
	c = newConn(socket)
	stop := context.AfterFunc(ctx, c.hangUp)
	if err = s.greet(c); err == nil {
		err = s.authenticate(ctx, c, host)
	}
	switch {
	case !stop() && (err == nil || errors.Is(err, net.ErrClosed)):
		err = errors.New("it did not answer in time")
	case errors.Is(err, io.EOF), errors.Is(err, syscall.ECONNRESET):
		err = errHungUp
	case err == nil:
		return c, true, nil
	}
	c.hangUp()
	return nil, true, fmt.Errorf("handshake with %s: %w", server, err)
}

func (s *Session) dial(ctx context.Context, server, host string) (net.Conn, error) {
	socket, err := s.config.Dial(ctx, "tcp", server)
	if err != nil || s.config.TLS == nil {
		return socket, err
	}
	config := s.config.TLS.Clone()
	if config.ServerName == "" {
		config.ServerName = host
	}
	secure := tls.Client(socket, config)
	if err := secure.HandshakeContext(ctx); err != nil {
		_ = socket.Close()
		return nil, fmt.Errorf("TLS handshake with %s: %w", server, err)
	}
	return secure, nil
}

// greet asks for a new session the first time, and for the same one ever after.
func (s *Session) greet(c *conn) error {
	var e encoder
	e.frame(func() {
		e.int32(0) // the version of the protocol
		e.int64(s.zxid)
		e.int32(int32(min(s.config.Timeout.Milliseconds(), math.MaxInt32)))
		e.int64(s.id)
		e.bytes(s.password)
		e.bool(false) // a read-only server will not do
	})
	d, err := c.exchange(e, maxGreeting)
	if err != nil {
		return err
	}
	_, timeout, id, password := d.int32(), time.Duration(d.int32())*time.Millisecond, d.int64(), d.bytes()
	switch {
	case d.err != nil:
		return d.err
	case s.id == 0 && (id == 0 || timeout <= 0):
		return errors.New("it gave no session")
	case s.id == 0:
		s.id, s.password, s.timeout = id, password, timeout
		s.config.Timeout = timeout
	case id != s.id || timeout <= 0:
		return ErrSessionExpired
	case timeout < s.timeout: // the caller has counted on the longer one
		return fmt.Errorf("%w: its timeout was cut from %v to %v", ErrSessionExpired, s.timeout, timeout)
	}
	return nil
}

func (s *Session) authenticate(ctx context.Context, c *conn, host string) error {
	if s.config.SASL != nil {
		err := s.config.SASL.Authenticate(ctx, host, func(token []byte) ([]byte, error) {
			return c.call(0, Op{code: opSASL, data: token})
		})
		if err != nil {
			return fmt.Errorf("SASL: %w", err)
		}
	}
	if s.config.Digest == "" {
		return nil
	}
	_, err := c.call(authXid, Op{code: opAuth, data: []byte(s.config.Digest)})
	return err
}

// call makes a request before the connection has a reader and a writer.
func (c *conn) call(xid int32, op Op) ([]byte, error) {
	var e encoder
	if !e.request(xid, &op) {
		return nil, ErrTooLarge
	}
	d, err := c.exchange(e, MaxRequest)
	if err != nil {
		return nil, err
	}
	var r Result
	h := d.header()
	if d.reply(h, &op, &r); d.err != nil || h.xid != xid {
		return nil, errMalformed
	}
	return r.Data, r.Err
}

func (c *conn) exchange(request encoder, limit int) (decoder, error) {
	if _, err := c.socket.Write(request.out); err != nil {
		return decoder{}, err
	}
	return readFrame(c.in, limit)
}
