package sqlledger

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/ticketlock/ticketlock/internal/connect/sqlconn"
	"github.com/ticketlock/ticketlock/internal/ticketd/ledger"
	"github.com/ticketlock/ticketlock/internal/ticketd/ledger/convoy"
)

// A commit that waits for a synchronous standby becomes visible without it if
// the wait is cancelled, its backend is ended, or the server restarts. So with
// such a standby, seeing a change does not prove that a failover would keep it.
// A later commit that the standby confirms does, since the standby receives the
// write-ahead log in order. A reader that sees a change which this process has
// not yet proven therefore makes a small commit before it answers.

const (
	// commitDurably is a FROM item that makes its statement's commit synchronous,
	// and lets the warning of an abandoned wait through, whatever the server, the
	// role or the URL says. Being local to the transaction, it also holds behind a pooler.
	commitDurably = `set_config('synchronous_commit',
			CASE current_setting('synchronous_commit') WHEN 'remote_apply' THEN 'remote_apply' ELSE 'on' END, true) AS waits,
		set_config('client_min_messages', 'warning', true) AS warns`

	// postgresProof returns which of some marks the log holds, lest another
	// server than the one that was read gives the proof. The empty message is
	// there because a commit that wrote nothing waits for nobody.
	postgresProof = `
		SELECT to_json(ARRAY(SELECT n - 1 FROM unnest($1::bigint[], $2::bigint[]) WITH ORDINALITY m(position, id, n)
			WHERE id = (SELECT id FROM ticketd_log WHERE position = m.position)))::text
		FROM pg_logical_emit_message(true, 'ticketd', '') AS message, ` + commitDurably
)

var errFailedOver = errors.New("PostgreSQL lost what was just read, before its standby had confirmed it")

func (e *postgresEngine) awaitDurable(ctx context.Context, seen ledger.LogMark) error {
	if durable := e.durable.Load(); seen.Position == 0 || durable != nil && *durable == seen {
		return nil
	}
	held, err := e.proofs.Do(ctx, seen)
	if err == nil && !held {
		return errFailedOver
	}
	if err != nil {
		return fmt.Errorf("wait for the synchronous standby: %w", err)
	}
	return nil
}

func (e *postgresEngine) prove(ctx context.Context, group []*convoy.Call[ledger.LogMark, bool]) {
	positions, ids := make([]int64, len(group)), make([]int64, len(group))
	for i, call := range group {
		positions[i], ids[i] = call.Request.Position, call.Request.ID
	}
	defer e.watch(ctx)()
	var list []byte
	var held []int
	err := e.confirmed(func() error { return e.reads.QueryRowContext(ctx, postgresProof, positions, ids).Scan(&list) })
	if err == nil {
		err = json.Unmarshal(list, &held)
	}
	var latest ledger.LogMark
	for i, call := range group {
		if call.Answer, call.Err = slices.Contains(held, i), err; call.Answer && call.Request.Position > latest.Position {
			latest = call.Request
			e.durable.Store(&call.Request)
		}
	}
}

// confirmed runs a statement that commits. It fails if the server gave up
// waiting for the standby, which the server reports as success with a warning.
func (e *postgresEngine) confirmed(statement func() error) error {
	before := e.abandonedWaits.Load()
	err := statement()
	if err == nil && e.abandonedWaits.Load() != before {
		return sqlconn.ErrNotReplicated
	}
	return err
}

func (e *postgresEngine) notice(_ *pgconn.PgConn, n *pgconn.Notice) {
	if sqlconn.StandbyWaitCancelled(n) {
		e.abandonedWaits.Add(1)
	}
}
