// Package sqlledger keeps ledgers in SQLite or PostgreSQL.
//
// Each ledger has a row in ticketd_ledgers, which holds its head and deadline,
// and a row per entry in ticketd_entries. An append is a compare-and-set on the
// first, committed together with the inserts into the second.
package sqlledger

import (
	"bytes"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/ticketlock/ticketlock/internal/ticketd/ledger"
	"github.com/ticketlock/ticketlock/internal/ticketd/ledger/convoy"
)

// A Store is a ledger.Store in a SQL database.
type Store struct {
	db        *sql.DB
	pageQuery string
	// headsQuery takes a JSON array of names, and returns the rows of those ledgers.
	headsQuery string
	heads      *convoy.Convoy[string, head]
	reading    atomic.Int32 // calls of Read
	writer     writer
}

func newStore(db *sql.DB, pageQuery, headsQuery string, w writer) *Store {
	s := &Store{db: db, pageQuery: pageQuery, headsQuery: headsQuery, writer: w}
	s.heads = convoy.New(headLanes, s.readHeads)
	return s
}

var _ ledger.Store = (*Store)(nil)

// A writer is the part of a Store that differs between databases. Its methods
// report whether the ledger's head was the expected one, and so whether they
// committed anything.
type writer interface {
	append(ctx context.Context, name string, a ledger.Append) (bool, error)
	remove(ctx context.Context, name string, head ledger.Mark) (bool, error)
	close() error
}

// Append implements ledger.Store.
func (s *Store) Append(ctx context.Context, name string, a ledger.Append) error {
	return ledger.Annotate(s.append(ctx, name, a), "append to", name, a.After)
}

func (s *Store) append(ctx context.Context, name string, a ledger.Append) error {
	if err := errors.Join(ledger.CheckName(name), a.Check()); err != nil {
		return err
	}
	if written, err := s.writer.append(ctx, name, a); written || err != nil {
		return err
	}
	return a.Outcome(s.read(ctx, name, a.After, 1))
}

// List implements ledger.Store.
func (s *Store) List(ctx context.Context, after string, limit int) ([]string, error) {
	rows, err := s.db.QueryContext(ctx, `SELECT name FROM ticketd_ledgers WHERE name > $1 ORDER BY name LIMIT $2`, after, max(limit, 0))
	if err != nil {
		return nil, fmt.Errorf("list ledgers: %w", err)
	}
	return collect(rows, func(name *string) error { return rows.Scan(name) })
}

// Due implements ledger.Store.
func (s *Store) Due(ctx context.Context, until time.Time) ([]ledger.Deadline, error) {
	rows, err := s.db.QueryContext(ctx, `SELECT name, deadline FROM ticketd_ledgers
		WHERE deadline > 0 AND deadline <= $1 ORDER BY deadline, name`, until.UnixMilli())
	if err != nil {
		return nil, fmt.Errorf("read deadlines: %w", err)
	}
	return collect(rows, func(d *ledger.Deadline) error {
		var ms int64
		err := rows.Scan(&d.Name, &ms)
		d.At = ledger.FromMillis(ms)
		return err
	})
}

// Remove implements ledger.Store.
func (s *Store) Remove(ctx context.Context, name string, head ledger.Mark) error {
	return ledger.Annotate(s.remove(ctx, name, head), "remove", name, head)
}

func (s *Store) remove(ctx context.Context, name string, head ledger.Mark) error {
	if err := errors.Join(ledger.CheckName(name), head.Check()); err != nil {
		return err
	}
	if removed, err := s.writer.remove(ctx, name, head); removed || err != nil {
		return err
	}
	if now, err := s.Head(ctx, name); now.Position == 0 {
		return err
	}
	return ledger.ErrConflict
}

// Close implements ledger.Store.
func (s *Store) Close() error {
	s.heads.Close()
	return errors.Join(s.writer.close(), s.db.Close())
}

// detach copies an append, since a caller that gives up may reuse its buffers while the write goes on.
func detach(a ledger.Append) ledger.Append {
	a.Entries = slices.Clone(a.Entries)
	for i := range a.Entries {
		a.Entries[i].Payload = bytes.Clone(a.Entries[i].Payload)
	}
	return a
}

func collect[T any](rows *sql.Rows, scan func(*T) error) ([]T, error) {
	defer rows.Close()
	var all []T
	for rows.Next() {
		var v T
		if err := scan(&v); err != nil {
			return nil, err
		}
		all = append(all, v)
	}
	return all, rows.Err()
}

// queryGroup runs a convoy's statement. It returns no rows after a failure, since they come before the commit.
func queryGroup[T any](ctx context.Context, db *sql.DB, scan func(*sql.Rows, *T) error, query string, args ...any) (all []T, err error) {
	rows, err := db.QueryContext(ctx, query, args...)
	if err == nil {
		all, err = collect(rows, func(v *T) error { return scan(rows, v) })
	}
	if err == nil {
		return all, nil
	}
	if ctx.Err() != nil { // the idle connections may be as silent, and a few lanes would take long to try them all
		db.SetMaxIdleConns(0)
		db.SetMaxIdleConns(db.Stats().MaxOpenConnections)
	}
	return nil, err
}

// changed reports whether a statement affected any row.
func changed(result sql.Result, err error) (bool, error) {
	if err != nil {
		return false, err
	}
	n, err := result.RowsAffected()
	return n > 0, err
}

// An idColumn scans anything but 16 bytes as the zero ID, which no entry has.
type idColumn ledger.ID

func (id *idColumn) Scan(src any) error {
	*id = idColumn{}
	if b, ok := src.([]byte); ok && len(b) == len(id) {
		*id = idColumn(b)
	}
	return nil
}
