package bench

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"log"
	"slices"
	"strconv"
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
	return lockServer{about: about, warmUp: jvmWarmUp, awaitTidy: awaitTidyZooKeeper, start: func(ctx context.Context, env Env, c crowd) (string, []Contender, error) {
		ensemble, err := env.Cluster.ZooKeeper(ctx, cluster.ZooKeeperOptions{Servers: servers, Optimize: true})
		if err != nil {
			return "", nil, err
		}
		addr := ensemble.Addr()
		if delay > 0 {
			link, err := env.Cluster.Link(addr)
			if err != nil {
				return "", nil, err
			}
			link.Delay(delay)
			addr = link.Addr
		}
		curator, noCurator := curatorContender(ctx, env, addr, c)
		if c.together > 0 { // only Curator has such a recipe
			return "zk://" + addr + ourRoot, []Contender{curator}, noCurator
		}
		goZK, noGoZK := zooKeeperContender("go-zookeeper", addr, c, goZooKeeperLock)
		peers, err := []Contender{curator, goZK}, errors.Join(noCurator, noGoZK)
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

func curatorContender(ctx context.Context, env Env, addr string, c crowd) (Contender, error) {
	java, err := env.Cluster.Java(ctx, "CuratorLocks", curatorLocksSource)
	if err != nil {
		return Contender{}, err
	}
	java.Optimize = true
	process, err := env.Cluster.Start(ctx, java.Command(addr, strconv.Itoa(c.clients), strconv.Itoa(c.workers),
		string(c.names), strconv.FormatInt(c.section.Milliseconds(), 10), strconv.Itoa(c.together)))
	rounds := 0
	return Contender{Name: "Curator", WarmUp: jvmWarmUp, Round: func(ctx context.Context, d time.Duration) (Sample, error) {
		rounds++
		label := fmt.Sprintf("round-%d", rounds)
		if err := process.Send(fmt.Sprint(label, " ", d.Milliseconds())); err != nil {
			return Sample{}, err
		}
		if err := process.AwaitOutput(ctx, label+" over"); err != nil {
			return Sample{}, err
		}
		_, figures, _ := strings.Cut(process.Output(), label+" figures ")
		s := Sample{LeastShare: new(0.0)}
		_, err := fmt.Sscan(figures, &s.Rate, &s.P50, &s.P99, &s.Worst, s.LeastShare)
		return s, err
	}}, err
}
