package sqlledger

import (
	"context"
	"database/sql"
	"fmt"
	"strings"

	"github.com/ticketlock/ticketlock/internal/ticketd/ledger"
)

// Both databases end their migrations with these.
const (
	finishFormat1 = `;
		CREATE INDEX ticketd_deadlines ON ticketd_ledgers (deadline) WHERE deadline > 0;
		CREATE TABLE ticketd_schema (version integer PRIMARY KEY);
		INSERT INTO ticketd_schema VALUES (1)`
	finishFormat2 = `;
		INSERT INTO ticketd_log
			SELECT row_number() OVER (ORDER BY ledger, position), {log id}, ledger, position, id, false FROM ticketd_entries;
		UPDATE ticketd_schema SET version = 2`
)

// startFormat2 waits for the writes of format 1 that are under way, and makes
// every later statement of that format fail, since each names this table.
const startFormat2 = `ALTER TABLE ticketd_ledgers RENAME TO ticketd_heads;`

// A querier is a database or a transaction.
type querier interface {
	QueryRowContext(ctx context.Context, query string, args ...any) *sql.Row
}

// A schema is how one database gets its tables.
type schema struct {
	lock       string   // keeps other processes from migrating at the same moment
	exists     string   // tells whether ticketd_schema is there
	migrations []string // migrations[n] leads from format n, where 0 is no tables
}

// ensure brings the tables to this release's format in one transaction, and
// refuses those of a later one. It needs no right to change tables that have it.
func (s schema) ensure(ctx context.Context, db *sql.DB) error {
	return transact(ctx, db, func(tx *sql.Tx) error {
		if _, err := tx.ExecContext(ctx, s.lock); err != nil {
			return err
		}
		version, err := s.version(ctx, tx)
		if err != nil {
			return err
		}
		if version > 0 && version < len(s.migrations) {
			ledger.AnnounceMigration(ctx, version)
		}
		for ; version < len(s.migrations); version++ {
			if _, err := tx.ExecContext(ctx, strings.ReplaceAll(s.migrations[version], "{log id}", fmt.Sprint(ledger.NewLogID()))); err != nil {
				return fmt.Errorf("bring its tables to version %d: %w", version+1, err)
			}
		}
		return nil
	})
}

func (s schema) version(ctx context.Context, tx querier) (version int, err error) {
	var exists bool
	if err := tx.QueryRowContext(ctx, s.exists).Scan(&exists); err != nil || !exists {
		return 0, err
	}
	if err := tx.QueryRowContext(ctx, `SELECT version FROM ticketd_schema`).Scan(&version); err != nil {
		return 0, fmt.Errorf("read ticketd_schema: %w", err)
	}
	if version < 1 || version > len(s.migrations) {
		return 0, fmt.Errorf("its tables have version %d and this release reads versions up to %d; use a newer ticketd", version, len(s.migrations))
	}
	return version, nil
}
