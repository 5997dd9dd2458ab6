package sqlledger

import (
	"context"
	"database/sql"
	"fmt"
)

const schemaVersion = 1

// A schema is how one database creates the tables.
type schema struct {
	lock   string // keeps other processes from creating them at the same moment
	exists string // tells whether ticketd_schema is there
	create string
}

// ensure creates the tables in a new database, and refuses those of a later
// release. It needs no right to create tables that are already there.
func (s schema) ensure(ctx context.Context, db *sql.DB) error {
	return transact(ctx, db, func(tx *sql.Tx) error {
		if _, err := tx.ExecContext(ctx, s.lock); err != nil {
			return err
		}
		var exists bool
		if err := tx.QueryRowContext(ctx, s.exists).Scan(&exists); err != nil {
			return err
		}
		if exists {
			return checkVersion(ctx, tx)
		}
		_, err := tx.ExecContext(ctx, fmt.Sprintf(`%s;
			CREATE INDEX ticketd_deadlines ON ticketd_ledgers (deadline) WHERE deadline > 0;
			CREATE TABLE ticketd_schema (version integer PRIMARY KEY);
			INSERT INTO ticketd_schema VALUES (%d)`, s.create, schemaVersion))
		return err
	})
}

func checkVersion(ctx context.Context, tx *sql.Tx) error {
	var version int
	if err := tx.QueryRowContext(ctx, `SELECT version FROM ticketd_schema`).Scan(&version); err != nil {
		return fmt.Errorf("read ticketd_schema: %w", err)
	}
	if version != schemaVersion {
		return fmt.Errorf("its tables have version %d and this release reads version %d; use a newer ticketd", version, schemaVersion)
	}
	return nil
}

func transact(ctx context.Context, db *sql.DB, do func(*sql.Tx) error) error {
	tx, err := db.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	if err := do(tx); err != nil {
		tx.Rollback()
		return err
	}
	return tx.Commit()
}
