package zkwire

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"slices"
	"sync"
	"time"
)

// window is how many requests of one [Session.Pipeline] are in flight at once,
// so that a long one holds up other callers only briefly.
const window = 256

// errClosed is why a session ended, if we ended it.
var errClosed = fmt.Errorf("%w: it was closed", ErrSessionExpired)

// Config says how to reach an ensemble. Servers, Timeout and Dial are required.
type Config struct {
	// Servers are host:port. They are tried in a random order.
	Servers []string
	// Timeout is the session timeout to ask for.
	Timeout time.Duration
	// Dial opens a TCP connection.
	Dial func(ctx context.Context, network, address string) (net.Conn, error)
	// TLS, if set, secures every connection.
	TLS *tls.Config
	// Digest, if set, is the user:password of the digest scheme.
	Digest string
	// SASL, if set, authenticates every connection.
	SASL Mechanism
}

// Mechanism is a way to authenticate by SASL. Package sasl has two.
type Mechanism interface {
	// Authenticate proves who we are to the server on host. Each call of exchange
	// sends it a token, and returns its answer. If another attempt would fail too,
	// the error must be [Permanent].
	Authenticate(ctx context.Context, host string, exchange func(token []byte) ([]byte, error)) error
}

// Session is one ZooKeeper session. It is safe for concurrent use.
type Session struct {
	config  Config
	ctx     context.Context // ends with the session
	end     context.CancelCauseFunc
	stopped chan struct{} // closed when its goroutines have returned
	timeout time.Duration // as granted; fixed once Open has returned

	// Only the goroutine that connects uses these.
	id       int64
	password []byte
	zxid     int64 // no server that is behind this will take the session
	next     int   // the server to try

	mu      sync.Mutex
	conn    *conn         // nil between connections
	changed chan struct{} // closed when conn is next set
	failure error         // why there is no connection
}

// Open starts a session. It gives up at once if no server can be reached, or if
// one turns our credentials down. While a server is there but takes no session,
// because it has no quorum or is full, Open tries for as long as ctx lasts.
func Open(ctx context.Context, config Config) (*Session, error) {
	config.Servers = slices.Clone(config.Servers)
	rand.Shuffle(len(config.Servers), func(i, j int) {
		config.Servers[i], config.Servers[j] = config.Servers[j], config.Servers[i]
	})
	s := &Session{config: config, stopped: make(chan struct{}), changed: make(chan struct{})}
	c, err := s.connect(ctx, true)
	if err != nil {
		return nil, err
	}
	s.ctx, s.end = context.WithCancelCause(context.Background())
	s.setConnection(c, nil)
	go s.run(c)
	return s, nil
}

// run serves one connection after another, until the session ends.
func (s *Session) run(c *conn) {
	defer close(s.stopped)
	for {
		stop := context.AfterFunc(s.ctx, c.hangUp)
		err := c.serve(s.timeout)
		if stop(); errors.Is(err, ErrSessionExpired) {
			s.end(err)
		}
		err = fmt.Errorf("%w: %s", ErrConnectionLoss, err.Error())
		s.setConnection(nil, err)
		if s.ctx.Err() != nil {
			c.abandon(s.Err())
			return
		}
		c.abandon(err)

		s.zxid = max(s.zxid, c.zxid)
		if c, err = s.connect(s.ctx, false); err != nil {
			s.end(err)
			return
		}
		s.setConnection(c, nil)
	}
}

func (s *Session) setConnection(c *conn, failure error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	close(s.changed)
	s.conn, s.failure, s.changed = c, failure, make(chan struct{})
}

func (s *Session) connection() (c *conn, changed <-chan struct{}) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.conn, s.changed
}

// explain adds to a context's error the reason why there is no connection, if there is none.
func (s *Session) explain(err error) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.failure == nil {
		return err
	}
	return fmt.Errorf("%w (%s)", err, s.failure.Error())
}

// Timeout is the session timeout that the server granted.
func (s *Session) Timeout() time.Duration { return s.timeout }

// Done is closed when the session is known to be over.
func (s *Session) Done() <-chan struct{} { return s.ctx.Done() }

// Err is nil until Done is closed, and then wraps [ErrSessionExpired].
func (s *Session) Err() error { return context.Cause(s.ctx) }

// Do sends a request, and blocks until it is answered, its connection breaks or ctx ends.
func (s *Session) Do(ctx context.Context, op Op) Result { return s.roundTrip(ctx, []Op{op})[0] }

// Pipeline is like a Do for each request in turn, without the wait between them.
// Each succeeds or fails by itself.
func (s *Session) Pipeline(ctx context.Context, ops ...Op) []Result {
	if 0 < len(ops) && len(ops) <= window {
		return s.roundTrip(ctx, ops)
	}
	results := make([]Result, 0, len(ops))
	for some := range slices.Chunk(ops, window) {
		results = append(results, s.roundTrip(ctx, some)...)
	}
	return results
}

func (s *Session) roundTrip(ctx context.Context, ops []Op) []Result {
	c, b, err := s.send(ctx, ops)
	if err == nil {
		select {
		case <-b.done:
			return b.results
		case <-ctx.Done():
			c.forsake(b)
			err = s.explain(ctx.Err())
		}
	}
	results := make([]Result, len(ops))
	for i := range ops {
		results[i] = failed(&ops[i], err)
	}
	return results
}

// send queues requests as soon as there is a connection.
func (s *Session) send(ctx context.Context, ops []Op) (*conn, *batch, error) {
	for s.ctx.Err() == nil {
		if ctx.Err() != nil {
			return nil, nil, s.explain(ctx.Err())
		}
		c, changed := s.connection()
		if c != nil {
			if b := c.send(ops); b != nil {
				return c, b, nil
			}
		}
		select {
		case <-changed:
		case <-ctx.Done():
		case <-s.ctx.Done():
		}
	}
	return nil, nil, s.Err()
}

// DoOrMove is Do for a request that must not go unanswered. If ctx's deadline
// passes first, the server is taken for dead and the session moves to the next.
func (s *Session) DoOrMove(ctx context.Context, op Op) Result {
	c, _ := s.connection()
	r := s.Do(ctx, op)
	if c != nil && errors.Is(r.Err, context.DeadlineExceeded) {
		c.hangUp()
	}
	return r
}

// Close ends the session, and with it its ephemeral nodes. If it fails, the
// server has not confirmed that, and may keep them until the session times out.
// Either way every request has returned and nothing is left running.
func (s *Session) Close(ctx context.Context) error {
	err := error(ErrConnectionLoss)
	for errors.Is(err, ErrConnectionLoss) { // it is safe to repeat
		err = s.Do(ctx, Op{code: opCloseSession}).Err
	}
	s.end(errClosed)
	<-s.stopped
	if errors.Is(err, ErrSessionExpired) {
		return nil
	}
	return err
}
