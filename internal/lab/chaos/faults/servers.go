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
