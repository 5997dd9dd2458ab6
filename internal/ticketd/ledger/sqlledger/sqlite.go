package sqlledger

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"time"

	"modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"
)

const (
	sqliteFormat1 = `
		CREATE TABLE ticketd_ledgers (
			name     TEXT PRIMARY KEY,
			head     INTEGER NOT NULL,
			head_id  BLOB NOT NULL,
			deadline INTEGER NOT NULL
		) WITHOUT ROWID;
		CREATE TABLE ticketd_entries (
			ledger   TEXT NOT NULL,
			position INTEGER NOT NULL,
			id       BLOB NOT NULL,
			checksum INTEGER NOT NULL,
			payload  BLOB,
			PRIMARY KEY (ledger, position)
		)` + finishFormat1

	sqliteFormat2 = startFormat2 + `
		CREATE TABLE ticketd_log (
			position INTEGER PRIMARY KEY,
			id       INTEGER NOT NULL,
			ledger   TEXT NOT NULL,
			entry    INTEGER NOT NULL,
			entry_id BLOB NOT NULL,
			removed  INTEGER NOT NULL
		);
		CREATE TABLE ticketd_snapshots (
			ledger   TEXT PRIMARY KEY,
			position INTEGER NOT NULL,
			id       BLOB NOT NULL,
			checksum INTEGER NOT NULL,
			data     BLOB
		)` + finishFormat2

	sqliteNow = `CAST(unixepoch('subsec') * 1000 AS INTEGER)`

	// SQLite makes rows as they are asked for, so the reader bounds the bytes.
	sqlitePage = `
		SELECT 0, 0, head, deadline, coalesce(position, 0), id, coalesce(checksum, 0), CASE WHEN position > $2 THEN payload END
		FROM ticketd_heads LEFT JOIN ticketd_entries ON ledger = name AND position BETWEEN $2 AND $3
		WHERE name = $1 AND $4 > 0 ORDER BY position`

	sqliteHeads = `SELECT 0, 0, name, head, head_id, deadline FROM ticketd_heads WHERE name IN (SELECT value FROM json_each($1))`

	// ticketd_schema has one row, which the joins keep.
	sqliteChanges = `
		SELECT 0, 0, ` + sqliteNow + `, (SELECT coalesce(max(position), 0) FROM ticketd_log),
			coalesce(l.position, 0), coalesce(l.id, 0), coalesce(l.ledger, ''), coalesce(entry, 0), entry_id, coalesce(removed, 0),
			e.id, coalesce(checksum, 0), payload
		FROM ticketd_schema LEFT JOIN ticketd_log l ON l.position BETWEEN $1 AND $2
		LEFT JOIN ticketd_entries e ON $3 > 0 AND l.position > $1 AND e.ledger = l.ledger AND e.position = entry
		ORDER BY version, l.position`

	sqliteStatus = `SELECT 0, 0, ` + sqliteNow + `, position, id, false FROM (` + logEnd + `)`

	busyMillis = "10000"

	// FULL syncs the log at every commit. On macOS only fullfsync makes that
	// reach the disk. secure_delete overwrites what is removed.
	sqliteOptions = "_txlock=immediate&_pragma=busy_timeout(" + busyMillis + ")&_pragma=synchronous(FULL)&_pragma=fullfsync(1)" +
		"&_pragma=journal_size_limit(67108864)&_pragma=secure_delete(1)"
)

// OpenSQLite opens the database file at path, and creates it, for its owner
// alone, if it is not there. Processes on one machine may share the file.
func OpenSQLite(ctx context.Context, path string) (*Store, error) {
	s, err := openSQLite(ctx, path)
	if err != nil {
		return nil, fmt.Errorf("SQLite file %s: %w", path, err)
	}
	return s, nil
}

func openSQLite(ctx context.Context, path string) (*Store, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	if err := createPrivate(path); err != nil {
		return nil, err
	}
	uri := url.URL{Scheme: "file", Path: "/" + strings.TrimPrefix(filepath.ToSlash(path), "/"), RawQuery: sqliteOptions}
	connector, err := sqlite.NewConnector(uri.String())
	if err != nil {
		return nil, err
	}
	writes := sql.OpenDB(connector)
	writes.SetMaxOpenConns(1)
	var engine *sqliteEngine
	_, err = os.Stat(path + "-wal")
	alone := errors.Is(err, fs.ErrNotExist) // the last to close the database deletes that file
	if err = setUpSQLite(ctx, writes); err == nil && alone {
		_ = compact(ctx, writes) // it needs room on the disk, and the store works without it
	}
	if err == nil {
		engine, err = newSQLiteEngine(ctx, writes)
	}
	if err != nil {
		return nil, errors.Join(err, writes.Close())
	}
	s := newStore(sql.OpenDB(connector), queries{page: sqlitePage, heads: sqliteHeads, changes: sqliteChanges, status: sqliteStatus}, engine)
	s.prepared = map[string]*sql.Stmt{}
	for _, query := range []string{sqlitePage, sqliteHeads, sqliteChanges} { // parsing one takes longer than running it
		if s.prepared[query], err = s.reads.PrepareContext(ctx, query); err != nil {
			return nil, errors.Join(err, s.Close())
		}
	}
	return s, nil
}

// createPrivate must not open a file that exists: closing it would drop the
// locks that SQLite holds on it elsewhere in this process.
func createPrivate(path string) error {
	f, err := os.OpenFile(path, os.O_CREATE|os.O_EXCL|os.O_WRONLY, 0o600)
	if errors.Is(err, fs.ErrExist) {
		return nil
	}
	if err != nil {
		return err
	}
	return f.Close()
}

// setUpSQLite waits for as long as another process may take to migrate the
// file. SQLite does not even wait out its busy timeout when two processes
// change the mode of a new file at once.
func setUpSQLite(ctx context.Context, db *sql.DB) error {
	for giveUp := time.Now().Add(10 * time.Minute); ; time.Sleep(10 * time.Millisecond) {
		err := trySetUpSQLite(ctx, db)
		if e, ok := errors.AsType[*sqlite.Error](err); !ok || e.Code()&0xff != sqlite3.SQLITE_BUSY || time.Now().After(giveUp) {
			return err
		}
	}
}

func trySetUpSQLite(ctx context.Context, db *sql.DB) error {
	s := schema{
		lock:       `SELECT 1`, // the transaction is immediate
		exists:     `SELECT count(*) > 0 FROM sqlite_schema WHERE name = 'ticketd_schema'`,
		migrations: []string{sqliteFormat1, sqliteFormat2},
	}
	// The checkpoint syncs a last commit whose process was killed before it could.
	if _, err := db.ExecContext(ctx, `PRAGMA journal_mode = WAL; PRAGMA wal_checkpoint(PASSIVE)`); err != nil {
		return err
	}
	version, err := s.version(ctx, db)
	if err != nil || version == len(s.migrations) {
		return err
	}
	if version == 1 { // it left what it removed in the file
		if _, err := db.ExecContext(ctx, `VACUUM`); err != nil {
			return err
		}
	}
	if err := s.ensure(ctx, db); err != nil {
		return err
	}
	return emptyWAL(ctx, db)
}
