// Package sql is the backend for PostgreSQL, MySQL and MariaDB.
//
// Leases, claims and values are rows. Every write is one message that carries its
// own commit, so a client that freezes or is cut off holds no row lock, and a
// pooler in transaction mode may stand in between. The backend creates its tables
// on first use; [Schema] gives their definition.
//
// After a failover the server may have forgotten holders, so grants pause until
// their leases must have ended. See [WithMaxTTL].
package sql

import (
	"context"
	"database/sql"
	"fmt"
	"reflect"
	"time"

	"github.com/ticketlock/ticketlock/lock/driver"
)

// DefaultMaxTTL is the default of [WithMaxTTL].
const DefaultMaxTTL = 10 * time.Second

// maxCalls bounds a backend's concurrent calls, so that a crowd of waiters cannot
// drain the pool. One renewal and one group of changes come on top.
const maxCalls = 2

// Backend keeps queues in one database.
type Backend struct {
	db      *sql.DB
	ownsDB  bool
	dialect *dialect
	maxTTL  time.Duration
	calls   chan struct{} // holds a token for each call under way
}

// Option adjusts a backend.
type Option func(*Backend)

// WithMaxTTL sets the longest lease on a server that can forget commits: one that
// has had a replica, or does not flush them. It is also the length of the pause
// after a failover, so all clients of a database must agree on it.
func WithMaxTTL(ttl time.Duration) Option { return func(b *Backend) { b.maxTTL = ttl } }

// Postgres returns a backend on a pool that uses pgx's driver (package
// github.com/jackc/pgx/v5/stdlib). A client keeps one of its connections, and needs
// no other. The pool stays open when the backend is closed.
func Postgres(db *sql.DB, options ...Option) *Backend {
	return newBackend(db, postgresDialect(), options)
}

// MySQL is like [Postgres], for a pool of connections to MySQL or MariaDB that
// uses github.com/go-sql-driver/mysql.
func MySQL(db *sql.DB, options ...Option) *Backend { return newBackend(db, mysqlDialect(), options) }

func newBackend(db *sql.DB, d *dialect, options []Option) *Backend {
	b := &Backend{db: db, dialect: d, maxTTL: DefaultMaxTTL, calls: make(chan struct{}, maxCalls)}
	for _, option := range options {
		option(b)
	}
	return b
}

// Open implements [driver.Backend]. It creates the tables if they are missing,
// and refuses a server that is read-only.
func (b *Backend) Open(ctx context.Context, ttl time.Duration, _ driver.Owner) (driver.Lease, error) {
	if err := checkMaxTTL(b.maxTTL); err != nil {
		return nil, refused(err.Error())
	}
	switch {
	case b.db == nil:
		return nil, errNoPool()
	case b.db.Stats().MaxOpenConnections == 1:
		return nil, refused("the *sql.DB allows one connection, and the lock keeps one to itself: raise SetMaxOpenConns")
	}
	l := newLease(b, ttl)
	if err := l.open(ctx); err != nil {
		l.stop()
		return nil, b.withDriverHint(err)
	}
	return l, nil
}

func checkMaxTTL(ttl time.Duration) error {
	if ttl < ttlUnit || ttl > longestTTL {
		return fmt.Errorf("max_ttl is %v: it must be between 100ms and 1h", ttl)
	}
	return nil
}

// withDriverHint names the right driver if the pool has another. That alone is no
// reason to refuse a pool, whose driver may be a wrapper around the right one.
func (b *Backend) withDriverHint(err error) error {
	if actual := reflect.TypeOf(b.db.Driver()); actual != b.dialect.goDriver {
		return fmt.Errorf("%w (the pool's driver is %v, and must be or wrap that of %s)", err, actual, b.dialect.goDriver.Elem().PkgPath())
	}
	return err
}

// limited runs call when fewer than maxCalls others are under way.
func (b *Backend) limited(ctx context.Context, call func() error) error {
	select {
	case b.calls <- struct{}{}:
		defer func() { <-b.calls }()
		return call()
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Close implements [driver.Backend]. It closes the pool only if [FromURL] made it.
func (b *Backend) Close() error {
	if b.ownsDB {
		_ = b.db.Close() // it fails only on a connection that is already broken
	}
	return nil
}

func refused(reason string) error {
	return fmt.Errorf("%w: %s", driver.ErrRefused, reason)
}

func errNoPool() error { return refused("the *sql.DB is nil") }
