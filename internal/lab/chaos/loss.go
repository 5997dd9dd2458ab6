package chaos

import (
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"github.com/ticketlock/ticketlock/internal/lab/chaos/faults"
	"github.com/ticketlock/ticketlock/internal/lab/chaos/history"
	"github.com/ticketlock/ticketlock/internal/lab/rig"
	"github.com/ticketlock/ticketlock/internal/testbed/cluster"
)

// witnessDelay is twice the time that a replica may take to note on its disk
// what it has seen.
const witnessDelay = 2 * time.Second

// loseEntries makes the store lose orders that every replica has seen, and
// waits until they all refuse to sell.
//
// The caller has kept the store's state as it was at from, or soon after, and
// rewind goes back to that state. The replicas to restart are down meanwhile.
func (e *episode) loseEntries(ctx context.Context, from history.Time, restart []*rig.Replica, rewind func(context.Context) error) error {
	if err := e.awaitSelling(ctx, history.Now()); err != nil {
		return err
	}
	if err := e.stopReplicas(ctx, restart); err != nil {
		return err
	}
	if err := rewind(ctx); err != nil {
		return err
	}
	e.loss = &history.Loss{From: from, At: history.Now()}
	e.journal.Record(history.Event{Loss: e.loss})
	for _, replica := range restart {
		if err := startUnready(ctx, replica); err != nil {
			return err
		}
	}
	return e.awaitRefusing(ctx)
}

// stopReplicas either kills them, or lets them finish.
func (e *episode) stopReplicas(ctx context.Context, replicas []*rig.Replica) error {
	kill := e.random.IntN(2) == 0
	if kill {
		e.letRun(ctx, witnessDelay)
	}
	for _, replica := range replicas {
		if kill {
			replica.Kill()
		} else if err := within(ctx, patience, replica.Stop); err != nil {
			return fmt.Errorf("stop %s: %w", replica.Name(), err)
		}
	}
	return nil
}

// startUnready starts a replica that may have good reason not to become ready.
// Like a supervisor, it tries again if the replica ends.
func startUnready(ctx context.Context, replica *rig.Replica) error {
	return cluster.Await(ctx, func(ctx context.Context) error {
		if !replica.Running() {
			if err := replica.Respawn(); err != nil {
				return err
			}
		}
		return replica.Alive(ctx)
	})
}

func (e *episode) awaitRefusing(ctx context.Context) error {
	return e.await(ctx, history.Refusing, 2*e.lease+sellingGrace, func(context.Context) (err error) {
		for _, replica := range e.replicas {
			if name := replica.Name(); e.crowd.SoldSince(name, e.loss.At) == nil {
				return fmt.Errorf("%w: %s sells from a ledger that has lost orders", errBroken, name)
			} else if !e.crowd.Refusing(name) {
				err = fmt.Errorf("%s has not said that the ledger lost entries", name)
			}
		}
		return err
	})
}

// acceptLoss is the operator who gives the lost orders up.
func (e *episode) acceptLoss(ctx context.Context) error {
	e.loss.Accepted = true
	return e.resolveLoss(ctx, "accept-loss")
}

// resolveLoss runs the operator's command. No replica is restarted for it.
func (e *episode) resolveLoss(ctx context.Context, args ...string) error {
	e.loss.Resolved = history.Now()
	e.journal.Record(history.Event{Loss: e.loss})
	return e.runTicketd(ctx, args...)
}

// runTicketd runs a command on the store, from the first replica's machine.
func (e *episode) runTicketd(ctx context.Context, args ...string) error {
	args = append(args, "--store", e.store.url, "--data", filepath.Join(e.dir, e.replicas[0].Name()))
	if output, err := exec.CommandContext(ctx, e.Ticketd, args...).CombinedOutput(); err != nil {
		return fmt.Errorf("ticketd %s: %w\n%s", args[0], err, output)
	}
	return nil
}

// A putBack replaces a store's files with an earlier copy, and starts its server.
type putBack func(context.Context) error

// putBacks returns the faults in which the store is put back to a copy while all
// replicas restart. They differ in what the operator then does.
func (e *episode) putBacks(takeCopy func(context.Context) (putBack, error)) []faults.Fault {
	backup := filepath.Join(e.dir, "latest.backup")
	inject := func(ctx context.Context) error {
		// No lock can keep its promises on a server that is put back.
		if err := e.finishLocking(ctx); err != nil {
			return err
		}
		from := history.Now()
		putBack, err := takeCopy(ctx)
		if err != nil {
			return err
		}
		return e.loseEntries(ctx, from, e.replicas, func(ctx context.Context) error {
			if err := e.runTicketd(ctx, "backup", backup); err != nil {
				return err
			}
			return putBack(ctx)
		})
	}
	restore := func(ctx context.Context) error { return e.resolveLoss(ctx, "restore", backup) }
	return []faults.Fault{ending("put-back-restore", inject, restore), ending("put-back-accept", inject, e.acceptLoss)}
}

func ending(kind string, inject, heal func(context.Context) error) faults.Fault {
	return faults.Fault{Kind: kind, Layer: faults.Alone, Inject: func(ctx context.Context, _ *rand.Rand) (faults.Active, error) {
		return faults.Active{Target: "the store", Heal: heal}, inject(ctx)
	}}
}

// copyFiles copies a directory at one instant, by freezing the process that
// writes to it.
func (e *episode) copyFiles(writer *cluster.Process, dir string, restart func(context.Context) error) (putBack, error) {
	saved := filepath.Join(e.dir, "copy")
	writer.Freeze()
	defer writer.Thaw()
	return func(ctx context.Context) error {
		writer.Kill()
		if err := os.RemoveAll(dir); err != nil {
			return err
		}
		if err := os.Rename(saved, dir); err != nil {
			return err
		}
		return restart(ctx)
	}, os.CopyFS(saved, os.DirFS(dir))
}
