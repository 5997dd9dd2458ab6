package redisledger

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/redis/go-redis/v9"

	"github.com/ticketlock/ticketlock/internal/ticketd/ledger"
)

const (
	schemaKey     = "ticketd:schema"
	schemaFormat  = "version=%d shards=%d"
	schemaVersion = 2

	// stepSize is how many ledgers a round trip migrates, and how many
	// entries of each. It keeps the server free for others.
	stepSize = 256
)

// ensureSchema returns the number of shards, which the first opener chooses.
// From its return no replica of format 1 can start.
func ensureSchema(ctx context.Context, client redis.UniversalClient) (int, error) {
	version, shards := schemaVersion, 1
	if _, ok := client.(*redis.ClusterClient); ok {
		shards = ledger.MaxLogs
	}
	// Reading first lets a store open on a server that is too full for writes.
	stored, err := client.Get(ctx, schemaKey).Result()
	if errors.Is(err, redis.Nil) {
		if err = client.SetNX(ctx, schemaKey, fmt.Sprintf(schemaFormat, version, shards), 0).Err(); err == nil {
			stored, err = client.Get(ctx, schemaKey).Result()
		}
	}
	if err != nil {
		return 0, fmt.Errorf("read the Redis key %s: %w", schemaKey, err)
	}
	_, _ = fmt.Sscanf(stored, schemaFormat, &version, &shards) // checked by writing it again
	switch {
	case version > schemaVersion:
		return 0, fmt.Errorf("the keys in Redis have version %d and this release reads versions up to %d; use a newer ticketd", version, schemaVersion)
	case stored != fmt.Sprintf(schemaFormat, version, shards) || version < 1 || shards < 1 || shards > ledger.MaxLogs:
		return 0, fmt.Errorf("the key %s is damaged, or from a newer ticketd: it holds %.40q", schemaKey, stored)
	case version < schemaVersion:
		ledger.AnnounceMigration(ctx, version)
		err = client.Set(ctx, schemaKey, fmt.Sprintf(schemaFormat, schemaVersion, shards), 0).Err()
	}
	return shards, err
}

// migrate brings every ledger of format 1 to format 2. That format listed its
// ledgers under the key "names", which is therefore the work that is left. Any
// number of processes may take part, and stop at any step.
func (s *Store) migrate(ctx context.Context) error {
	for {
		pipe, replies := s.client.Pipeline(), make([]*redis.StringSliceCmd, s.shards)
		for shard := range replies {
			replies[shard] = pipe.ZRange(ctx, shardKey(shard, "names"), 0, int64(stepSize/s.shards))
		}
		if _, err := pipe.Exec(ctx); err != nil {
			return err
		}
		var names []string
		for _, reply := range replies {
			names = append(names, reply.Val()...)
		}
		if len(names) == 0 {
			return nil
		}
		if err := s.migrateLedgers(ctx, names); err != nil {
			return err
		}
	}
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
	keys := []string{shardKey(s.LogOf(name), "log"), shardKey(s.LogOf(name), "names"), s.ledgerKey(name)}
	return evaluation{s.scripts.migrate, keys, []any{name, binary.BigEndian.AppendUint64(nil, uint64(ledger.NewLogID())), stepSize}}
}
