package sql

import (
	"context"
	"database/sql"
	_ "embed" // for the schema
	"errors"
	"reflect"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/stdlib"
)

//go:embed postgres.sql
var postgresSchema string

// In the simple protocol, the statements of one message are one transaction,
// which the server ends without waiting to hear from the client again.
const postgresBeforeWrite = "SET TRANSACTION ISOLATION LEVEL READ COMMITTED; " +
	"SELECT set_config('synchronous_commit', 'on', true) WHERE current_setting('synchronous_commit') = 'off'; "

// postgresInstall lets one client install at a time. The others then fail on the
// first table, before they lock anything that is in use, and find the schema ready.
func postgresInstall() string {
	return postgresBeforeWrite + "SELECT pg_advisory_xact_lock(hashtext('ticketlock_schema')); " +
		"CREATE TABLE ticketlock_schema (version integer PRIMARY KEY);\n" + postgresSchema
}

func postgresDialect() *dialect {
	return &dialect{
		goDriver:       reflect.TypeFor[*stdlib.Driver](),
		schema:         postgresSchema,
		install:        []string{postgresInstall()},
		options:        []any{pgx.QueryExecModeSimpleProtocol},
		now:            "(SELECT (extract(epoch FROM statement_timestamp()) * 1000000)::bigint)",
		writable:       "TRUE", // elsewhere, every write fails
		bytesFormat:    `'\x%s'::bytea`,
		beforeWrite:    postgresBeforeWrite,
		insertNew:      "INSERT INTO %s VALUES (%s) ON CONFLICT DO NOTHING",
		refuses:        postgresRefuses,
		isMissing:      func(err error) bool { return postgresCode(err) == "42P01" },
		obstacles:      postgresObstacles(),
		weakness:       postgresWeaknesses(),
		announceFormat: "NOTIFY ticketlock, '%d'; ",
		listen:         listenToPostgres,
	}
}

func postgresCode(err error) string {
	if answer, ok := errors.AsType[*pgconn.PgError](err); ok {
		return answer.Code
	}
	return ""
}

func postgresRefuses(err error) bool {
	code := postgresCode(err)
	return slices.ContainsFunc([]string{
		"0A",    // not supported
		"25006", // read-only
		"28",    // wrong user or password
		"3D",    // no such database
		"3F",    // no such schema
		"42",    // no permission, or no such table, routine or setting
		"53100", // the disk is full
	}, func(class string) bool { return strings.HasPrefix(code, class) })
}

func postgresObstacles() []symptom {
	return []symptom{{
		"pg_is_in_recovery()",
		"the server is a standby",
		"connect to the primary",
	}, {
		"current_setting('transaction_read_only') = 'on'",
		"the database is read-only",
		"turn default_transaction_read_only off for this user",
	}, {
		"current_setting('server_version_num')::integer < 120000",
		"the server is older than PostgreSQL 12",
		"upgrade it",
	}}
}

func postgresWeaknesses() []symptom {
	return []symptom{{
		"current_setting('fsync') = 'off'",
		"fsync is off, so a power cut can lose claims and let a second holder in",
		"set fsync = on",
	}, {
		"current_setting('synchronous_commit') = 'off'",
		"synchronous_commit is off: locks are flushed all the same, but a crash can lose what a holder wrote to this database before it unlocked",
		"set synchronous_commit = on",
	}, {
		// Without the right to read statistics, sync_state is null.
		`EXISTS (SELECT FROM pg_stat_replication WHERE sync_state IN ('async', 'potential')
			OR current_setting('synchronous_standby_names') = '' OR current_setting('synchronous_commit') = 'local')`,
		"a replica is asynchronous, so a failover to it can lose claims and let a second holder in",
		"list it in synchronous_standby_names with synchronous_commit = on, or promote it only after the primary has been down for the longest lease",
	}}
}

// listenToPostgres passes on notifications until the connection fails or ctx ends.
func listenToPostgres(ctx context.Context, conn *sql.Conn, ws *watches) error {
	return conn.Raw(func(raw any) error {
		direct, ok := raw.(*stdlib.Conn)
		if !ok {
			return errCannotListen
		}
		if err := subscribe(ctx, direct.Conn()); err != nil {
			return err
		}
		ws.setListening(true)
		defer ws.setListening(false)
		for {
			notification, err := direct.Conn().WaitForNotification(ctx)
			if err != nil {
				return err
			}
			if notification == nil { // the pool's owner has an OnNotification hook, which took it
				return errCannotListen
			}
			ws.heard(notification.Payload)
		}
	})
}

// subscribe tells a pooler by the process id that it makes up at login.
func subscribe(ctx context.Context, conn *pgx.Conn) error {
	var pid uint32
	if err := conn.QueryRow(ctx, "SELECT pg_backend_pid()", pgx.QueryExecModeSimpleProtocol).Scan(&pid); err != nil {
		return err
	}
	if pid != conn.PgConn().PID() {
		return errCannotListen
	}
	// The server keeps notifications until every listener has read them: it must drop us if we freeze.
	_, err := conn.Exec(ctx, "SET tcp_user_timeout = '30s'; LISTEN ticketlock")
	return err
}
