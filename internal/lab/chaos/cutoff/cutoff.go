// Package cutoff runs the test that ZooKeeper's clients find hardest: a holder's
// server is a follower that loses its leader, and goes on answering pings while
// the leader gives the lock to someone else.
package cutoff

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"strings"
	"time"

	"github.com/ticketlock/ticketlock/internal/lab/chaos/plant"
	"github.com/ticketlock/ticketlock/internal/lab/report"
	"github.com/ticketlock/ticketlock/internal/sleep"
	"github.com/ticketlock/ticketlock/internal/testbed/cluster"
)

const (
	lease      = 4 * time.Second // the shortest that a stock server grants
	trialLimit = 2 * time.Minute
	// voidLimit bounds the trials in a row that a stalled machine may spoil.
	voidLimit = 5
)

// errVoid means that a trial did not set the scene that it is meant to test.
var errVoid = errors.New("the trial is void")

// A Config describes a run.
type Config struct {
	Trials   int
	Bug      plant.Bug // none, or plant.LateLoss in our holder
	Progress io.Writer
}

// Run runs the trials on three servers with the stock configuration. It fails
// if our holder was ever told late; the report then has every trial too.
func Run(ctx context.Context, config Config) (*Report, error) {
	if config.Trials < 1 {
		return nil, errors.New("there must be at least one trial")
	}
	if config.Bug != "" && config.Bug != plant.LateLoss {
		return nil, fmt.Errorf("the only bug to plant here is %s", plant.LateLoss)
	}
	c, err := cluster.New()
	if err != nil {
		return nil, err
	}
	defer c.Close()
	peer, err := startCurator(ctx, c)
	if err != nil {
		return nil, err
	}
	ensemble, err := c.ZooKeeper(ctx, cluster.ZooKeeperOptions{Servers: 3, QuorumLinks: true})
	if err != nil {
		return nil, err
	}
	s := scene{ensemble, []contender{ours{config.Bug}, peer}}
	return s.repeat(ctx, config)
}

type scene struct {
	ensemble   *cluster.ZooKeeper
	contenders []contender // ours, and Curator
}

func (s scene) repeat(ctx context.Context, config Config) (*Report, error) {
	r := &Report{Header: report.NewHeader()}
	for n, void := 1, 0; len(r.Trials) < config.Trials; n++ {
		warnings, err := s.trial(ctx, fmt.Sprint("trial-", n))
		if void++; errors.Is(err, errVoid) && void < voidLimit {
			fmt.Fprintln(config.Progress, err)
			continue
		}
		if err != nil {
			return r, err
		}
		trial := Trial{warnings[0].Seconds(), warnings[1].Seconds()}
		void, r.Trials = 0, append(r.Trials, trial)
		fmt.Fprintf(config.Progress, "Trial %d: ticketlock %+.2f s, Curator %+.2f s\n", len(r.Trials), trial.Ours, trial.Curator)
	}
	return r, r.verdict()
}

// trial returns each contender's warning in one and the same cut.
func (s scene) trial(ctx context.Context, name string) ([]time.Duration, error) {
	ctx, cancel := context.WithTimeout(ctx, trialLimit)
	defer cancel()
	leader, follower, err := s.roles(ctx)
	if err != nil {
		return nil, err
	}
	var pairs []pair
	for _, c := range s.contenders {
		p, err := c.queue(ctx, name, follower.Addr, leader.Addr)
		defer p.close()
		if err != nil {
			return nil, err
		}
		pairs = append(pairs, p)
	}
	sleep.For(ctx, lease/2+rand.N(lease)) // so that cuts fall anywhere between renewals
	if err := serving(ctx, follower, len(pairs)); err != nil {
		return nil, err
	}
	if err := s.ensemble.Isolate(follower); err != nil {
		return nil, err
	}
	warnings, err := observe(ctx, follower, pairs)
	return warnings, errors.Join(err, s.ensemble.Heal())
}

func observe(ctx context.Context, follower *cluster.ZooKeeperServer, pairs []pair) ([]time.Duration, error) {
	// A follower that had dropped its clients would have warned them by that.
	sleep.For(ctx, lease)
	void := serving(ctx, follower, 0)
	var warnings []time.Duration
	for _, p := range pairs {
		warning, err := p.warning(ctx)
		if err != nil {
			return nil, err
		}
		warnings = append(warnings, warning)
	}
	if warnings[0] <= 0 {
		return warnings, nil // being late is never excused
	}
	return warnings, void
}

// roles waits until all servers are in the quorum.
func (s scene) roles(ctx context.Context) (leader, follower *cluster.ZooKeeperServer, err error) {
	for _, server := range s.ensemble.Servers {
		err := cluster.Await(ctx, func(ctx context.Context) error {
			mode, err := server.Mode(ctx)
			switch mode {
			case "leader":
				leader = server
			case "follower":
				follower = server
			}
			return err
		})
		if err != nil {
			return nil, nil, err
		}
	}
	if leader == nil || follower == nil {
		return nil, nil, fmt.Errorf("%w: the servers are holding an election", errVoid)
	}
	return leader, follower, nil
}

// serving fails unless the server follows, with at least so many sessions connected.
func serving(ctx context.Context, server *cluster.ZooKeeperServer, sessions int) error {
	mode, _ := server.Mode(ctx)
	connections, _ := server.Ask(ctx, "cons")
	if n := strings.Count(connections, "sid=0x"); mode != "follower" || n < sessions {
		return fmt.Errorf("%w: %s is not a follower that serves the holders", errVoid, server.Name())
	}
	return nil
}
