package redisledger

import (
	"context"
	"errors"
	"fmt"

	"github.com/redis/go-redis/v9"

	"github.com/ticketlock/ticketlock/internal/ticketd/ledger"
)

const (
	schemaKey     = "ticketd:schema"
	schemaFormat  = "version=%d shards=%d"
	schemaVersion = 2
)

// readSchema returns the keys' version and the number of shards, which the first opener chooses.
func readSchema(ctx context.Context, client redis.UniversalClient) (version, shards int, err error) {
	version, shards = schemaVersion, 1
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
		return 0, 0, fmt.Errorf("read the Redis key %s: %w", schemaKey, err)
	}
	_, _ = fmt.Sscanf(stored, schemaFormat, &version, &shards) // checked by writing it again
	switch {
	case version > schemaVersion:
		return 0, 0, fmt.Errorf("the keys in Redis have version %d and this release reads versions up to %d; use a newer ticketd", version, schemaVersion)
	case stored != fmt.Sprintf(schemaFormat, version, shards) || version < 1 || shards < 1 || shards > ledger.MaxLogs:
		return 0, 0, fmt.Errorf("the key %s is damaged, or from a newer ticketd: it holds %.40q", schemaKey, stored)
	}
	return version, shards, nil
}
