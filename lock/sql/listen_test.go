package sql

import (
	"testing"
	"time"

	"github.com/ticketlock/ticketlock/internal/testbed/cluster/clustertest"
	"github.com/ticketlock/ticketlock/lock/driver"
)

// The waiting lease has no poller, so only a notification can reach it.
func TestNotificationsWakeWithoutPolling(t *testing.T) {
	t.Parallel()
	backend, err := FromURL(clustertest.Database(t, clustertest.SharedPostgres(t)))
	clustertest.Check(t, err)
	defer backend.Close()
	var leases [2]driver.Lease
	claims := [2]driver.Change{{ID: "00000000-0000-8000-8000-000000000001"}, {ID: "00000000-0000-8000-8000-000000000002"}}
	for i := range leases {
		leases[i], err = backend.Open(t.Context(), time.Minute, nil)
		clustertest.Check(t, err)
		defer leases[i].Close(t.Context())
		claims[i].Name, claims[i].Shape = "name", driver.Mutex.Shape()
		clustertest.Check(t, leases[i].Commit(t.Context(), claims[i:i+1])[0].Err)
	}

	l := newLease(backend, time.Minute)
	defer l.stop()
	waiter := &sleeper{claims: []driver.Claim{{Key: claims[0].ID}}, woken: make(chan error, 1)}
	l.watches.add(topic{name: "name"}, waiter)
	l.watches.add(topic{name: "name", value: true}, &sleeper{})
	l.watches.takeDue(time.Now()) // so that nothing is due
	<-l.watches.urgent
	l.workers.Go(l.listen)
	receive(t, "the listener to start", l.watches.urgent)

	claims[0].Op = driver.Leave
	clustertest.Check(t, leases[0].Commit(t.Context(), claims[:1])[0].Err)
	receive(t, "word of the claim", waiter.woken)
	known := *leases[1].(*lease).server.Load()
	for _, c := range []struct {
		server server
		id     string
		first  bool
	}{
		{known, claims[0].ID, false},
		{server{instance: known.instance, paused: true}, claims[1].ID, false},
		{server{instance: known.instance, synchronous: true}, claims[1].ID, false},
		{server{instance: known.instance + 1}, claims[1].ID, false},
		{known, claims[1].ID, true},
	} {
		if l.server.Store(&c.server); l.isAnnouncedFirst(c.id) != c.first {
			t.Errorf("on %+v, claim %s counts as first: %v", c.server, c.id, !c.first)
		}
	}

	l.watches.takeDue(time.Now())
	select {
	case <-l.watches.urgent: // the listener's start made each watch due
	default:
	}
	clustertest.Check(t, leases[0].Swap(t.Context(), "name", 0, []byte("set")))
	receive(t, "word of the value", l.watches.urgent)
}

func receive[T any](t *testing.T, what string, c <-chan T) {
	t.Helper()
	select {
	case <-c:
	case <-time.After(30 * time.Second):
		t.Fatalf("timed out waiting for %s", what)
	}
}
