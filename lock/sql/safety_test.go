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

func TestSafeUpdatesDoNotKeepALock(t *testing.T) {
	t.Parallel()
	d := mariadb(t)
	other := d.client(t)
	db := d.with("sql_safe_updates=1").pool(t)
	c := open(t, d.borrowing(db))
	ok(t, c.Mutex("name").Do(t.Context(), context.Cause))
	ok(t, must(other.Mutex("name").TryLock(t.Context()))(t).Unlock())

	join(t, d.lease(t, lock.MinTTL), "dead")
	ok(t, c.Mutex("dead").Do(within(t, time.Minute), context.Cause))
	ok(t, c.Close())
	if n := count(t, db, "ticketlock_claims"); n != 0 {
		t.Fatalf("%d claims are left", n)
	}
}
