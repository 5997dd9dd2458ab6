package sqlledger

import (
	"context"
	_ "embed" // for the function
	"errors"
	"fmt"
)

//go:embed commit.sql
var commitFunction string

const (
	// Compressing payloads would slow every append down.
	postgresFormat1 = `
		CREATE TABLE ticketd_ledgers (
			name     text COLLATE "C" PRIMARY KEY,
			head     bigint NOT NULL,
			head_id  bytea NOT NULL,
			deadline bigint NOT NULL
		) WITH (fillfactor = 50);
		CREATE TABLE ticketd_entries (
			ledger   text COLLATE "C" NOT NULL,
			position bigint NOT NULL,
			id       bytea NOT NULL,
			checksum bigint NOT NULL,
			payload  bytea,
			PRIMARY KEY (ledger, position)
		);
		ALTER TABLE ticketd_entries ALTER payload SET STORAGE EXTERNAL` + finishFormat1

	postgresFormat2 = startFormat2 + `
		CREATE TABLE ticketd_log (
			position bigint PRIMARY KEY,
			id       bigint NOT NULL,
			ledger   text COLLATE "C" NOT NULL,
			entry    bigint NOT NULL,
			entry_id bytea NOT NULL,
			removed  boolean NOT NULL
		);
		CREATE TABLE ticketd_snapshots (
			ledger   text COLLATE "C" PRIMARY KEY REFERENCES ticketd_heads ON DELETE CASCADE,
			position bigint NOT NULL,
			id       bytea NOT NULL,
			checksum bigint NOT NULL,
			data     bytea
		)` + finishFormat2

	postgresNow = `(extract(epoch FROM statement_timestamp()) * 1000)::bigint`
	synchronous = `current_setting('synchronous_standby_names') <> ''`

	// postgresSeen is the log's end if a standby must confirm commits, and
	// otherwise zero: then none is visible before it is durable.
	postgresSeen = `(SELECT coalesce(max(position), 0) AS seen, coalesce(max(id), 0) AS seen_id
		FROM (SELECT position, id FROM ticketd_log WHERE ` + synchronous + ` ORDER BY position DESC LIMIT 1) last) seen`

	postgresPage = `
		SELECT seen, seen_id, coalesce(head, 0), coalesce(deadline, 0),
			coalesce(position, 0), id, coalesce(checksum, 0), CASE WHEN position > $2 THEN payload END
		FROM ` + postgresSeen + ` LEFT JOIN ticketd_heads ON name = $1 LEFT JOIN (
			SELECT *, sum(length(payload)) FILTER (WHERE position > $2)
				OVER (ORDER BY position ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING) AS bytes_before
			FROM ticketd_entries WHERE ledger = $1 AND position BETWEEN $2 AND $3
		) e ON coalesce(bytes_before, 0) < $4
		ORDER BY position`

	postgresHeads = `
		SELECT seen, seen_id, coalesce(name, ''), coalesce(head, 0), head_id, coalesce(deadline, 0)
		FROM ` + postgresSeen + ` LEFT JOIN ticketd_heads ON name = ANY (ARRAY(SELECT json_array_elements_text($1::text::json)))`

	// LIMIT 1 keeps the planner from joining the whole table of entries.
	postgresChanges = `
		SELECT seen, seen_id, ` + postgresNow + `, (SELECT coalesce(max(position), 0) FROM ticketd_log),
			coalesce(position, 0), coalesce(id, 0), coalesce(ledger, ''), coalesce(entry, 0), entry_id, coalesce(removed, false),
			stored_id, coalesce(checksum, 0), payload
		FROM ` + postgresSeen + ` LEFT JOIN (
			SELECT *, sum(length(payload)) OVER (ORDER BY position ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING) AS bytes_before
			FROM ticketd_log l LEFT JOIN LATERAL (
				SELECT id AS stored_id, checksum, payload FROM ticketd_entries
				WHERE $3::bigint > 0 AND l.position > $1 AND ledger = l.ledger AND position = l.entry LIMIT 1
			) e ON true
			WHERE position BETWEEN $1 AND $2
		) c ON coalesce(bytes_before, -1) < $3
		ORDER BY position`

	// A role without pg_monitor sees that there are standbys, but not of what kind.
	// A slot stands for one that is away. Logical subscribers name a database.
	postgresStatus = `
		SELECT seen, seen_id, ` + postgresNow + `, position, id,
			EXISTS (SELECT FROM pg_stat_replication r JOIN pg_stat_activity a USING (pid)
				WHERE a.datname IS NULL AND r.application_name NOT IN ('pg_basebackup', 'pg_receivewal')
					AND (NOT ` + synchronous + ` OR sync_state = 'async' AND r.state = 'streaming'))
			OR NOT ` + synchronous + ` AND EXISTS (SELECT FROM pg_replication_slots WHERE slot_type = 'physical' AND NOT active AND NOT temporary)
		FROM ` + postgresSeen + `, (` + logEnd + `) log_end`
)

// OpenPostgres connects to the database that a postgres:// URL names, and
// creates or migrates its tables there if need be. Unless acceptLostWrites is
// set, it and every later connection fail with ledger.ErrLosesWrites on a server
// whose commits might not survive a power cut.
func OpenPostgres(ctx context.Context, url string, acceptLostWrites bool) (*Store, error) {
	e, err := connectPostgres(ctx, url, acceptLostWrites)
	if err != nil {
		return nil, err
	}
	s := newStore(e.reads, queries{page: postgresPage, heads: postgresHeads, changes: postgresChanges, status: postgresStatus}, e)
	err = schema{
		lock: `SET TRANSACTION ISOLATION LEVEL READ COMMITTED; SET LOCAL statement_timeout = 0;
			SET LOCAL idle_in_transaction_session_timeout = '10s'; -- lest a frozen process keep the others from starting
			SELECT pg_advisory_xact_lock(hashtext('ticketd_schema'))`,
		exists: `SELECT count(*) > 0 FROM pg_tables
			WHERE tablename = 'ticketd_schema' AND schemaname = ANY (current_schemas(false))`,
		migrations: []string{postgresFormat1, postgresFormat2 + ";" + commitFunction},
	}.ensure(ctx, e.reads)
	if err != nil {
		return nil, errors.Join(fmt.Errorf("PostgreSQL: %w", err), s.Close())
	}
	return s, nil
}
