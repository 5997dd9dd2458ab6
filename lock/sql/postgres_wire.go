package sql

import (
	"cmp"
	"context"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgconn/ctxwatch"
	"github.com/jackc/pgx/v5/pgproto3"
	"github.com/jackc/pgx/v5/stdlib"

	"github.com/ticketlock/ticketlock/internal/connect/sqlconn"
)

// Writes and the listener go below database/sql, which shows neither the warning
// that a commit was not replicated, nor notifications.

// withPgx runs use on the connection that pgx's driver wraps.
func (s *session) withPgx(ctx context.Context, use func(*pgx.Conn) error) error {
	if s.pgx == nil {
		if err := s.findPgx(ctx); err != nil {
			return s.result(err)
		}
	}
	return s.result(s.conn.Raw(func(any) error { return use(s.pgx) }))
}

func (s *session) findPgx(ctx context.Context) error {
	err := s.conn.Raw(func(raw any) error {
		s.unwrap(raw)
		return nil
	})
	if err == nil && s.pgx == nil {
		_, err = s.conn.ExecContext(ctx, "SELECT 1", pgxFinder{s})
	}
	return err
}

// unwrap sets s.pgx if the driver's connection is pgx's own.
func (s *session) unwrap(raw any) {
	if direct, ok := raw.(*stdlib.Conn); ok {
		s.pgx = direct.Conn()
	}
}

// closePgx ends the session on the server. A *sql.DB that is made from a pgxpool
// would only put a bad connection back into that pool, with all that we have set on it.
func (s *session) closePgx(raw any) {
	if s.unwrap(raw); s.pgx != nil {
		ctx, cancel := context.WithTimeout(context.Background(), time.Second)
		defer cancel()
		_ = s.pgx.Close(ctx) // it is closed even if the goodbye fails
	}
}

// pgxFinder gets through a driver that wraps pgx's, as an argument to which pgx shows its connection.
type pgxFinder struct{ session *session }

func (f pgxFinder) RewriteQuery(_ context.Context, conn *pgx.Conn, query string, _ []any) (string, []any, error) {
	f.session.pgx = conn
	return query, nil, nil
}

// interruptOn makes I/O on conn time out when ctx ends, until stop is called.
// That leaves conn usable, whatever the pool's owner has told pgx to do with contexts.
func interruptOn(ctx context.Context, conn *pgconn.PgConn) (stop func()) {
	watcher := ctxwatch.NewContextWatcher(&pgconn.DeadlineContextWatcherHandler{Conn: conn.Conn()})
	watcher.Watch(ctx)
	return watcher.Unwatch
}

// interruptibly runs a query through database/sql until ctx ends. If pgx saw that end
// before it had sent the query, it would call the connection bad but leave it open,
// and a pgxpool would take it back as it is. So pgx sees only its I/O fail.
func (s *session) interruptibly(ctx context.Context, query func(context.Context) error) error {
	if !s.prepared {
		return query(ctx)
	}
	defer interruptOn(ctx, s.pgx.PgConn())()
	if err := query(context.WithoutCancel(ctx)); err != nil {
		return cmp.Or(ctx.Err(), err)
	}
	return nil
}

// reply is the outcome of a message's last statement.
type reply struct {
	changed bool
	rows    []string // the first column of each
}

// sendPostgres runs the statements of one message. It fails with
// [sqlconn.ErrNotReplicated] if a wait for the standby was cancelled.
func (s *session) sendPostgres(ctx context.Context, statements string) (last reply, err error) {
	err = s.withPgx(ctx, func(c *pgx.Conn) error {
		conn := c.PgConn()
		defer interruptOn(ctx, conn)()
		conn.Frontend().SendQuery(&pgproto3.Query{String: statements})
		if err = conn.Frontend().Flush(); err == nil {
			last, err = receiveReply(conn)
		}
		if err != nil && ctx.Err() != nil {
			abandon(conn)
			return ctx.Err()
		}
		return err
	})
	return last, err
}

func receiveReply(conn *pgconn.PgConn) (last reply, failure error) {
	for {
		message, err := conn.ReceiveMessage(context.Background())
		if err != nil {
			return reply{}, err
		}
		switch m := message.(type) {
		case *pgproto3.RowDescription:
			last.rows = last.rows[:0]
		case *pgproto3.DataRow:
			last.rows = append(last.rows, string(m.Values[0]))
		case *pgproto3.CommandComplete:
			last.changed = pgconn.NewCommandTag(string(m.CommandTag)).RowsAffected() > 0
		case *pgproto3.ErrorResponse:
			failure = pgconn.ErrorResponseToPgError(m)
		case *pgproto3.NoticeResponse:
			if sqlconn.StandbyWaitCancelled((*pgconn.Notice)(pgconn.ErrorResponseToPgError((*pgproto3.ErrorResponse)(m)))) {
				failure = sqlconn.ErrNotReplicated
			}
		case *pgproto3.ReadyForQuery:
			return last, failure
		}
	}
}

// abandon closes a connection whose statement is still running. A call of pgx's
// own that fails makes it also cancel the statement, in the background. Else a
// commit that waits for an absent standby would keep a server process for good.
func abandon(conn *pgconn.PgConn) {
	_ = conn.Conn().SetDeadline(time.Now())
	_ = conn.Ping(context.Background())
}
