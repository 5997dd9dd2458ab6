package sql

import (
	"context"
	"database/sql"
	sqldriver "database/sql/driver"
	"errors"
	"fmt"

	"github.com/ticketlock/ticketlock/lock/driver"
)

// session is a connection, for as long as one call needs it.
type session struct {
	*dialect
	conn *sql.Conn
}

// connected runs work on a connection from the pool.
func (b *Backend) connected(ctx context.Context, work func(context.Context, session) error) error {
	conn, err := b.db.Conn(ctx)
	if err != nil {
		return b.classify(err)
	}
	defer conn.Close()
	if err = b.classify(work(ctx, session{b.dialect, conn})); errors.Is(err, driver.ErrRefused) {
		discard(conn) // after a failover, the next one may reach the new primary
	}
	return err
}

// inTurn is connected for calls that can wait for each other.
func (b *Backend) inTurn(ctx context.Context, work func(context.Context, session) error) error {
	select {
	case b.calls <- struct{}{}:
		defer func() { <-b.calls }()
		return b.connected(ctx, work)
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (b *Backend) classify(err error) error {
	if err != nil && b.dialect.refuses(err) {
		return fmt.Errorf("%w: %w", driver.ErrRefused, err)
	}
	return err
}

// discard closes a connection instead of returning it to the pool.
func discard(conn *sql.Conn) {
	_ = conn.Raw(func(any) error { return sqldriver.ErrBadConn })
}

// write commits one statement, and reports whether it changed a row.
func (s session) write(ctx context.Context, statement string) (changed bool, err error) {
	result, err := s.conn.ExecContext(ctx, s.beforeWrite+statement)
	if err != nil {
		return false, err
	}
	rows, err := result.RowsAffected()
	return rows > 0, err
}

// collect returns a query's rows. fields says where in a T each column goes.
func collect[T any](ctx context.Context, s session, query string, fields func(*T) []any) ([]T, error) {
	rows, err := s.conn.QueryContext(ctx, query, s.options...)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	var all []T
	var row T
	for into := fields(&row); rows.Next(); all = append(all, row) {
		if err := rows.Scan(into...); err != nil {
			return nil, err
		}
	}
	return all, rows.Err()
}

// column is collect for a query of one column.
func column[T any](ctx context.Context, s session, query string) ([]T, error) {
	return collect(ctx, s, query, func(v *T) []any { return []any{v} })
}
