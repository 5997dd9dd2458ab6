package sqlconn

import (
	"context"
	"errors"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
)

// ErrNotReplicated means that a commit is visible on the primary, but that a
// failover could still undo it. Treat its outcome as unknown.
var ErrNotReplicated = errors.New("the wait for the synchronous standby was cancelled, so a failover could lose the commit")

// StandbyWaitCancelled reports whether a notice is PostgreSQL's only sign of
// [ErrNotReplicated]: the statement itself succeeds. The server sends it unless
// client_min_messages is "error". It is told by its source, since its text is translated.
func StandbyWaitCancelled(notice *pgconn.Notice) bool {
	return notice.Routine == "SyncRepWaitForLSN" && notice.SeverityUnlocalized == "WARNING"
}

// BehindPooler reports whether conn leads to a pooler such as PgBouncer, which
// announces a process id of its own making at login.
func BehindPooler(ctx context.Context, conn *pgx.Conn) (bool, error) {
	var pid int64
	err := conn.QueryRow(ctx, "SELECT pg_backend_pid()", pgx.QueryExecModeSimpleProtocol).Scan(&pid)
	return pid != int64(conn.PgConn().PID()), err
}
