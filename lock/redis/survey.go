package redis

import (
	"context"
	"fmt"
	"slices"
	"strings"

	goredis "github.com/redis/go-redis/v9"

	"github.com/ticketlock/ticketlock/internal/connect/redisconn"
	"github.com/ticketlock/ticketlock/lock/driver"
)

// survey is what the servers' settings mean for locks. It covers all masters of
// a cluster, since a slot may move to any of them.
type survey struct {
	evicts        string // the setting by which our keys may be evicted, if any
	forgets       string // the settings by which a restart may lose writes, if any
	replicated    bool
	sentinel      bool
	needsReplicas bool // a master that loses its replicas stops taking writes
}

func takeSurvey(ctx context.Context, client goredis.UniversalClient) (survey, error) {
	return interruptibly(ctx, func() (s survey, err error) {
		masters, err := redisconn.Inspect(ctx, client)
		if err != nil {
			return s, err
		}
		for _, m := range masters {
			if m.Version == "" {
				return s, fmt.Errorf("%w: the server refuses INFO, which locks need to notice a restart", driver.ErrRefused)
			} else if m.MajorVersion() < 7 {
				return s, fmt.Errorf("%w: the server is Redis %s, and locks need 7.0 or later", driver.ErrRefused, m.Version)
			}
			s.add(m)
		}
		return s, nil
	})
}

func (s *survey) add(m redisconn.Settings) {
	if m.EvictsAnyKey() {
		s.evicts = "maxmemory-policy is " + m.MaxMemoryPolicy
	}
	if risks := m.SyncRisks(); risks != nil {
		s.forgets = strings.Join(risks, "; ")
	}
	s.sentinel = s.sentinel || m.Sentinel
	s.replicated = s.replicated || m.Sentinel || m.ClusterCanFailOver || m.HasReplicas
	s.needsReplicas = s.needsReplicas || m.NeedsReplicas
}

// weakenedBy reports whether a master's settings no longer give what s found.
func (s survey) weakenedBy(m redisconn.Settings) bool {
	return !m.Replica && (m.EvictsAnyKey() || s.forgets == "" && m.SyncRisks() != nil)
}

const evictionRemedy = "set it to noeviction or a volatile-* policy"

func (s survey) refusal() error {
	if s.evicts == "" {
		return nil
	}
	return fmt.Errorf("%w: %s, so Redis may delete a lock that is held: %s", driver.ErrRefused, s.evicts, evictionRemedy)
}

// Diagnose implements [driver.Inspector].
func (l *lease) Diagnose(ctx context.Context) ([]driver.Finding, error) {
	s, err := takeSurvey(ctx, l.calls)
	if err != nil {
		return nil, err
	}
	pause := fmt.Sprintf("ends all holds and pauses grants for %v, which is also the longest lease", l.maxTTL)
	findings := []driver.Finding{
		when(s.evicts != "", s.evicts+", so Redis may delete a lock that is held", evictionRemedy),
		when(s.forgets != "", "a restart can lose writes, so it "+pause, s.forgets),
		when(s.replicated, "replicas are asynchronous, so a failover "+pause,
			"guard writes with tokens (package fence), or use ZooKeeper to keep holds through a failover"),
		when(s.sentinel && !s.needsReplicas, "a master that is cut off along with some clients goes on granting locks beside its successor",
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
