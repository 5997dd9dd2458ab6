// Package sql is the backend for PostgreSQL, MySQL and MariaDB.
//
// Leases, claims and values are rows, timed by the database's clock. Every write
// is one message that carries its own commit, so a client that freezes or is cut
// off holds no row lock, and a pooler in transaction mode may stand in between.
// The backend creates its tables on first use; [Schema] gives their definition.
package sql

import (
	"context"
	"database/sql"
	"fmt"
	"reflect"
	"time"

	"github.com/ticketlock/ticketlock/lock/driver"
)

// maxCalls bounds a backend's concurrent calls, so that a crowd of waiters cannot
// drain the pool. Renewals, groups of changes and the listener come on top.
const maxCalls = 3

// Backend keeps queues in one database.
type Backend struct {
	db      *sql.DB
	ownsDB  bool
	dialect *dialect
	calls   chan struct{} // holds a token for each call under way
}

// Postgres returns a backend on a pool that uses pgx's driver (package
// github.com/jackc/pgx/v5/stdlib). The pool stays open when the backend is closed.
// A client keeps one of its connections for renewals, and may keep one to listen.
func Postgres(db *sql.DB) *Backend { return newBackend(db, postgresDialect()) }

// MySQL returns a backend on a pool of connections to MySQL or MariaDB that uses
// github.com/go-sql-driver/mysql. The pool stays open when the backend is closed.
// A client keeps one of its connections for renewals.
func MySQL(db *sql.DB) *Backend { return newBackend(db, mysqlDialect()) }

func newBackend(db *sql.DB, d *dialect) *Backend {
	return &Backend{db: db, dialect: d, calls: make(chan struct{}, maxCalls)}
}

// Open implements [driver.Backend]. It creates the tables if they are missing,
// and refuses a server that is read-only.
func (b *Backend) Open(ctx context.Context, ttl time.Duration, _ driver.Owner) (driver.Lease, error) {
	switch {
	case b.db == nil:
		return nil, refused("the *sql.DB is nil")
	case b.db.Stats().MaxOpenConnections == 1:
		return nil, refused("the *sql.DB allows one connection, and renewals need one to themselves: raise SetMaxOpenConns")
	}
	l := newLease(b, ttl)
	if err := l.open(ctx); err != nil {
		l.stop()
		return nil, b.suspectDriver(err)
	}
	return l, nil
}

// suspectDriver cannot refuse another driver outright, since it may be a wrapper around the right one.
func (b *Backend) suspectDriver(err error) error {
	if actual := reflect.TypeOf(b.db.Driver()); actual != b.dialect.goDriver {
		return fmt.Errorf("%w (the pool's driver is %v, and must be or wrap that of %s)", err, actual, b.dialect.goDriver.Elem().PkgPath())
	}
	return err
}

// Close implements [driver.Backend]. It closes the pool only if [FromURL] made it.
func (b *Backend) Close() error {
	if b.ownsDB {
		_ = b.db.Close() // fails only to say goodbye on a connection that is already broken
	}
	return nil
}

func refused(reason string) error {
	return fmt.Errorf("%w: %s", driver.ErrRefused, reason)
}
