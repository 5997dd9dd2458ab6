package bench

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/ticketlock/ticketlock/internal/lab/rig"
	"github.com/ticketlock/ticketlock/internal/lab/shop"
	"github.com/ticketlock/ticketlock/internal/testbed/cluster"
)

const (
	connections = 256
	endless     = 10_000_000 // a stock that no round sells out
)

// A demand is what the buyers of a selling workload ask for.
type demand struct {
	name, about, unit  string
	method             string
	path               func(sale string) string
	sales, connections int
	sells              bool // each answer is a ticket
	refused            bool // the sale is sold out beforehand
}

// A layout is how buyers reach a seller.
type layout struct {
	name, about string
	replicas    int // more than one means nginx
}

func sellingWorkloads() []Workload {
	var (
		nginx, direct = layout{"nginx", "nginx and three replicas", 3}, layout{"direct", "one replica", 1}

		sell = demand{
			name: "sell", about: "each buyer orders a ticket", unit: "tickets",
			method: http.MethodPost, path: rig.OrdersPath, sales: 1, connections: connections, sells: true,
		}
		spread, lone, soldOut, availability = sell, sell, sell, sell
	)
	spread.name, spread.about, spread.sales = "many-sales", "each buyer orders a ticket from one of 2,000 sales", 2000
	lone.name, lone.about, lone.connections = "lone-buyer", "one buyer orders one ticket after another", 1
	soldOut.name, soldOut.about, soldOut.unit = "sold-out", "each buyer is refused", "refusals"
	soldOut.sells, soldOut.refused = false, true
	availability.name, availability.about, availability.unit = "availability", "each buyer asks what is left", "answers"
	availability.method, availability.path, availability.sells = http.MethodGet, rig.AvailabilityPath, false
	return []Workload{
		sell.workload(nginx), sell.workload(direct),
		spread.workload(nginx), spread.workload(direct),
		lone.workload(direct),
		soldOut.workload(nginx), soldOut.workload(direct),
		availability.workload(nginx), availability.workload(direct),
	}
}

func (d demand) workload(l layout) Workload {
	about := []string{l.about, fmt.Sprint(d.connections, " connections"), "ZooKeeper and Redis"}
	if d.connections == 1 {
		about = slices.Delete(about, 1, 2)
	}
	return Workload{
		Name: d.name + "/" + l.name, About: d.about + "; " + strings.Join(about, ", "), Unit: d.unit,
		Start: func(ctx context.Context, env Env) ([]Contender, error) { return startSelling(ctx, env, d, l) },
	}
}

// A sellingBed is the servers that the sellers of one workload share.
type sellingBed struct {
	Env
	demand    demand
	layout    layout
	redis     *cluster.Redis
	zooKeeper *cluster.ZooKeeper
}

func startSellingBed(ctx context.Context, env Env) (b sellingBed, err error) {
	b.Env = env
	if _, err = rig.FindWrk(); err != nil {
		return b, err
	}
	// A rewrite of the log would slow whichever contender came next, not the one that filled it.
	if b.redis, err = env.Cluster.Redis(ctx, cluster.RedisOptions{Config: []string{"auto-aof-rewrite-percentage 0"}}); err != nil {
		return b, err
	}
	b.zooKeeper, err = env.Cluster.ZooKeeper(ctx, cluster.ZooKeeperOptions{Optimize: true})
	return b, err
}

func startSelling(ctx context.Context, env Env, d demand, l layout) ([]Contender, error) {
	b, err := startSellingBed(ctx, env)
	if err != nil {
		return nil, err
	}
	b.demand, b.layout = d, l
	var contenders []Contender
	for _, start := range b.starters() {
		contender, err := start(ctx)
		if err != nil {
			return contenders, err
		}
		contenders = append(contenders, contender)
	}
	return contenders, nil
}

// A starter starts one contender.
type starter func(context.Context) (Contender, error)

func (b sellingBed) starters() []starter {
	switch {
	case !b.demand.sells:
		return []starter{b.ticketd, b.empty}
	case b.isRush():
		return []starter{b.ticketd, b.curator, b.lua, b.empty}
	default:
		return []starter{b.ticketd, b.lua, b.empty}
	}
}

// isRush reports whether several replicas sell from one sale.
func (b sellingBed) isRush() bool {
	return b.demand.sells && b.demand.sales == 1 && b.layout.replicas > 1
}

func (b sellingBed) servers() shop.Servers {
	return shop.Servers{Redis: b.redis.Addr, ZooKeeper: b.zooKeeper.Addr()}
}

// open starts a seller in the workload's layout.
func (b sellingBed) open(ctx context.Context, name string, program rig.Seller) (*seller, error) {
	s := &seller{name: name, demand: b.demand, replicas: b.layout.replicas}
	if s.replicas == 1 {
		replica, err := rig.StartReplica(ctx, b.Cluster, program)
		if err != nil {
			return nil, err
		}
		s.client = replica.Client
		return s, nil
	}
	fleet, err := rig.StartFleet(ctx, b.Cluster, s.replicas, program)
	if err != nil {
		return nil, err
	}
	s.client = fleet.Client
	return s, nil
}

func (b sellingBed) ticketd(ctx context.Context) (Contender, error) {
	program, err := rig.FindTicketd(ctx, b.Cluster)
	if err != nil {
		return Contender{}, err
	}
	s, err := b.open(ctx, "ticketd", rig.Ticketd(program, "--store", b.redis.URL(), "--lock", b.zooKeeper.URL()))
	if err != nil {
		return Contender{}, err
	}
	s.createSale = func(ctx context.Context, sale string, stock int) error {
		return createLastingSale(ctx, s.client, sale, stock)
	}
	s.ticketsGone = func(ctx context.Context, sale string, _ int) (int, error) {
		stock, err := s.client.Stock(ctx, sale)
		return stock.Held, err
	}
	s.audit = func(ctx context.Context, sales ...string) error {
		return rig.Audit(ctx, program, b.redis.URL(), sales...)
	}
	contender := Contender{Name: "ticketd", WarmUp: 3 * time.Second, Round: s.round}
	if b.isRush() { // which runs under the lock, so ZooKeeper must be warm too
		contender.WarmUp = jvmWarmUp
	}
	return contender, nil
}

// createLastingSale creates a sale in ticketd whose holds outlast any run.
func createLastingSale(ctx context.Context, ticketd *rig.Client, sale string, stock int) error {
	definition := fmt.Sprintf(`{"classes":[{"name":"general","stock":%d}],"hold":"240h"}`, stock)
	return ticketd.Call(ctx, rig.Request{Method: http.MethodPut, Path: rig.SalePath(sale), Body: definition}, nil)
}

func (b sellingBed) curator(ctx context.Context) (Contender, error) {
	program, err := shop.Curator(ctx, b.Cluster, b.servers())
	if err != nil {
		return Contender{}, err
	}
	contender, err := b.peer(ctx, "Curator", program)
	contender.WarmUp = jvmWarmUp
	return contender, err
}

func (b sellingBed) lua(ctx context.Context) (Contender, error) {
	return b.peer(ctx, "Lua", shop.Seller(b.Ticketlab, shop.Lua, b.servers()))
}

func (b sellingBed) peer(ctx context.Context, name string, program rig.Seller) (Contender, error) {
	s, err := b.open(ctx, name, program)
	if err != nil {
		return Contender{}, err
	}
	inventory := shop.Inventory{Redis: b.redis.Client()}
	s.createSale, s.ticketsGone = inventory.CreateSale, inventory.Audit
	return Contender{Name: name + " shop", Round: s.round, Close: func() { _ = inventory.Redis.Close() }}, nil
}

// empty gets the same requests as the others, and neither sells nor refuses.
func (b sellingBed) empty(ctx context.Context) (Contender, error) {
	s, err := b.open(ctx, "empty", shop.Seller(b.Ticketlab, shop.Empty, b.servers()))
	if err != nil {
		return Contender{}, err
	}
	s.demand.sells, s.demand.refused = false, false
	s.createSale = func(context.Context, string, int) error { return nil }
	s.ticketsGone = func(context.Context, string, int) (int, error) { return 0, nil }
	return Contender{Name: "empty handler", Round: s.round}, nil
}
