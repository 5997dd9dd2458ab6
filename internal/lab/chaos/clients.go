package chaos

import (
	"context"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/ticketlock/ticketlock/internal/lab/chaos/traffic"
	"github.com/ticketlock/ticketlock/internal/lab/rig"
	"github.com/ticketlock/ticketlock/internal/testbed/cluster"
)

func numbered(role string, n int) []string {
	names := make([]string, n)
	for i := range names {
		names[i] = fmt.Sprintf("%s-%d", role, i+1)
	}
	return names
}

func (e *episode) startLockers(ctx context.Context) error {
	counters, err := e.cluster.Redis(ctx, cluster.RedisOptions{Config: []string{"appendonly no"}})
	if err != nil {
		return err
	}
	names := numbered("client", e.scenario.lockers)
	for _, name := range names {
		url, _, err := e.route(name+" to the lock", e.lock)
		if err != nil {
			return err
		}
		config := traffic.LockerConfig{Name: name, Homes: names, Seed: e.random.Uint64(), Fence: counters.Addr, Journal: e.journalPath()}
		p, err := e.start(ctx, name, func(addr string) cluster.Command {
			config.Listen = addr
			return actor{Lock: url, Lease: e.lease, Bug: e.Bug, Locker: &config}.command(e.Ticketlab)
		})
		if err != nil {
			return err
		}
		e.lockers, e.targets.Lockers = append(e.lockers, traffic.Locker{Replica: p}), append(e.targets.Lockers, p.Process)
	}
	return nil
}

func (e *episode) startSale(ctx context.Context) (err error) {
	if e.saleLock.url == "" {
		e.saleLock = e.lock
	}
	for _, name := range numbered("replica", e.scenario.replicas) {
		seller, err := e.seller(name)
		if err != nil {
			return err
		}
		p, err := e.start(ctx, name, seller)
		if err != nil && e.mayRefuse != "" && strings.Contains(err.Error(), e.mayRefuse) {
			e.endings = nil // they are faults of the sale
			return nil
		}
		if err != nil {
			return err
		}
		e.replicas, e.targets.Replicas = append(e.replicas, p), append(e.targets.Replicas, p.Process)
		if len(e.store.addrs) == 0 {
			e.targets.Embedded = p.Process
		}
	}
	if len(e.replicas) > 0 {
		e.crowd, err = traffic.StartCrowd(ctx, e.replicas, e.journal, e.random.Uint64())
	}
	return err
}

// seller gives the lock and the store a route each, even to one server, so
// that a replica can lose its lock and still write.
func (e *episode) seller(name string) (rig.Seller, error) {
	lock, links, err := e.route(name+" to the lock", e.saleLock)
	if err != nil {
		return nil, err
	}
	e.saleLockLinks = append(e.saleLockLinks, links...)
	store, _, err := e.route(name+" to the store", e.store)
	if err != nil {
		return nil, err
	}
	if e.Bug.InSeller() {
		return func(addr string) cluster.Command {
			return actor{Lock: lock, Lease: e.lease, Bug: e.Bug, Listen: addr, Store: store}.command(e.Ticketlab)
		}, nil
	}
	return rig.Ticketd(e.Ticketd, "--data", filepath.Join(e.dir, name), "--store", store, "--lock", withParameter(lock, "ttl", e.lease)), nil
}

func (e *episode) start(ctx context.Context, name string, program rig.Seller) (*rig.Replica, error) {
	p, err := rig.StartReplica(ctx, e.cluster, func(addr string) cluster.Command {
		command := program(addr)
		command.Name = name
		return command
	})
	if err == nil {
		e.clients = append(e.clients, p)
	}
	return p, err
}
