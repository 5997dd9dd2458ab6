package sql

import (
	"context"
	_ "embed" // for the schema
	"errors"
	"reflect"
	"slices"
	"strings"

	"github.com/go-sql-driver/mysql"

	"github.com/ticketlock/ticketlock/lock/driver"
)

//go:embed mysql.sql
var mysqlSchema string

// mysqlWritable must be asked, since an administrator can write to a read-only server all the same.
const mysqlWritable = "CAST(@@read_only AS CHAR) IN ('0', 'OFF')"

// mysqlInstance is the server's id, and the second of its start. Only UUID_SHORT
// gives that cheaply, above a counter of 24 bits whose overflow costs us one more check.
const mysqlInstance = "((UUID_SHORT() >> 24 & 0x7FFFFFFF) << 32 | @@global.server_id)"

// Each replica has a server_id of its own. But a server keeps its id when it is filled
// again from a replica and takes over once more, and then only its restart shows.
// So every server with a binary log counts as forgetful.
//
// Only MariaDB reads the comments that start with M!, and only MySQL those that start with a version.
const mysqlDescribeServer = `SELECT ` + mysqlInstance + `, @@global.server_id,
	UNIX_TIMESTAMP() - CAST(VARIABLE_VALUE AS SIGNED),
	@@innodb_flush_log_at_trx_commit NOT IN (1, 3) OR @@log_bin,
	@@log_bin <> 0,
	/*M! @@gtid_slave_pos <> '' */ /*!80000 GTID_SUBTRACT(@@gtid_executed, CONCAT(@@server_uuid, ':1-9223372036854775806')) <> '' */,
	FALSE
FROM /*M! information_schema.global_status */ /*!80000 performance_schema.global_status */
WHERE VARIABLE_NAME = 'Uptime'`

func writeMySQL(ctx context.Context, s *session, statement string) (bool, error) {
	result, err := s.conn.ExecContext(ctx, statement)
	if err != nil {
		return false, s.result(err)
	}
	rows, err := result.RowsAffected()
	return rows > 0, err
}

// commitMySQL lifts MariaDB's guards against careless statements, which take the procedure's joins for such.
// A lone release lists nothing and wakes nobody, so it needs no procedure.
func commitMySQL(ctx context.Context, s *session, lease leaseID, g *group) ([]string, error) {
	if len(g.changes) == 1 && g.changes[0].Op == driver.Leave {
		c := g.changes[0]
		_, err := s.write(ctx, "DELETE FROM ticketlock_claims WHERE stripe = %d AND id = '%s' AND lease = %d", stripeOf(c.Name), c.ID, lease)
		return nil, err
	}
	return column[string](ctx, s,
		"/*M! SET STATEMENT sql_safe_updates = 0, sql_big_selects = 1 FOR */ CALL ticketlock_commit_v1("+s.arguments(lease, g, "")+")")
}

// mysqlInstall splits the script as the mysql client does. Each statement can be repeated and raced.
func mysqlInstall() []string {
	_, script, _ := strings.Cut(mysqlSchema, "DELIMITER //")
	statements := strings.Split(script, " //")
	return statements[:len(statements)-1]
}

func mysqlDialect() *dialect {
	const noSuchTable, noSuchVariable = 1146, 1193
	return &dialect{
		goDriver:       reflect.TypeFor[*mysql.MySQLDriver](),
		schema:         mysqlSchema,
		install:        mysqlInstall(),
		now:            "TIMESTAMPDIFF(MICROSECOND, '1970-01-01', UTC_TIMESTAMP(6))",
		instance:       mysqlInstance,
		writable:       mysqlWritable,
		bytesFormat:    "X'%s'",
		insertNew:      "INSERT IGNORE INTO %s VALUES (%s)",
		raiseSerials:   "UPDATE ticketlock_stripes SET serial = GREATEST(serial, %d) WHERE stripe >= 0 ORDER BY stripe LIMIT 4096",
		describeServer: mysqlDescribeServer,
		runWrite:       writeMySQL,
		runCommit:      commitMySQL,
		refuses:        mysqlRefuses,
		isMissing:      func(err error) bool { return isMySQLError(err, noSuchTable, noSuchVariable) },
		obstacles:      mysqlObstacles(),
		weaknesses:     mysqlWeaknesses(),
	}
}

func isMySQLError(err error, numbers ...uint16) bool {
	answer, ok := errors.AsType[*mysql.MySQLError](err)
	return ok && slices.Contains(numbers, answer.Number)
}

func mysqlRefuses(err error) bool {
	return isMySQLError(err,
		1044, 1045, 1130, 1142, 1143, 1227, 1370, 1698, 3159, // no permission
		1046, 1049, 1146, 1193, 1305, // no such database, table, setting or routine
		1290, 1792, 1836, // read-only
		1064, 1104, 1175, 1231, 1665, // too old, or set up in a way that cannot work
		1114, // the disk is full
	)
}

func mysqlObstacles() []symptom {
	return []symptom{{
		"NOT (" + mysqlWritable + ")",
		"the server is read-only",
		"connect to the primary",
	}, {
		"@@autocommit = 0",
		"autocommit is off, so a frozen client would keep its row locks",
		"add autocommit=1 to the DSN",
	}, {
		"@@sql_select_limit < 4294967295",
		"sql_select_limit is set, and would hide claims",
		"add sql_select_limit=18446744073709551615 to the DSN",
	}, {
		"DATABASE() IS NULL",
		"no database is selected",
		"name one after the slash",
	}, {
		"@@log_bin AND @@binlog_format = 'STATEMENT'",
		"binlog_format is STATEMENT, which cannot log these transactions",
		"set it to ROW or MIXED",
	}}
}

func mysqlWeaknesses() []symptom {
	return []symptom{{
		"@@innodb_flush_log_at_trx_commit NOT IN (1, 3)",
		"innodb_flush_log_at_trx_commit is not 1, so a crash can lose holds, events and latches, and every restart pauses grants",
		"set innodb_flush_log_at_trx_commit = 1",
	}, {
		"@@log_bin AND @@sync_binlog <> 1",
		"sync_binlog is not 1, so a power cut can lose holds, events and latches",
		"set sync_binlog = 1",
	}, {
		// Few users may list the replicas, and semi-synchronous ones fall back to asynchronous.
		"@@log_bin",
		"the binary log is on, so every restart pauses grants: if a replica follows it asynchronously, a failover can lose the latest holds, events and latches",
		"use semi-synchronous replication that waits AFTER_SYNC and never times out",
	}, {
		"@@wsrep_on",
		"the server is a Galera node, and the other nodes see its claims late",
		"send all clients to one node",
	}}
}
