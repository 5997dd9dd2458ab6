package sqlledger

import (
	"context"
	"database/sql"
	"errors"

	"github.com/ticketlock/ticketlock/internal/ticketd/ledger"
	"github.com/ticketlock/ticketlock/internal/ticketd/ledger/convoy"
)

// These bound a transaction, unless its one commit is larger.
const (
	groupBytes  = 4 << 20
	groupWrites = 4096
)

// A commit's answer is whether it was written.
type commit = convoy.Call[[]ledger.Write, bool]

// A statementError is a failure that one of a transaction's commits may have caused.
type statementError struct{ error }

func (e statementError) Unwrap() error { return e.error }

// Commit implements ledger.Store.
func (s *Store) Commit(ctx context.Context, writes ...ledger.Write) error {
	return ledger.Commit(ctx, s, func(ctx context.Context, writes []ledger.Write) (bool, error) {
		return s.commits.Do(ctx, ledger.Detach(writes))
	}, writes)
}

func (s *Store) writeGroup(ctx context.Context, waiting []*commit) {
	defer s.engine.watch(ctx)()
	for len(waiting) > 0 {
		var group []*commit
		group, waiting = nextGroup(waiting)
		s.write(ctx, group)
	}
}

// nextGroup picks commits that can share a transaction.
func nextGroup(waiting []*commit) (group, rest []*commit) {
	if len(waiting) == 1 {
		return waiting, nil
	}
	named, size := make(map[string]bool, len(waiting)), 0
	for _, c := range waiting {
		fits := size < groupBytes && len(named) < groupWrites
		for _, w := range c.Request {
			fits = fits && !named[w.Ledger]
		}
		if !fits {
			rest = append(rest, c)
			continue
		}
		for _, w := range c.Request {
			named[w.Ledger], size = true, size+w.Size()
		}
		group = append(group, c)
	}
	return group, rest
}

// write halves a group that fails, so that one bad ledger fails no other.
func (s *Store) write(ctx context.Context, group []*commit) {
	err := s.engine.write(ctx, group)
	if _, ok := errors.AsType[statementError](err); ok && len(group) > 1 {
		s.write(ctx, group[:len(group)/2])
		s.write(ctx, group[len(group)/2:])
		return
	}
	for _, c := range group {
		c.Err = err
	}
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

// changed reports whether a statement affected any row.
func changed(result sql.Result, err error) (bool, error) {
	if err != nil {
		return false, err
	}
	n, err := result.RowsAffected()
	return n > 0, err
}
