package faults

import (
	"context"
	"errors"
	"math/rand/v2"

	"github.com/ticketlock/ticketlock/internal/lab/chaos/history"
	"github.com/ticketlock/ticketlock/internal/testbed/cluster"
)

func serverFaults(servers []Server) []Fault {
	return []Fault{
		on("server-kill", Servers, servers, func(_ context.Context, s Server) (Injury, error) {
			s.Kill()
			return Injury{Target: s.Name(), Heal: s.Revive}, nil
		}),
		on("server-freeze", Servers, servers, func(ctx context.Context, s Server) (Injury, error) {
			return freeze(ctx, s.Process)
		}),
		on("disk-full", Servers, servers, func(ctx context.Context, s Server) (Injury, error) {
			injury, err := fillDisk(ctx, s.Process)
			injury.Heal = s.Revive // these servers stop when they cannot write their log
			return injury, err
		}),
	}
}

func ensembleFaults(z *cluster.ZooKeeper) []Fault {
	member := func(kind string, find func(context.Context) (*cluster.ZooKeeperServer, error), injure func(context.Context, *cluster.ZooKeeperServer) (Injury, error)) Fault {
		return Fault{kind, Servers, func(ctx context.Context, _ *rand.Rand) (Injury, error) {
			s, err := find(ctx)
			if err != nil {
				return Injury{}, err
			}
			return injure(ctx, s)
		}}
	}
	cutOff := func(_ context.Context, s *cluster.ZooKeeperServer) (Injury, error) {
		return Injury{Target: s.Name(), Heal: func(context.Context) error { return z.Heal() }}, z.Isolate(s)
	}
	whole := []*cluster.ZooKeeper{z}
	return []Fault{
		member("follower-cut-off", z.Follower, cutOff),
		member("leader-cut-off", z.Leader, cutOff),
		member("leader-kill", z.Leader, func(ctx context.Context, s *cluster.ZooKeeperServer) (Injury, error) { return kill(ctx, s.Process) }),
		on("rolling-restart", Servers, whole, restartInTurn),
		on("ensemble-kill", Servers, whole, func(context.Context, *cluster.ZooKeeper) (Injury, error) {
			z.Kill()
			return Injury{Target: "zookeeper", Heal: z.Restart}, nil
		}),
	}
}

func restartInTurn(ctx context.Context, z *cluster.ZooKeeper) (Injury, error) {
	for _, s := range z.Servers {
		if err := s.Restart(ctx); err != nil {
			return Injury{}, err
		}
	}
	return Injury{Target: "zookeeper", Heal: over}, nil
}

// over heals a fault that ends by itself.
func over(context.Context) error { return nil }

// Wipe returns the fault in which a Redis loses every key without a trace.
func Wipe(r *cluster.Redis) Fault {
	return Fault{"wipe", Servers, func(ctx context.Context, _ *rand.Rand) (Injury, error) {
		err := cluster.Await(ctx, func(ctx context.Context) error {
			_, err := r.Do(ctx, "FLUSHALL")
			return err
		})
		return Injury{Target: r.Name(), Wipe: true, Heal: over}, err
	}}
}

// A Standby is a replica of a Redis, fed through a link.
type Standby struct {
	Primary, Replica *cluster.Redis
	Feed             *cluster.Link
}

// Failover returns the fault in which the standby falls behind, and then takes
// the primary's address. It can be injected once.
//
// sell must return once every replica has placed a new order, so that each has
// seen an entry that the standby lacks. The first replica is then started
// afresh, to write past that point; the others are the witnesses.
func (s Standby) Failover(replicas []*cluster.Process, sell func(context.Context) error) Fault {
	return Fault{"stale-failover", Servers, func(ctx context.Context, _ *rand.Rand) (Injury, error) {
		s.Feed.Refuse()
		if err := sell(ctx); err != nil {
			return Injury{}, err
		}
		s.Primary.Kill()
		failover := &history.Failover{At: history.Now()}
		for _, witness := range replicas[1:] {
			failover.Witnesses = append(failover.Witnesses, witness.Name())
		}
		_, promotion := s.Replica.Do(ctx, "REPLICAOF", "NO", "ONE")
		_, move := s.Replica.Do(ctx, "CONFIG", "SET", "port", cluster.Port(s.Primary.Addr))
		heal := func(ctx context.Context) error { return restart(ctx, replicas[0]) }
		return Injury{Target: s.Primary.Name(), Failover: failover, Heal: heal}, errors.Join(promotion, move)
	}}
}
