package sqlledger

import (
	"context"
	"database/sql"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/ticketlock/ticketlock/internal/ticketd/ledger"
	"github.com/ticketlock/ticketlock/internal/ticketd/ledger/convoy"
)

const (
	// waitForDisk makes the enclosing statement's commit synchronous, whatever
	// the server, the role or the URL says. Being local to the transaction, it
	// also holds behind a pooler.
	waitForDisk = `set_config('synchronous_commit',
		CASE current_setting('synchronous_commit') WHEN 'remote_apply' THEN 'remote_apply' ELSE 'on' END, true)`

	// postgresGroup appends an entry to each of several ledgers, and returns the
	// ordinals of those that it did. It passes over locked rows, so that one
	// ledger cannot hold up the others, nor two groups deadlock.
	postgresGroup = `
		WITH free AS (
			SELECT a.* FROM unnest($1::text[], $2::bigint[], $3::bytea[], $4::bytea[], $5::bigint[], $6::bytea[], $7::bigint[])
				WITH ORDINALITY a(name, after, after_id, id, checksum, payload, deadline, ordinal),
			LATERAL (SELECT FROM ticketd_ledgers l WHERE l.name = a.name FOR NO KEY UPDATE SKIP LOCKED) locked
		), moved AS (
			UPDATE ticketd_ledgers l SET head = after + 1, head_id = id, deadline = a.deadline
			FROM free a WHERE l.name = a.name AND head = after AND head_id = after_id
				AND l.name = ANY ($1) -- or a plan made for few ledgers would go on reading all
			RETURNING a.*, ` + waitForDisk + `
		), written AS (
			INSERT INTO ticketd_entries SELECT name, after + 1, id, checksum, payload FROM moved
		)
		SELECT ordinal FROM moved`

	postgresLanes = 2
	// maxGrouped is the largest payload that waits for company.
	maxGrouped = 64 << 10
)

// A postgresWriter makes each write one statement, so a client that freezes
// can never leave a ledger's row locked.
type postgresWriter struct {
	db      *sql.DB
	appends *convoy.Convoy[namedAppend, bool]
}

type namedAppend struct {
	name string
	ledger.Append
}

func newPostgresWriter(db *sql.DB) *postgresWriter {
	w := &postgresWriter{db: db}
	w.appends = convoy.New(postgresLanes, w.appendGroup)
	return w
}

// append leaves to a statement of its own whatever a group cannot or did not
// write, also if the server failed the group: the fault may be another ledger's.
func (w *postgresWriter) append(ctx context.Context, name string, a ledger.Append) (bool, error) {
	if a.After.Position > 0 && len(a.Entries) == 1 && len(a.Entries[0].Payload) <= maxGrouped {
		written, err := w.appends.Do(ctx, namedAppend{name, detach(a)})
		if _, answered := errors.AsType[*pgconn.PgError](err); written || err != nil && !answered {
			return written, err
		}
	}
	return w.appendAlone(ctx, name, a)
}

func (w *postgresWriter) appendGroup(ctx context.Context, group []*convoy.Call[namedAppend, bool]) {
	var (
		names                        []string
		afters, checksums, deadlines []int64
		afterIDs, ids, payloads      [][]byte
	)
	for _, call := range group {
		a, e := &call.Request, &call.Request.Entries[0]
		names, afters, afterIDs = append(names, a.name), append(afters, a.After.Position), append(afterIDs, a.After.ID[:])
		ids, checksums, payloads = append(ids, e.ID[:]), append(checksums, int64(e.Checksum(a.After.Position+1))), append(payloads, e.Payload)
		deadlines = append(deadlines, ledger.ToMillis(a.Deadline))
	}
	ordinals, err := queryGroup(ctx, w.db, func(rows *sql.Rows, n *int) error { return rows.Scan(n) },
		postgresGroup, names, afters, afterIDs, ids, checksums, payloads, deadlines)
	for _, call := range group {
		call.Err = err
	}
	for _, n := range ordinals {
		group[n-1].Answer = true
	}
}

func (w *postgresWriter) appendAlone(ctx context.Context, name string, a ledger.Append) (bool, error) {
	n := len(a.Entries)
	positions, ids, checksums, payloads := make([]int64, n), make([][]byte, n), make([]int64, n), make([][]byte, n)
	for i, e := range a.Entries {
		positions[i] = a.After.Position + 1 + int64(i)
		ids[i], checksums[i], payloads[i] = e.ID[:], int64(e.Checksum(positions[i])), e.Payload
	}
	move, args := moveHead(name, a)
	query := fmt.Sprintf(`WITH moved AS (%s RETURNING name, %s)
		INSERT INTO ticketd_entries SELECT name, e.* FROM moved, unnest($%d::bigint[], $%d::bytea[], $%d::bigint[], $%d::bytea[]) e`,
		move, waitForDisk, len(args)+1, len(args)+2, len(args)+3, len(args)+4)
	return changed(w.db.ExecContext(ctx, query, append(args, positions, ids, checksums, payloads)...))
}

func (w *postgresWriter) remove(ctx context.Context, name string, head ledger.Mark) (bool, error) {
	return changed(w.db.ExecContext(ctx, `WITH removed AS (`+deleteHead+` RETURNING name, `+waitForDisk+`)
		DELETE FROM ticketd_entries WHERE ledger = $1 AND EXISTS (SELECT FROM removed)`, name, head.Position, head.ID[:]))
}

func (w *postgresWriter) close() error {
	w.appends.Close()
	return nil
}
