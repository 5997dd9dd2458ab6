package ledgertest

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/ticketlock/ticketlock/internal/testbed/cluster"
	"github.com/ticketlock/ticketlock/internal/ticketd/ledger"
)

// RunFaults checks an empty store whose server is reached through link, and is
// killed and started again by restart.
func RunFaults(t *testing.T, store ledger.Store, link *cluster.Link, restart func(context.Context) error) {
	f := &fixture{T: t, store: store}
	head := f.append("a", f.append("a", ledger.Mark{}, "1"), "2")

	a := To("a", head, "reply lost")
	lost := link.LoseReply(func(request []byte) bool { return bytes.Contains(request, a.Entries[0].Payload) })
	f.wantUnsettled(store.Commit(t.Context(), a))
	<-lost
	f.settle(a)

	a = To("a", a.Last(), "sent late")
	a.Deadline = noon()
	link.BlackHole()
	ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
	defer cancel()
	f.wantUnsettled(store.Commit(ctx, a))
	f.want(link.Heal(), nil)
	f.settle(a)

	f.wantQuickRecovery(link)

	f.want(restart(t.Context()), nil)
	f.settle(a)
	f.wantPayloads("a", "1", "2", "reply lost", "sent late")
	f.wantDue(noon(), ledger.Deadline{Name: "a", At: noon()})
}

// wantQuickRecovery leaves the store with a pool of connections that are silent
// for good. One timeout must be all that they cost.
func (f *fixture) wantQuickRecovery(link *cluster.Link) {
	crowd := func(patience time.Duration, size int) error {
		ctx, cancel := context.WithTimeout(f.Context(), patience)
		defer cancel()
		var group errgroup.Group
		for range size {
			group.Go(func() error { return count(ctx, f.store, fmt.Sprintf("%x", ledger.NewID()), 2) })
		}
		return group.Wait()
	}
	f.want(crowd(time.Minute, 30), nil)
	link.Strand()
	f.wantUnsettled(crowd(600*time.Millisecond, 1))
	f.want(crowd(time.Minute, 30), nil)
}

func (f *fixture) wantUnsettled(err error) {
	f.Helper()
	if err == nil || errors.Is(err, ledger.ErrConflict) || errors.Is(err, ledger.ErrDiverged) {
		f.Fatalf("error = %v, want one that leaves the outcome unknown", err)
	}
}

func (f *fixture) settle(a ledger.Write) {
	f.Helper()
	f.want(cluster.Await(f.Context(), func(ctx context.Context) error { return f.store.Commit(ctx, a) }), nil)
}
