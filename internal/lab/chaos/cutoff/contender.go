package cutoff

import (
	"context"
	_ "embed" // for Curator's program
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/ticketlock/ticketlock/internal/lab/chaos/plant"
	"github.com/ticketlock/ticketlock/internal/testbed/cluster"
	"github.com/ticketlock/ticketlock/lock"
	"github.com/ticketlock/ticketlock/lock/driver"
	"github.com/ticketlock/ticketlock/lock/zookeeper"
)

// A contender is a lock library. Its queue method takes a lock through one
// server alone, and returns once a successor waits for it through another.
type contender interface {
	queue(ctx context.Context, name, holder, successor string) (pair, error)
}

// A pair is a holder and its successor.
type pair interface {
	// warning waits until the holder is told and the successor granted, and
	// returns by how much the first came before the second.
	warning(context.Context) (time.Duration, error)
	close()
}

type ours struct{ bug plant.Bug }

type ourPair struct {
	clients       []*lock.Client
	told, granted chan time.Time
}

func (o ours) queue(ctx context.Context, name, holder, successor string) (pair, error) {
	p := &ourPair{told: make(chan time.Time, 1), granted: make(chan time.Time, 1)}
	for _, server := range []string{holder, successor} {
		client, err := o.connect(ctx, server)
		if err != nil {
			return p, err
		}
		p.clients = append(p.clients, client)
	}
	hold, err := p.clients[0].Mutex(name).Lock(ctx)
	if err != nil {
		return p, err
	}
	// The holder never unlocks, so the successor comes when the leader ends its session.
	context.AfterFunc(hold.Context(), func() { p.told <- time.Now() })
	go func() { // closing the client ends it
		if _, err := p.clients[1].Mutex(name).Lock(ctx); err == nil {
			p.granted <- time.Now()
		}
	}()
	return p, cluster.Await(ctx, func(ctx context.Context) error {
		claims, err := p.clients[1].Inspect(ctx, name)
		if err == nil && len(claims) < 2 {
			err = fmt.Errorf("%s has %d claims", name, len(claims))
		}
		return err
	})
}

func (o ours) connect(ctx context.Context, server string) (*lock.Client, error) {
	var backend driver.Backend
	backend, err := zookeeper.New(zookeeper.Config{Servers: []string{server}})
	if err != nil {
		return nil, err
	}
	if o.bug == plant.LateLoss {
		backend = plant.Late(backend)
	}
	return lock.New(ctx, backend, lock.WithTTL(lease))
}

func (p *ourPair) warning(ctx context.Context) (time.Duration, error) {
	var told, granted time.Time
	for told.IsZero() || granted.IsZero() {
		select {
		case told = <-p.told:
		case granted = <-p.granted:
		case <-ctx.Done():
			return 0, fmt.Errorf("wait for the lock to pass on: %w", context.Cause(ctx))
		}
	}
	return granted.Sub(told), nil
}

func (p *ourPair) close() {
	for _, client := range p.clients {
		_ = client.Close() // one has no session left to close
	}
}

//go:embed CuratorHolder.java
var curatorSource string

type curator struct{ *cluster.Process }

type curatorPair struct {
	curator
	name string
}

func startCurator(ctx context.Context, c *cluster.Cluster) (curator, error) {
	java, err := c.Java(ctx, "CuratorHolder", curatorSource)
	if err != nil {
		return curator{}, err
	}
	process, err := c.Start(ctx, java.Command(strconv.FormatInt(lease.Milliseconds(), 10)))
	return curator{process}, err
}

func (c curator) queue(ctx context.Context, name, holder, successor string) (pair, error) {
	p := curatorPair{c, name + "-curator"}
	if err := c.Send(strings.Join([]string{p.name, holder, successor}, " ")); err != nil {
		return p, err
	}
	_, err := p.when(ctx, "queued")
	return p, err
}

func (p curatorPair) warning(ctx context.Context) (time.Duration, error) {
	told, err := p.when(ctx, "told")
	if err != nil {
		return 0, err
	}
	granted, err := p.when(ctx, "granted")
	return granted - told, err
}

// when waits for an event, and returns the time of its first report.
func (p curatorPair) when(ctx context.Context, event string) (at time.Duration, err error) {
	prefix := p.name + " " + event + " "
	if err := p.AwaitOutput(ctx, prefix); err != nil {
		return 0, err
	}
	_, rest, _ := strings.Cut(p.Output(), prefix)
	_, err = fmt.Sscanf(rest, "%d\n", &at)
	return at, err
}

func (p curatorPair) close() { _ = p.Send("end") } // if it has ended, the next trial says so
