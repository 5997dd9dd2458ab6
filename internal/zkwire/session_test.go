package zkwire

import (
	"context"
	"errors"
	"fmt"
	"net"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/ticketlock/ticketlock/internal/testbed/cluster"
	"github.com/ticketlock/ticketlock/internal/testbed/cluster/clustertest"
)

func TestMain(m *testing.M) {
	goleak.VerifyTestMain(m, goleak.IgnoreAnyFunction("os/exec.(*Cmd).Wait"))
}

func open(t *testing.T, addr string, timeout time.Duration) *Session {
	t.Helper()
	s, err := Open(t.Context(), Config{Servers: []string{addr}, Timeout: timeout, Dial: new(net.Dialer).DialContext})
	clustertest.Check(t, err)
	t.Cleanup(func() { _ = s.Close(context.Background()) })
	return s
}

func create(path string, mode Mode) Op { return Create(path, nil, mode, []Identity{Anyone()}) }

func expect(t *testing.T, r Result, want error) Result {
	t.Helper()
	if !errors.Is(r.Err, want) {
		t.Fatalf("error = %v, want %v", r.Err, want)
	}
	return r
}

func TestPipelineKeepsOrderAndFailsOneByOne(t *testing.T) {
	s := open(t, clustertest.SharedZooKeeper(t).Addr(), time.Minute)
	ops := []Op{create("/line", Container), Set("/line", make([]byte, MaxRequest), AnyVersion), Get("/missing")}
	for range window + 1 {
		ops = append(ops, create("/line/n", EphemeralSequential))
	}
	results := s.Pipeline(t.Context(), ops...)
	if made := expect(t, results[0], nil); made.Zxid != made.Stat.Czxid {
		t.Errorf("zxid = %d, want the write's own, %d", made.Zxid, made.Stat.Czxid)
	}
	expect(t, results[1], ErrTooLarge)
	expect(t, results[2], ErrNoNode)
	for i, r := range results[3:] {
		if want := fmt.Sprintf("/line/n%010d", i); r.Path != want {
			t.Fatalf("path = %q (%v), want %s", r.Path, r.Err, want)
		}
	}
}

func TestTransactionFailsWholeWithItsCulpritsError(t *testing.T) {
	s := open(t, clustertest.SharedZooKeeper(t).Addr(), time.Minute)
	expect(t, s.Do(t.Context(), Transaction(create("/whole", Container), Check("/whole", 5), Delete("/other", 0))), ErrBadVersion)
	expect(t, s.Do(t.Context(), Exists("/whole")), ErrNoNode)
	r := expect(t, s.Do(t.Context(), Transaction(create("/whole", Container), create("/whole/n", EphemeralSequential))), nil)
	if r.Parts[1].Path != "/whole/n0000000000" {
		t.Errorf("parts = %+v", r.Parts)
	}
}

func TestWatchIsSharedAndRemovedByItsLastUser(t *testing.T) {
	z := clustertest.SharedZooKeeper(t)
	s := open(t, z.Addr(), time.Minute)
	onServer := func(want int64) {
		t.Helper()
		expect(t, s.Do(t.Context(), Sync()), nil)
		if n, err := z.Servers[0].Metric(t.Context(), "zk_watch_count"); n != want {
			t.Fatalf("the server has %d watches (%v), want %d", n, err, want)
		}
	}
	watch := func() *Watch { return expect(t, s.Do(t.Context(), Exists("/watched").Watched()), ErrNoNode).Watch }
	first, second := watch(), watch()
	first.Release()
	onServer(1)
	second.Release()
	onServer(0)

	third := watch()
	if !third.Standing() {
		t.Fatal("a new watch has fired")
	}
	if expect(t, s.Do(t.Context(), create("/watched", Ephemeral)), nil); third.Standing() {
		t.Error("the answer came before the watch fired")
	}
}

func TestSessionOutlivesAConnectionButIsNeverReplaced(t *testing.T) {
	z := clustertest.SharedZooKeeper(t)
	link := clustertest.Link(t, z.Addr())
	s, observer := open(t, link.Addr, 4*time.Second), open(t, z.Addr(), time.Minute)
	w := s.Do(t.Context(), Exists("/quiet").Watched()).Watch
	link.LoseReply(func(request []byte) bool { return len(request) > 20 }) // not a ping
	if expect(t, s.Do(t.Context(), create("/once", Ephemeral)), ErrConnectionLoss); w.Standing() {
		t.Error("a watch outlived its connection")
	}
	if own := expect(t, s.Do(t.Context(), Ephemerals()), nil).Names; len(own) != 1 {
		t.Fatalf("the session has %q, want the one node", own)
	}

	gone := expect(t, observer.Do(t.Context(), Exists("/once").Watched()), nil).Watch
	link.Refuse()
	clustertest.Check(t, errors.Join(AwaitAny(t.Context(), gone), link.Heal()))
	clustertest.Check(t, cluster.Await(t.Context(), func(ctx context.Context) error {
		if err := s.Do(ctx, create("/late", Persistent)).Err; !errors.Is(err, ErrSessionExpired) {
			return fmt.Errorf("a request got %w", err)
		}
		return nil
	}))
	<-s.Done()
	expect(t, observer.Do(t.Context(), Exists("/late")), ErrNoNode)
}
