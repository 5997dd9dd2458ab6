package sql_test

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/ticketlock/ticketlock/internal/connect/sqlconn"
	"github.com/ticketlock/ticketlock/internal/testbed/cluster"
	"github.com/ticketlock/ticketlock/internal/testbed/cluster/clustertest"
	"github.com/ticketlock/ticketlock/lock"
	"github.com/ticketlock/ticketlock/lock/driver"
)

const shortMaxTTL = "max_ttl=3s"

// forgetsAHolder takes a lock between the two calls, so that the database after the second does not know of it.
func forgetsAHolder(t *testing.T, before, after database, stopSaving, lose func()) {
	t.Helper()
	before.pastItsFirstPause(t) // also creates the tables
	stopSaving()
	// The first server's clock is ahead, and so are its tokens.
	ahead := time.Now().Add(5 * time.Minute).UnixMicro()
	holder := must(lock.New(t.Context(), before.with(shortMaxTTL).backend(t), lock.WithTTL(time.Hour)))(t)
	defer holder.Close() // which may fail, as its server is gone
	ok(t, holder.Mutex("name").Do(t.Context(), context.Cause))
	execute(t, before.pool(t), fmt.Sprint("UPDATE ticketlock_stripes SET serial = ", ahead, " WHERE serial > 0"))
	first := must(holder.Mutex("name").Lock(t.Context()))(t)
	lose()

	successor := after.with(shortMaxTTL)
	waiter := successor.lease(t, time.Minute)
	if ahead := join(t, waiter, "other").Ahead; len(ahead) != 1 || ahead[0] != driver.PauseClaim() {
		t.Fatalf("ahead = %+v, want the pause", ahead)
	}
	if records := must(successor.backend(t).Inspect(t.Context(), "name"))(t); len(records) == 0 || records[0].Kind != driver.Pause {
		t.Fatalf("records = %+v, want the pause first", records)
	}
	second := must(successor.client(t).Mutex("name").Lock(within(t, time.Minute)))(t)
	if first.Context().Err() == nil || second.Token() <= first.Token() {
		t.Fatalf("token %d was granted while the hold with token %d had error %v", second.Token(), first.Token(), first.Context().Err())
	}
	if ahead := join(t, successor.lease(t, time.Minute), "third").Ahead; len(ahead) > 0 {
		t.Fatalf("ahead = %+v after the pause", ahead)
	}
}

// pastItsFirstPause is for a server that can forget, where a new database starts with a pause.
func (d database) pastItsFirstPause(t *testing.T) database {
	t.Helper()
	ok(t, d.client(t).Close())
	execute(t, d.pool(t), "DELETE FROM ticketlock_leases")
	return d
}

func TestPostgreSQLAsynchronousFailover(t *testing.T) {
	t.Parallel()
	ctx := t.Context()
	pair := clustertest.PostgresPair(t, cluster.PostgresPairOptions{})
	// This lease reaches the standby, but its claim does not.
	both := database(pair.URL()).with("max_ttl=1m")
	ok(t, pair.Primary.Exec(ctx, "CREATE SCHEMA early"))
	survivor := both.with("search_path=early").lease(t, time.Minute)
	var lastRenewal time.Time

	forgetsAHolder(t, database(pair.Primary.URL()), database(pair.Standby.URL()), func() {
		ok(t, pair.AwaitStandby(ctx))
		pair.Cut()
		join(t, survivor, "lost")
		lastRenewal = must(survivor.Renew(ctx))(t)
	}, func() { ok(t, pair.Failover(ctx)) })

	var since time.Time
	eventually(t, "a renewal", func() bool {
		var err error
		since, err = survivor.Renew(ctx)
		return err == nil
	})
	if since.After(lastRenewal) {
		t.Fatal("a renewal prolonged a hold whose claim was lost")
	}
	if stakes := must(survivor.Claims(ctx))(t); len(stakes) > 0 || !must(survivor.Renew(ctx))(t).After(lastRenewal) {
		t.Fatalf("claims = %v; want none, and renewals to count again", stakes)
	}
	if ahead := join(t, survivor, "name").Ahead; len(ahead) != 1 || ahead[0] != driver.PauseClaim() {
		t.Fatalf("ahead = %+v, want the pause", ahead)
	}
	// Here even the tables were lost.
	if ahead := join(t, database(clustertest.Database(t, pair.Standby)).lease(t, time.Minute), "name").Ahead; len(ahead) != 1 {
		t.Fatalf("ahead = %+v, want the pause", ahead)
	}
}

func TestMariaDBFailoverAndUnflushedCrash(t *testing.T) {
	t.Parallel()
	ctx := t.Context()
	primary := clustertest.MariaDB(t, cluster.MariaDBOptions{Flags: []string{"--log-bin=log", "--sync-binlog=1"}})
	replica := clustertest.MariaDB(t, cluster.MariaDBOptions{Flags: []string{"--innodb-flush-log-at-trx-commit=2"}})
	// A proxy can change servers under an open connection. To a client, a new server_id looks the same.
	t.Run("UnderAnOpenConnection", func(t *testing.T) {
		d := database(clustertest.Database(t, primary)).pastItsFirstPause(t).with("max_ttl=1m")
		joiner, waiter := d.lease(t, time.Minute), d.lease(t, time.Minute)
		join(t, waiter, "queued")
		ok(t, primary.Exec(ctx, "SET GLOBAL server_id = 1"))
		for _, ahead := range [][]driver.Claim{join(t, joiner, "name").Ahead, must(waiter.Ahead(ctx, "queued", ""))(t)} {
			if len(ahead) == 0 || ahead[0] != driver.PauseClaim() {
				t.Fatalf("ahead = %+v, want the pause first", ahead)
			}
		}
	})
	// After a failover and back, the first server has been filled again from one that lacked its last commits.
	t.Run("ThereAndBack", func(t *testing.T) {
		d := database(clustertest.Database(t, primary))
		var replicated *cluster.Snapshot
		forgetsAHolder(t, d, d, func() { replicated = must(primary.Snapshot(ctx))(t) }, func() { ok(t, replicated.PutBack(ctx)) })
	})
	t.Run("TheRecordIsLostToo", func(t *testing.T) {
		d := database(clustertest.Database(t, replica)).with("max_ttl=1m")
		if ahead := join(t, d.lease(t, time.Minute), "name").Ahead; len(ahead) != 1 || ahead[0] != driver.PauseClaim() {
			t.Fatalf("ahead = %+v, want the pause", ahead)
		}
	})
	ok(t, replica.Follow(ctx, primary))
	first, second := database(primary.URL()), database(replica.URL())

	t.Run("Failover", func(t *testing.T) {
		forgetsAHolder(t, first, second, func() {
			execute(t, first.pool(t), "CREATE TABLE replicated (n INT)")
			eventually(t, "the replica", func() bool { return replica.Exec(ctx, "SELECT * FROM replicated") == nil })
			ok(t, replica.Exec(ctx, "STOP REPLICA"))
			ok(t, replica.Exec(ctx, "RESET REPLICA ALL"))
		}, primary.Kill)
	})
	t.Run("PowerCut", func(t *testing.T) {
		d := second
		var flushed *cluster.Snapshot
		forgetsAHolder(t, d, d, func() { flushed = must(replica.Snapshot(ctx))(t) }, func() { ok(t, flushed.PutBack(ctx)) })
	})
}

func TestNothingComesOfACancelledWaitForTheStandby(t *testing.T) {
	t.Parallel()
	ctx := t.Context()
	pair := clustertest.PostgresPair(t, cluster.PostgresPairOptions{
		Synchronous: true, Settings: []string{"statement_timeout=5s", "client_min_messages=error"},
	})
	d := database(pair.Primary.URL()).with("max_ttl=1m")
	writer := d.lease(t, time.Minute)
	reader := must(d.borrowing(wrappedPool(t, database(pair.Primary.URL()))).Open(ctx, time.Minute, nil))(t)
	defer reader.Close(ctx)
	pair.Cut()

	const waiting = " FROM pg_stat_activity WHERE wait_event = 'SyncRep'"
	cancelling, stop := context.WithCancel(ctx)
	var canceller sync.WaitGroup
	canceller.Go(func() {
		for ; cancelling.Err() == nil; time.Sleep(20 * time.Millisecond) {
			_ = pair.Primary.Exec(ctx, "SELECT pg_cancel_backend(pid)"+waiting)
		}
	})
	failed := func(call string, err error) {
		t.Helper()
		if !errors.Is(err, sqlconn.ErrNotReplicated) || errors.Is(err, driver.ErrRefused) {
			t.Errorf("%s: error = %v, want an unknown outcome", call, err)
		}
	}
	failed("Join", writer.Commit(ctx, []driver.Change{newJoin("name")})[0].Err)
	failed("Renew", errorOf(writer.Renew(ctx)))
	failed("Swap", writer.Swap(ctx, "name", 0, []byte("set")))
	failed("Load", errorOf(reader.Load(ctx, "name")))
	failed("Ahead", errorOf(reader.Ahead(ctx, "name", "")))
	failed("Inspect", errorOf(reader.Inspect(ctx, "name")))
	failed("Names", errorOf(reader.Names(ctx, "")))
	failed("Open", errorOf(d.backend(t).Open(ctx, time.Minute, nil)))
	stop()
	canceller.Wait()

	if _, err := writer.Renew(within(t, 100*time.Millisecond)); err == nil {
		t.Error("a lease was renewed without the standby")
	}
	eventually(t, "the abandoned commit to stop waiting", func() bool { return must(pair.Primary.Query(ctx, "SELECT count(*)"+waiting))(t) == "0" })
	ok(t, pair.Heal(ctx))
	if value := must(reader.Load(ctx, "name"))(t); string(value.Data) != "set" {
		t.Errorf("value = %q once the standby is back", value.Data)
	}
}

func errorOf[T any](_ T, err error) error { return err }
