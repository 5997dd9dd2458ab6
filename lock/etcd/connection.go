package etcd

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strings"
	"sync/atomic"
	"time"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.etcd.io/etcd/client/v3/credentials"
	"go.uber.org/zap"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/connectivity"
	"google.golang.org/grpc/status"

	"github.com/ticketlock/ticketlock/lock/driver"
)

// silence is how long a member may leave a call unanswered before the next one is tried.
const silence = 2 * time.Second

// connection is etcd's client for one member. It is dropped at the first sign of
// trouble, which fails its calls and watches, and the next call goes to the next member.
type connection struct {
	*clientv3.Client
	member string

	// The client is not given the password, because it would log in again for every
	// renewal and watch, and each login costs the server a password hash.
	token     credentials.PerRPCCredentialsBundle
	loggingIn chan struct{} // holds a value while a call logs in
	loggedIn  atomic.Bool
}

// request is the work of one call on a connection.
type request func(ctx context.Context, c *connection) error

// call runs a request on the current member, and returns its error in the driver's terms.
func (b *Backend) call(ctx context.Context, do request) error {
	return b.callWithPatience(ctx, silence, do)
}

// callWithPatience is call that blames the member if ctx runs out after more than patience.
func (b *Backend) callWithPatience(ctx context.Context, patience time.Duration, do request) error {
	ctx = clientv3.WithRequireLeader(ctx)
	for again := false; ; again = true {
		c, err := b.connect()
		if err != nil {
			return fmt.Errorf("etcd: %w", err)
		}
		start := time.Now()
		if err = c.logIn(ctx, b.config); err == nil {
			err = do(ctx, c)
		}
		if err == nil {
			return nil
		}
		err = rpctypes.Error(err)
		stale := b.config.User != "" && staleLogin(err)
		if stale || unwell(err) || timedOut(err) && time.Since(start) >= patience {
			b.drop(c)
		}
		if !stale || again { // a request with a stale login has not been carried out
			return c.explain(err)
		}
	}
}

// callAny tries each member in turn. The request must be safe to repeat.
func (b *Backend) callAny(ctx context.Context, do request) (err error) {
	for range len(b.config.Members) - 1 {
		brief, cancel := context.WithTimeout(ctx, silence)
		err = b.callWithPatience(brief, silence/2, do)
		cancel()
		if err == nil || ctx.Err() != nil || errors.Is(err, driver.ErrExpired) {
			return err
		}
	}
	return b.call(ctx, do)
}

func (b *Backend) get(ctx context.Context, key string, options ...clientv3.OpOption) (found *clientv3.GetResponse, err error) {
	err = b.call(ctx, func(ctx context.Context, c *connection) (err error) {
		found, err = c.Get(ctx, key, options...)
		return err
	})
	return found, err
}

func (b *Backend) txn(ctx context.Context, conditions []clientv3.Cmp, ops ...clientv3.Op) (done *clientv3.TxnResponse, err error) {
	err = b.call(ctx, func(ctx context.Context, c *connection) (err error) {
		done, err = c.Txn(ctx).If(conditions...).Then(ops...).Commit()
		return err
	})
	return done, err
}

// unchanged is the condition that key was last written at this revision, or is missing if that is 0.
func unchanged(key string, revision int64) []clientv3.Cmp {
	return []clientv3.Cmp{clientv3.Compare(clientv3.ModRevision(key), "=", revision)}
}

// connect returns the current connection, or makes one. It does not wait for the network.
func (b *Backend) connect() (*connection, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.current != nil {
		return b.current, nil
	}
	c := &connection{member: b.config.Members[b.next], token: credentials.NewPerRPCCredentialBundle(), loggingIn: make(chan struct{}, 1)}
	var err error
	c.Client, err = clientv3.New(clientv3.Config{
		Endpoints:       []string{c.member},
		TLS:             b.config.TLS,
		DialOptions:     b.dialOptions(c),
		MaxUnaryRetries: 1, // it counts attempts
		Logger:          zap.NewNop(),
	})
	if err != nil {
		return nil, err
	}
	b.current, b.next = c, (b.next+1)%len(b.config.Members)
	b.monitors.Go(func() { b.monitor(c) })
	return c, nil
}

func (b *Backend) dialOptions(c *connection) []grpc.DialOption {
	// With windows of a fixed size, gRPC does not follow each answer with a ping to measure the link.
	const window = 4 << 20
	options := []grpc.DialOption{
		grpc.WithChainUnaryInterceptor(failFast, checkAnswers),
		grpc.WithStaticStreamWindowSize(window), grpc.WithStaticConnWindowSize(window),
	}
	if b.config.User != "" {
		options = append(options, grpc.WithPerRPCCredentials(c.token.PerRPCCredentials()))
	}
	if secure := b.config.TLS; secure != nil && secure.ServerName != "" {
		options = append(options, grpc.WithAuthority(secure.ServerName))
	}
	if dial := b.config.Dial; dial != nil {
		options = append(options, grpc.WithContextDialer(func(ctx context.Context, address string) (net.Conn, error) {
			return dial(ctx, "tcp", address)
		}))
	}
	return options
}

// failFast makes a call report why the member cannot be reached, instead of waiting until it can.
func failFast(ctx context.Context, method string, in, out any, cc *grpc.ClientConn, invoke grpc.UnaryInvoker, options ...grpc.CallOption) error {
	return invoke(ctx, method, in, out, cc, append(options[:len(options):len(options)], grpc.WaitForReady(false))...)
}

// monitor drops a connection when it breaks. Its watches would otherwise wait for the same member to return.
func (b *Backend) monitor(c *connection) {
	link := c.ActiveConnection()
	for state := link.GetState(); link.WaitForStateChange(c.Ctx(), state); state = link.GetState() {
		if state == connectivity.Ready {
			b.drop(c)
		}
	}
}

func (b *Backend) drop(c *connection) {
	b.mu.Lock()
	inUse := b.current == c
	if inUse {
		b.current = nil
	}
	b.mu.Unlock()
	if inUse {
		_ = c.Close() // it only frees local resources
	}
}

func (c *connection) logIn(ctx context.Context, config Config) error {
	if config.User == "" || c.loggedIn.Load() {
		return nil
	}
	select {
	case c.loggingIn <- struct{}{}:
		defer func() { <-c.loggingIn }()
	case <-ctx.Done():
		return ctx.Err()
	}
	if c.loggedIn.Load() {
		return nil
	}
	switch login, err := c.Authenticate(ctx, config.User, config.Password); {
	case err == nil:
		c.token.UpdateAuthToken(login.Token)
	case !errors.Is(err, rpctypes.ErrAuthNotEnabled):
		return err
	}
	c.loggedIn.Store(true)
	return nil
}

func (c *connection) explain(err error) error {
	switch {
	case errors.Is(err, rpctypes.ErrLeaseNotFound):
		return driver.ErrExpired
	case errors.Is(err, rpctypes.ErrUserEmpty):
		return fmt.Errorf("%w: etcd at %s needs a user and a password", driver.ErrRefused, c.member)
	case refusal(err):
		return fmt.Errorf("%w: etcd at %s: %w", driver.ErrRefused, c.member, err)
	}
	return fmt.Errorf("etcd at %s: %w", c.member, err)
}

func code(err error) codes.Code {
	if known, ok := errors.AsType[rpctypes.EtcdError](err); ok {
		return known.Code()
	}
	return status.Code(err)
}

func refusal(err error) bool {
	switch code := code(err); {
	case staleLogin(err):
		return false
	case code == codes.Unavailable: // gRPC keeps only the text of a failed handshake
		text := err.Error()
		return strings.Contains(text, "handshake failed: tls: ") || strings.Contains(text, "server preface: remote error: tls: ")
	default:
		return code == codes.InvalidArgument || code == codes.PermissionDenied ||
			errors.Is(err, rpctypes.ErrNoSpace) || errors.Is(err, rpctypes.ErrLeaseTTLTooLarge)
	}
}

func staleLogin(err error) bool {
	return errors.Is(err, rpctypes.ErrInvalidAuthToken) || errors.Is(err, rpctypes.ErrAuthOldRevision) || errors.Is(err, rpctypes.ErrUserEmpty)
}

// unwell reports whether another member might do better.
func unwell(err error) bool {
	return code(err) == codes.Unavailable || errors.Is(err, errWatchEnded) ||
		errors.Is(err, rpctypes.Error(rpctypes.ErrGRPCNotSupportedForLearner))
}

func timedOut(err error) bool {
	return errors.Is(err, context.DeadlineExceeded) || code(err) == codes.DeadlineExceeded
}
