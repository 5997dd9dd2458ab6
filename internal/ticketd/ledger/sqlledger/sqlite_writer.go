package sqlledger

import (
	"context"
	"database/sql"

	"github.com/ticketlock/ticketlock/internal/ticketd/ledger"
	"github.com/ticketlock/ticketlock/internal/ticketd/ledger/convoy"
)

// A sqliteWriter commits the writes that wait at the same moment together.
// SQLite has one writer at a time, so a thousand sales would otherwise queue
// for an fsync each.
type sqliteWriter struct {
	db     *sql.DB
	writes *convoy.Convoy[sqliteWrite, bool]
}

// A sqliteWrite reports whether it changed anything.
type sqliteWrite func(context.Context, *sql.Tx) (bool, error)

func newSQLiteWriter(db *sql.DB) *sqliteWriter {
	w := &sqliteWriter{db: db}
	w.writes = convoy.New(1, w.commit)
	return w
}

// commit is never cut short, which would cost the connection.
func (w *sqliteWriter) commit(ctx context.Context, group []*convoy.Call[sqliteWrite, bool]) {
	ctx = context.WithoutCancel(ctx)
	began := false
	err := transact(ctx, w.db, func(tx *sql.Tx) (err error) {
		began = true
		for _, write := range group {
			if write.Answer, err = write.Request(ctx, tx); err != nil {
				return err
			}
		}
		return nil
	})
	for i, write := range group {
		if err != nil && began && len(group) > 1 {
			w.commit(ctx, group[i:i+1]) // the fault may be another ledger's
		} else {
			write.Answer, write.Err = write.Answer && err == nil, err
		}
	}
}

func (w *sqliteWriter) append(ctx context.Context, name string, a ledger.Append) (bool, error) {
	a = detach(a)
	return w.writes.Do(ctx, func(ctx context.Context, tx *sql.Tx) (bool, error) {
		query, args := moveHead(name, a)
		moved, err := changed(tx.ExecContext(ctx, query, args...))
		if !moved {
			return false, err
		}
		return true, insertEntries(ctx, tx, name, a)
	})
}

func insertEntries(ctx context.Context, tx *sql.Tx, name string, a ledger.Append) error {
	insert, err := tx.PrepareContext(ctx, `INSERT INTO ticketd_entries VALUES (?, ?, ?, ?, ?)`)
	if err != nil {
		return err
	}
	defer insert.Close()
	for i, e := range a.Entries {
		position := a.After.Position + 1 + int64(i)
		if _, err := insert.ExecContext(ctx, name, position, e.ID[:], int64(e.Checksum(position)), e.Payload); err != nil {
			return err
		}
	}
	return nil
}

func (w *sqliteWriter) remove(ctx context.Context, name string, head ledger.Mark) (bool, error) {
	return w.writes.Do(ctx, func(ctx context.Context, tx *sql.Tx) (bool, error) {
		removed, err := changed(tx.ExecContext(ctx, deleteHead, name, head.Position, head.ID[:]))
		if removed {
			_, err = tx.ExecContext(ctx, `DELETE FROM ticketd_entries WHERE ledger = $1`, name)
		}
		return removed, err
	})
}

func (w *sqliteWriter) close() error {
	w.writes.Close()
	return w.db.Close()
}
