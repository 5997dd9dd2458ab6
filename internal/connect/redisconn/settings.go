package redisconn

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/redis/go-redis/v9"
)

// Settings is what one server reveals of itself. A string is empty where the
// server refuses to tell, as hosted ones often do.
type Settings struct {
	Addr               string // only Inspect sets it
	MaxMemoryPolicy    string // maxmemory-policy
	AppendOnly         string // appendonly
	AppendFsync        string // appendfsync
	NoFsyncOnRewrite   string // no-appendfsync-on-rewrite
	IOThreads          string // io-threads
	Sentinel           bool   // a Sentinel is watching it
	ClusterCanFailOver bool   // its cluster has a replica that may take over unasked

	// These come from INFO, and are zero if that is refused.
	Version       string // of Redis; Valkey gives 7.2, whatever its own is
	Mode          string // standalone, cluster or sentinel
	Replica       bool
	HasReplicas   bool // also while they are out of touch
	NeedsReplicas bool // min-replicas-to-write is set
}

// MajorVersion returns the first number of the version, or 0 if that is hidden.
func (s Settings) MajorVersion() int {
	first, _, _ := strings.Cut(s.Version, ".")
	major, _ := strconv.Atoi(first)
	return major
}

// SyncRisks lists the settings by which a restart could lose an acknowledged
// write, each with the value that it should have.
func (s Settings) SyncRisks() (risks []string) {
	require := func(name, have, want string) {
		if have != want {
			risks = append(risks, fmt.Sprintf("%s is %s, and must be %s", name, cmp.Or(have, "hidden (CONFIG GET is refused)"), want))
		}
	}
	require("appendonly", s.AppendOnly, "yes")
	require("appendfsync", s.AppendFsync, "always")
	require("no-appendfsync-on-rewrite", s.NoFsyncOnRewrite, "no")
	if major := s.MajorVersion(); major >= 8 || major == 0 { // its I/O threads reply before the sync
		require("io-threads", s.IOThreads, "1")
	}
	return risks
}

// EvictsAnyKey reports whether the policy is known to evict even keys that have no expiry.
func (s Settings) EvictsAnyKey() bool { return strings.HasPrefix(s.MaxMemoryPolicy, "allkeys-") }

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

// OnConnect returns a value for the option of that name. It reads the server's
// settings on each new connection, because a restart undoes CONFIG SET. If check
// fails, the connection is closed, and the call that needed it fails, unsent, with that error.
func OnConnect(check func(Settings) error) func(context.Context, *redis.Conn) error {
	return func(ctx context.Context, conn *redis.Conn) error {
		s, err := readSettings(ctx, conn.Pipeline())
		if err == nil && s.Mode != "sentinel" {
			err = check(s)
		}
		return forInit(err)
	}
}

// forInit wraps an error in the setup of a connection, since go-redis unwraps those once.
func forInit(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%w", err)
}

// sentinelClientAddr is what go-redis gives as the address of a master that it
// finds through Sentinel.
const sentinelClientAddr = "FailoverClient"

// sentinelChannel is subscribed to by every Sentinel that watches a server.
const sentinelChannel = "__sentinel__:hello"

func inspect(ctx context.Context, node *redis.Client, clustered bool) (s Settings, err error) {
	if err = node.Ping(ctx).Err(); err == nil {
		s, err = readSettings(ctx, node.Pipeline())
	}
	if s.Addr = node.Options().Addr; s.Addr == sentinelClientAddr {
		s.Addr, s.Sentinel = "the address that Sentinel gives", true
	}
	if clustered && s.Mode == "" { // it hides INFO, and may hide its replicas too
		nodes, err := node.ClusterNodes(ctx).Result()
		s.ClusterCanFailOver = err != nil || hasEagerReplica(nodes)
	}
	switch {
	case s.Sentinel && errors.Is(err, redis.Nil): // go-redis calls them unreachable
		err = errors.New("the Sentinels know no master of the name in master=")
	case err != nil:
	case s.Mode == "sentinel":
		err = errors.New("it is a Sentinel; add master=NAME to the URL")
	case s.Mode == "cluster" && !clustered:
		err = errors.New("it is a cluster node; add cluster=true to the URL")
	case s.Replica:
		err = errors.New("it is a replica; give the address of its master")
	}
	return s, err
}

// readSettings takes one round trip.
func readSettings(ctx context.Context, pipe redis.Pipeliner) (Settings, error) {
	info := pipe.Info(ctx)
	config := func(name string) func() string {
		cmd := pipe.ConfigGet(ctx, name)
		return func() string { return cmd.Val()[name] }
	}
	policy, appendOnly, threads := config("maxmemory-policy"), config("appendonly"), config("io-threads")
	fsync, noFsync := config("appendfsync"), config("no-appendfsync-on-rewrite")
	watchers := pipe.PubSubNumSub(ctx, sentinelChannel)
	nodes := pipe.ClusterNodes(ctx)
	cmds, _ := pipe.Exec(ctx)
	for _, cmd := range cmds { // a refusal only hides a setting, but any other failure says nothing of it
		if err := cmd.Err(); err != nil && (!isReply(err) || redis.IsAuthError(err) || redis.IsLoadingError(err) || redis.HasErrorPrefix(err, "BUSY")) {
			return Settings{}, err
		}
	}
	field := func(name string) string {
		_, rest, _ := strings.Cut(info.Val(), "\n"+name+":")
		value, _, _ := strings.Cut(rest, "\r")
		return value
	}
	mode := cmp.Or(field("redis_mode"), field("server_mode")) // the second is Valkey's
	return Settings{
		MaxMemoryPolicy: cmp.Or(policy(), field("maxmemory_policy")),
		AppendOnly:      appendOnly(), AppendFsync: fsync(), NoFsyncOnRewrite: noFsync(), IOThreads: threads(),
		Sentinel:           watchers.Val()[sentinelChannel] > 0,
		ClusterCanFailOver: hasEagerReplica(nodes.Val()) || mode == "cluster" && nodes.Err() != nil,
		Version:            field("redis_version"),
		Mode:               mode,
		Replica:            field("role") == "slave",
		HasReplicas:        field("repl_backlog_active") == "1",
		NeedsReplicas:      field("min_slaves_good_slaves") != "",
	}, nil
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
