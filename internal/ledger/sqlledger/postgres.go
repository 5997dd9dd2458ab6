package sqlledger

import (
	"context"
	"database/sql"
	"errors"
	"fmt"

	"github.com/ticketlock/ticketlock/internal/ledger"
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

	// waitForDisk makes the enclosing statement's commit synchronous, whatever
	// the server, the role or the URL says. Being local to the transaction, it
	// also holds behind a pooler.
	waitForDisk = `set_config('synchronous_commit',
		CASE current_setting('synchronous_commit') WHEN 'remote_apply' THEN 'remote_apply' ELSE 'on' END, true)`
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
	return &Store{db: db, pageQuery: postgresPage, writer: postgresWriter{db}}, nil
}

// A postgresWriter makes each write one statement, so a client that freezes
// can never leave a ledger's row locked.
type postgresWriter struct{ db *sql.DB }

func (w postgresWriter) append(ctx context.Context, name string, a ledger.Append) (bool, error) {
	n := len(a.Entries)
	positions, ids, checksums, payloads := make([]int64, n), make([][]byte, n), make([]int64, n), make([][]byte, n)
	for i, e := range a.Entries {
		positions[i] = a.After.Position + 1 + int64(i)
		ids[i], checksums[i], payloads[i] = e.ID[:], int64(e.Checksum(positions[i])), e.Payload
	}
	move, args := moveHead(name, a)
	query := fmt.Sprintf(`WITH moved AS (%s RETURNING name, %s)
		INSERT INTO ticketd_entries SELECT name, e.* FROM moved, unnest($%d::bigint[], $%d::bytea[], $%d::bigint[], $%d::bytea[]) e`,
		move, waitForDisk, len(args)+1, len(args)+2, len(args)+3, len(args)+4)
	return changed(w.db.ExecContext(ctx, query, append(args, positions, ids, checksums, payloads)...))
}

func (w postgresWriter) remove(ctx context.Context, name string, head ledger.Mark) (bool, error) {
	return changed(w.db.ExecContext(ctx, `WITH removed AS (`+deleteHead+` RETURNING name, `+waitForDisk+`)
		DELETE FROM ticketd_entries WHERE ledger = $1 AND EXISTS (SELECT FROM removed)`, name, head.Position, head.ID[:]))
}

func (postgresWriter) close() error { return nil }
