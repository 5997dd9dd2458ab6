package chaos

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/ticketlock/ticketlock/internal/lab/chaos/faults"
	"github.com/ticketlock/ticketlock/internal/lab/chaos/history"
	"github.com/ticketlock/ticketlock/internal/lab/chaos/traffic"
	"github.com/ticketlock/ticketlock/internal/lab/rig"
	"github.com/ticketlock/ticketlock/internal/sleep"
	"github.com/ticketlock/ticketlock/internal/testbed/cluster"
)

// sellingGrace is what a replica gets on top of the lock's two leases: it and
// its buyers may each have just begun a call that has to time out.
const sellingGrace = 15 * time.Second

var errSetUp = errors.New("cannot set up")

// An episode is one set of servers and clients, from their start until their
// history is complete.
type episode struct {
	Config
	scenario
	random *rand.Rand

	cluster     *cluster.Cluster
	dir         string
	journal     *history.Journal
	lock, store service
	stage       faults.Stage
	finale      func() faults.Fault // if set, the only fault of a server, and the last of all
	witnesses   []string            // of a failover

	clients  []*rig.Replica // the next two together
	lockers  []traffic.Locker
	replicas []*rig.Replica
	crowd    *traffic.Crowd // nil without replicas
}

func (e *episode) journalPath() string { return filepath.Join(e.dir, "history.jsonl") }

// play injects faults for d. An error means that the history is incomplete.
func (e *episode) play(ctx context.Context, d time.Duration) (err error) {
	if e.dir, err = e.cluster.Dir("episode"); err != nil {
		return err
	}
	if e.journal, err = history.Append(e.journalPath()); err != nil {
		return err
	}
	defer e.journal.Close()
	if err := e.setUp(ctx); err != nil {
		return fmt.Errorf("%w: %w", errSetUp, err)
	}
	err = e.injure(ctx, d)
	if e.crowd != nil {
		e.crowd.Disperse()
	}
	if err == nil {
		err = e.vacate(ctx)
	}
	if errors.Is(err, errBroken) {
		err = nil
	}
	if err == nil && e.crowd != nil {
		err = e.crowd.TakeStock(ctx, e.store.url)
	}
	return cmp.Or(err, e.journal.Err())
}

func (e *episode) setUp(ctx context.Context) error {
	if err := e.deploy(e, ctx); err != nil {
		return err
	}
	if err := e.startLockers(ctx); err != nil {
		return err
	}
	return e.startSale(ctx)
}

func (e *episode) injure(ctx context.Context, d time.Duration) error {
	deck, err := e.newDeck()
	if err != nil {
		return err
	}
	if err := e.recover(ctx); err != nil {
		return err
	}
	for end := time.Now().Add(d); ; {
		if err := e.round(ctx, deck.draw(e.random), e.outage()); err != nil {
			return err
		}
		if time.Now().After(end) {
			break
		}
	}
	if e.finale == nil {
		return nil
	}
	return e.round(ctx, []faults.Fault{e.finale()}, e.lease)
}

// outage is as often one that a lease may survive as one that it cannot.
func (e *episode) outage() time.Duration {
	if e.random.IntN(2) == 0 {
		return traffic.Between(e.random, e.lease/20, e.lease)
	}
	return traffic.Between(e.random, e.lease*5/4, 2*e.lease)
}

// round injects some faults, lets them last for d, heals them, and waits until
// all is well again.
func (e *episode) round(ctx context.Context, hand []faults.Fault, d time.Duration) error {
	sleep.For(ctx, traffic.Between(e.random, 0, e.lease))
	injuries, began := make([]faults.Injury, len(hand)), make([]history.Time, len(hand))
	for i, fault := range hand {
		var err error
		began[i] = history.Now()
		if injuries[i], err = fault.Inject(ctx, e.random); err != nil {
			return fmt.Errorf("inject %s: %w", fault.Kind, err)
		}
	}
	if !sleep.For(ctx, d) {
		return context.Cause(ctx)
	}
	for i, injury := range injuries {
		err := injury.Heal(ctx)
		e.journal.Record(history.Event{Fault: &history.Fault{
			Kind: hand[i].Kind, Target: injury.Target, Began: began[i], Healed: history.Now(), Failover: injury.Failover, Wipe: injury.Wipe,
		}})
		if err != nil {
			return fmt.Errorf("heal %s of %s: %w", hand[i].Kind, injury.Target, err)
		}
		if injury.Failover != nil {
			e.witnesses = injury.Failover.Witnesses
		}
	}
	return e.recover(ctx)
}

func (e *episode) recover(ctx context.Context) error {
	healed := history.Now()
	err := e.await(ctx, history.Granting, 2*e.lease, func(ctx context.Context) (err error) {
		for _, locker := range e.lockers {
			err = cmp.Or(err, locker.GrantedSince(ctx, healed))
		}
		return err
	})
	if err != nil || e.crowd == nil {
		return err
	}
	return e.awaitSelling(ctx, healed)
}

// awaitSelling waits until each replica has sold, or has refused to if it saw
// entries that a failover lost.
func (e *episode) awaitSelling(ctx context.Context, since history.Time) error {
	return e.await(ctx, history.Selling, 2*e.lease+sellingGrace, func(context.Context) (err error) {
		for _, replica := range e.replicas {
			name := replica.Name()
			switch witness, refusing := slices.Contains(e.witnesses, name), e.crowd.Refusing(name); {
			case witness && !refusing:
				err = fmt.Errorf("%s has not said that the ledger lost entries", name)
			case refusing && e.witnesses == nil:
				return fmt.Errorf("%w: %s has given up on the ledger", errBroken, name)
			case !witness:
				err = cmp.Or(err, e.crowd.SoldSince(name, since))
			}
		}
		return err
	})
}

func (e *episode) vacate(ctx context.Context) error {
	for _, locker := range e.lockers {
		if err := within(ctx, patience, locker.Rest); err != nil {
			return err
		}
	}
	return e.await(ctx, history.Vacant, 2*e.lease, e.lockers[0].Vacant)
}

// save copies the history, and the latest output of each process, into dir.
func (e *episode) save(dir string, journal []byte) error {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	err := os.WriteFile(filepath.Join(dir, "history.jsonl"), journal, 0o644)
	processes := slices.Concat(e.stage.Lockers, e.stage.Replicas)
	for _, server := range e.stage.Servers {
		processes = append(processes, server.Process)
	}
	for _, p := range processes {
		err = cmp.Or(err, os.WriteFile(filepath.Join(dir, p.Name()+".log"), []byte(p.Output()), 0o644))
	}
	return err
}
