package sqlledger

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"slices"
	"sync/atomic"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/ticketlock/ticketlock/internal/ticketd/ledger"
	"github.com/ticketlock/ticketlock/internal/ticketd/ledger/convoy"
	"github.com/ticketlock/ticketlock/internal/ticketd/ledger/silence"
)

const postgresCommit = `SELECT to_json(refused)::text, end_position, end_id
	FROM ticketd_commit($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15), ` + commitDurably

type postgresEngine struct {
	reads, writes *sql.DB
	links         silence.Watcher

	// These belong to postgres_durable.go.
	proofs         *convoy.Convoy[ledger.LogMark, bool]
	durable        atomic.Pointer[ledger.LogMark] // the log's end, when last it was proven
	abandonedWaits atomic.Int64
}

func (e *postgresEngine) write(ctx context.Context, group []*commit) error {
	var (
		list    []byte
		refused []int
		end     ledger.LogMark
	)
	err := e.confirmed(func() error {
		return e.writes.QueryRowContext(ctx, postgresCommit, commitArguments(group)...).Scan(&list, &end.Position, &end.ID)
	})
	if failure, ok := errors.AsType[*pgconn.PgError](err); ok && slices.Contains([]string{"22", "23", "54", "XX"}, failure.Code[:2]) {
		return statementError{err} // bad data, a constraint, a limit or corruption
	}
	if err != nil {
		return err
	}
	if err := json.Unmarshal(list, &refused); err != nil {
		return err
	}
	e.durable.Store(&end) // its lock alone makes the function wait for the standby, even if it refuses all
	for i, c := range group {
		c.Answer = !slices.Contains(refused, i)
	}
	return nil
}

// commitArguments returns those of ticketd_commit.
func commitArguments(group []*commit) []any {
	var w struct {
		commit                []int32
		ledger                []string
		after, head, deadline []int64
		afterID, headID       [][]byte
	}
	var c struct {
		commit             []int32
		ledger             []string
		position, checksum []int64
		id, payload        [][]byte
		removal            []bool
	}
	for n, call := range group {
		for _, write := range call.Request {
			head, first, entries := write.Last(), write.After.Position+1, write.Entries
			if write.Remove {
				head, first, entries = ledger.Mark{}, write.After.Position, []ledger.Entry{{ID: write.After.ID}}
			}
			w.commit, w.ledger = append(w.commit, int32(n)), append(w.ledger, write.Ledger)
			w.after, w.afterID = append(w.after, write.After.Position), append(w.afterID, write.After.ID[:])
			w.head, w.headID = append(w.head, head.Position), append(w.headID, head.ID[:])
			w.deadline = append(w.deadline, ledger.ToMillis(write.Deadline))
			for i := range entries {
				entry, position := &entries[i], first+int64(i)
				c.commit, c.ledger, c.removal = append(c.commit, int32(n)), append(c.ledger, write.Ledger), append(c.removal, write.Remove)
				c.position, c.id = append(c.position, position), append(c.id, entry.ID[:])
				c.checksum, c.payload = append(c.checksum, int64(entry.Checksum(position))), append(c.payload, entry.Payload)
			}
		}
	}
	return []any{
		ledger.NewLogID(),
		w.commit, w.ledger, w.after, w.afterID, w.head, w.headID, w.deadline,
		c.commit, c.ledger, c.position, c.id, c.checksum, c.payload, c.removal,
	}
}

// saveSnapshot waits for neither the disk nor a standby, since a snapshot may be lost.
func (e *postgresEngine) saveSnapshot(ctx context.Context, args ...any) (bool, error) {
	defer e.watch(ctx)()
	return changed(e.reads.ExecContext(ctx, saveSnapshot+` RETURNING set_config('synchronous_commit', 'off', true)`, args...))
}

func (e *postgresEngine) watch(ctx context.Context) func() { return e.links.Watch(ctx) }

func (e *postgresEngine) close() error {
	e.proofs.Close()
	return e.writes.Close()
}
