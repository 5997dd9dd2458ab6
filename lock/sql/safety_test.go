package sql_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/ticketlock/ticketlock/internal/testbed/cluster/clustertest"
	"github.com/ticketlock/ticketlock/lock"
	"github.com/ticketlock/ticketlock/lock/driver"
	locksql "github.com/ticketlock/ticketlock/lock/sql"
)

// Groups cross over the same names in different orders, where a deadlock or a
// stale snapshot would show as an error or as a claim that missed an earlier one.
func TestEveryJoinSeesAllEarlierOnes(t *testing.T) {
	onBoth(t, func(t *testing.T, d database) {
		if d.isPostgres() {
			execute(t, d.pool(t), "ALTER DATABASE "+d.name()+" SET default_transaction_isolation = 'serializable'")
		}
		const leases, rounds, names = 6, 15, 12
		var mu sync.Mutex
		seen := make(map[string][]driver.Outcome)
		var all sync.WaitGroup
		for seed := range uint64(leases) {
			l, random := d.lease(t, time.Minute), rand.New(rand.NewPCG(seed, 0))
			all.Go(func() {
				for range rounds {
					var group []driver.Change
					for _, n := range random.Perm(names)[:names/2] {
						group = append(group, newJoin(fmt.Sprint("name", n)))
					}
					outcomes := l.Commit(t.Context(), group)
					mu.Lock()
					for i, o := range outcomes {
						seen[group[i].Name] = append(seen[group[i].Name], o)
					}
					mu.Unlock()
				}
			})
		}
		all.Wait()
		for name, outcomes := range seen {
			slices.SortFunc(outcomes, func(a, b driver.Outcome) int { return int(a.Serial - b.Serial) })
			for place, o := range outcomes {
				if o.Err != nil || len(o.Ahead) != place {
					t.Fatalf("%s: the claim in place %d saw %d ahead (error: %v)", name, place, len(o.Ahead), o.Err)
				}
			}
		}
	})
}

func TestClaimCountsWhileItsRenewalIsInFlight(t *testing.T) {
	onBoth(t, func(t *testing.T, d database) {
		db := d.pool(t)
		join(t, d.lease(t, time.Minute), "name")
		var id int64
		ok(t, db.QueryRow("SELECT id FROM ticketlock_leases").Scan(&id))
		reader := d.lease(t, time.Minute)

		// The lease looks run out to everyone but the renewal, which is slow to commit.
		execute(t, db, fmt.Sprint("UPDATE ticketlock_leases SET expires = 1 WHERE id = ", id))
		renewal := must(db.BeginTx(t.Context(), nil))(t)
		must(renewal.Exec(fmt.Sprint("UPDATE ticketlock_leases SET expires = 9000000000000000 WHERE id = ", id)))(t)
		if o := join(t, reader, "name"); o.Listed && len(o.Ahead) == 0 {
			t.Fatal("a join passed over the claim")
		}
		commit := time.AfterFunc(300*time.Millisecond, func() { _ = renewal.Commit() })
		defer commit.Stop()
		if queue := must(reader.Ahead(t.Context(), "name", ""))(t); len(queue) != 2 {
			t.Fatalf("the queue has %d claims, want 2", len(queue))
		}
	})
}

func TestLeaseThatRanOutStaysOver(t *testing.T) {
	onBoth(t, func(t *testing.T, d database) {
		l := d.lease(t, time.Minute)
		execute(t, d.pool(t), "UPDATE ticketlock_leases SET expires = 1")
		_, renewing := l.Renew(t.Context())
		joining := l.Commit(t.Context(), []driver.Change{newJoin("name")})[0].Err
		if !errors.Is(renewing, driver.ErrExpired) || !errors.Is(joining, driver.ErrExpired) {
			t.Fatalf("Renew: %v, Join: %v; want ErrExpired from both", renewing, joining)
		}
	})
}

func TestSerialsRiseWhenTheClockIsBehindOrTheCountersAreLost(t *testing.T) {
	onBoth(t, func(t *testing.T, d database) {
		l, db := d.lease(t, time.Minute), d.pool(t)
		first := join(t, l, "name").Serial
		execute(t, db, "DELETE FROM ticketlock_stripes")
		second := join(t, l, "name").Serial
		const hour = int64(time.Hour / time.Microsecond)
		execute(t, db, fmt.Sprint("UPDATE ticketlock_stripes SET serial = serial + ", hour))
		if third := join(t, l, "name").Serial; second <= first || third <= second+hour {
			t.Fatalf("serials = %d, %d, %d", first, second, third)
		}
	})
}

func TestClientThatHearsNothingBlocksNobody(t *testing.T) {
	onBoth(t, func(t *testing.T, d database) {
		link := clustertest.Link(t, d.url().Host)
		deaf, other := d.at(link.Addr).lease(t, time.Minute), d.lease(t, time.Minute)
		join(t, deaf, "warm")
		link.DropReplies()
		ctx, cancel := context.WithCancel(t.Context())
		var stuck sync.WaitGroup
		stuck.Go(func() { deaf.Commit(ctx, []driver.Change{newJoin("name")}) })
		eventually(t, "the claim to be committed", func() bool { return len(must(other.Ahead(ctx, "name", ""))(t)) == 1 })
		join(t, other, "name")
		cancel()
		stuck.Wait()
		ok(t, link.Heal())
	})
}

func TestMalformedChangeFailsAlone(t *testing.T) {
	onBoth(t, func(t *testing.T, d database) {
		group := []driver.Change{newJoin("a"), newJoin("b"), newJoin(strings.Repeat("c", driver.MaxName+1)), newJoin(`it's \ "quoted" $1 ?`)}
		group[0].ID, group[1].Shape.Kind = "it's no UUID", `a "kind"`
		l := d.lease(t, time.Minute)
		for i, o := range l.Commit(t.Context(), group) {
			if bad := i < 3; bad != errors.Is(o.Err, driver.ErrRefused) || !bad && o.Err != nil {
				t.Errorf("change %d: error = %v", i, o.Err)
			}
		}
		if names := must(l.Names(t.Context(), ""))(t); !slices.Equal(names, []string{group[3].Name}) {
			t.Fatalf("names = %q", names)
		}
	})
}

func TestNamesOnOneStripeAreApart(t *testing.T) {
	onBoth(t, func(t *testing.T, d database) {
		// The first two have the same CRC-32; the others are equal under common collations.
		group := []driver.Change{newJoin("plumless"), newJoin("buckeroo"), newJoin("a"), newJoin("A"), newJoin("a "), newJoin("á")}
		for i, o := range d.lease(t, time.Minute).Commit(t.Context(), group) {
			if o.Err != nil || !o.Listed || len(o.Ahead) > 0 {
				t.Errorf("%q: %+v, want an empty queue", group[i].Name, o)
			}
		}
	})
}

func TestCrashedClientLeavesNothing(t *testing.T) {
	onBoth(t, func(t *testing.T, d database) {
		db, crashed := d.pool(t), d.lease(t, time.Hour)
		for _, size := range []int{driver.MaxGroup, 10} {
			group := make([]driver.Change, size)
			for i := range group {
				group[i] = newJoin(fmt.Sprint(size, "/", i))
			}
			ok(t, crashed.Commit(t.Context(), group)[0].Err)
		}
		execute(t, db, "UPDATE ticketlock_leases SET expires = 1")
		d.lease(t, lock.MinTTL) // tidies though it never reads those queues
		eventually(t, "the rows to go", func() bool { return count(t, db, "ticketlock_claims")+count(t, db, "ticketlock_leases") == 0 })
	})
}

func TestRenewalNeedsNothingFromABusyPool(t *testing.T) {
	onBoth(t, func(t *testing.T, d database) {
		db := d.pool(t)
		db.SetMaxOpenConns(2)
		backend := d.borrowing(db)
		l := must(backend.Open(t.Context(), time.Minute, nil))(t)
		join(t, l, "name")

		last := must(db.Conn(t.Context()))(t)
		ctx, cancel := context.WithTimeout(t.Context(), 20*time.Second)
		defer cancel()
		must(l.Renew(ctx))(t)
		ok(t, errors.Join(last.Close(), l.Close(ctx), backend.Close()))
		if n := count(t, db, "ticketlock_claims"); n != 0 || db.Stats().InUse != 0 { // and the pool is still open
			t.Fatalf("%d claims and %d connections are left", n, db.Stats().InUse)
		}
	})
}

func TestUnusablePoolIsRefused(t *testing.T) {
	onBoth(t, func(t *testing.T, d database) {
		db := d.pool(t)
		db.SetMaxOpenConns(1)
		refuses(t, d.borrowing(db), "SetMaxOpenConns")
		refuses(t, d.borrowing(nil), "nil")
		if !d.isPostgres() {
			refuses(t, d.borrowing((d + "?autocommit=0").pool(t)), "autocommit is off")
			refuses(t, d.borrowing((d + "?sql_select_limit=1000").pool(t)), "sql_select_limit")
			if _, err := lock.New(t.Context(), locksql.Postgres(d.pool(t))); err == nil || !strings.Contains(err.Error(), "pgx/v5/stdlib") {
				t.Fatalf("error = %v, want one that names the right driver", err)
			}
		}
	})
}
