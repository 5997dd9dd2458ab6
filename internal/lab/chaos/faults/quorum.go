package faults

import (
	"context"
	"math/rand/v2"

	"github.com/ticketlock/ticketlock/internal/testbed/cluster"
)

// A Quorum is a group of servers that elect a leader.
type Quorum struct {
	name             string
	members          []*cluster.Process
	leader, follower finder
	heal             func() error // undoes every isolation
	restart          func(context.Context) error
}

// A finder waits until a member has some role, and returns it with the way to cut it off from the others.
type finder func(context.Context) (member *cluster.Process, isolate func() error, err error)

// OfZooKeeper describes an ensemble, which must have [cluster.ZooKeeperOptions.QuorumLinks].
func OfZooKeeper(z *cluster.ZooKeeper) *Quorum {
	role := func(find func(context.Context) (*cluster.ZooKeeperServer, error)) finder {
		return func(ctx context.Context) (*cluster.Process, func() error, error) {
			s, err := find(ctx)
			if err != nil {
				return nil, nil, err
			}
			return s.Process, func() error { return z.Isolate(s) }, nil
		}
	}
	q := &Quorum{name: "zookeeper", leader: role(z.Leader), follower: role(z.Follower), heal: z.Heal, restart: z.Restart}
	for _, s := range z.Servers {
		q.members = append(q.members, s.Process)
	}
	return q
}

// OfEtcd describes an etcd cluster.
func OfEtcd(e *cluster.Etcd) *Quorum {
	role := func(find func(context.Context) (*cluster.EtcdMember, error)) finder {
		return func(ctx context.Context) (*cluster.Process, func() error, error) {
			m, err := find(ctx)
			if err != nil {
				return nil, nil, err
			}
			return m.Process, func() error { m.Isolate(); return nil }, nil
		}
	}
	q := &Quorum{name: "etcd", leader: role(e.Leader), follower: role(e.Follower), heal: func() error { e.Heal(); return nil }, restart: e.Restart}
	for _, m := range e.Members {
		q.members = append(q.members, m.Process)
	}
	return q
}

func (q *Quorum) faults() []Fault {
	return []Fault{
		on("follower-cut-off", Servers, []finder{q.follower}, q.cutOff),
		on("leader-cut-off", Servers, []finder{q.leader}, q.cutOff),
		{"leader-kill", Servers, q.killLeader},
		{"rolling-restart", Servers, q.restartInTurn},
		{"ensemble-kill", Servers, q.killAll},
	}
}

func (q *Quorum) cutOff(ctx context.Context, find finder) (Active, error) {
	member, isolate, err := find(ctx)
	if err != nil {
		return Active{}, err
	}
	return Active{Target: member.Name(), Heal: func(context.Context) error { return q.heal() }}, isolate()
}

func (q *Quorum) killLeader(ctx context.Context, _ *rand.Rand) (Active, error) {
	leader, _, err := q.leader(ctx)
	if err != nil {
		return Active{}, err
	}
	return Kill(ctx, leader)
}

func (q *Quorum) restartInTurn(ctx context.Context, _ *rand.Rand) (Active, error) {
	for _, member := range q.members {
		if err := member.Restart(ctx); err != nil {
			return Active{}, err
		}
	}
	return Active{Target: q.name, Heal: Over}, nil
}

func (q *Quorum) killAll(context.Context, *rand.Rand) (Active, error) {
	for _, member := range q.members {
		member.Kill()
	}
	return Active{Target: q.name, Heal: q.restart}, nil
}
