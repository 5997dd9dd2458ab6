package sql

import (
	"context"
	"database/sql"
	sqldriver "database/sql/driver"
	"fmt"

	"github.com/jackc/pgx/v5"

	"github.com/ticketlock/ticketlock/lock/driver"
)

// session is a connection that we have taken from the pool. One goroutine uses it at a time.
type session struct {
	*dialect
	conn *sql.Conn

	failed    bool      // a statement failed, so the connection may be broken or lead to a former primary
	checked   bool      // the server behind it has been compared with the history record
	kept      bool      // it is its lease's own, and not a spare
	pooled    bool      // it is known to lead to a pooler
	prepared  bool      // it has run [postgresPrepare]
	listening bool      // it has run LISTEN
	pgx       *pgx.Conn // what conn wraps on PostgreSQL, once that has been needed
}

// operation is a few statements on one session.
type operation func(context.Context, *session) error

func (b *Backend) connect(ctx context.Context) (*session, error) {
	conn, err := b.db.Conn(ctx)
	if err != nil {
		return nil, b.dialect.classify(err)
	}
	return &session{dialect: b.dialect, conn: conn}, nil
}

// close returns the connection to the pool, or closes it if it is unfit for others.
func (s *session) close() {
	if s.failed || s.prepared || s.listening {
		_ = s.conn.Raw(func(raw any) error {
			s.closePgx(raw)
			return sqldriver.ErrBadConn
		})
	}
	_ = s.conn.Close()
}

// result notes whether a statement failed, and classifies its error.
func (s *session) result(err error) error {
	s.failed = s.failed || err != nil
	return s.classify(err)
}

func (d *dialect) classify(err error) error {
	if err != nil && d.refuses(err) {
		return fmt.Errorf("%w: %w", driver.ErrRefused, err)
	}
	return err
}

// write commits one statement durably, and reports whether it changed a row.
func (s *session) write(ctx context.Context, format string, args ...any) (changed bool, err error) {
	return s.runWrite(ctx, s, fmt.Sprintf(format, args...))
}

// scan reads the only row of a query.
func (s *session) scan(ctx context.Context, query string, into ...any) error {
	return s.result(s.interruptibly(ctx, func(ctx context.Context) error {
		return s.conn.QueryRowContext(ctx, query, s.options...).Scan(into...)
	}))
}

// collect returns a query's rows. fields says where in a T each column goes.
func collect[T any](ctx context.Context, s *session, query string, fields func(*T) []any) ([]T, error) {
	var all []T
	err := s.interruptibly(ctx, func(ctx context.Context) error {
		rows, err := s.conn.QueryContext(ctx, query, s.options...)
		if err != nil {
			return err
		}
		defer rows.Close()
		var row T
		for into := fields(&row); rows.Next(); all = append(all, row) {
			if err := rows.Scan(into...); err != nil {
				return err
			}
		}
		return rows.Err()
	})
	return all, s.result(err)
}

// column is collect for a query of one column.
func column[T any](ctx context.Context, s *session, query string) ([]T, error) {
	return collect(ctx, s, query, func(v *T) []any { return []any{v} })
}
