package bench

import (
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"net/http"
	"os"
	"os/exec"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/ticketlock/ticketlock/internal/lab/network"
	"github.com/ticketlock/ticketlock/internal/lab/rig"
	"github.com/ticketlock/ticketlock/internal/lab/shop"
)

const (
	ordersPerSecond = 500 // the same for each contender, so that they leave searches the same chance
	queryCount      = 20_000
	checkedQueries  = 200
)

func searchWorkloads() []Workload {
	return []Workload{{
		Name: "search/direct", Unit: "searches",
		About: fmt.Sprintf("trains between two stations; one replica, %d connections, while another takes %d orders a second", connections, ordersPerSecond),
		Start: func(ctx context.Context, env Env) ([]Contender, error) {
			r, err := startRailway(ctx, env, network.RealTrains)
			if err != nil {
				return nil, err
			}
			ours, err := r.ticketd(ctx)
			if err != nil {
				return nil, err
			}
			peer, err := r.peer(ctx)
			if err != nil {
				return nil, err
			}
			// The warm-up lasts until most trains have had an order, and so are loaded.
			return []Contender{{Name: "ticketd", WarmUp: 15 * time.Second, Round: ours.round}, {Name: "Redis counts", Round: peer.round}}, nil
		},
	}}
}

// A railway is the servers and the trains that the contenders of a search share.
type railway struct {
	sellingBed
	plan, date string
	trains     network.Network
	queries    []network.Query
}

// startRailway uses the user's feed, or else generates so many trains.
func startRailway(ctx context.Context, env Env, trains int) (*railway, error) {
	dir, err := env.Cluster.Dir("timetable")
	if err != nil {
		return nil, err
	}
	if env.GTFS == "" {
		if env.GTFS, err = dir, network.Generate(dir, trains); err != nil {
			return nil, err
		}
	}
	r := &railway{date: time.Now().AddDate(0, 0, 7).Format(time.DateOnly)}
	if r.plan, err = network.WritePlan(dir, env.GTFS); err != nil {
		return nil, err
	}
	if r.trains, err = network.Load(r.plan, r.date); err != nil {
		return nil, err
	}
	r.queries = r.trains.Queries(rand.New(rand.NewPCG(1, 2)), queryCount)
	r.sellingBed, err = startSellingBed(ctx, env)
	return r, err
}

func (r *railway) ticketd(ctx context.Context) (*searchRun, error) {
	program, err := rig.FindTicketd(ctx, r.Cluster)
	if err != nil {
		return nil, err
	}
	s, err := r.startReplicas(ctx, rig.Ticketd(program, "--store", r.redis.URL(), "--lock", r.zooKeeper.URL()))
	if err != nil {
		return nil, err
	}
	apply := exec.CommandContext(ctx, program, "timetable", "apply", r.plan, "--from", r.date, "--url", s.ordering.URL)
	apply.Env = append(os.Environ(), "TICKETD_ADMIN_KEY="+rig.AdminKey)
	if output, err := apply.CombinedOutput(); err != nil {
		return nil, fmt.Errorf("ticketd timetable apply: %w\n%s", err, output)
	}
	return s, nil
}

func (r *railway) peer(ctx context.Context) (*searchRun, error) {
	inventory := shop.Inventory{Redis: r.redis.Client()}
	defer inventory.Redis.Close()
	if err := inventory.StockTrains(ctx, r.trains); err != nil {
		return nil, err
	}
	return r.startReplicas(ctx, shop.Seller(r.Ticketlab, shop.Search, shop.Servers{Redis: r.redis.Addr, Plan: r.plan, Date: r.date}))
}

func (r *railway) startReplicas(ctx context.Context, program rig.Seller) (s *searchRun, err error) {
	s = &searchRun{railway: r, sold: map[string]int{}}
	if s.searching, err = rig.StartReplica(ctx, r.Cluster, program); err == nil {
		s.ordering, err = rig.StartReplica(ctx, r.Cluster, program)
	}
	return s, err
}

// A searchRun is one contender's two replicas.
type searchRun struct {
	*railway
	searching, ordering *rig.Replica

	mu   sync.Mutex
	sold map[string]int // by sale
}

func (s *searchRun) round(ctx context.Context, d time.Duration) (Sample, error) {
	flood := rig.Flood{Method: http.MethodGet, URL: s.searching.URL, Connections: connections, Duration: d}
	for _, q := range s.queries {
		flood.Paths = append(flood.Paths, q.Path())
	}
	var flow rig.Flow
	var both errgroup.Group
	over := make(chan struct{})
	both.Go(func() (err error) {
		defer close(over)
		flow, err = flood.Run(ctx)
		return err
	})
	both.Go(func() error { return s.keepOrdering(ctx, over) })
	if err := both.Wait(); err != nil {
		return Sample{}, err
	}
	if flow.Answers == 0 || flow.Broken > 0 || flow.Refused > 0 {
		return Sample{}, fmt.Errorf("%d searches got no answer, and %d of %d were refused", flow.Broken, flow.Refused, flow.Answers)
	}
	return sampleOf(flow), s.checkAnswers(ctx)
}

// keepOrdering orders from random trains at a steady rate, until over is closed.
func (s *searchRun) keepOrdering(ctx context.Context, over <-chan struct{}) error {
	var orders errgroup.Group
	orders.SetLimit(connections)
	for due := time.Now(); ; due = due.Add(time.Second / ordersPerSecond) {
		select {
		case <-over:
			return orders.Wait()
		case <-time.After(time.Until(due)):
			orders.Go(func() error { return s.order(ctx, s.trains[rand.N(len(s.trains))].Sale) })
		}
	}
}

// order buys a ticket for a train's whole way, which every search of it must show.
func (s *searchRun) order(ctx context.Context, sale string) error {
	body := fmt.Sprintf(`{"class":%q}`, network.Classes()[0])
	if err := s.ordering.Call(ctx, rig.Request{Method: http.MethodPost, Path: rig.OrdersPath(sale), Body: body}, nil); err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.sold[sale]++
	return nil
}

// checkAnswers compares some searches with the timetable and the orders so far.
func (s *searchRun) checkAnswers(ctx context.Context) error {
	journeys := s.trains.Journeys()
	for _, q := range s.queries[:checkedQueries] {
		var answer struct {
			Journeys []struct {
				Sale    string
				Classes []rig.Stock
			}
		}
		if err := s.searching.Call(ctx, rig.Request{Method: http.MethodGet, Path: q.Path()}, &answer); err != nil {
			return err
		}
		got, want := map[string]int{}, map[string]int{}
		for _, j := range answer.Journeys {
			if len(j.Classes) == len(network.Classes()) {
				got[j.Sale] = j.Classes[0].Available
			}
		}
		for _, j := range journeys[q] {
			want[j.Sale] = network.Stock - s.sold[j.Sale]
		}
		if !maps.Equal(got, want) {
			return fmt.Errorf("a search for %v shows the seats %v, where the orders leave %v", q, got, want)
		}
	}
	return nil
}
