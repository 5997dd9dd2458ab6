package sqlledger

import (
	"context"
	"database/sql"
	"errors"

	"github.com/ticketlock/ticketlock/internal/ticketd/ledger"
)

// A sqliteEngine has the one connection that writes, and its hot statements.
type sqliteEngine struct {
	db                                   *sql.DB
	getHead, setHead, addEntry, addToLog *sql.Stmt
}

func newSQLiteEngine(ctx context.Context, db *sql.DB) (e *sqliteEngine, err error) {
	e = &sqliteEngine{db: db}
	for stmt, text := range map[**sql.Stmt]string{
		&e.getHead:  `SELECT head, head_id FROM ticketd_heads WHERE name = ?`,
		&e.setHead:  `INSERT INTO ticketd_heads VALUES (?1, ?2, ?3, ?4) ON CONFLICT DO UPDATE SET head = ?2, head_id = ?3, deadline = ?4`,
		&e.addEntry: `INSERT INTO ticketd_entries VALUES (?, ?, ?, ?, ?)`,
		&e.addToLog: `INSERT INTO ticketd_log VALUES (NULL, ?, ?, ?, ?, ?)`, // NULL takes the next position
	} {
		if *stmt, err = db.PrepareContext(ctx, text); err != nil {
			return nil, err
		}
	}
	return e, nil
}

// write is never cut short, which would cost the connection.
func (e *sqliteEngine) write(ctx context.Context, group []*commit) error {
	ctx = context.WithoutCancel(ctx)
	t := sqliteTransaction{engine: e, logID: ledger.NewLogID()}
	err := transact(ctx, e.db, func(tx *sql.Tx) (err error) {
		t.tx = tx
		for _, c := range group {
			if c.Answer, err = t.commit(ctx, c.Request); err != nil {
				return statementError{err}
			}
		}
		return nil
	})
	if err == nil && t.removed {
		_ = emptyWAL(ctx, e.db) // it has copies of the removed entries; should this fail, later writes replace them
	}
	return err
}

type sqliteTransaction struct {
	engine  *sqliteEngine
	tx      *sql.Tx
	logID   int64
	removed bool
}

func (t *sqliteTransaction) commit(ctx context.Context, writes []ledger.Write) (written bool, err error) {
	pending := make([]ledger.Write, 0, len(writes))
	for _, w := range writes {
		var head ledger.Mark
		err := t.tx.StmtContext(ctx, t.engine.getHead).QueryRowContext(ctx, w.Ledger).Scan(&head.Position, (*idColumn)(&head.ID))
		switch {
		case err != nil && !errors.Is(err, sql.ErrNoRows):
			return false, err
		case w.Remove && head.Position == 0:
		case head != w.After:
			return false, nil
		default:
			pending = append(pending, w)
		}
	}
	for _, w := range pending {
		if w.Remove {
			err = t.remove(ctx, w)
		} else {
			err = t.append(ctx, w)
		}
		if err != nil {
			return false, err
		}
	}
	return true, nil
}

func (t *sqliteTransaction) append(ctx context.Context, w ledger.Write) error {
	for i, e := range w.Entries {
		position := w.After.Position + 1 + int64(i)
		if err := t.exec(ctx, t.engine.addEntry, w.Ledger, position, e.ID[:], int64(e.Checksum(position)), e.Payload); err != nil {
			return err
		}
		if err := t.log(ctx, w, ledger.Mark{Position: position, ID: e.ID}); err != nil {
			return err
		}
	}
	last := w.Last()
	return t.exec(ctx, t.engine.setHead, w.Ledger, last.Position, last.ID[:], ledger.ToMillis(w.Deadline))
}

func (t *sqliteTransaction) remove(ctx context.Context, w ledger.Write) error {
	t.removed = true
	if _, err := t.tx.ExecContext(ctx, sqliteRemove, w.Ledger); err != nil {
		return err
	}
	return t.log(ctx, w, w.After)
}

func (t *sqliteTransaction) log(ctx context.Context, w ledger.Write, entry ledger.Mark) error {
	return t.exec(ctx, t.engine.addToLog, t.logID, w.Ledger, entry.Position, entry.ID[:], w.Remove)
}

func (t *sqliteTransaction) exec(ctx context.Context, stmt *sql.Stmt, args ...any) error {
	_, err := t.tx.StmtContext(ctx, stmt).ExecContext(ctx, args...)
	return err
}

func (e *sqliteEngine) saveSnapshot(ctx context.Context, args ...any) (bool, error) {
	return changed(e.db.ExecContext(ctx, saveSnapshot, args...))
}

// awaitDurable need not wait: SQLite shows a commit only after its sync.
func (e *sqliteEngine) awaitDurable(context.Context, ledger.LogMark) error { return nil }

func (e *sqliteEngine) watch(context.Context) func() { return func() {} }

func (e *sqliteEngine) close() error { return e.db.Close() }
