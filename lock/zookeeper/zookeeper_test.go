package zookeeper

import (
	"context"
	"encoding/binary"
	"errors"
	"io"
	"log"
	"net"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-zookeeper/zk"
	"go.uber.org/goleak"

	"github.com/ticketlock/ticketlock/internal/testbed/cluster"
	"github.com/ticketlock/ticketlock/internal/testbed/cluster/clustertest"
	"github.com/ticketlock/ticketlock/lock"
	"github.com/ticketlock/ticketlock/lock/driver"
	"github.com/ticketlock/ticketlock/lock/driver/drivertest"
)

func TestMain(m *testing.M) {
	goleak.VerifyTestMain(m, goleak.IgnoreAnyFunction("os/exec.(*Cmd).Wait"))
}

func TestConformance(t *testing.T) {
	addr := clustertest.SharedZooKeeper(t).Addr()
	raw := plainConn(t, addr)
	drivertest.Run(t, drivertest.Harness{
		Connect: func(t testing.TB, faulty bool) (driver.Backend, drivertest.Link) {
			if !faulty {
				return backend(t, "zk://"+addr+"/suite"), nil
			}
			link := clustertest.Link(t, addr)
			return backend(t, "zk://"+link.Addr+"/suite"), link
		},
		Residue: func(t testing.TB, prefix string) (n int) {
			for _, child := range append(children(t, raw, "/suite"), children(t, raw, "/suite/_ticketlock-values")...) {
				if strings.HasPrefix(child, prefix) {
					n++
				}
			}
			return n
		},
	})
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func backend(t testing.TB, url string) *Backend {
	t.Helper()
	b, err := FromURL(url)
	check(t, err)
	return b
}

func client(t testing.TB, b driver.Backend, options ...lock.Option) *lock.Client {
	t.Helper()
	c, err := lock.New(t.Context(), b, append([]lock.Option{lock.WithTTL(30 * time.Second)}, options...)...)
	check(t, err)
	t.Cleanup(func() { _ = c.Close() })
	return c
}

func sharedClient(t testing.TB, options ...lock.Option) *lock.Client {
	t.Helper()
	return client(t, backend(t, clustertest.SharedZooKeeper(t).URL()), options...)
}

// plainConn returns a plain connection, to look behind the library's back.
func plainConn(t testing.TB, addr string) *zk.Conn {
	t.Helper()
	conn, _, err := zk.Connect([]string{addr}, 30*time.Second, zk.WithLogger(log.New(io.Discard, "", 0)))
	check(t, err)
	t.Cleanup(conn.Close)
	return conn
}

func children(t testing.TB, conn *zk.Conn, path string) []string {
	t.Helper()
	children, _, err := conn.Children(path)
	check(t, unless(err, zk.ErrNoNode))
	return children
}

func within(t testing.TB, d time.Duration) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), d)
	t.Cleanup(cancel)
	return ctx
}

func take(t testing.TB, take func(context.Context) (*lock.Hold, error)) *lock.Hold {
	t.Helper()
	h, err := take(within(t, time.Minute))
	check(t, err)
	return h
}

func eventually(t testing.TB, what string, met func() bool) {
	t.Helper()
	check(t, cluster.Await(within(t, time.Minute), func(context.Context) error {
		if !met() {
			return errors.New("timed out waiting for " + what)
		}
		return nil
	}))
}

func awaitClaims(t testing.TB, c *lock.Client, name string, n int) (claims []lock.Claim) {
	t.Helper()
	eventually(t, "the queue to reach its length", func() bool {
		var err error
		claims, err = c.Inspect(t.Context(), name)
		return err == nil && len(claims) == n
	})
	return claims
}

// inBackground delivers the hold, or nil if the attempt failed.
func inBackground(t testing.TB, take func(context.Context) (*lock.Hold, error)) <-chan *lock.Hold {
	granted, ctx := make(chan *lock.Hold, 1), within(t, time.Minute)
	go func() {
		h, _ := take(ctx)
		granted <- h
	}()
	return granted
}

// loopbackOnly fails on a host name as a resolver would, without asking one.
func loopbackOnly(ctx context.Context, network, address string) (net.Conn, error) {
	if !strings.HasPrefix(address, "127.") {
		return nil, &net.DNSError{Err: "no such host", Name: address, IsNotFound: true}
	}
	return new(net.Dialer).DialContext(ctx, network, address)
}

// requestCounter counts the frames that a client sends, pings among them.
type requestCounter struct{ atomic.Int64 }

func (r *requestCounter) dial(ctx context.Context, network, address string) (net.Conn, error) {
	conn, err := loopbackOnly(ctx, network, address)
	return countedConn{conn, r}, err
}

type countedConn struct {
	net.Conn
	requests *requestCounter
}

func (c countedConn) Write(p []byte) (int, error) {
	for rest := p; len(rest) > 0; rest = rest[4+binary.BigEndian.Uint32(rest):] {
		c.requests.Add(1)
	}
	return c.Conn.Write(p)
}
