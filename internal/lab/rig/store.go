package rig

import (
	"context"
	"fmt"
	"path/filepath"

	"github.com/ticketlock/ticketlock/internal/testbed/cluster"
)

// Stores returns the kinds of store that ticketd keeps its ledgers in.
func Stores() []string { return []string{"sqlite", "redis", "postgres"} }

// StartStore returns the URL of a new and empty store: one of [Stores], or
// "zk", "etcd", "mysql" or "memory", which keep only locks.
func StartStore(ctx context.Context, c *cluster.Cluster, kind string) (string, error) {
	switch kind {
	case "memory":
		return "memory://", nil
	case "sqlite":
		dir, err := c.Dir("sqlite")
		return "sqlite:" + filepath.Join(dir, "ledger.db"), err
	case "redis":
		return urlOf(c.Redis(ctx, cluster.RedisOptions{}))
	case "postgres":
		return urlOf(c.Postgres(ctx, cluster.PostgresOptions{Settings: []string{"max_connections=400"}}))
	case "zk":
		return urlOf(c.ZooKeeper(ctx, cluster.ZooKeeperOptions{Optimize: true}))
	case "etcd":
		return urlOf(c.Etcd(ctx, cluster.EtcdOptions{}))
	case "mysql":
		return urlOf(c.MariaDB(ctx, cluster.MariaDBOptions{Flags: []string{"--max-connections=400"}}))
	}
	return "", fmt.Errorf("there is no store %q", kind)
}

func urlOf(server interface{ URL() string }, err error) (string, error) {
	if err != nil {
		return "", err
	}
	return server.URL(), nil
}
