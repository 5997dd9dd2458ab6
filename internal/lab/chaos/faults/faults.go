// Package faults breaks the processes and connections of its [Targets], and
// heals them again.
package faults

import (
	"context"
	"errors"
	"math/rand/v2"
	"time"

	"github.com/ticketlock/ticketlock/internal/testbed/cluster"
)

// Targets are all that can be broken in an episode.
type Targets struct {
	Lockers, Replicas []*cluster.Process
	Servers           []Server
	Routes            []Route
	Quorum            *Quorum          // if there is one, its members are among the Servers
	Disk              *cluster.Disk    // of the last server, if its power can be cut
	Embedded          *cluster.Process // the replica that is its own store, if any
}

// A Server is a lock server or a store.
type Server struct {
	*cluster.Process
	// Recover is Restart, as this kind of server needs it.
	Recover func(context.Context) error
	// Ping fails unless the server is serving.
	Ping func(context.Context) error
}

// A Route is the links from one client to one service.
type Route struct {
	Name  string
	Links []*cluster.Link
}

// Active is a fault in progress.
type Active struct {
	Target string
	Wipe   bool
	// Heal undoes the fault, and returns once its target is running again.
	Heal func(context.Context) error
}

// A Layer is the part of a deployment that a fault strikes. Faults of different
// layers can overlap, and are healed in this order, since a client cannot
// start while it has no server.
type Layer int

// The layers.
const (
	Network Layer = iota
	Servers
	Clients
	// Alone is for a fault that overlaps no other.
	Alone
)

// A Fault is one kind of failure.
type Fault struct {
	Kind   string
	Layer  Layer
	Inject func(context.Context, *rand.Rand) (Active, error)
}

// Faults returns every fault that has a target.
func (s *Targets) Faults() (all []Fault) {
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
	if s.Quorum != nil {
		all = append(all, s.Quorum.faults()...)
	}
	if s.Disk != nil {
		all = append(all, powerCut(s.Disk, s.Servers[len(s.Servers)-1]))
	}
	if s.Embedded != nil {
		all = append(all, on("disk-full", Clients, []*cluster.Process{s.Embedded}, fillDisk))
	}
	return all
}

// on returns the fault that strikes one of the targets, chosen at random.
func on[Target any](kind string, layer Layer, targets []Target, inject func(context.Context, Target) (Active, error)) Fault {
	return Fault{kind, layer, func(ctx context.Context, random *rand.Rand) (Active, error) {
		return inject(ctx, targets[random.IntN(len(targets))])
	}}
}

func clientFaults(role string, processes []*cluster.Process) []Fault {
	return []Fault{on(role+"-kill", Clients, processes, Kill), on(role+"-freeze", Clients, processes, Freeze)}
}

// Kill kills a client, which is started again at the healing.
func Kill(_ context.Context, p *cluster.Process) (Active, error) {
	p.Kill()
	return Active{Target: p.Name(), Heal: func(ctx context.Context) error { return restart(ctx, p) }}, nil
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

// Freeze suspends a process until the healing.
func Freeze(_ context.Context, p *cluster.Process) (Active, error) {
	p.Freeze()
	return Active{Target: p.Name(), Heal: func(context.Context) error { p.Thaw(); return nil }}, nil
}

func networkFaults(routes []Route) []Fault {
	fault := func(kind string, inject func(*cluster.Link)) Fault {
		return on(kind, Network, routes, func(_ context.Context, r Route) (Active, error) { return r.Break(inject), nil })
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

// Break does the same to every link of the route.
func (r Route) Break(inject func(*cluster.Link)) Active {
	for _, link := range r.Links {
		inject(link)
	}
	return Active{Target: r.Name, Heal: r.Heal}
}

// Heal ends every fault of the route.
func (r Route) Heal(context.Context) (err error) {
	for _, link := range r.Links {
		err = errors.Join(err, link.Heal())
	}
	return err
}
