package bench

import (
	"context"
	_ "embed"
	"fmt"
	"io"
	"log"
	"slices"
	"strings"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/ticketlock/ticketlock/internal/testbed/cluster"
)

//go:embed CuratorLocks.java
var curatorLocksSource string

// ourRoot keeps our nodes apart from those that the peers leave behind.
const ourRoot = "/ours"

// zooKeeperServer has this many servers, behind a link with this delay each way if it is not 0.
func zooKeeperServer(about string, servers int, delay time.Duration) lockServer {
	var jvms zooKeeperStage
	return lockServer{about: about, stage: about, warmUp: jvmWarmUp, awaitTidy: awaitTidyZooKeeper, start: func(ctx context.Context, env Env, c crowd) (string, []Contender, error) {
		if jvms.cluster != env.Cluster {
			if err := jvms.start(ctx, env.Cluster, servers, delay); err != nil {
				return "", nil, err
			}
		}
		addr, curator := jvms.addr, jvms.curatorContender(c)
		if c.together > 0 { // only Curator has such a recipe
			return "zk://" + addr + ourRoot, []Contender{curator}, nil
		}
		goZK, err := zooKeeperContender("go-zookeeper", addr, c, goZooKeeperLock)
		peers := []Contender{curator, goZK}
		if c.clients*c.workers == 1 && err == nil {
			var bare Contender
			bare, err = zooKeeperContender("create+delete", addr, c, bareWrites)
			peers = append(peers, bare)
		}
		return "zk://" + addr + ourRoot, peers, err
	}}
}

func connectZooKeeper(addr string) (*zk.Conn, error) {
	conn, _, err := zk.Connect(strings.Split(addr, ","), 10*time.Second, zk.WithLogger(log.New(io.Discard, "", 0)))
	return conn, err
}

// awaitTidyZooKeeper waits until our root has only the nodes of our leases. It
// gives up well before the server's minutely sweep would do the work for us.
func awaitTidyZooKeeper(ctx context.Context, url string) error {
	conn, err := connectZooKeeper(strings.TrimSuffix(strings.TrimPrefix(url, "zk://"), ourRoot))
	if err != nil {
		return err
	}
	defer conn.Close()
	ctx, cancel := context.WithTimeout(ctx, 15*time.Second)
	defer cancel()
	return cluster.Await(ctx, func(context.Context) error {
		children, _, err := conn.Children(ourRoot)
		if left := slices.DeleteFunc(children, func(child string) bool { return strings.HasPrefix(child, "_ticketlock-lease-") }); len(left) > 0 {
			return fmt.Errorf("the server still has %q", left)
		}
		return err
	})
}

func zooKeeperContender(name, addr string, c crowd, run func(conn *zk.Conn, name string, section func()) error) (Contender, error) {
	return c.connect(name, func() (guard, func(), error) {
		conn, err := connectZooKeeper(addr)
		return func(_ context.Context, name string, section func()) error { return run(conn, name, section) }, conn.Close, err
	})
}

func goZooKeeperLock(conn *zk.Conn, name string, section func()) error {
	l := zk.NewLock(conn, "/"+name, zk.WorldACL(zk.PermAll))
	if err := l.Lock(); err != nil {
		return err
	}
	section()
	return l.Unlock()
}

// bareWrites is the least that any lock must ask of ZooKeeper. It excludes nobody.
func bareWrites(conn *zk.Conn, _ string, section func()) error {
	path, err := conn.Create("/bare-", nil, zk.FlagEphemeralSequential, zk.WorldACL(zk.PermAll))
	if err != nil {
		return err
	}
	section()
	return conn.Delete(path, -1)
}

// zooKeeperStage is the JVMs that the workloads of one cluster share, so that they warm up once.
type zooKeeperStage struct {
	cluster *cluster.Cluster
	addr    string
	curator *cluster.Process
	rounds  int
}

func (z *zooKeeperStage) start(ctx context.Context, on *cluster.Cluster, servers int, delay time.Duration) error {
	ensemble, err := on.ZooKeeper(ctx, cluster.ZooKeeperOptions{Servers: servers, Optimize: true})
	if err != nil {
		return err
	}
	z.cluster, z.addr = on, ensemble.Addr()
	if delay > 0 {
		link, err := on.Link(z.addr)
		if err != nil {
			return err
		}
		link.Delay(delay)
		z.addr = link.Addr
	}
	java, err := on.Java(ctx, "CuratorLocks", curatorLocksSource)
	if err != nil {
		return err
	}
	java.Optimize = true
	z.curator, err = on.Start(ctx, java.Command(z.addr))
	return err
}

func (z *zooKeeperStage) curatorContender(c crowd) Contender {
	return Contender{Name: "Curator", WarmUp: jvmWarmUp, Round: func(ctx context.Context, d time.Duration) (Sample, error) {
		z.rounds++
		process, label := z.curator, fmt.Sprintf("round-%d", z.rounds)
		order := fmt.Sprintf("%s %d %d %d %s %d %d", label, d.Milliseconds(), c.clients, c.workers, c.names, c.section.Milliseconds(), c.together)
		if err := process.Send(order); err != nil {
			return Sample{}, err
		}
		if err := process.AwaitOutput(ctx, label+" over"); err != nil {
			return Sample{}, err
		}
		_, figures, _ := strings.Cut(process.Output(), label+" figures ")
		s := Sample{LeastShare: new(0.0)}
		_, err := fmt.Sscan(figures, &s.Rate, &s.P50, &s.P99, &s.Worst, s.LeastShare)
		return s, err
	}}
}
