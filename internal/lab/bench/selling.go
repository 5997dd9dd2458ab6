package bench

import (
	"context"
	"fmt"
	"net/http"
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
	name, about, unit string
	method            string
	path              func(sale string) string
	sells             bool // each answer is a ticket
	refused           bool // the sale is sold out beforehand
}

// A layout is how buyers reach a seller.
type layout struct {
	name, about string
	replicas    int // more than one means nginx
}

func sellingWorkloads() []Workload {
	demands := []demand{
		{name: "sell", about: "each buyer orders a ticket", unit: "tickets", method: http.MethodPost, path: rig.OrdersPath, sells: true},
		{name: "sold-out", about: "each buyer is refused", unit: "refusals", method: http.MethodPost, path: rig.OrdersPath, refused: true},
		{name: "availability", about: "each buyer asks what is left", unit: "answers", method: http.MethodGet, path: rig.AvailabilityPath},
	}
	var workloads []Workload
	for _, d := range demands {
		for _, l := range []layout{{"nginx", "nginx and three replicas", 3}, {"direct", "one replica", 1}} {
			workloads = append(workloads, Workload{
				Name:  d.name + "/" + l.name,
				About: fmt.Sprintf("%s; %s, %d connections, ZooKeeper and Redis", d.about, l.about, connections),
				Unit:  d.unit,
				Start: func(ctx context.Context, env Env) ([]Contender, error) { return startSelling(ctx, env, d, l) },
			})
		}
	}
	return workloads
}

// A market is the servers that the sellers of one workload share.
type market struct {
	Env
	demand    demand
	layout    layout
	redis     *cluster.Redis
	zooKeeper *cluster.ZooKeeper
}

func startSelling(ctx context.Context, env Env, d demand, l layout) ([]Contender, error) {
	m := market{Env: env, demand: d, layout: l}
	_, err := rig.FindWrk()
	if err != nil {
		return nil, err
	}
	// A rewrite of the log would slow whichever contender came next, not the one that filled it.
	if m.redis, err = env.Cluster.Redis(ctx, cluster.RedisOptions{Config: []string{"auto-aof-rewrite-percentage 0"}}); err != nil {
		return nil, err
	}
	if m.zooKeeper, err = env.Cluster.ZooKeeper(ctx, cluster.ZooKeeperOptions{Optimize: true}); err != nil {
		return nil, err
	}
	var contenders []Contender
	for _, enter := range m.entrants() {
		contender, err := enter(ctx)
		if err != nil {
			return contenders, err
		}
		contenders = append(contenders, contender)
	}
	return contenders, nil
}

type entrant func(context.Context) (Contender, error)

func (m market) entrants() []entrant {
	switch {
	case !m.demand.sells:
		return []entrant{m.ticketd, m.empty}
	case m.layout.replicas == 1:
		return []entrant{m.ticketd, m.lua, m.empty}
	default:
		return []entrant{m.ticketd, m.curator, m.lua, m.empty}
	}
}

func (m market) servers() shop.Servers {
	return shop.Servers{Redis: m.redis.Addr, ZooKeeper: m.zooKeeper.Addr()}
}

// open starts a seller in the market's layout.
func (m market) open(ctx context.Context, name string, seller rig.Seller) (*counter, error) {
	c := &counter{name: name, demand: m.demand, replicas: m.layout.replicas}
	if c.replicas == 1 {
		replica, err := rig.StartReplica(ctx, m.Cluster, seller)
		if err != nil {
			return nil, err
		}
		c.client = replica.Client
		return c, nil
	}
	fleet, err := rig.StartFleet(ctx, m.Cluster, c.replicas, seller)
	if err != nil {
		return nil, err
	}
	c.client = fleet.Client
	return c, nil
}

func (m market) ticketd(ctx context.Context) (Contender, error) {
	program, err := rig.FindTicketd(ctx, m.Cluster)
	if err != nil {
		return Contender{}, err
	}
	c, err := m.open(ctx, "ticketd", rig.Ticketd(program, "--store", m.redis.URL(), "--lock", m.zooKeeper.URL()))
	if err != nil {
		return Contender{}, err
	}
	c.createSale = c.client.CreateSale
	c.audit = func(ctx context.Context, sale string, _ int) (int, error) {
		if err := rig.Audit(ctx, program, m.redis.URL(), sale); err != nil {
			return 0, err
		}
		stock, err := c.client.Stock(ctx, sale)
		return stock.Held, err
	}
	return Contender{Name: "ticketd", WarmUp: 3 * time.Second, Round: c.round}, nil
}

func (m market) curator(ctx context.Context) (Contender, error) {
	seller, err := shop.Curator(ctx, m.Cluster, m.servers())
	if err != nil {
		return Contender{}, err
	}
	contender, err := m.peer(ctx, "Curator", seller)
	contender.WarmUp = jvmWarmUp
	return contender, err
}

func (m market) lua(ctx context.Context) (Contender, error) {
	return m.peer(ctx, "Lua", shop.Seller(m.Ticketlab, shop.Lua, m.servers()))
}

func (m market) peer(ctx context.Context, name string, seller rig.Seller) (Contender, error) {
	c, err := m.open(ctx, name, seller)
	if err != nil {
		return Contender{}, err
	}
	backroom := shop.Backroom{Redis: m.redis.Client()}
	c.createSale, c.audit = backroom.CreateSale, backroom.Audit
	return Contender{Name: name + " shop", Round: c.round, Close: func() { _ = backroom.Redis.Close() }}, nil
}

// empty gets the same requests as the others, and neither sells nor refuses.
func (m market) empty(ctx context.Context) (Contender, error) {
	c, err := m.open(ctx, "empty", shop.Seller(m.Ticketlab, shop.Empty, m.servers()))
	if err != nil {
		return Contender{}, err
	}
	c.demand.sells, c.demand.refused = false, false
	c.createSale = func(context.Context, string, int) error { return nil }
	c.audit = func(context.Context, string, int) (int, error) { return 0, nil }
	return Contender{Name: "empty handler", Round: c.round}, nil
}
