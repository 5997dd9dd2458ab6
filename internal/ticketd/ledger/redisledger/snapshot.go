package redisledger

import (
	"context"
	"encoding/binary"
	"errors"

	"github.com/redis/go-redis/v9"

	"github.com/ticketlock/ticketlock/internal/ticketd/ledger"
)

// SaveSnapshot implements ledger.Store.
func (s *Store) SaveSnapshot(ctx context.Context, name string, snapshot ledger.Snapshot) error {
	at, err := snapshot.At, snapshot.Check(name)
	if err == nil {
		value := appendRecord(binary.BigEndian.AppendUint64(nil, uint64(at.Position)), ledger.Entry{ID: at.ID, Payload: snapshot.Data}, at.Position)
		var saved bool
		saved, err = s.runOn(ctx, name, evaluation{s.scripts.snapshot, []string{s.ledgerKey(name)}, []any{at.Position, at.ID[:], value}}).Bool()
		if err == nil && !saved {
			err = ledger.ErrDiverged
		}
	}
	return ledger.Annotate(err, "save a snapshot of", name, at)
}

// Snapshot implements ledger.Store.
func (s *Store) Snapshot(ctx context.Context, name string) (ledger.Snapshot, error) {
	var value string
	err := ledger.CheckName(name)
	if err == nil {
		defer s.links.Watch(ctx)()
		value, err = s.client.HGet(ctx, s.ledgerKey(name), "snapshot").Result()
	}
	if err != nil && !errors.Is(err, redis.Nil) {
		return ledger.Snapshot{}, ledger.Annotate(err, "read the snapshot of", name, ledger.Mark{})
	}
	if len(value) <= 8+headerSize {
		return ledger.Snapshot{}, nil
	}
	e, checksum, _ := parseRecord(value[8:])
	snapshot := ledger.Snapshot{At: ledger.Mark{Position: int64(binary.BigEndian.Uint64([]byte(value[:8]))), ID: e.ID}, Data: e.Payload}
	if snapshot.Checksum() != checksum {
		return ledger.Snapshot{}, nil
	}
	return snapshot, nil
}
