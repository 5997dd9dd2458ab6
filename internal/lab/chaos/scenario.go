package chaos

import (
	"context"
	"path/filepath"
	"strings"
	"time"

	"github.com/ticketlock/ticketlock/internal/lab/chaos/faults"
	"github.com/ticketlock/ticketlock/internal/lab/chaos/history"
	"github.com/ticketlock/ticketlock/internal/testbed/cluster"
)

// A scenario is one way to deploy the lock and the sale.
type scenario struct {
	name              string
	lease             time.Duration
	episode           time.Duration // the longest that one set of servers is used for
	lockers, replicas int
	deploy            func(*episode, context.Context) error
}

func scenarios() []scenario {
	const lease, long = 2 * time.Second, 5 * time.Minute
	return []scenario{
		{"zookeeper", 4 * time.Second, long, 3, 2, (*episode).deployZooKeeper}, // the shortest lease that a stock server grants
		{"redis", lease, long, 3, 2, (*episode).deployRedis},
		{"postgres", lease, long, 3, 2, (*episode).deployPostgres},
		{"mysql", lease, long, 3, 0, (*episode).deployMySQL},
		{"embedded", lease, long, 1, 1, (*episode).deployEmbedded},
		{"redis-failover", lease, 40 * time.Second, 3, 2, (*episode).deployRedisWithStandby},
		{"redis-wipe", lease, 10 * time.Second, 3, 0, (*episode).deployRedisToWipe},
	}
}

// Scenarios returns the names of all scenarios.
func Scenarios() (names []string) {
	for _, s := range scenarios() {
		names = append(names, s.name)
	}
	return names
}

// A service is a lock server or a store, as its clients reach it.
type service struct {
	url   string
	addrs []string // those in url
}

// route returns the service's URL for one client, through links of its own.
func (e *episode) route(name string, s service) (string, error) {
	if len(s.addrs) == 0 {
		return s.url, nil
	}
	route := faults.Route{Name: name}
	var moves []string
	for _, addr := range s.addrs {
		link, err := e.cluster.Link(addr)
		if err != nil {
			return "", err
		}
		route.Links, moves = append(route.Links, link), append(moves, addr, link.Addr)
	}
	e.stage.Routes = append(e.stage.Routes, route)
	return strings.NewReplacer(moves...).Replace(s.url), nil
}

func (e *episode) addServer(p *cluster.Process, revive, ping func(context.Context) error) {
	e.stage.Servers = append(e.stage.Servers, faults.Server{Process: p, Revive: revive, Ping: ping})
}

func (e *episode) deployZooKeeper(ctx context.Context) error {
	z, err := e.cluster.ZooKeeper(ctx, cluster.ZooKeeperOptions{Servers: 3, QuorumLinks: true})
	if err != nil {
		return err
	}
	for _, s := range z.Servers {
		e.addServer(s.Process, s.Restart, func(ctx context.Context) error {
			_, err := s.Mode(ctx)
			return err
		})
	}
	e.stage.Ensemble, e.lock = z, service{z.URL() + "/chaos", z.Addrs()}
	_, err = e.storeInRedis(ctx)
	return err
}

func (e *episode) storeInRedis(ctx context.Context) (*cluster.Redis, error) {
	r, err := e.cluster.Redis(ctx, cluster.RedisOptions{})
	if err != nil {
		return nil, err
	}
	e.addServer(r.Process, r.Restart, func(ctx context.Context) error {
		_, err := r.Do(ctx, "PING")
		return err
	})
	e.store = service{r.URL(), []string{r.Addr}}
	return r, nil
}

func (e *episode) deployRedis(ctx context.Context) error {
	_, err := e.storeInRedis(ctx)
	e.lock = e.store
	return err
}

func (e *episode) deployRedisWithStandby(ctx context.Context) (err error) {
	s := new(faults.Standby)
	if s.Primary, err = e.storeInRedis(ctx); err != nil {
		return err
	}
	if s.Feed, err = e.cluster.Link(s.Primary.Addr); err != nil {
		return err
	}
	s.Replica, err = e.cluster.RedisReplica(ctx, s.Primary, s.Feed.Addr)
	e.lock = e.store
	e.lock.url += "?max_ttl=" + e.lease.String() // for so long, a failover pauses all grants
	e.finale = func() faults.Fault {
		return s.Failover(e.stage.Replicas, func(ctx context.Context) error { return e.awaitSelling(ctx, history.Now()) })
	}
	return err
}

func (e *episode) deployRedisToWipe(ctx context.Context) error {
	r, err := e.storeInRedis(ctx)
	e.lock, e.finale = e.store, func() faults.Fault { return faults.Wipe(r) }
	return err
}

func (e *episode) deployPostgres(ctx context.Context) error {
	p, err := e.cluster.Postgres(ctx, cluster.PostgresOptions{})
	if err != nil {
		return err
	}
	e.addServer(p.Process, p.Restart, func(ctx context.Context) error { return p.Exec(ctx, "SELECT 1") })
	e.store = service{p.URL(), []string{p.Addr}}
	e.lock = e.store
	return nil
}

func (e *episode) deployMySQL(ctx context.Context) error {
	m, err := e.cluster.MariaDB(ctx, cluster.MariaDBOptions{})
	if err != nil {
		return err
	}
	e.addServer(m.Process, m.Restart, func(ctx context.Context) error { return m.Exec(ctx, "SELECT 1") })
	e.lock = service{m.URL(), []string{m.Addr}}
	return nil
}

func (e *episode) deployEmbedded(context.Context) error {
	e.lock, e.store = service{url: "memory://"}, service{url: "sqlite:" + filepath.Join(e.dir, "ledger.db")}
	return nil
}
