package sqlledger

import (
	"context"
	"errors"
	"fmt"
)

const (
	// Compressing payloads would slow every append down.
	postgresTables = `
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
		ALTER TABLE ticketd_entries ALTER payload SET STORAGE EXTERNAL`

	postgresPage = `
		SELECT head, deadline, coalesce(position, 0), id, coalesce(checksum, 0), CASE WHEN position > $2 THEN payload END
		FROM ticketd_ledgers LEFT JOIN (
			SELECT *, sum(length(payload)) FILTER (WHERE position > $2)
				OVER (ORDER BY position ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING) AS bytes_before
			FROM ticketd_entries WHERE ledger = $1 AND position BETWEEN $2 AND $3
		) e ON coalesce(bytes_before, 0) < $4
		WHERE name = $1 ORDER BY position`

	postgresHeads = `SELECT name, head, head_id, deadline FROM ticketd_ledgers
		WHERE name = ANY (ARRAY(SELECT json_array_elements_text($1::text::json)))`
)

// OpenPostgres connects to the database that a postgres:// URL names, and
// creates its tables there if need be. Unless acceptLostWrites is set, it and
// every later connection fail with ledger.ErrLosesWrites on a server whose
// commits might not survive a power cut.
func OpenPostgres(ctx context.Context, url string, acceptLostWrites bool) (*Store, error) {
	db, err := connectPostgres(ctx, url, acceptLostWrites)
	if err != nil {
		return nil, err
	}
	err = schema{
		lock: `SET TRANSACTION ISOLATION LEVEL READ COMMITTED; SELECT pg_advisory_xact_lock(hashtext('ticketd_schema'))`,
		exists: `SELECT count(*) > 0 FROM pg_tables
			WHERE tablename = 'ticketd_schema' AND schemaname = ANY (current_schemas(false))`,
		create: postgresTables,
	}.ensure(ctx, db)
	if err != nil {
		return nil, errors.Join(fmt.Errorf("PostgreSQL: %w", err), db.Close())
	}
	return newStore(db, postgresPage, postgresHeads, newPostgresWriter(db)), nil
}
