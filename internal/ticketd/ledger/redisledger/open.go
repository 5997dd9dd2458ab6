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

// Open connects to the Redis that a URL describes; see package redisconn. Unless
// acceptLostWrites is set, it fails with ledger.ErrLosesWrites if the server
// could lose or evict an acknowledged append, or will not say whether it could.
func Open(ctx context.Context, url string, acceptLostWrites bool) (*Store, error) {
	client, err := redisconn.Open(url)
	if err != nil {
		return nil, err
	}
	s := &Store{client: client, scripts: loadScripts()}
	s.Superseded = ledger.Supersede(s)
	if err = checkServers(ctx, client, acceptLostWrites); err == nil {
		s.shards, err = ensureSchema(ctx, client)
	}
	if err == nil {
		err = s.migrate(ctx)
	}
	if err != nil {
		return nil, errors.Join(err, client.Close())
	}
	for range s.shards {
		s.pipelines = append(s.pipelines, convoy.New(lanes, s.runGroup))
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
