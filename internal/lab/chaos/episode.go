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
	saleLock    service // the replicas' lock server, if it is not the lockers'
	mayRefuse   string  // a setting of the store for which ticketd may refuse to start
	targets     faults.Targets
	// endings are faults that can be injected once. The episode ends with one.
	endings      []faults.Fault
	spareServers bool // only the ending may strike a server
	loss         *history.Loss

	clients       []*rig.Replica // the next two together
	lockers       []traffic.Locker
	replicas      []*rig.Replica
	crowd         *traffic.Crowd  // nil without replicas
	saleLockLinks []*cluster.Link // from every replica to its lock server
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
	err = e.inject(ctx, d)
	if e.crowd != nil {
		e.crowd.Stop()
	}
	if err == nil {
		err = e.finishLocking(ctx)
	}
	if errors.Is(err, errBroken) {
		err = nil
	}
	if err == nil && e.crowd != nil {
		err = within(ctx, patience, func(ctx context.Context) error { return e.crowd.RecordClosing(ctx, e.store.url) })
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

func (e *episode) inject(ctx context.Context, d time.Duration) error {
	schedule, err := e.newSchedule()
	if err != nil {
		return err
	}
	if err := e.recover(ctx); err != nil {
		return err
	}
	for end := time.Now().Add(d); schedule.goesOn(time.Now().After(end)); {
		if err := e.round(ctx, schedule.next(e.random), e.outage()); err != nil {
			return err
		}
	}
	if len(schedule.endings) == 0 {
		return nil
	}
	return e.round(ctx, []faults.Fault{schedule.endings[e.random.IntN(len(schedule.endings))]}, e.lease)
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
func (e *episode) round(ctx context.Context, together []faults.Fault, d time.Duration) error {
	sleep.For(ctx, traffic.Between(e.random, 0, e.lease))
	active, records := make([]faults.Active, len(together)), make([]history.Fault, len(together))
	for i, fault := range together {
		var err error
		records[i] = history.Fault{Kind: fault.Kind, Began: history.Now()}
		active[i], err = fault.Inject(ctx, e.random)
		records[i].Target, records[i].Wipe = active[i].Target, active[i].Wipe
		defer e.journal.Record(history.Event{Fault: &records[i]})
		if err != nil {
			return fmt.Errorf("inject %s: %w", fault.Kind, err)
		}
	}
	if !sleep.For(ctx, d) {
		return context.Cause(ctx)
	}
	for i, fault := range active {
		if err := fault.Heal(ctx); err != nil {
			return fmt.Errorf("heal %s of %s: %w", records[i].Kind, fault.Target, err)
		}
		records[i].Healed = history.Now()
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

// awaitSelling waits until each replica has placed an order that was asked for
// after a moment.
func (e *episode) awaitSelling(ctx context.Context, since history.Time) error {
	return e.await(ctx, history.Selling, 2*e.lease+sellingGrace, func(context.Context) (err error) {
		for _, replica := range e.replicas {
			if e.loss == nil && e.crowd.Refusing(replica.Name()) {
				return fmt.Errorf("%w: %s has given up on the ledger", errBroken, replica.Name())
			}
			err = cmp.Or(err, e.crowd.SoldSince(replica.Name(), since))
		}
		return err
	})
}

// finishLocking stops the lockers' work for good, and waits until the lock
// server has no claim left.
func (e *episode) finishLocking(ctx context.Context) error {
	lockers := e.lockers
	if e.lockers = nil; len(lockers) == 0 {
		return nil
	}
	for _, locker := range lockers {
		if err := within(ctx, patience, locker.StopWork); err != nil {
			return err
		}
	}
	return e.await(ctx, history.Vacant, 2*e.lease, lockers[0].Vacant)
}

// save copies the history, and the latest output of each process, into dir.
func (e *episode) save(dir string, journal []byte) error {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	err := os.WriteFile(filepath.Join(dir, "history.jsonl"), journal, 0o644)
	processes := slices.Concat(e.targets.Lockers, e.targets.Replicas)
	for _, server := range e.targets.Servers {
		processes = append(processes, server.Process)
	}
	for _, p := range processes {
		err = cmp.Or(err, os.WriteFile(filepath.Join(dir, p.Name()+".log"), []byte(p.Output()), 0o644))
	}
	return err
}
