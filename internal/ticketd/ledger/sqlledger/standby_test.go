package sqlledger

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/ticketlock/ticketlock/internal/testbed/cluster"
	"github.com/ticketlock/ticketlock/internal/testbed/cluster/clustertest"
	"github.com/ticketlock/ticketlock/internal/ticketd/ledger"
	"github.com/ticketlock/ticketlock/internal/ticketd/ledger/ledgertest"
)

func awaitValue(t *testing.T, server *cluster.Postgres, query, want string) {
	t.Helper()
	clustertest.Check(t, cluster.Await(t.Context(), func(ctx context.Context) error {
		if got, err := server.Query(ctx, query); err != nil || got != want {
			return errors.Join(fmt.Errorf("%s gives %q, want %q", query, got, want), err)
		}
		return nil
	}))
}

// answers makes at once every call that could show w, and lists those that are answered within a time.
func answers(ctx context.Context, s *Store, w ledger.Write, patience time.Duration) (answered []string) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	second := func(_ any, err error) error { return err }
	calls := map[string]func() error{
		"replay":  func() error { return s.Commit(ctx, w) },
		"rival":   func() error { return s.Commit(ctx, ledgertest.To(w.Ledger, w.After, "rival")) },
		"read":    func() error { return second(s.Read(ctx, w.Ledger, w.After, 100)) },
		"head":    func() error { return second(s.Head(ctx, w.Ledger)) },
		"changes": func() error { return second(s.Changes(ctx, ledger.Cursor{}, 100)) },
		"status":  func() error { return second(s.Status(ctx)) },
	}
	results := make(chan string)
	for name, call := range calls {
		go func() {
			if err := call(); err != nil && !errors.Is(err, ledger.ErrConflict) {
				name = ""
			}
			results <- name
		}()
	}
	for range calls {
		if name := <-results; name != "" {
			answered = append(answered, name)
		}
	}
	return answered
}

func TestNothingIsAnsweredBeforeTheStandbyHasIt(t *testing.T) {
	t.Parallel()
	pair := clustertest.PostgresPair(t, cluster.PostgresPairOptions{Synchronous: true, Settings: []string{"client_min_messages=error"}})
	writer, reader := postgresAt(pair.URL()).must(t), postgresAt(pair.URL()).must(t)
	const waiting = ` FROM pg_stat_activity WHERE wait_event = 'SyncRep'`
	var head ledger.Mark
	hideWrite := func(endWait func(giveUp func()) error) ledger.Write {
		t.Helper()
		w, result := ledgertest.To("a", head, "order"), make(chan error)
		pair.Cut()
		ctx, giveUp := context.WithCancel(t.Context())
		defer giveUp()
		go func() {
			err := writer.Commit(ctx, w)
			result <- err
		}()
		awaitValue(t, pair.Primary, `SELECT count(*)`+waiting, "1")
		clustertest.Check(t, endWait(giveUp))
		if err := <-result; err == nil {
			t.Fatal("a commit that the standby lacks was acknowledged")
		}
		awaitValue(t, pair.Primary, `SELECT head FROM ticketd_heads`, fmt.Sprint(w.Last().Position))
		for _, s := range []*Store{writer, reader} {
			if answered := answers(t.Context(), s, w, 200*time.Millisecond); len(answered) > 0 {
				t.Fatalf("%v answered from a commit that the standby lacks", answered)
			}
		}
		awaitValue(t, pair.Primary, `SELECT count(*)`+waiting, "0") // those who gave up left no backend behind
		return w
	}
	giveUp := func(giveUp func()) error { giveUp(); return nil }
	for _, endWait := range []func(func()) error{
		giveUp,
		func(func()) error { return pair.Primary.Exec(t.Context(), `SELECT pg_cancel_backend(pid)`+waiting) },
		func(func()) error { return pair.Primary.Exec(t.Context(), `SELECT pg_terminate_backend(pid)`+waiting) },
		func(func()) error { return pair.Primary.Restart(t.Context()) },
	} {
		w := hideWrite(endWait)
		clustertest.Check(t, pair.Heal(t.Context()))
		clustertest.Check(t, cluster.Await(t.Context(), func(ctx context.Context) error {
			if answered := answers(ctx, reader, w, time.Minute); len(answered) < 6 {
				return fmt.Errorf("only %v are answered with the standby back", answered)
			}
			return nil
		}))
		head = w.Last()
	}

	hideWrite(giveUp)
	clustertest.Check(t, pair.Failover(t.Context()))
	clustertest.Check(t, cluster.Await(t.Context(), func(ctx context.Context) error {
		if got, err := reader.Head(ctx, "a"); got != head {
			return errors.Join(fmt.Errorf("head = %v, want the last that was answered, %v", got, head), err)
		}
		return nil
	}))
}

func TestAsynchronousStandbyIsARisk(t *testing.T) {
	t.Parallel()
	pair := clustertest.PostgresPair(t, cluster.PostgresPairOptions{})
	clustertest.Check(t, pair.Primary.Exec(t.Context(), `CREATE ROLE shop LOGIN; GRANT ALL ON SCHEMA public TO shop`))
	_, server, _ := strings.Cut(pair.Primary.URL(), "@")
	plain, super := postgresAt("postgres://shop@"+server).must(t), postgresAt(pair.URL()).must(t)
	wantRisk := func(want bool) {
		t.Helper()
		for _, s := range []*Store{plain, super} {
			if status, err := s.Status(t.Context()); err != nil || (status.FailoverRisk != "") != want {
				t.Fatalf("status = %+v, %v; want a risk: %v", status, err, want)
			}
		}
	}
	wantRisk(true)
	pair.Cut()
	awaitValue(t, pair.Primary, `SELECT count(*) FROM pg_stat_replication`, "0")
	wantRisk(false)
	clustertest.Check(t, pair.Primary.Exec(t.Context(), `SELECT pg_create_physical_replication_slot('away')`))
	wantRisk(true)

	clustertest.Check(t, pair.Heal(t.Context()))
	clustertest.Check(t, pair.Primary.Exec(t.Context(), `ALTER SYSTEM SET synchronous_standby_names = '*'`))
	clustertest.Check(t, pair.Primary.Exec(t.Context(), `SELECT pg_reload_conf()`))
	awaitValue(t, pair.Primary, `SELECT sync_state FROM pg_stat_replication`, "sync")
	wantRisk(false)
}

// The lock's client takes at most as many, and PostgreSQL allows ordinary roles 97.
func TestABusyStoreKeepsFourConnections(t *testing.T) {
	server := clustertest.SharedPostgres(t)
	link := clustertest.Link(t, server.Addr)
	s := postgresAt(strings.Replace(newSchema(t), server.Addr, link.Addr, 1)).must(t)
	var group errgroup.Group
	for i := range 100 {
		group.Go(func() error {
			if answered := answers(t.Context(), s, ledgertest.To(fmt.Sprint(i), ledger.Mark{}, "x"), time.Minute); len(answered) < 6 {
				return fmt.Errorf("only %v were answered", answered)
			}
			return nil
		})
	}
	clustertest.Check(t, group.Wait())
	if opened := link.Traffic().Connections - 1; opened > 4 { // the first only looks for a pooler
		t.Errorf("the store opened %d connections", opened)
	}
}
