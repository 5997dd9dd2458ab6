package redisledger

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"

	"github.com/ticketlock/ticketlock/internal/ticketd/ledger"
)

// stepSize is how many ledgers a round trip migrates, and how many entries of
// each. It keeps the server free for others.
const stepSize = 256

// Besides a ledger for each sale in its catalogue, format 1 had these.
const (
	catalogueOfFormat1 = "catalogue"
	probeOfFormat1     = "probe"
)

// migrate brings the keys from format 1 to format 2. Any number of processes
// may take part, and stop at any step: the version changes last.
//
// A script of format 1 looks only at its ledger's key before it writes. So each
// key that a running replica could name must be fenced, even if it is not there
// yet. The catalogue goes first, and from then on such a replica learns no name.
func (s *Store) migrate(ctx context.Context) error {
	if err := s.migrateLedgers(ctx, []string{catalogueOfFormat1, probeOfFormat1}); err != nil {
		return err
	}
	names, err := s.salesOfFormat1(ctx)
	if err != nil {
		return err
	}
	for shard := range s.shards {
		existing, err := s.client.ZRange(ctx, shardKey(shard, "names"), 0, -1).Result()
		if err != nil {
			return err
		}
		names = append(names, existing...)
	}
	slices.Sort(names)
	for some := range slices.Chunk(slices.Compact(names), stepSize) {
		if err := s.migrateLedgers(ctx, some); err != nil {
			return err
		}
	}
	return s.client.Set(ctx, schemaKey, fmt.Sprintf(schemaFormat, schemaVersion, len(s.shards)), 0).Err()
}

// salesOfFormat1 returns the ledgers that the catalogue names. Its entries were
// the byte 1, a byte for the kind, the sale's number, and its name after a length.
func (s *Store) salesOfFormat1(ctx context.Context) (names []string, err error) {
	for page, err := range ledger.Pages(ctx, s, catalogueOfFormat1, ledger.Mark{}) {
		if err != nil && !errors.Is(err, ledger.ErrDamaged) { // a damaged store must still open
			return nil, err
		}
		for _, e := range page.Entries {
			if len(e.Payload) < 2 || e.Payload[0] != 1 {
				continue
			}
			number, n := binary.Uvarint(e.Payload[2:])
			rest := e.Payload[2+max(n, 0):]
			if _, n = binary.Uvarint(rest); n > 0 {
				names = append(names, fmt.Sprintf("sale/%08d/%s", number, rest[n:]))
			}
		}
	}
	return names, nil
}

func (s *Store) migrateLedgers(ctx context.Context, names []string) error {
	for len(names) > 0 {
		steps := make([]evaluation, len(names))
		for i, name := range names {
			steps[i] = s.migrationStep(name)
		}
		var unfinished []string
		for i, cmd := range s.runAll(ctx, steps) {
			if done, err := cmd.Bool(); err != nil {
				return fmt.Errorf("bring ledger %q to version %d: %w", names[i], schemaVersion, err)
			} else if !done {
				unfinished = append(unfinished, names[i])
			}
		}
		names = unfinished
	}
	return nil
}

func (s *Store) migrationStep(name string) evaluation {
	keys := []string{s.shards[s.LogOf(name)].log, shardKey(s.LogOf(name), "names"), s.ledgerKey(name)}
	return evaluation{s.scripts.migrate, keys, []any{name, binary.BigEndian.AppendUint64(nil, uint64(ledger.NewLogID())), stepSize}}
}
