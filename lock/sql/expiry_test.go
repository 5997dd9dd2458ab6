package sql_test

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/ticketlock/ticketlock/lock"
	"github.com/ticketlock/ticketlock/lock/driver"
)

// stepClock does to the leases what a step of the database's clock by a day would.
const stepClock = "UPDATE ticketlock_leases SET expires = expires - 86400000000"

func TestClockStepEndsNoLiveLease(t *testing.T) {
	onBoth(t, func(t *testing.T, d database) {
		holder, contender := d.lease(t, time.Minute), d.lease(t, 100*time.Millisecond)
		join(t, holder, "name")
		execute(t, d.pool(t), stepClock)

		ahead := join(t, contender, "name").Ahead
		if len(ahead) != 1 || !ahead[0].Unconfirmed {
			t.Fatalf("ahead = %+v, want the holder, unconfirmed", ahead)
		}
		// The holder's length counts, not the contender's.
		if err := contender.Await(within(t, 500*time.Millisecond), "name", ahead); !errors.Is(err, context.DeadlineExceeded) {
			t.Fatalf("Await = %v, want it to go on waiting", err)
		}
		must(holder.Renew(t.Context()))(t)
		ok(t, contender.Await(within(t, time.Minute), "name", ahead))
		if queue := must(contender.Ahead(t.Context(), "name", ""))(t); len(queue) != 2 || queue[0].Unconfirmed {
			t.Fatalf("queue = %+v, want the holder first, confirmed", queue)
		}
	})
}

func TestDeadLeaseEndsAfterItsLengthOnOurClock(t *testing.T) {
	onBoth(t, func(t *testing.T, d database) {
		const ttl = 500 * time.Millisecond
		db, contender := d.pool(t), d.lease(t, time.Minute)
		for _, step := range []string{"- 86400000000", "+ 86400000000"} {
			opened := time.Now()
			dead := d.lease(t, ttl)
			join(t, dead, "name")
			execute(t, db, "UPDATE ticketlock_leases SET expires = expires "+step)
			eventually(t, "the claim to go", func() bool { return len(must(contender.Ahead(t.Context(), "name", ""))(t)) == 0 })
			if took := time.Since(opened); took < ttl {
				t.Fatalf("a lease of %v was ended after %v", ttl, took)
			}
			_, renewing := dead.Renew(t.Context())
			joining := dead.Commit(t.Context(), []driver.Change{newJoin("name")})[0].Err
			if !errors.Is(renewing, driver.ErrExpired) || !errors.Is(joining, driver.ErrExpired) {
				t.Fatalf("Renew: %v, Join: %v; want ErrExpired from both", renewing, joining)
			}
		}
	})
}

func TestClaimCountsWhileItsRenewalIsInFlight(t *testing.T) {
	onBoth(t, func(t *testing.T, d database) {
		db, reader := d.pool(t), d.lease(t, time.Minute)
		join(t, d.lease(t, 100*time.Millisecond), "name")
		var id int64
		ok(t, db.QueryRow("SELECT lease FROM ticketlock_claims").Scan(&id))

		// The lease looks dead to everyone but the renewal, which is slow to commit.
		renewal := must(db.BeginTx(t.Context(), nil))(t)
		defer renewal.Rollback()
		must(renewal.Exec(fmt.Sprint("UPDATE ticketlock_leases SET expires = expires + 1 WHERE id = ", id)))(t)
		must(reader.Ahead(t.Context(), "name", ""))(t)
		time.Sleep(100 * time.Millisecond) // the lease's length
		commit := time.AfterFunc(300*time.Millisecond, func() { _ = renewal.Commit() })
		defer commit.Stop()
		if queue := must(reader.Ahead(t.Context(), "name", ""))(t); len(queue) != 1 {
			t.Fatalf("the queue has %d claims, want 1", len(queue))
		}
	})
}

func TestShortLivedClientsEndADeadLeaseBetweenThem(t *testing.T) {
	onBoth(t, func(t *testing.T, d database) {
		const ttl = 1500 * time.Millisecond
		opened := time.Now()
		join(t, d.lease(t, ttl), "name")
		execute(t, d.pool(t), stepClock)
		eventually(t, "a grant", func() bool {
			c := d.client(t)
			defer c.Close()
			_, err := c.Mutex("name").Lock(within(t, ttl/5))
			return err == nil
		})
		if took := time.Since(opened); took < ttl {
			t.Fatalf("a lease of %v was ended after %v", ttl, took)
		}
	})
}

// An earlier release draws the whole id at random, and ends leases by the database's clock.
func TestLeaseOfAnEarlierReleaseCountsUntilItLapses(t *testing.T) {
	onBoth(t, func(t *testing.T, d database) {
		db, contender := d.pool(t), d.lease(t, 100*time.Millisecond)
		execute(t, db,
			fmt.Sprintf("INSERT INTO ticketlock_leases VALUES (5577006791947779410, %d)", time.Now().Add(time.Hour).UnixMicro()),
			`CALL ticketlock_commit_v1(5577006791947779410, NULL, NULL,
				'[{"stripe":3651,"id":"00000000-0000-8000-8000-000000000001","shape":"mutex","name":"61","note":""}]')`)
		queue := must(contender.Ahead(t.Context(), "a", ""))(t)
		if err := contender.Await(within(t, 500*time.Millisecond), "a", queue); len(queue) != 1 || !errors.Is(err, context.DeadlineExceeded) {
			t.Fatalf("queue = %+v, Await = %v; want one claim that stays", queue, err)
		}
		execute(t, db, stepClock)
		eventually(t, "the claim to go", func() bool { return len(must(contender.Ahead(t.Context(), "a", ""))(t)) == 0 })
	})
}

func TestCrashedClientLeavesNothing(t *testing.T) {
	onBoth(t, func(t *testing.T, d database) {
		db, crashed := d.pool(t), d.lease(t, time.Second)
		for _, size := range []int{driver.MaxGroup, 10} {
			group := make([]driver.Change, size)
			for i := range group {
				group[i] = newJoin(fmt.Sprint(size, "/", i))
			}
			ok(t, crashed.Commit(t.Context(), group)[0].Err)
		}
		d.lease(t, lock.MinTTL) // tidies though it never reads those queues
		eventually(t, "the rows to go", func() bool { return count(t, db, "ticketlock_claims") == 0 && count(t, db, "ticketlock_leases") <= 1 })
	})
}
