package redisledger

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/ticketlock/ticketlock/internal/connect/redisconn"
	"github.com/ticketlock/ticketlock/internal/ticketd/ledger"
	"github.com/ticketlock/ticketlock/internal/ticketd/ledger/convoy"
)

const dialTimeout = 5 * time.Second

// Open connects to the Redis that a URL describes (see package redisconn), and
// migrates its keys if need be. Unless acceptLostWrites is set, it and every
// later connection fail with ledger.ErrLosesWrites if the server could lose or
// evict an acknowledged commit, or will not say whether it could.
func Open(ctx context.Context, url string, acceptLostWrites bool) (*Store, error) {
	opts, err := redisconn.Parse(url)
	if err != nil {
		return nil, err
	}
	s := &Store{scripts: loadScripts()}
	opts.Dialer = s.links.Dialer(redis.NewDialer(&redis.Options{DialTimeout: dialTimeout, TLSConfig: opts.TLSConfig}))
	opts.OnConnect = redisconn.OnConnect(func(settings redisconn.Settings) error {
		s.connections.Add(1)
		if found := risks(settings); len(found) > 0 && !acceptLostWrites && !settings.Replica {
			return fmt.Errorf("%w: %s", ledger.ErrLosesWrites, strings.Join(found, "; "))
		}
		return nil
	})
	s.client = redisconn.NewClient(*opts)
	if err := s.setUp(ctx, acceptLostWrites); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

func (s *Store) setUp(ctx context.Context, acceptLostWrites bool) error {
	masters, err := redisconn.Inspect(ctx, s.client)
	if err != nil {
		return err
	}
	for _, m := range masters {
		if risk := takeoverRisk(m); risk != "" && !acceptLostWrites { // a Sentinel may show only in the URL
			return fmt.Errorf("%w (%s): %s", ledger.ErrLosesWrites, m.Addr, risk)
		}
	}
	version, shards, err := readSchema(ctx, s.client)
	if err != nil {
		return err
	}
	s.shards = make([]shard, shards)
	for i := range s.shards {
		s.shards[i] = shard{
			log: shardKey(i, "log"), deadlines: shardKey(i, "deadlines"), ledgers: shardKey(i, "ledger:"),
			commits:   convoy.New(lanes, func(ctx context.Context, group []*convoy.Call[commit, bool]) { s.commitGroup(ctx, i, group) }),
			pipelines: convoy.New(lanes, s.runGroup),
		}
	}
	if version == schemaVersion {
		return nil
	}
	ledger.AnnounceMigration(ctx, version)
	return s.migrate(ctx)
}

// risks lists the ways in which a server could lose a write by itself, each with its cure.
func risks(s redisconn.Settings) []string {
	found := s.SyncRisks()
	if policy := s.MaxMemoryPolicy; policy != "noeviction" && !strings.HasPrefix(policy, "volatile-") { // those evict only keys that expire
		found = append(found, fmt.Sprintf("maxmemory-policy is %s, and must be noeviction", cmp.Or(policy, "hidden")))
	}
	if risk := takeoverRisk(s); risk != "" {
		found = append(found, risk)
	}
	return found
}

func takeoverRisk(s redisconn.Settings) string {
	switch {
	case s.Sentinel:
		return "Sentinel can fail over to a replica that is behind, so use a server that no Sentinel watches, or PostgreSQL"
	case s.ClusterCanFailOver:
		return "the cluster can fail over to a replica that is behind, so set cluster-replica-no-failover yes on every node"
	}
	return ""
}

// failoverRisk also counts a replica that only an operator would promote.
func (s *Store) failoverRisk(ctx context.Context) (string, error) {
	masters, err := redisconn.Inspect(ctx, s.client)
	for _, m := range masters {
		if risk := takeoverRisk(m); risk != "" {
			return risk, err
		}
		if m.HasReplicas {
			return "Redis has a replica, which could be promoted while it is behind; for failover without loss, use PostgreSQL with a synchronous standby", err
		}
	}
	return "", err
}

// syncAfterRestart is called between a read and its answer. A server that was
// killed between a write and its sync loads that write when it starts again,
// and shows it, although it is still not on the disk. The next write's sync
// takes it there. Any new connection may lead to such a server.
func (s *Store) syncAfterRestart(ctx context.Context, shard int) error {
	connections := s.connections.Load()
	if s.shards[shard].synced.Load() == connections {
		return nil
	}
	err := s.client.Set(ctx, shardKey(shard, "sync"), "", 0).Err()
	if err != nil && !redis.IsOOMError(err) && !redis.IsPermissionError(err) { // a full server must still be read, as must any by a user who cannot write
		return err
	}
	s.shards[shard].synced.Store(connections)
	return nil
}
