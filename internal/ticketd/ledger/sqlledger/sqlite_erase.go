package sqlledger

import (
	"context"
	"database/sql"
)

// A removed ledger must leave nothing readable in the file. secure_delete is not
// enough: deleting rows makes SQLite merge pages, which leaves stray copies of
// their neighbours, and those outlive the neighbours' own removal. Shrinking a
// row moves no other. So entries are blanked where they lie, and the blank rows
// are deleted only together with a VACUUM, which writes the file anew.
const sqliteRemove = `
	DELETE FROM ticketd_heads WHERE name = $1;
	DELETE FROM ticketd_snapshots WHERE ledger = $1;
	UPDATE OR REPLACE ticketd_entries SET ledger = '', position = rowid, id = x'', payload = NULL WHERE ledger = $1`

// compact gives back the room of blank rows once they outnumber the others.
// It stops every writer meanwhile, so it is for a file that nobody else has open.
func compact(ctx context.Context, db *sql.DB) error {
	var worthwhile bool
	err := db.QueryRowContext(ctx, `SELECT (SELECT count(*) FROM ticketd_entries WHERE ledger = '') > total(head) FROM ticketd_heads`).Scan(&worthwhile)
	if err != nil || !worthwhile {
		return err
	}
	if _, err := db.ExecContext(ctx, `DELETE FROM ticketd_entries WHERE ledger = ''; VACUUM`); err != nil {
		return err
	}
	return emptyWAL(ctx, db)
}

// emptyWAL moves the write-ahead log into the database and truncates it. That
// stops all writers, so it gives up soon on a reader that is in its way.
func emptyWAL(ctx context.Context, db *sql.DB) error {
	_, err := db.ExecContext(ctx, `PRAGMA busy_timeout = 500; PRAGMA wal_checkpoint(TRUNCATE); PRAGMA busy_timeout = `+busyMillis)
	return err
}
