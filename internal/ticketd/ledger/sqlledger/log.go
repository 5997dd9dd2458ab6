package sqlledger

import (
	"context"
	"fmt"
	"time"

	"github.com/ticketlock/ticketlock/internal/ticketd/ledger"
)

// logEnd is a query for the last change's position and id, or zeros.
const logEnd = `SELECT coalesce(max(position), 0) AS position, coalesce(max(id), 0) AS id
	FROM (SELECT position, id FROM ticketd_log ORDER BY position DESC LIMIT 1) last`

// A changeRow is one row of queries.changes. That query takes a first and a
// last position and a number of bytes, and returns the changes in that range in
// order, each beside the clock, the log's end and, unless the number is 0, the
// stored entry. It leaves out the entry at the first position, which is the
// reader's mark. With no change in the range it gives one row with position 0.
type changeRow struct {
	ledger.Change
	now, end, checksum int64
	stored             ledger.Entry
}

func (row *changeRow) scan(r *result) bool {
	return r.next(&row.now, &row.end, &row.Mark.Position, &row.Mark.ID, &row.Ledger, &row.Entry.Position, (*idColumn)(&row.Entry.ID), &row.Removed,
		(*idColumn)(&row.stored.ID), &row.checksum, &row.stored.Payload)
}

// LogOf implements ledger.Store.
func (s *Store) LogOf(string) int { return 0 }

// Changes implements ledger.Store.
func (s *Store) Changes(ctx context.Context, after ledger.Cursor, maxBytes int) (page ledger.ChangePage, err error) {
	from, maxBytes := after.Mark(0), max(maxBytes, 0)
	if err = after.Within(1); err == nil {
		err = s.query(ctx, s.queries.changes, []any{from.Position, from.Position + ledger.MaxEntries, maxBytes},
			func(r *result) error { return fillChanges(r, &page, from, maxBytes) })
	}
	if err != nil {
		return ledger.ChangePage{}, fmt.Errorf("read the log of changes: %w", err)
	}
	return page, nil
}

func fillChanges(r *result, page *ledger.ChangePage, last ledger.LogMark, maxBytes int) error {
	var row changeRow
	if last.Position > 0 && row.scan(r) && row.Mark != last {
		return &ledger.LostError{Mark: last, Head: row.end}
	}
	for size := 0; (size < maxBytes || maxBytes == 0) && len(page.Changes) < ledger.MaxEntries; {
		found := row.scan(r)
		if last.Position == row.end {
			break
		}
		if !found || row.Mark.Position != last.Position+1 {
			return ledger.LogDamaged(0, last.Position+1)
		}
		change := row.Change
		change.Attach(row.stored, uint32(row.checksum))
		page.Changes, last, size = append(page.Changes, change), row.Mark, size+len(row.stored.Payload)
	}
	page.Next, page.More, page.Now = ledger.Cursor{}.Advance(last), last.Position < row.end, time.UnixMilli(row.now)
	return nil
}

// Status implements ledger.Store. queries.status returns the clock, the log's
// end, and whether a failover could lose commits.
func (s *Store) Status(ctx context.Context) (ledger.Status, error) {
	var (
		now   int64
		end   ledger.LogMark
		risky bool
	)
	err := s.query(ctx, s.queries.status, nil, func(r *result) error {
		r.next(&now, &end.Position, &end.ID, &risky)
		return nil
	})
	if err != nil {
		return ledger.Status{}, fmt.Errorf("read the store's status: %w", err)
	}
	status := ledger.Status{Now: time.UnixMilli(now), Head: ledger.Cursor{}.Advance(end)}
	if risky {
		status.FailoverRisk = "PostgreSQL has an asynchronous standby, which could be promoted while it is behind; name it in synchronous_standby_names"
	}
	return status, nil
}
