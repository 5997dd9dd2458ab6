// Package faults injures the processes and connections of a [Stage], and heals
// them again.
package faults

import (
	"context"
	"errors"
	"math/rand/v2"
	"time"

	"github.com/ticketlock/ticketlock/internal/lab/chaos/history"
	"github.com/ticketlock/ticketlock/internal/testbed/cluster"
)

// A Stage is all that can be injured in an episode.
type Stage struct {
	Lockers, Replicas []*cluster.Process
	Servers           []Server
	Routes            []Route
	Ensemble          *cluster.ZooKeeper // if there is one, its members are among the Servers
	Embedded          *cluster.Process   // the replica that is its own store, if any
}

// A Server is a lock server or a store.
type Server struct {
	*cluster.Process
	// Revive is Restart, as this kind of server needs it.
	Revive func(context.Context) error
	// Ping fails unless the server is serving.
	Ping func(context.Context) error
}

// A Route is the links from one client to one service.
type Route struct {
	Name  string
	Links []*cluster.Link
}

// An Injury is a fault in progress.
type Injury struct {
	Target   string
	Failover *history.Failover
	Wipe     bool
	// Heal undoes the fault, and returns once its target is running again.
	Heal func(context.Context) error
}

// A Layer is the part of a stage that a fault strikes. Faults of different
// layers can overlap, and are healed in this order, since a client cannot
// start while it has no server.
type Layer int

// The layers.
const (
	Network Layer = iota
	Servers
	Clients
)

// A Fault is one kind of injury.
type Fault struct {
	Kind   string
	Layer  Layer
	Inject func(context.Context, *rand.Rand) (Injury, error)
}

// Faults returns every fault that the stage has a target for.
func (s *Stage) Faults() (all []Fault) {
	if len(s.Lockers) > 0 {
		all = append(all, clientFaults("client", s.Lockers)...)
	}
	if len(s.Replicas) > 0 {
		all = append(all, clientFaults("replica", s.Replicas)...)
	}
	if len(s.Routes) > 0 {
		all = append(all, networkFaults(s.Routes)...)
	}
	if len(s.Servers) > 0 {
		all = append(all, serverFaults(s.Servers)...)
	}
	if s.Ensemble != nil {
		all = append(all, ensembleFaults(s.Ensemble)...)
	}
	if s.Embedded != nil {
		all = append(all, on("disk-full", Clients, []*cluster.Process{s.Embedded}, fillDisk))
	}
	return all
}

// on returns the fault that injures one of the targets, chosen at random.
func on[Target any](kind string, layer Layer, targets []Target, injure func(context.Context, Target) (Injury, error)) Fault {
	return Fault{kind, layer, func(ctx context.Context, random *rand.Rand) (Injury, error) {
		return injure(ctx, targets[random.IntN(len(targets))])
	}}
}

func clientFaults(role string, processes []*cluster.Process) []Fault {
	return []Fault{on(role+"-kill", Clients, processes, kill), on(role+"-freeze", Clients, processes, freeze)}
}

func kill(_ context.Context, p *cluster.Process) (Injury, error) {
	p.Kill()
	return Injury{Target: p.Name(), Heal: func(ctx context.Context) error { return restart(ctx, p) }}, nil
}

// restart does as a supervisor would: a client that cannot reach its server in
// time gives up, and is started again.
func restart(ctx context.Context, p *cluster.Process) (err error) {
	for range 5 {
		if err = p.Restart(ctx); err == nil || ctx.Err() != nil {
			break
		}
		time.Sleep(time.Second)
	}
	return err
}

func freeze(_ context.Context, p *cluster.Process) (Injury, error) {
	p.Freeze()
	return Injury{Target: p.Name(), Heal: func(context.Context) error { p.Thaw(); return nil }}, nil
}

func networkFaults(routes []Route) []Fault {
	fault := func(kind string, injure func(*cluster.Link)) Fault {
		return on(kind, Network, routes, func(_ context.Context, r Route) (Injury, error) {
			for _, link := range r.Links {
				injure(link)
			}
			return Injury{Target: r.Name, Heal: r.heal}, nil
		})
	}
	return []Fault{
		fault("black-hole", (*cluster.Link).BlackHole),
		fault("reset", (*cluster.Link).Reset),
		fault("refuse", (*cluster.Link).Refuse),
		fault("delay", func(l *cluster.Link) { l.Delay(180 * time.Millisecond) }),
		fault("drop-replies", (*cluster.Link).DropReplies),
		fault("lose-reply", func(l *cluster.Link) { l.LoseReply(nil) }),
	}
}

func (r Route) heal(context.Context) (err error) {
	for _, link := range r.Links {
		err = errors.Join(err, link.Heal())
	}
	return err
}
