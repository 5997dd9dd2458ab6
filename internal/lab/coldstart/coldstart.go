// Package coldstart times a replica that starts on a whole railway's store.
package coldstart

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/ticketlock/ticketlock/internal/lab/network"
	"github.com/ticketlock/ticketlock/internal/lab/rig"
	"github.com/ticketlock/ticketlock/internal/testbed/cluster"
)

// Config sizes the store.
type Config struct {
	GTFS   string // if empty, a feed of so many Trains is generated
	Trains int
	Days   int
	Orders int // over all trains
	Batch  int // orders in each entry of a train's ledger
	Large  int // orders in one further sale
}

const (
	largeSale = "large"
	// trainRules seat 556 in eight cars.
	trainRules = `{"classes":[
		{"name":"business","cars":[{"name":"1","seats":10,"row":"A|CF"}]},
		{"name":"first","cars":[{"name":"2","seats":56,"row":"AC|DF"}]},
		{"name":"second","cars":[{"name":"3","seats":90,"row":"ABC|DF"},{"name":"4","seats":75,"row":"ABC|DF"},{"name":"5","seats":65,"row":"ABC|DF"},
			{"name":"6","seats":90,"row":"ABC|DF"},{"name":"7","seats":90,"row":"ABC|DF"},{"name":"8","seats":80,"row":"ABC|DF"}]}]}`
)

// A run is the measurement of one store.
type run struct {
	Config
	servers        *cluster.Cluster
	ticketd, store string
	plan           string
	first          time.Time
	queries        []network.Query // between them they find every train on every date
	replica        *rig.Replica
}

// Run builds the state in a new store of a kind, and prints a line for each step that it times.
func Run(ctx context.Context, out io.Writer, kind string, config Config) (err error) {
	r := &run{Config: config, first: time.Now().AddDate(0, 0, 2)}
	if r.servers, err = cluster.New(); err != nil {
		return err
	}
	defer r.servers.Close()
	if err := r.prepare(ctx, kind); err != nil {
		return err
	}
	type step struct {
		name string
		do   func(context.Context) error
	}
	for _, s := range []step{
		{"start on an empty store", r.start},
		{fmt.Sprintf("import %d days", r.Days), r.apply},
		{"import them again", r.apply},
		{"stop", r.stop},
		{"write the orders into the store", r.writeOrders},
		{"outdated caches: ready", r.start},
		{"outdated caches: first search", r.search},
		{"outdated caches: the large sale's availability", r.countLarge},
		{"stop", r.stop},
		{"ready", r.start},
		{"first search", r.search},
		{"the large sale's availability", r.countLarge},
		{"first page of the list of sales", func(ctx context.Context) error { return r.get(ctx, "/v1/sales", nil) }},
		{fmt.Sprintf("%d searches that cover every train", len(r.queries)), r.searchAll},
	} {
		began := time.Now()
		if err := s.do(ctx); err != nil {
			return fmt.Errorf("%s: %s: %w", kind, s.name, err)
		}
		fmt.Fprintf(out, "%-9s %9.3f s  %s\n", kind, time.Since(began).Seconds(), s.name)
	}
	peak, err := peakMemory(r.replica.PID())
	if err == nil {
		fmt.Fprintf(out, "%-9s %8d MB  that replica's peak memory\n", kind, peak/1e6)
	}
	return err
}

func (r *run) prepare(ctx context.Context, kind string) (err error) {
	if r.ticketd, err = rig.FindTicketd(ctx, r.servers); err != nil {
		return err
	}
	if r.store, err = rig.StartStore(ctx, r.servers, kind); err != nil {
		return err
	}
	dir, err := r.servers.Dir("timetable")
	if err != nil {
		return err
	}
	feed := dir
	if r.GTFS == "" {
		err = network.Generate(dir, r.Trains)
	} else {
		feed, err = filepath.Abs(r.GTFS)
	}
	r.plan = filepath.Join(dir, "plan.json")
	if err := errors.Join(err, os.WriteFile(r.plan, fmt.Appendf(nil, `{"gtfs":%q,"days":%d,"sale":%s}`, feed, r.Days, trainRules), 0o600)); err != nil {
		return err
	}
	for day := range r.Days {
		trains, err := network.Load(r.plan, r.first.AddDate(0, 0, day).Format(time.DateOnly))
		if err != nil {
			return err
		}
		if day == 0 {
			r.queries = trains.Queries(rand.New(rand.NewPCG(1, 2)), 1) // a typical one comes first
		}
		for _, train := range trains {
			from, to := train.Calls[0], train.Calls[len(train.Calls)-1]
			r.queries = append(r.queries, network.Query{From: from.Name, To: to.Name, Date: from.Departs.Format(time.DateOnly)})
		}
	}
	return nil
}

func (r *run) start(ctx context.Context) (err error) {
	if r.replica != nil {
		return r.replica.Restart(ctx) // with its witness
	}
	r.replica, err = rig.StartReplica(ctx, r.servers, rig.Ticketd(r.ticketd, "--store", r.store))
	if err == nil {
		err = r.replica.CreateSale(ctx, largeSale, r.Large+1)
	}
	return err
}

func (r *run) stop(ctx context.Context) error { return r.replica.Stop(ctx) }

func (r *run) apply(ctx context.Context) error {
	apply := exec.CommandContext(ctx, r.ticketd, "timetable", "apply", r.plan, "--from", r.first.Format(time.DateOnly), "--url", r.replica.URL)
	apply.Env = append(os.Environ(), "TICKETD_ADMIN_KEY="+rig.AdminKey)
	if output, err := apply.CombinedOutput(); err != nil {
		return fmt.Errorf("%w\n%s", err, output)
	}
	return nil
}

// get repeats a read that was not ready in time, as a shop would, for a few minutes.
func (r *run) get(ctx context.Context, path string, into any) error {
	for tries := 30; ; tries-- {
		answer, err := r.replica.Do(ctx, rig.Request{Method: http.MethodGet, Path: path})
		if err != nil {
			return err
		}
		if answer.Status != http.StatusServiceUnavailable || answer.Code() != "read_timeout" || tries == 1 {
			return answer.Decode(into)
		}
	}
}

func (r *run) find(ctx context.Context, q network.Query) error {
	var answer struct{ Journeys []struct{ Status string } }
	if err := r.get(ctx, q.Path(), &answer); err != nil {
		return err
	}
	if len(answer.Journeys) == 0 || answer.Journeys[0].Status != "open" {
		return fmt.Errorf("a search for %v found %v", q, answer.Journeys)
	}
	return nil
}

func (r *run) search(ctx context.Context) error { return r.find(ctx, r.queries[0]) }

func (r *run) searchAll(ctx context.Context) error {
	const searchers = 16
	var next atomic.Int64
	group, ctx := errgroup.WithContext(ctx)
	for range searchers {
		group.Go(func() (err error) {
			for i := int(next.Add(1)); err == nil && i <= len(r.queries); i = int(next.Add(1)) {
				err = r.find(ctx, r.queries[i-1])
			}
			return err
		})
	}
	return group.Wait()
}

func (r *run) countLarge(ctx context.Context) error {
	var answer struct{ Classes []rig.Stock }
	if err := r.get(ctx, rig.AvailabilityPath(largeSale), &answer); err != nil {
		return err
	}
	if len(answer.Classes) != 1 || answer.Classes[0].Sold != r.Large {
		return fmt.Errorf("the sale shows %+v after %d orders", answer.Classes, r.Large)
	}
	return nil
}

// peakMemory returns the most bytes that a process has had resident.
func peakMemory(pid int) (int, error) {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	found := regexp.MustCompile(`VmHWM:\s*(\d+) kB`).FindSubmatch(status)
	if found == nil {
		return 0, errors.Join(errors.New("cannot tell the replica's peak memory"), err)
	}
	kibibytes, err := strconv.Atoi(string(found[1]))
	return kibibytes << 10, err
}
