package fence_test

import (
	"database/sql"
	"errors"
	"math"
	"path"
	"strings"
	"testing"

	_ "github.com/go-sql-driver/mysql"
	_ "github.com/jackc/pgx/v5/stdlib"
	"golang.org/x/sync/errgroup"

	"github.com/ticketlock/ticketlock/internal/testbed/cluster/clustertest"
	"github.com/ticketlock/ticketlock/lock"
	"github.com/ticketlock/ticketlock/lock/fence"
)

func want(t *testing.T, err, target error) {
	t.Helper()
	if !errors.Is(err, target) {
		t.Fatalf("error = %v, want %v", err, target)
	}
}

// risingTokens has neighbours that a float, or a comparison as text, confuses.
func risingTokens() []int64 {
	return []int64{1, 9, 10, 999_999_999, 1_000_000_000, 1 << 53, 1<<53 + 1, 1 << 62, 1<<62 + 1, math.MaxInt64 - 1, math.MaxInt64}
}

type shop struct {
	*testing.T
	db    *sql.DB
	guard *fence.SQL
}

// openShop creates the guard from several connections at once, as replicas do.
func openShop(t *testing.T, driver, source string, dialect fence.Dialect) shop {
	db, err := sql.Open(driver, source)
	want(t, err, nil)
	t.Cleanup(func() { want(t, db.Close(), nil) })
	var group errgroup.Group
	var guards [4]*fence.SQL
	for i := range guards {
		group.Go(func() (err error) {
			guards[i], err = fence.NewSQL(t.Context(), db, dialect)
			return err
		})
	}
	want(t, group.Wait(), nil)
	_, err = db.ExecContext(t.Context(), `CREATE TABLE sold (n integer)`)
	want(t, err, nil)
	return shop{t, db, guards[0]}
}

func eachDialect(t *testing.T, test func(shop)) {
	t.Run("PostgreSQL", func(t *testing.T) {
		test(openShop(t, "pgx", clustertest.Database(t, clustertest.SharedPostgres(t)), fence.PostgreSQL))
	})
	t.Run("MySQL", func(t *testing.T) {
		server := clustertest.SharedMariaDB(t)
		test(openShop(t, "mysql", server.DSN(path.Base(clustertest.Database(t, server))), fence.MySQL))
	})
}

func (s shop) sell(tx *sql.Tx) error {
	_, err := tx.ExecContext(s.Context(), `INSERT INTO sold VALUES (1)`)
	return err
}

func (s shop) wantSold(n int) {
	s.Helper()
	var got int
	if err := s.db.QueryRowContext(s.Context(), `SELECT count(*) FROM sold`).Scan(&got); got != n || err != nil {
		s.Fatalf("sold %d, %v; want %d", got, err, n)
	}
}

func (s shop) begin() *sql.Tx {
	tx, err := s.db.BeginTx(s.Context(), nil)
	want(s.T, err, nil)
	return tx
}

func TestSQLRefusesOnlyOlderTokens(t *testing.T) {
	eachDialect(t, func(s shop) {
		tokens := risingTokens()
		for i := 1; i < len(tokens); i++ {
			want(s.T, s.guard.Do(s.Context(), "stock", tokens[i], s.sell), nil)
			want(s.T, s.guard.Do(s.Context(), "stock", tokens[i-1], s.sell), fence.ErrStale)
			want(s.T, s.guard.Do(s.Context(), "stock", tokens[i], s.sell), nil)
		}
		s.wantSold(2 * (len(tokens) - 1))
	})
}

func TestSQLNamesAreIndependent(t *testing.T) {
	eachDialect(t, func(s shop) {
		long := strings.Repeat("票", 170)
		for i, name := range []string{"stock", "Stock", "stock ", "stöck", long + "ab", long + "ac"} {
			want(s.T, s.guard.Do(s.Context(), name, int64(100-i), s.sell), nil)
		}
		want(s.T, s.guard.Do(s.Context(), long+"abc", 200, s.sell), lock.ErrInvalid)
		if err := s.guard.Do(s.Context(), "new", 0, s.sell); err == nil {
			s.Fatal("the token 0 was accepted")
		}
	})
}

func TestStaleTransactionCannotCommit(t *testing.T) {
	eachDialect(t, func(s shop) {
		want(s.T, s.guard.Do(s.Context(), "stock", 1, s.sell), nil)
		old := s.begin()
		_, err := old.ExecContext(s.Context(), `SELECT * FROM ticketlock_fences`) // takes a snapshot
		want(s.T, errors.Join(err, s.sell(old)), nil)
		want(s.T, s.guard.Do(s.Context(), "stock", 2, s.sell), nil)

		want(s.T, s.guard.Check(s.Context(), old, "stock", 1), fence.ErrStale)
		want(s.T, old.Commit(), sql.ErrTxDone)
		s.wantSold(2)
	})
}

func TestFailedWorkIsRolledBack(t *testing.T) {
	eachDialect(t, func(s shop) {
		declined := errors.New("declined")
		want(s.T, s.guard.Do(s.Context(), "stock", 1, func(tx *sql.Tx) error { return errors.Join(s.sell(tx), declined) }), declined)
		s.wantSold(0)
	})
}

// Twenty holders wake at once, and each sells the only ticket if it sees it unsold.
func TestRacingHoldersSellOneTicketOnce(t *testing.T) {
	eachDialect(t, func(s shop) {
		sellIfUnsold := func(tx *sql.Tx) error {
			var sold int
			if err := tx.QueryRowContext(s.Context(), `SELECT count(*) FROM sold`).Scan(&sold); sold > 0 || err != nil {
				return err
			}
			return s.sell(tx)
		}
		var group errgroup.Group
		for token := range int64(20) {
			group.Go(func() error {
				if err := s.guard.Do(s.Context(), "stock", token+1, sellIfUnsold); !errors.Is(err, fence.ErrStale) {
					return err
				}
				return nil
			})
		}
		want(s.T, group.Wait(), nil)
		s.wantSold(1)
	})
}
