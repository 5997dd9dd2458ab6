// Package chaos runs the lock and the sale in separate processes, on real
// servers, under random faults, and has checkers judge what they saw.
//
// A campaign runs its scenarios side by side, each as a series of episodes on
// new servers. The parts are kept apart: traffic does the work, faults does the
// harm, history records both, and check reads nothing but the history.
package chaos

import (
	"context"
	"errors"
	"fmt"
	"hash/fnv"
	"io"
	"log"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/ticketlock/ticketlock/internal/lab/chaos/check"
	"github.com/ticketlock/ticketlock/internal/lab/chaos/history"
	"github.com/ticketlock/ticketlock/internal/lab/chaos/plant"
	"github.com/ticketlock/ticketlock/internal/lab/choose"
	"github.com/ticketlock/ticketlock/internal/lab/report"
	"github.com/ticketlock/ticketlock/internal/lab/rig"
	"github.com/ticketlock/ticketlock/internal/testbed/cluster"
)

// A Config describes a campaign.
type Config struct {
	// Seed fixes the faults, their targets and their lengths, but not how the
	// processes interleave.
	Seed uint64
	// Duration is for how long each scenario begins new faults.
	Duration  time.Duration
	Scenarios []string // if empty, all but the optional ones
	Faults    []string // if empty, all; each one named, unless it is an ending, is injected at least once
	Bug       plant.Bug
	Evidence  string // the directory in which a failed episode is saved

	Ticketlab string // the path of the program that has [ActorCommand]
	Ticketd   string // found or built, if empty
	Progress  io.Writer
}

// Run runs a campaign. A scenario ends at its first failure, and the others go
// on. The error names each failure, and is nil only if there was none.
func Run(ctx context.Context, config Config) (*Report, error) {
	chosen, err := config.choose()
	if err != nil {
		return nil, err
	}
	tools, err := cluster.New()
	if err != nil {
		return nil, err
	}
	defer tools.Close()
	if config.Ticketd == "" {
		if config.Ticketd, err = rig.FindTicketd(ctx, tools); err != nil {
			return nil, err
		}
	}
	progress, began := log.New(config.Progress, "", log.Ltime), time.Now()
	progress.Printf("seed %d, for %v", config.Seed, config.Duration)
	r := &Report{Header: report.NewHeader(), Seed: config.Seed, Results: make([]Result, len(chosen))}
	failures := make([]error, len(chosen))
	var running sync.WaitGroup
	for i, s := range chosen {
		running.Go(func() { r.Results[i], failures[i] = config.run(ctx, s, progress) })
	}
	running.Wait()
	r.Seconds = time.Since(began).Seconds()
	return r, errors.Join(failures...)
}

func (c Config) choose() ([]scenario, error) {
	if c.Duration <= 0 {
		return nil, errors.New("the duration must be above zero")
	}
	if c.Bug != "" && !slices.Contains(plant.Bugs(), c.Bug) {
		return nil, fmt.Errorf("there is no bug %q to plant: choose from %s", c.Bug, plant.Bugs())
	}
	if len(c.Scenarios) == 0 {
		return scenarios(), nil
	}
	return choose.Named("scenario", append(scenarios(), optionalScenarios()...), c.Scenarios, func(s scenario) string { return s.name })
}

func (c Config) run(ctx context.Context, s scenario, progress *log.Logger) (Result, error) {
	result := Result{Scenario: s.name, LeaseMillis: report.ToMillis(s.lease), Faults: map[string]int{}}
	end := time.Now().Add(c.Duration)
	for left := c.Duration; left > 0; left = time.Until(end) {
		result.Episodes++
		name := fmt.Sprintf("%s-%d", s.name, result.Episodes)
		err := retrySetUp(ctx, progress, name, &result, func() error {
			e := &episode{Config: c, scenario: s, random: c.randomFor(name)}
			return e.run(ctx, name, min(left, s.episode), &result)
		})
		if err != nil {
			progress.Printf("%s failed: %v", name, err)
			return result, fmt.Errorf("%s, with --seed %d: %w", name, c.Seed, err)
		}
		progress.Printf("%s is clean: %d faults so far", name, result.faultCount())
	}
	return result, nil
}

// retrySetUp begins an episode again if it failed before its first fault, as
// when a starved client gives up connecting.
func retrySetUp(ctx context.Context, progress *log.Logger, name string, result *Result, play func() error) error {
	const attempts = 4
	for attempt := 1; ; attempt++ {
		err := play()
		_, missing := errors.AsType[*cluster.MissingError](err)
		if !errors.Is(err, errSetUp) || missing || len(result.Violations) > 0 || attempt == attempts || ctx.Err() != nil {
			return err
		}
		progress.Printf("%s begins again: %v", name, err)
	}
}

// randomFor gives an episode the same numbers whichever others run beside it.
func (c Config) randomFor(episode string) *rand.Rand {
	hash := fnv.New64a()
	hash.Write([]byte(episode))
	return rand.New(rand.NewPCG(c.Seed, hash.Sum64()))
}

// run plays the episode, adds it to the result, and saves it if it fails.
func (e *episode) run(ctx context.Context, name string, d time.Duration, result *Result) (err error) {
	if e.cluster, err = cluster.New(); err != nil {
		return err
	}
	defer e.cluster.Close()
	failure := e.play(ctx, d)
	journal, err := os.ReadFile(e.journalPath())
	if err != nil {
		return errors.Join(failure, err)
	}
	h, err := history.Parse(journal)
	if err != nil {
		return errors.Join(failure, err)
	}
	verdict := check.Judge(h)
	result.add(h, verdict)
	if n := len(verdict.Violations); n > 0 {
		first := verdict.Violations[0]
		failure = errors.Join(fmt.Errorf("violations: %d, the first %s: %s", n, first.Rule, first.Detail), failure)
	} else if failure == nil || ctx.Err() != nil || len(h.Waits) == 0 {
		return failure // there is nothing to look into
	}
	dir := filepath.Join(e.Evidence, fmt.Sprintf("chaos-%d-%s", e.Seed, name))
	if err := e.save(dir, journal); err != nil {
		return errors.Join(failure, err)
	}
	return fmt.Errorf("%w\nThe history is in %s", failure, dir)
}
