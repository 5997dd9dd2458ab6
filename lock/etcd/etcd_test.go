package etcd

import (
	"context"
	"errors"
	"testing"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/goleak"
	"go.uber.org/zap"

	"github.com/ticketlock/ticketlock/internal/testbed/cluster"
	"github.com/ticketlock/ticketlock/internal/testbed/cluster/clustertest"
	"github.com/ticketlock/ticketlock/lock"
	"github.com/ticketlock/ticketlock/lock/driver"
	"github.com/ticketlock/ticketlock/lock/driver/drivertest"
)

// patience bounds what should happen at once.
const patience = 40 * time.Second

func TestMain(m *testing.M) {
	goleak.VerifyTestMain(m, goleak.IgnoreAnyFunction("os/exec.(*Cmd).Wait"), goleak.IgnoreAnyFunction("net/http.(*Server).Serve"))
}

func TestConformance(t *testing.T) {
	t.Parallel()
	addr := clustertest.SharedEtcd(t).Addr()
	raw := plainClient(t, addr)
	drivertest.Run(t, drivertest.Harness{
		Connect: func(t testing.TB, faulty bool) (driver.Backend, drivertest.Link) {
			if !faulty {
				return backend(t, "etcd://"+addr+"/suite"), nil
			}
			link := clustertest.Link(t, addr)
			return backend(t, "etcd://"+link.Addr+"/suite"), link
		},
		Residue: func(t testing.TB, prefix string) int {
			return len(keys(t, raw, "/suite/"+prefix)) + len(keys(t, raw, "/suite/"+valuesFolder+prefix))
		},
	})
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// must returns a function that gives the value to a test, and ends the test if there is an error instead.
func must[T any](value T, err error) func(testing.TB) T {
	return func(t testing.TB) T {
		t.Helper()
		check(t, err)
		return value
	}
}

func soon(t testing.TB) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	t.Cleanup(cancel)
	return ctx
}

func eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	check(t, cluster.Await(soon(t), func(context.Context) error {
		if !holds() {
			return errors.New("still waiting for " + what)
		}
		return nil
	}))
}

// backend returns one that starts with the first member of its URL.
func backend(t testing.TB, url string) *Backend {
	t.Helper()
	b := must(FromURL(url))(t)
	b.next = 0
	t.Cleanup(func() { _ = b.Close() })
	return b
}

func client(t testing.TB, url string, options ...lock.Option) *lock.Client {
	t.Helper()
	c := must(lock.New(soon(t), backend(t, url), append([]lock.Option{lock.WithTTL(30 * time.Second)}, options...)...))(t)
	t.Cleanup(func() { _ = c.Close() })
	return c
}

func plainClient(t testing.TB, addr string) *clientv3.Client {
	t.Helper()
	c := must(clientv3.New(clientv3.Config{Endpoints: []string{addr}, Logger: zap.NewNop()}))(t)
	t.Cleanup(func() { _ = c.Close() })
	return c
}

func keys(t testing.TB, c *clientv3.Client, prefix string) (found []string) {
	t.Helper()
	for _, kv := range must(c.Get(soon(t), prefix, clientv3.WithPrefix()))(t).Kvs {
		found = append(found, string(kv.Key))
	}
	return found
}

func awaitClaims(t testing.TB, c *lock.Client, name string, n int) (claims []lock.Claim) {
	t.Helper()
	eventually(t, "the queue to have its length", func() bool {
		claims = must(c.Inspect(soon(t), name))(t)
		return len(claims) == n
	})
	return claims
}

// inBackground returns a function that waits for the result of do.
func inBackground[T any](t testing.TB, do func(context.Context) (T, error)) (result func() T, done <-chan struct{}) {
	var value T
	var err error
	ctx, finished := soon(t), make(chan struct{})
	go func() {
		defer close(finished)
		value, err = do(ctx)
	}()
	return func() T {
		t.Helper()
		<-finished
		return must(value, err)(t)
	}, finished
}
