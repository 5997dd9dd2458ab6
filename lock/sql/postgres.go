package sql

import (
	"context"
	_ "embed" // for the schema
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/stdlib"

	"github.com/ticketlock/ticketlock/lock/driver"
)

//go:embed postgres.sql
var postgresSchema string

// In the simple protocol, the server runs all the statements of a message without
// waiting to hear from the client again. They are one transaction unless they say otherwise.
//
// These settings last for the transaction. They make it durable whatever the
// session's are, and let the warning of a cancelled wait for the standby through.
const (
	postgresDurable = "set_config('client_min_messages', 'warning', true), " +
		"CASE current_setting('synchronous_commit') WHEN 'off' THEN set_config('synchronous_commit', 'on', true) END"
	postgresUnflushed   = "set_config('synchronous_commit', 'off', true)"
	postgresBeforeWrite = "SET TRANSACTION ISOLATION LEVEL READ COMMITTED; SELECT " + postgresDurable + "; "
)

const postgresInstance = "(extract(epoch FROM pg_postmaster_start_time()) * 1000000)::bigint"

// A promotion starts a new timeline, which is the first 8 digits of a log file's
// name. A logical replica, or a restored dump, has another system identifier.
const postgresDescribeServer = `SELECT ` + postgresInstance + `,
	system_identifier || '/' || timeline, ` + postgresInstance + `,
	current_setting('fsync') = 'off',
	EXISTS (SELECT FROM pg_stat_get_wal_senders()) OR EXISTS (SELECT FROM pg_get_replication_slots())
		OR current_setting('archive_mode') <> 'off' OR current_setting('synchronous_standby_names') <> '',
	timeline <> '00000001',
	current_setting('synchronous_standby_names') <> ''
FROM pg_control_system(), left(pg_walfile_name(pg_current_wal_lsn()), 8) timeline`

func writePostgres(ctx context.Context, s *session, statement string) (bool, error) {
	last, err := s.sendPostgres(ctx, postgresBeforeWrite+statement)
	return last.changed && err == nil, err
}

// commitPostgres does what the procedure ticketlock_commit_v1 does, but chooses for
// itself whether to wait for the disk. The report writes nothing but notifications.
func commitPostgres(ctx context.Context, s *session, lease leaseID, g *group) ([]string, error) {
	if statements := loneStatements(lease, g); statements != "" && s.kept {
		if err := s.prepare(ctx); err != nil {
			return nil, err
		}
		if s.prepared {
			last, err := s.sendPostgres(ctx, statements)
			return last.rows, err
		}
	}
	settings := postgresUnflushed
	if slices.ContainsFunc(g.changes, mustFlush) {
		settings = postgresDurable
	}
	last, err := s.sendPostgres(ctx, fmt.Sprintf(
		"BEGIN ISOLATION LEVEL READ COMMITTED; SELECT ticketlock_write_v1(%s), %s; COMMIT; SELECT ticketlock_report_v1(%d, %s, %s), %s",
		s.arguments(lease, g, "::jsonb"), settings,
		lease, g.array(driver.Leave, driver.Lower), g.array(driver.Lower, driver.Join), postgresUnflushed))
	return last.rows, err
}

// postgresInstall lets one client install at a time. The others then fail on the
// first table, before they lock anything that is in use, and find the schema ready.
func postgresInstall() string {
	return postgresBeforeWrite + "SELECT pg_advisory_xact_lock(hashtext('ticketlock_schema')); " +
		"CREATE TABLE ticketlock_schema (version integer PRIMARY KEY);\n" + postgresSchema
}

func postgresDialect() *dialect {
	return &dialect{
		goDriver:    reflect.TypeFor[*stdlib.Driver](),
		schema:      postgresSchema,
		install:     []string{postgresInstall()},
		options:     []any{pgx.QueryExecModeSimpleProtocol},
		now:         "(SELECT (extract(epoch FROM statement_timestamp()) * 1000000)::bigint)",
		instance:    postgresInstance,
		writable:    "TRUE", // elsewhere, every write fails
		bytesFormat: `'\x%s'::bytea`,
		insertNew:   "INSERT INTO %s VALUES (%s) ON CONFLICT DO NOTHING",
		raiseSerials: "INSERT INTO ticketlock_stripes AS s SELECT generate_series(0, 4095), %d " +
			"ON CONFLICT (stripe) DO UPDATE SET serial = greatest(s.serial, excluded.serial)",
		notifyFormat:   "NOTIFY ticketlock, '%d'; ",
		describeServer: postgresDescribeServer,
		runWrite:       writePostgres,
		runCommit:      commitPostgres,
		refuses:        postgresRefuses,
		isMissing:      func(err error) bool { return postgresCode(err) == "42P01" },
		obstacles:      postgresObstacles(),
		weaknesses:     postgresWeaknesses(),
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
		"fsync is off, so a power cut can lose holds, events and latches, every restart pauses grants, and leases last at most max_ttl",
		"set fsync = on",
	}, {
		"current_setting('synchronous_commit') = 'off'",
		"synchronous_commit is off: claims are flushed all the same, but a crash can lose what a holder wrote to this database before it unlocked",
		"set synchronous_commit = on",
	}, {
		// Without the right to read statistics, sync_state is null.
		`EXISTS (SELECT FROM pg_stat_replication WHERE sync_state IN ('async', 'potential')
			OR current_setting('synchronous_standby_names') = '' OR current_setting('synchronous_commit') = 'local')`,
		"a replica is asynchronous, so a failover to it can lose the latest holds, events and latches",
		"list it in synchronous_standby_names with synchronous_commit = on",
	}}
}
