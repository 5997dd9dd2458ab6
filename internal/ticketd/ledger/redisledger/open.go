package redisledger

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/redis/go-redis/v9"

	"github.com/ticketlock/ticketlock/internal/connect/redisconn"
	"github.com/ticketlock/ticketlock/internal/ticketd/ledger"
	"github.com/ticketlock/ticketlock/internal/ticketd/ledger/convoy"
)

const (
	schemaKey     = "ticketd:schema"
	schemaFormat  = "version=%d shards=%d"
	schemaVersion = 1

	// clusterShards trades how evenly ledgers spread over a cluster against
	// the commands that Due takes. A lone server has one shard.
	clusterShards = 64
)

// Open connects to the Redis that a URL describes; see package redisconn. Unless
// acceptLostWrites is set, it fails with ledger.ErrLosesWrites if the server
// could lose or evict an acknowledged append, or will not say whether it could.
func Open(ctx context.Context, url string, acceptLostWrites bool) (*Store, error) {
	client, err := redisconn.Open(url)
	if err != nil {
		return nil, err
	}
	s := &Store{
		client:       client,
		appendScript: redis.NewScript(appendLua),
		readScript:   redis.NewScript(readLua),
		removeScript: redis.NewScript(removeLua),
	}
	if err = checkServers(ctx, client, acceptLostWrites); err == nil {
		s.shards, err = ensureSchema(ctx, client)
	}
	if err != nil {
		return nil, errors.Join(err, client.Close())
	}
	for range s.shards {
		s.pipelines = append(s.pipelines, convoy.New(lanes, s.evaluate))
	}
	return s, nil
}

func checkServers(ctx context.Context, client redis.UniversalClient, acceptLostWrites bool) error {
	masters, err := redisconn.Inspect(ctx, client)
	if err != nil || acceptLostWrites {
		return err
	}
	for _, m := range masters {
		if found := risks(m); len(found) > 0 {
			return fmt.Errorf("%w (%s): %s", ledger.ErrLosesWrites, m.Addr, strings.Join(found, "; "))
		}
	}
	return nil
}

// risks lists the ways in which a server could lose a write, each with its cure.
func risks(s redisconn.Settings) []string {
	var found []string
	require := func(name, have, want string) {
		if have != want {
			found = append(found, fmt.Sprintf("%s is %s, and must be %s", name, cmp.Or(have, "hidden (CONFIG GET is refused)"), want))
		}
	}
	require("appendonly", s.AppendOnly, "yes")
	require("appendfsync", s.AppendFsync, "always")
	require("no-appendfsync-on-rewrite", s.NoFsyncOnRewrite, "no")
	if !strings.HasPrefix(s.MaxMemoryPolicy, "volatile-") { // those evict only keys that expire
		require("maxmemory-policy", s.MaxMemoryPolicy, "noeviction")
	}
	if s.Sentinel {
		found = append(found, "Sentinel can fail over to a replica that is behind, so use a server that no Sentinel watches, or PostgreSQL")
	}
	if s.ClusterCanFailOver {
		found = append(found, "the cluster can fail over to a replica that is behind, so set cluster-replica-no-failover yes on every node")
	}
	return found
}

// ensureSchema returns the number of shards, which the first opener chooses.
func ensureSchema(ctx context.Context, client redis.UniversalClient) (int, error) {
	version, shards := schemaVersion, 1
	if _, ok := client.(*redis.ClusterClient); ok {
		shards = clusterShards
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
	_, err = fmt.Sscanf(stored, schemaFormat, &version, &shards)
	if version != schemaVersion {
		return 0, fmt.Errorf("the keys in Redis have version %d and this release reads version %d; use a newer ticketd", version, schemaVersion)
	}
	if err != nil || shards < 1 {
		return 0, fmt.Errorf("the key %s is damaged: it holds %.40q", schemaKey, stored)
	}
	return shards, nil
}
