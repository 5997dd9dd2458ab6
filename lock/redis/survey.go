package redis

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	goredis "github.com/redis/go-redis/v9"

	"github.com/ticketlock/ticketlock/internal/connect/redisconn"
	"github.com/ticketlock/ticketlock/lock/driver"
)

// survey is what the servers' settings mean for locks. It covers all masters of
// a cluster, since a slot may move to any of them.
type survey struct {
	evicts     string // the setting by which keys may be evicted, if any
	forgets    string // the setting by which a restart may lose writes, if any
	replicated bool
	sentinel   bool
	fenced     bool // a master that loses its replicas stops taking writes
}

func takeSurvey(ctx context.Context, client goredis.UniversalClient) (survey, error) {
	return interruptibly(ctx, func() (s survey, err error) {
		masters, err := redisconn.Inspect(ctx, client)
		if err != nil {
			return s, err
		}
		for _, m := range masters {
			s.add(m)
		}
		info := goredis.NewInfoCmd(ctx, "info")
		if err := client.Process(ctx, info); err != nil {
			return s, fmt.Errorf("locks need INFO to notice a restart: %w", err)
		}
		replication := info.Val()["Replication"]
		s.replicated = s.replicated || replication["repl_backlog_active"] == "1" // also while a replica is out of touch
		_, s.fenced = replication["min_slaves_good_slaves"]
		return s, checkVersion(info.Item("Server", "redis_version"))
	})
}

func (s *survey) add(m redisconn.Settings) {
	if m.MaxMemoryPolicy != "noeviction" && m.MaxMemoryPolicy != "" {
		s.evicts = "maxmemory-policy is " + m.MaxMemoryPolicy
	}
	switch {
	case m.AppendOnly == "":
		s.forgets = "CONFIG GET does not reveal appendonly"
	case m.AppendOnly != "yes":
		s.forgets = "appendonly is " + m.AppendOnly
	case m.AppendFsync != "always":
		s.forgets = "appendfsync is " + m.AppendFsync
	case m.NoFsyncOnRewrite == "yes":
		s.forgets = "no-appendfsync-on-rewrite is yes"
	}
	s.sentinel = s.sentinel || m.Sentinel
	s.replicated = s.replicated || m.Sentinel || m.ClusterCanFailOver
}

func checkVersion(version string) error {
	first, _, _ := strings.Cut(version, ".")
	if major, err := strconv.Atoi(first); err == nil && major < 7 {
		return fmt.Errorf("%w: the server is Redis %s, and locks need 7.0 or later", driver.ErrRefused, version)
	}
	return nil
}

func (s survey) refusal() error {
	if s.evicts == "" {
		return nil
	}
	return fmt.Errorf("%w: %s, so Redis may delete a lock that is held: set it to noeviction", driver.ErrRefused, s.evicts)
}

// Diagnose implements [driver.Inspector].
func (l *lease) Diagnose(ctx context.Context) ([]driver.Finding, error) {
	s, err := takeSurvey(ctx, l.calls)
	if err != nil {
		return nil, err
	}
	pause := fmt.Sprintf("ends all holds and pauses grants for %v, which is also the longest lease", l.maxTTL)
	findings := []driver.Finding{
		when(s.evicts != "", s.evicts+", so Redis may delete a lock that is held",
			"set maxmemory-policy noeviction, or give locks a Redis of their own"),
		when(s.forgets != "", s.forgets+", so a restart "+pause,
			"set appendonly yes, appendfsync always and no-appendfsync-on-rewrite no"),
		when(s.replicated, "replicas are asynchronous, so a failover "+pause,
			"guard writes with tokens (package fence), or use ZooKeeper to keep holds through a failover"),
		when(s.sentinel && !s.fenced, "a master that is cut off along with some clients goes on granting locks beside its successor",
			"set min-replicas-to-write 1, and min-replicas-max-lag below Sentinel's down-after-milliseconds"),
	}
	return slices.DeleteFunc(findings, func(f driver.Finding) bool { return f == driver.Finding{} }), nil
}

func when(found bool, problem, remedy string) driver.Finding {
	if !found {
		return driver.Finding{}
	}
	return driver.Finding{Problem: problem, Remedy: remedy}
}
