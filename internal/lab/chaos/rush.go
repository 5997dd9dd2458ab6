package chaos

import (
	"context"
	"math/rand/v2"
	"time"

	"github.com/ticketlock/ticketlock/internal/lab/chaos/faults"
	"github.com/ticketlock/ticketlock/internal/lab/chaos/history"
	"github.com/ticketlock/ticketlock/internal/testbed/cluster"
)

// A rush goes on after its fault until it has had enough quick beats to show a
// long wait, or until it is plain that the machine is too slow for that.
const (
	rushLeadIn     = 500 * time.Millisecond
	rushQuickBeats = 15
	rushMostBeats  = 40
)

// rushFaults are those that buyers must not notice, unless their own replica is
// the one that is struck.
func (e *episode) rushFaults() []faults.Fault {
	if len(e.replicas) < 2 {
		return nil
	}
	anyReplica := func(random *rand.Rand) *cluster.Process { return e.replicas[random.IntN(len(e.replicas))].Process }
	return []faults.Fault{
		e.inRush("rush-lock-away", func(_ context.Context, random *rand.Rand) (faults.Active, error) {
			ways := []func(*cluster.Link){(*cluster.Link).Refuse, (*cluster.Link).BlackHole}
			return faults.Route{Name: "every replica to the lock", Links: e.saleLockLinks}.Break(ways[random.IntN(len(ways))]), nil
		}),
		e.inRush("rush-kill", func(ctx context.Context, random *rand.Rand) (faults.Active, error) {
			return faults.Kill(ctx, anyReplica(random))
		}),
		e.inRush("rush-freeze", func(ctx context.Context, random *rand.Rand) (faults.Active, error) {
			return faults.Freeze(ctx, anyReplica(random))
		}),
	}
}

// inRush returns the fault that calls inject in the middle of a rush.
func (e *episode) inRush(kind string, inject func(context.Context, *rand.Rand) (faults.Active, error)) faults.Fault {
	return faults.Fault{Kind: kind, Layer: faults.Alone, Inject: func(ctx context.Context, random *rand.Rand) (faults.Active, error) {
		stop := e.crowd.Rush(ctx)
		rush := history.Rush{Beats: e.letRun(ctx, rushLeadIn)}
		rush.Struck = history.Now()
		active, err := inject(ctx, random)
		rush.Victim = active.Target
		for quick := 0; quick < rushQuickBeats && len(rush.Beats) < rushMostBeats; {
			beat := e.beat(ctx, rush.Victim)
			if rush.Beats = append(rush.Beats, beat); beat.Quick() {
				quick++
			}
		}
		rush.Ended = rush.Beats[len(rush.Beats)-1].Ended
		rush.Calls = stop()
		e.journal.Record(history.Event{Rush: &rush})
		return active, err
	}}
}
