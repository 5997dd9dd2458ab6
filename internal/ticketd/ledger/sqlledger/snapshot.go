package sqlledger

import (
	"context"

	"github.com/ticketlock/ticketlock/internal/ticketd/ledger"
)

// A snapshot without data stays as an empty row, until its ledger is removed.
const saveSnapshot = `
	INSERT INTO ticketd_snapshots SELECT ledger, position, id, $4, $5 FROM ticketd_entries WHERE ledger = $1 AND position = $2 AND id = $3
	ON CONFLICT (ledger) DO UPDATE SET position = excluded.position, id = excluded.id, checksum = excluded.checksum, data = excluded.data`

// SaveSnapshot implements ledger.Store.
func (s *Store) SaveSnapshot(ctx context.Context, name string, snapshot ledger.Snapshot) error {
	err := snapshot.Check(name)
	if err == nil {
		var saved bool
		saved, err = s.engine.saveSnapshot(ctx, name, snapshot.At.Position, snapshot.At.ID[:], int64(snapshot.Checksum()), snapshot.Data)
		if err == nil && !saved {
			err = ledger.ErrDiverged
		}
	}
	return ledger.Annotate(err, "save a snapshot of", name, snapshot.At)
}

// Snapshot implements ledger.Store.
func (s *Store) Snapshot(ctx context.Context, name string) (snapshot ledger.Snapshot, err error) {
	var checksum int64
	if err = ledger.CheckName(name); err == nil {
		err = s.query(ctx, `SELECT 0, 0, position, id, checksum, data FROM ticketd_snapshots WHERE ledger = $1`, []any{name}, func(r *result) error {
			r.next(&snapshot.At.Position, (*idColumn)(&snapshot.At.ID), &checksum, &snapshot.Data)
			return nil
		})
	}
	if err != nil || len(snapshot.Data) == 0 || snapshot.Checksum() != uint32(checksum) {
		return ledger.Snapshot{}, ledger.Annotate(err, "read the snapshot of", name, ledger.Mark{})
	}
	return snapshot, nil
}
