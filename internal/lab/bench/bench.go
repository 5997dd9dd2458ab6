// Package bench measures ticketlock and its peers side by side: on the same
// servers, in one run, and in rounds that take turns, so that a noisy machine
// disturbs them alike. Only the ratios within one run mean much.
package bench

import (
	"context"
	"errors"
	"fmt"
	"io"
	"path"
	"slices"
	"time"

	"github.com/ticketlock/ticketlock/internal/lab/report"
	"github.com/ticketlock/ticketlock/internal/testbed/cluster"
)

// A Workload is one job that several contenders do.
type Workload struct {
	Name  string // what selects it, such as "sell/nginx"
	About string
	Unit  string // what a rate counts, such as "tickets"

	// Stage, if set, lets workloads that follow each other with the same stage
	// share one cluster. Only the first of them then needs its whole warm-up.
	Stage string

	// Start starts the servers and returns the contenders, ours first. The
	// cluster is closed when the workload is over, or the last of its stage.
	Start func(context.Context, Env) ([]Contender, error)
}

// Env is what a workload starts its contenders with.
type Env struct {
	Cluster   *cluster.Cluster
	Ticketlab string // the path of this program
	GTFS      string // as in Config
}

// A Contender is one implementation of a workload.
type Contender struct {
	Name   string
	WarmUp time.Duration // of an uncounted first round; at least a second

	// Round works for about d, and fails unless the work was done correctly.
	Round func(ctx context.Context, d time.Duration) (Sample, error)

	Close func() // frees what the cluster does not own; may be nil
}

// A Sample is the measure of one round.
type Sample struct {
	Rate  float64 `json:"per_second"`
	P50   float64 `json:"p50_ms"`
	P99   float64 `json:"p99_ms"`
	Worst float64 `json:"worst_ms"`

	// LeastShare is the work of the client that did least, as a fraction of an
	// equal share. It is nil where the workload has no such clients.
	LeastShare *float64 `json:"least_share,omitempty"`
}

// jvmWarmUp is how long JVMs that share two cores need to reach their full speed.
const jvmWarmUp = 30 * time.Second

// laterWarmUp is the most that a contender gets on a stage that is warm, for the code that is new to its workload.
const laterWarmUp = 8 * time.Second

// Workloads returns every workload.
func Workloads() []Workload {
	return slices.Concat(
		lockingWorkloads(),
		recipeWorkloads(),
		sellingWorkloads(),
		searchWorkloads(),
		serviceWorkloads(),
	)
}

// Select returns the workloads that the patterns name, or all if there are
// none. A pattern is a name, a shell pattern, or the part before a slash.
func Select(all []Workload, patterns []string) ([]Workload, error) {
	if len(patterns) == 0 {
		return all, nil
	}
	for _, pattern := range patterns {
		if !slices.ContainsFunc(all, func(w Workload) bool { return w.matches(pattern) }) {
			return nil, fmt.Errorf("no workload matches %q: --list shows them", pattern)
		}
	}
	return slices.DeleteFunc(slices.Clone(all), func(w Workload) bool { return !slices.ContainsFunc(patterns, w.matches) }), nil
}

func (w Workload) matches(pattern string) bool {
	for name := w.Name; name != "."; name = path.Dir(name) {
		if matched, _ := path.Match(pattern, name); matched { // a malformed pattern matches nothing
			return true
		}
	}
	return false
}

// Config sizes a run.
type Config struct {
	Ticketlab string
	GTFS      string // the feed to search; if empty, one is generated
	Rounds    int
	Duration  time.Duration // of each round
	Progress  io.Writer
}

func (c Config) check() error {
	switch {
	case c.Rounds < 1 || c.Rounds > 100:
		return fmt.Errorf("rounds must be from 1 to 100, not %d", c.Rounds)
	case c.Duration < time.Second || c.Duration > 10*time.Minute:
		return fmt.Errorf("the duration must be from 1s to 10m, not %s", c.Duration)
	}
	return nil
}

// Run measures the workloads one after another. One that fails is left out of
// the report, and the others still run.
func Run(ctx context.Context, workloads []Workload, config Config) (Report, error) {
	result := Report{Header: report.NewHeader(), Rounds: config.Rounds, RoundSeconds: config.Duration.Seconds()}
	if err := config.check(); err != nil {
		return result, err
	}
	var errs []error
	var current stage
	defer current.clear()
	for i, w := range workloads {
		fmt.Fprintf(config.Progress, "[%d/%d] %s\n", i+1, len(workloads), w.Name)
		if results, err := config.measure(ctx, &current, w); err != nil {
			current.clear()
			errs = append(errs, fmt.Errorf("%s: %w", w.Name, err))
		} else {
			result.Workloads = append(result.Workloads, Comparison{Name: w.Name, About: w.About, Unit: w.Unit, Results: results})
		}
		if ctx.Err() != nil {
			break
		}
	}
	return result, errors.Join(errs...)
}

// stage is the cluster of the latest workload.
type stage struct {
	name    string
	cluster *cluster.Cluster
}

// set makes the stage ready for a workload, and reports whether it was kept from the last.
func (s *stage) set(w Workload) (warm bool, err error) {
	if w.Stage != "" && w.Stage == s.name {
		return true, nil
	}
	s.clear()
	s.name = w.Stage
	s.cluster, err = cluster.New()
	return false, err
}

func (s *stage) clear() {
	if s.cluster != nil {
		s.cluster.Close()
	}
	*s = stage{}
}

func (c Config) measure(ctx context.Context, on *stage, w Workload) ([]Result, error) {
	warm, err := on.set(w)
	if err != nil {
		return nil, err
	}
	contenders, err := w.Start(ctx, Env{Cluster: on.cluster, Ticketlab: c.Ticketlab, GTFS: c.GTFS})
	for _, contender := range contenders {
		if contender.Close != nil {
			defer contender.Close()
		}
	}
	if err != nil {
		return nil, err
	}
	for _, contender := range contenders {
		warmUp := max(time.Second, contender.WarmUp)
		if warm {
			warmUp = min(warmUp, laterWarmUp)
		}
		if _, err := c.round(ctx, "warm-up", contender, warmUp); err != nil {
			return nil, err
		}
	}
	return c.takeTurns(ctx, contenders)
}

// takeTurns starts each round with another contender, so that none always
// follows the same one.
func (c Config) takeTurns(ctx context.Context, contenders []Contender) ([]Result, error) {
	samples := make([][]Sample, len(contenders))
	for round := range c.Rounds {
		for turn := range contenders {
			i := (round + turn) % len(contenders)
			sample, err := c.round(ctx, fmt.Sprint("round ", round+1), contenders[i], c.Duration)
			if err != nil {
				return nil, err
			}
			samples[i] = append(samples[i], sample)
		}
	}
	results := make([]Result, len(contenders))
	for i, contender := range contenders {
		results[i] = summarize(contender.Name, samples[i])
	}
	return results, nil
}

func (c Config) round(ctx context.Context, name string, contender Contender, d time.Duration) (Sample, error) {
	sample, err := contender.Round(ctx, d)
	if err != nil {
		return sample, fmt.Errorf("%s, %s: %w", contender.Name, name, err)
	}
	fmt.Fprintf(c.Progress, "  %-8s  %-16s %10s a second\n", name, contender.Name, report.Number(sample.Rate))
	return sample, nil
}
