package sqlledger

import (
	"bytes"
	"context"
	"database/sql"
	"errors"
	"slices"

	"github.com/ticketlock/ticketlock/internal/ledger"
)

// maxGroup bounds how many writes share one commit.
const maxGroup = 256

// A sqliteWriter commits the writes that wait at the same moment together.
// SQLite has one writer at a time, so a thousand sales would otherwise queue
// for an fsync each.
type sqliteWriter struct {
	db      *sql.DB
	queue   chan *sqliteWrite
	stop    context.CancelFunc
	stopped chan struct{}
}

type sqliteWrite struct {
	apply   func(context.Context, *sql.Tx) (bool, error)
	applied bool
	done    chan error
}

func startSQLiteWriter(db *sql.DB) *sqliteWriter {
	ctx, stop := context.WithCancel(context.Background())
	w := &sqliteWriter{db: db, queue: make(chan *sqliteWrite), stop: stop, stopped: make(chan struct{})}
	go w.run(ctx.Done())
	return w
}

func (w *sqliteWriter) run(stop <-chan struct{}) {
	defer close(w.stopped)
	for {
		select {
		case first := <-w.queue:
			w.commit(w.gather(first))
		case <-stop:
			return
		}
	}
}

func (w *sqliteWriter) gather(first *sqliteWrite) []*sqliteWrite {
	group := []*sqliteWrite{first}
	for len(group) < maxGroup {
		select {
		case next := <-w.queue:
			group = append(group, next)
		default:
			return group
		}
	}
	return group
}

// commit runs under no caller's context, so that none can fail the others.
func (w *sqliteWriter) commit(group []*sqliteWrite) {
	ctx := context.Background()
	began := false
	err := transact(ctx, w.db, func(tx *sql.Tx) (err error) {
		began = true
		for _, write := range group {
			if write.applied, err = write.apply(ctx, tx); err != nil {
				return err
			}
		}
		return nil
	})
	for _, write := range group {
		if err != nil && began && len(group) > 1 {
			w.commit([]*sqliteWrite{write}) // the fault may be another ledger's
		} else {
			write.done <- err
		}
	}
}

func (w *sqliteWriter) submit(ctx context.Context, apply func(context.Context, *sql.Tx) (bool, error)) (bool, error) {
	if err := ctx.Err(); err != nil {
		return false, err
	}
	write := &sqliteWrite{apply: apply, done: make(chan error, 1)}
	select {
	case w.queue <- write:
	case <-w.stopped:
		return false, errors.New("the store is closed")
	case <-ctx.Done():
		return false, ctx.Err()
	}
	select {
	case err := <-write.done:
		return write.applied && err == nil, err
	case <-ctx.Done():
		return false, ctx.Err()
	}
}

func (w *sqliteWriter) append(ctx context.Context, name string, a ledger.Append) (bool, error) {
	// A caller that gives up may reuse its buffers while the write goes on.
	a.Entries = slices.Clone(a.Entries)
	for i := range a.Entries {
		a.Entries[i].Payload = bytes.Clone(a.Entries[i].Payload)
	}
	return w.submit(ctx, func(ctx context.Context, tx *sql.Tx) (bool, error) {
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
	return w.submit(ctx, func(ctx context.Context, tx *sql.Tx) (bool, error) {
		removed, err := changed(tx.ExecContext(ctx, deleteHead, name, head.Position, head.ID[:]))
		if removed {
			_, err = tx.ExecContext(ctx, `DELETE FROM ticketd_entries WHERE ledger = $1`, name)
		}
		return removed, err
	})
}

func (w *sqliteWriter) close() error {
	w.stop()
	<-w.stopped
	return w.db.Close()
}
