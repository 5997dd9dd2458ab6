// Package sqlledger keeps ledgers in SQLite or PostgreSQL.
//
//	ticketd_heads      a row for each ledger: its last entry and its deadline
//	ticketd_entries    a row for each entry
//	ticketd_log        a row for each change
//	ticketd_snapshots  at most one row for each ledger
//
// One transaction at a time writes, so the log's order is the order of commits.
// It takes all the commits that are waiting, and they share its sync.
package sqlledger

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/ticketlock/ticketlock/internal/ticketd/ledger"
	"github.com/ticketlock/ticketlock/internal/ticketd/ledger/convoy"
)

// readers is how many connections read. One more writes. With the lock's, a
// dozen replicas fit into PostgreSQL's default limit of 100.
const readers = 3

// A Store is a ledger.Store in a SQL database.
type Store struct {
	reads   *sql.DB
	queries queries
	engine  engine
	// prepared has statements by their text, where the driver keeps none itself. They close with reads.
	prepared map[string]*sql.Stmt

	commits *convoy.Convoy[[]ledger.Write, bool]
	heads   *convoy.Convoy[string, head]
	reading atomic.Int32 // calls of Read
}

var _ ledger.Store = (*Store)(nil)

// queries are those reads whose text differs between databases. Each returns at
// least one row, and every row begins with a mark for engine.awaitDurable. The
// code that scans a query describes the rest.
type queries struct {
	page, heads, changes, status string
}

// An engine is the part of a Store that differs between databases.
type engine interface {
	// write makes, in one transaction, each of the commits whose conditions hold,
	// and sets all their answers. No ledger occurs twice among them.
	write(ctx context.Context, group []*commit) error
	// saveSnapshot runs the statement of that name, and reports whether it changed a row.
	saveSnapshot(ctx context.Context, args ...any) (bool, error)
	// awaitDurable returns once all that a query saw is known to be durable.
	awaitDurable(ctx context.Context, seen ledger.LogMark) error
	// watch is told of each call that begins, and then of its end.
	watch(ctx context.Context) (end func())
	close() error
}

func newStore(reads *sql.DB, q queries, e engine) *Store {
	reads.SetMaxOpenConns(readers)
	reads.SetMaxIdleConns(readers)
	s := &Store{reads: reads, queries: q, engine: e}
	s.commits = convoy.New(1, s.writeGroup)
	s.heads = convoy.New(headLanes, s.readHeads)
	return s
}

// Deadlines implements ledger.Store.
func (s *Store) Deadlines(ctx context.Context, until time.Time, limit int) (due []ledger.Deadline, err error) {
	err = s.query(ctx, `SELECT 0, 0, name, deadline FROM ticketd_heads WHERE deadline > 0 AND deadline <= $1 ORDER BY deadline, name LIMIT $2`,
		[]any{until.UnixMilli(), max(limit, 0)}, func(r *result) error {
			var name string
			for ms := int64(0); r.next(&name, &ms); {
				due = append(due, ledger.Deadline{Name: name, At: ledger.FromMillis(ms)})
			}
			return nil
		})
	if err != nil {
		return nil, fmt.Errorf("read deadlines: %w", err)
	}
	return due, nil
}

// Close implements ledger.Store.
func (s *Store) Close() error {
	s.heads.Close()
	s.commits.Close()
	return errors.Join(s.engine.close(), s.reads.Close())
}

// query is the one way to read. It returns what scan does, but not before the
// rows are known to be durable: a refusal is an answer too.
func (s *Store) query(ctx context.Context, query string, args []any, scan func(*result) error) error {
	defer s.engine.watch(ctx)()
	rows, err := s.rows(ctx, query, args)
	if err != nil {
		return err
	}
	defer rows.Close()
	r := result{rows: rows}
	verdict := scan(&r)
	if err := errors.Join(r.err, rows.Err(), rows.Close()); err != nil {
		return err
	}
	if err := s.engine.awaitDurable(ctx, r.seen); err != nil {
		return err
	}
	return verdict
}

func (s *Store) rows(ctx context.Context, query string, args []any) (*sql.Rows, error) {
	if statement := s.prepared[query]; statement != nil {
		return statement.QueryContext(ctx, args...)
	}
	return s.reads.QueryContext(ctx, query, args...)
}

// A result is the rows of a query.
type result struct {
	rows *sql.Rows
	seen ledger.LogMark
	err  error
}

// next scans a row. It reports false after the last one or a failure, which query then returns.
func (r *result) next(columns ...any) bool {
	if r.err != nil || !r.rows.Next() {
		return false
	}
	r.err = r.rows.Scan(append([]any{&r.seen.Position, &r.seen.ID}, columns...)...)
	return r.err == nil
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
