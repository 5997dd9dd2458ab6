package faults

import (
	"context"
	"math/rand/v2"
	"time"

	"github.com/ticketlock/ticketlock/internal/sleep"
	"github.com/ticketlock/ticketlock/internal/testbed/cluster"
)

func serverFaults(servers []Server) []Fault {
	return []Fault{
		on("server-kill", Servers, servers, func(_ context.Context, s Server) (Active, error) {
			s.Kill()
			return Active{Target: s.Name(), Heal: s.Recover}, nil
		}),
		on("server-freeze", Servers, servers, func(ctx context.Context, s Server) (Active, error) {
			return Freeze(ctx, s.Process)
		}),
		on("disk-full", Servers, servers, func(ctx context.Context, s Server) (Active, error) {
			active, err := fillDisk(ctx, s.Process)
			active.Heal = s.Recover // these servers stop when they cannot write their log
			return active, err
		}),
	}
}

// powerCut first slows the disk, so that many writes are waiting for a sync when
// the power goes.
func powerCut(disk *cluster.Disk, s Server) Fault {
	const slowSync = 250 * time.Millisecond
	return Fault{"power-cut", Servers, func(ctx context.Context, random *rand.Rand) (Active, error) {
		if err := disk.SlowSyncs(slowSync); err != nil {
			return Active{}, err
		}
		sleep.For(ctx, slowSync+time.Duration(random.Int64N(int64(4*slowSync))))
		return Active{Target: s.Name(), Heal: s.Recover}, disk.CutPower()
	}}
}

func ensembleFaults(z *cluster.ZooKeeper) []Fault {
	member := func(kind string, find func(context.Context) (*cluster.ZooKeeperServer, error), inject func(context.Context, *cluster.ZooKeeperServer) (Active, error)) Fault {
		return Fault{kind, Servers, func(ctx context.Context, _ *rand.Rand) (Active, error) {
			s, err := find(ctx)
			if err != nil {
				return Active{}, err
			}
			return inject(ctx, s)
		}}
	}
	cutOff := func(_ context.Context, s *cluster.ZooKeeperServer) (Active, error) {
		return Active{Target: s.Name(), Heal: func(context.Context) error { return z.Heal() }}, z.Isolate(s)
	}
	whole := []*cluster.ZooKeeper{z}
	return []Fault{
		member("follower-cut-off", z.Follower, cutOff),
		member("leader-cut-off", z.Leader, cutOff),
		member("leader-kill", z.Leader, func(ctx context.Context, s *cluster.ZooKeeperServer) (Active, error) { return Kill(ctx, s.Process) }),
		on("rolling-restart", Servers, whole, restartInTurn),
		on("ensemble-kill", Servers, whole, func(context.Context, *cluster.ZooKeeper) (Active, error) {
			z.Kill()
			return Active{Target: "zookeeper", Heal: z.Restart}, nil
		}),
	}
}

func restartInTurn(ctx context.Context, z *cluster.ZooKeeper) (Active, error) {
	for _, s := range z.Servers {
		if err := s.Restart(ctx); err != nil {
			return Active{}, err
		}
	}
	return Active{Target: "zookeeper", Heal: Over}, nil
}

// Over heals a fault that ends by itself.
func Over(context.Context) error { return nil }

// Wipe returns the fault in which a Redis loses every key without a trace.
func Wipe(r *cluster.Redis) Fault {
	return Fault{"wipe", Servers, func(ctx context.Context, _ *rand.Rand) (Active, error) {
		err := cluster.Await(ctx, func(ctx context.Context) error {
			_, err := r.Do(ctx, "FLUSHALL")
			return err
		})
		return Active{Target: r.Name(), Wipe: true, Heal: Over}, err
	}}
}
