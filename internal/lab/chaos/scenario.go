package chaos

import (
	"context"
	"path/filepath"
	"strings"
	"time"

	"github.com/ticketlock/ticketlock/internal/lab/chaos/faults"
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

const (
	lease       = 2 * time.Second
	long, short = 5 * time.Minute, 40 * time.Second // episodes
)

func scenarios() []scenario {
	return []scenario{
		{"zookeeper", 4 * time.Second, long, 3, 3, (*episode).deployZooKeeper}, // the shortest lease that a stock server grants
		{"etcd", 4 * time.Second, long, 3, 2, (*episode).deployEtcd},
		{"redis", lease, long, 3, 2, (*episode).deployRedis},
		{"postgres", lease, long, 3, 2, (*episode).deployPostgres},
		{"mysql", lease, long, 3, 0, (*episode).deployMySQL},
		{"embedded", lease, long, 1, 1, (*episode).deployEmbedded},
		{"redis-failover", lease, short, 3, 2, (*episode).deployRedisWithStandby},
		{"postgres-failover", lease, short, 3, 2, (*episode).deployPostgresWithStandby},
		{"postgres-sync-failover", lease, short, 3, 2, (*episode).deployPostgresWithSynchronousStandby},
		{"mysql-failover", lease, short, 3, 0, (*episode).deployMySQLWithReplica},
		{"redis-wipe", lease, 10 * time.Second, 3, 0, (*episode).deployRedisToWipe},
	}
}

// optionalScenarios run only when they are named, since on Debian's servers they
// add nothing to the others.
func optionalScenarios() []scenario {
	return []scenario{{"redis-threads", lease, long, 3, 2, (*episode).deployRedisWithThreads}}
}

// Scenarios returns the names of all scenarios.
func Scenarios() (names []string) {
	for _, s := range append(scenarios(), optionalScenarios()...) {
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
func (e *episode) route(name string, s service) (string, []*cluster.Link, error) {
	if len(s.addrs) == 0 {
		return s.url, nil, nil
	}
	route := faults.Route{Name: name}
	var moves []string
	for _, addr := range s.addrs {
		link, err := e.cluster.Link(addr)
		if err != nil {
			return "", nil, err
		}
		route.Links, moves = append(route.Links, link), append(moves, addr, link.Addr)
	}
	e.targets.Routes = append(e.targets.Routes, route)
	return strings.NewReplacer(moves...).Replace(s.url), route.Links, nil
}

func (e *episode) addServer(p *cluster.Process, restart, ping func(context.Context) error) {
	e.targets.Servers = append(e.targets.Servers, faults.Server{Process: p, Recover: restart, Ping: ping})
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
	e.targets.Quorum, e.lock = faults.OfZooKeeper(z), service{z.URL() + "/chaos", z.Addrs()}
	return e.storeInRedisOnDisk(ctx)
}

func (e *episode) deployEtcd(ctx context.Context) error {
	group, err := e.cluster.Etcd(ctx, cluster.EtcdOptions{Members: 3})
	if err != nil {
		return err
	}
	for _, m := range group.Members {
		e.addServer(m.Process, m.Restart, m.Ready)
	}
	e.targets.Quorum, e.lock = faults.OfEtcd(group), service{group.URL() + "/chaos", group.Addrs()}
	return e.storeInRedisOnDisk(ctx)
}

func (e *episode) storeInRedis(ctx context.Context, config ...string) (*cluster.Redis, error) {
	r, err := e.cluster.Redis(ctx, cluster.RedisOptions{Config: config})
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

// storeInRedisOnDisk starts a store that can lose its power, and be put back.
func (e *episode) storeInRedisOnDisk(ctx context.Context, config ...string) error {
	r, err := e.storeInRedis(ctx, config...)
	if err != nil {
		return err
	}
	e.endings = e.putBacks(func(context.Context) (putBack, error) {
		return e.copyFiles(r.Process, filepath.Join(r.Dir(), "appendonlydir"), r.Restart)
	})
	e.targets.Disk, err = e.cluster.RedisDisk(ctx, r)
	return err
}

func (e *episode) deployRedis(ctx context.Context) error {
	err := e.storeInRedisOnDisk(ctx)
	e.lock = e.store
	return err
}

// deployRedisWithThreads is for Redis 8, whose I/O threads answer before the
// sync. The lock must allow for that, and ticketd must too, or refuse to start.
func (e *episode) deployRedisWithThreads(ctx context.Context) error {
	err := e.storeInRedisOnDisk(ctx, "io-threads 4")
	e.lock, e.mayRefuse = e.withShortPause(e.store), "io-threads"
	return err
}

// withShortPause limits the pause in grants, after a server may have forgotten
// leases, to the length of one lease.
func (e *episode) withShortPause(s service) service {
	return service{withParameter(s.url, "max_ttl", e.lease), s.addrs}
}

func withParameter(url, name string, d time.Duration) string {
	if strings.Contains(url, "?") {
		return url + "&" + name + "=" + d.String()
	}
	return url + "?" + name + "=" + d.String()
}

func (e *episode) deployRedisToWipe(ctx context.Context) error {
	r, err := e.storeInRedis(ctx)
	e.lock, e.endings, e.spareServers = e.store, []faults.Fault{faults.Wipe(r)}, true
	return err
}

func (e *episode) addPostgres(p *cluster.Postgres) {
	e.addServer(p.Process, p.Restart, func(ctx context.Context) error { return p.Exec(ctx, "SELECT 1") })
}

func (e *episode) deployPostgres(ctx context.Context) error {
	p, err := e.cluster.Postgres(ctx, cluster.PostgresOptions{})
	if err != nil {
		return err
	}
	e.addPostgres(p)
	e.store = service{p.URL(), []string{p.Addr}}
	e.lock = e.store
	e.endings = e.putBacks(func(ctx context.Context) (putBack, error) {
		snapshot, err := p.Snapshot(ctx)
		return snapshot.PutBack, err
	})
	return nil
}

func (e *episode) addMariaDB(m *cluster.MariaDB) {
	e.addServer(m.Process, m.Restart, func(ctx context.Context) error { return m.Exec(ctx, "SELECT 1") })
}

func (e *episode) deployMySQL(ctx context.Context) error {
	m, err := e.cluster.MariaDB(ctx, cluster.MariaDBOptions{})
	if err != nil {
		return err
	}
	e.addMariaDB(m)
	e.lock = service{m.URL(), []string{m.Addr}}
	return nil
}

func (e *episode) deployEmbedded(context.Context) error {
	dir, err := e.cluster.Dir("sqlite")
	e.lock, e.store = service{url: "memory://"}, service{url: "sqlite:" + filepath.Join(dir, "ledger.db")}
	e.endings = e.putBacks(func(context.Context) (putBack, error) {
		return e.copyFiles(e.targets.Embedded, dir, faults.Over)
	})
	return err
}
