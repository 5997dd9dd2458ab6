package redisconn

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/redis/go-redis/v9"
)

// Settings is what one master reveals of itself. A string is empty where the
// server refuses to tell, as hosted ones often do.
type Settings struct {
	Addr               string
	MaxMemoryPolicy    string // maxmemory-policy
	AppendOnly         string // appendonly
	AppendFsync        string // appendfsync
	NoFsyncOnRewrite   string // no-appendfsync-on-rewrite
	Sentinel           bool   // a Sentinel is watching it
	ClusterCanFailOver bool   // its cluster has a replica that may take over unasked
}

// Inspect reads the settings of every master that client writes to, in order
// of address. It fails if one cannot be reached, refuses the password, is in
// fact a replica or a Sentinel, or is a cluster node addressed as a lone server.
func Inspect(ctx context.Context, client redis.UniversalClient) ([]Settings, error) {
	var (
		mu  sync.Mutex
		all []Settings
	)
	cluster, clustered := client.(*redis.ClusterClient)
	visit := func(ctx context.Context, node *redis.Client) error {
		s, err := inspect(ctx, node, clustered)
		if err != nil {
			return fmt.Errorf("connect to Redis at %s: %w", s.Addr, err)
		}
		mu.Lock()
		defer mu.Unlock()
		all = append(all, s)
		return nil
	}
	var err error
	if node, ok := client.(*redis.Client); ok {
		err = visit(ctx, node)
	} else if clustered {
		err = cluster.ForEachMaster(ctx, visit)
	} else {
		err = fmt.Errorf("a %T cannot be used: it moves keys between servers", client)
	}
	if err == nil && len(all) == 0 {
		err = errors.New("the Redis cluster has no master that serves a slot")
	}
	slices.SortFunc(all, func(a, b Settings) int { return strings.Compare(a.Addr, b.Addr) })
	return all, err
}

// sentinelClientAddr is what go-redis gives as the address of a master that it
// finds through Sentinel.
const sentinelClientAddr = "FailoverClient"

// sentinelChannel is subscribed to by every Sentinel that watches a server.
const sentinelChannel = "__sentinel__:hello"

func inspect(ctx context.Context, node *redis.Client, clustered bool) (Settings, error) {
	s := Settings{Addr: node.Options().Addr}
	if s.Addr == sentinelClientAddr {
		s.Addr, s.Sentinel = "the address that Sentinel gives", true
	}
	if err := node.Ping(ctx).Err(); err != nil {
		return s, err
	}
	pipe := node.Pipeline()
	info := pipe.Info(ctx)
	config := func(name string) func() string {
		cmd := pipe.ConfigGet(ctx, name)
		return func() string { return cmd.Val()[name] }
	}
	policy, appendOnly := config("maxmemory-policy"), config("appendonly")
	fsync, noFsync := config("appendfsync"), config("no-appendfsync-on-rewrite")
	watchers := pipe.PubSubNumSub(ctx, sentinelChannel)
	nodes := pipe.ClusterNodes(ctx)
	cmds, _ := pipe.Exec(ctx)
	for _, cmd := range cmds {
		if err := cmd.Err(); err != nil && !isReply(err) {
			return s, err
		}
	}
	s.AppendOnly, s.AppendFsync, s.NoFsyncOnRewrite = appendOnly(), fsync(), noFsync()
	if s.MaxMemoryPolicy = policy(); s.MaxMemoryPolicy == "" {
		s.MaxMemoryPolicy = infoField(info.Val(), "maxmemory_policy")
	}
	s.Sentinel = s.Sentinel || watchers.Val()[sentinelChannel] > 0
	s.ClusterCanFailOver = clustered && (nodes.Err() != nil || hasEagerReplica(nodes.Val()))
	return s, checkRole(info.Val(), clustered)
}

func checkRole(info string, clustered bool) error {
	switch mode := infoField(info, "redis_mode"); {
	case mode == "sentinel":
		return errors.New("it is a Sentinel; add master=NAME to the URL")
	case mode == "cluster" && !clustered:
		return errors.New("it is a cluster node; add cluster=true to the URL")
	case infoField(info, "role") == "slave":
		return errors.New("it is a replica; give the address of its master")
	}
	return nil
}

func infoField(info, name string) string {
	_, rest, _ := strings.Cut(info, "\n"+name+":")
	value, _, _ := strings.Cut(rest, "\r")
	return value
}

// hasEagerReplica reads the flags, the third field of each CLUSTER NODES line.
func hasEagerReplica(nodes string) bool {
	for line := range strings.Lines(nodes) {
		if f := strings.Fields(line); len(f) > 2 && strings.Contains(f[2], "slave") && !strings.Contains(f[2], "nofailover") {
			return true
		}
	}
	return false
}
