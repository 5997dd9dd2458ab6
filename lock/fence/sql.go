package fence

import (
	"context"
	"database/sql"
	"fmt"

	"github.com/ticketlock/ticketlock/lock"
)

// A Dialect is a kind of SQL server.
type Dialect int

// The dialects. MySQL also covers MariaDB.
const (
	PostgreSQL Dialect = iota + 1
	MySQL
)

// Schema returns the statement that creates the guard's table, for those who
// run migrations themselves.
func (d Dialect) Schema() string {
	if d == MySQL {
		// A text column would compare names without case or trailing spaces.
		return `CREATE TABLE IF NOT EXISTS ticketlock_fences (name VARBINARY(512) PRIMARY KEY, token BIGINT NOT NULL) ENGINE = InnoDB`
	}
	return `CREATE TABLE IF NOT EXISTS ticketlock_fences (name text COLLATE "C" PRIMARY KEY, token bigint NOT NULL)`
}

// raise records token unless a higher one is there, and returns the higher of
// the two. The row stays locked until tx ends.
func (d Dialect) raise(ctx context.Context, tx *sql.Tx, name string, token int64) (newest int64, err error) {
	if d == PostgreSQL {
		err = tx.QueryRowContext(ctx, `INSERT INTO ticketlock_fences AS f VALUES ($1, $2)
			ON CONFLICT (name) DO UPDATE SET token = GREATEST(f.token, EXCLUDED.token) RETURNING token`, name, token).Scan(&newest)
		return newest, err
	}
	if _, err = tx.ExecContext(ctx, `INSERT INTO ticketlock_fences VALUES (?, ?)
		ON DUPLICATE KEY UPDATE token = GREATEST(token, ?)`, name, token, token); err != nil {
		return 0, err
	}
	// A plain read could come from a snapshot that predates the newest token.
	err = tx.QueryRowContext(ctx, `SELECT token FROM ticketlock_fences WHERE name = ? FOR UPDATE`, name).Scan(&newest)
	return newest, err
}

// A SQL guards transactions in one database. It is safe for concurrent use.
type SQL struct {
	db      *sql.DB
	dialect Dialect
}

// NewSQL returns a guard for db, and creates the table ticketlock_fences there
// unless it exists.
func NewSQL(ctx context.Context, db *sql.DB, dialect Dialect) (*SQL, error) {
	if dialect != PostgreSQL && dialect != MySQL {
		return nil, fmt.Errorf("fence: unknown dialect %d; use fence.PostgreSQL or fence.MySQL", dialect)
	}
	exists := func() bool {
		_, err := db.ExecContext(ctx, `SELECT name, token FROM ticketlock_fences WHERE 1 = 0`)
		return err == nil
	}
	if !exists() {
		// In PostgreSQL the loser of a race to create it gets an error.
		if _, err := db.ExecContext(ctx, dialect.Schema()); err != nil && !exists() {
			return nil, fmt.Errorf("fence: create ticketlock_fences: %w", err)
		}
	}
	return &SQL{db: db, dialect: dialect}, nil
}

// Do runs work in a transaction that has passed Check, and commits it if work
// returns nil. It rolls back otherwise, and when ctx ends first.
func (g *SQL) Do(ctx context.Context, name string, token int64, work func(*sql.Tx) error) error {
	tx, err := g.db.BeginTx(ctx, nil)
	if err != nil {
		return fmt.Errorf("fence %q: %w", name, err)
	}
	defer tx.Rollback()
	if err := g.Check(ctx, tx, name, token); err != nil {
		return err
	}
	if err := work(tx); err != nil {
		return err
	}
	return tx.Commit()
}

// Check fails with ErrStale if a committed transaction has shown a higher token
// for name, which is usually the lock's. After any failure it has rolled tx
// back, so that tx cannot commit.
//
// Call it before the transaction reads anything. It waits for other guarded
// transactions of that name, and makes later ones wait for tx.
func (g *SQL) Check(ctx context.Context, tx *sql.Tx, name string, token int64) error {
	err := g.check(ctx, tx, name, token)
	if err != nil {
		tx.Rollback()
	}
	return err
}

func (g *SQL) check(ctx context.Context, tx *sql.Tx, name string, token int64) error {
	if err := lock.CheckName(name); err != nil {
		return fmt.Errorf("fence: %w", err)
	}
	if err := checkToken(token); err != nil {
		return err
	}
	newest, err := g.dialect.raise(ctx, tx, name, token)
	if err != nil {
		return fmt.Errorf("fence %q: %w", name, err)
	}
	if newest > token {
		return stale(name, token, newest)
	}
	return nil
}
