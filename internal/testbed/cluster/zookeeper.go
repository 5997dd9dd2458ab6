package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"strconv"
	"strings"
	"time"
)

// ZooKeeperOptions changes the stock configuration. The zero value is one
// server with a tick of two seconds.
type ZooKeeperOptions struct {
	Servers int // 1 by default; 3 makes an ensemble

	// Tick is ZooKeeper's unit of time. It grants leases of 2 to 20 ticks,
	// unless Config sets minSessionTimeout or maxSessionTimeout.
	Tick time.Duration

	Config      []string // more lines of zoo.cfg; an unknown key k becomes the property zookeeper.k
	Properties  []string // the JVM's system properties, as name=value
	TLS         bool     // clients must use TLS; their own certificate is optional
	QuorumLinks bool     // followers reach the leader through links, for [ZooKeeper.Isolate]
	Optimize    bool     // see [Java.Optimize]
}

// A ZooKeeper is one server or an ensemble.
type ZooKeeper struct {
	Servers     []*ZooKeeperServer
	Certificate *Certificate // nil without TLS
}

// A ZooKeeperServer is one member of a [ZooKeeper]. It is ready when it serves
// clients, so Restart blocks until it is part of a quorum.
type ZooKeeperServer struct {
	*Process
	Addr string // for clients

	site
	secureAddr, quorumAddr, electionAddr string
	links                                []*Link // to and from the other members
}

// ZooKeeper starts ZooKeeper and waits until every server serves clients.
func (c *Cluster) ZooKeeper(ctx context.Context, opts ZooKeeperOptions) (*ZooKeeper, error) {
	java, err := newJava("org.apache.zookeeper.server.quorum.QuorumPeerMain", "libzookeeper-java",
		"zookeeper", "zookeeper-jute", "slf4j-api", "slf4j-simple", "metrics-core", "snappy-java", "commons-io",
		"netty-handler", "netty-buffer", "netty-codec", "netty-common", "netty-resolver", "netty-transport",
		"netty-transport-native-epoll", "netty-transport-native-unix-common")
	if err != nil {
		return nil, err
	}
	java.Optimize = opts.Optimize
	z, err := c.planZooKeeper(opts)
	if err != nil {
		return nil, err
	}
	for i, s := range z.Servers {
		config, err := c.configureZooKeeper(z, i, opts)
		if err != nil {
			return nil, err
		}
		command := java.With(opts.Properties...).Command(config)
		command.Name, command.Dir, command.Ready = "zookeeper-"+strconv.Itoa(i+1), s.dir, s.ready
		if s.Process, err = c.spawn(command); err != nil {
			return nil, err
		}
	}
	return z, z.awaitReady(ctx)
}

func (c *Cluster) planZooKeeper(opts ZooKeeperOptions) (z *ZooKeeper, err error) {
	z = new(ZooKeeper)
	if opts.TLS {
		if z.Certificate, err = c.certificate(); err != nil {
			return nil, err
		}
	}
	for range cmp.Or(opts.Servers, 1) {
		home, err := c.site("zookeeper")
		if err != nil {
			return nil, err
		}
		more, err := c.addrs(3)
		if err != nil {
			return nil, err
		}
		s := &ZooKeeperServer{Addr: home.addr, site: home, secureAddr: more[0], quorumAddr: more[1], electionAddr: more[2]}
		if opts.TLS {
			s.Addr = s.secureAddr
		}
		z.Servers = append(z.Servers, s)
	}
	return z, nil
}

// configureZooKeeper writes the files of server i, and returns zoo.cfg's path.
func (c *Cluster) configureZooKeeper(z *ZooKeeper, i int, opts ZooKeeperOptions) (string, error) {
	s, tick := z.Servers[i], cmp.Or(opts.Tick, 2*time.Second)
	lines := []string{
		fmt.Sprint("tickTime=", tick.Milliseconds()),
		// The stock 20 and 10 seconds, whatever the tick.
		fmt.Sprint("initLimit=", max(10, int(20*time.Second/tick))),
		fmt.Sprint("syncLimit=", max(5, int(10*time.Second/tick))),
		"dataDir=" + s.dir,
		"clientPortAddress=" + loopback,
		"clientPort=" + Port(s.addr),
		"maxClientCnxns=0", // here every client has the same address
		"admin.enableServer=false",
		"4lw.commands.whitelist=*",
	}
	if opts.TLS {
		lines = append(lines,
			"serverCnxnFactory=org.apache.zookeeper.server.NettyServerCnxnFactory",
			"secureClientPortAddress="+loopback,
			"secureClientPort="+Port(s.secureAddr),
			"ssl.keyStore.location="+z.Certificate.bundleFile,
			"ssl.trustStore.location="+z.Certificate.CertFile,
			"ssl.clientAuth=want")
	}
	members, err := c.members(z, s, opts.QuorumLinks)
	if err != nil {
		return "", err
	}
	if _, err := s.write("myid", strconv.Itoa(i+1)); err != nil {
		return "", err
	}
	return s.write("zoo.cfg", append(append(lines, members...), opts.Config...)...)
}

// members returns the lines that tell s where the ensemble's servers are.
func (c *Cluster) members(z *ZooKeeper, s *ZooKeeperServer, linked bool) ([]string, error) {
	if len(z.Servers) == 1 {
		return nil, nil
	}
	var lines []string
	for i, peer := range z.Servers {
		addr := peer.quorumAddr
		if linked && peer != s {
			link, err := c.Link(addr)
			if err != nil {
				return nil, err
			}
			addr, s.links, peer.links = link.Addr, append(s.links, link), append(peer.links, link)
		}
		lines = append(lines, fmt.Sprintf("server.%d=%s:%s", i+1, addr, Port(peer.electionAddr)))
	}
	return lines, nil
}

// Addrs returns the servers' client addresses.
func (z *ZooKeeper) Addrs() []string {
	addrs := make([]string, len(z.Servers))
	for i, s := range z.Servers {
		addrs[i] = s.Addr
	}
	return addrs
}

// Addr returns the client addresses joined by commas.
func (z *ZooKeeper) Addr() string { return strings.Join(z.Addrs(), ",") }

// URL returns zk://[ZooKeeper.Addr], to which a root path and query may be added.
func (z *ZooKeeper) URL() string { return "zk://" + z.Addr() }

// Restart kills every server that is running, starts them all, and waits until
// they serve clients.
func (z *ZooKeeper) Restart(ctx context.Context) error {
	z.Kill()
	for _, s := range z.Servers {
		if err := s.begin(); err != nil {
			return err
		}
	}
	return z.awaitReady(ctx)
}

// Kill kills every server.
func (z *ZooKeeper) Kill() {
	for _, s := range z.Servers {
		s.Kill()
	}
}

func (z *ZooKeeper) awaitReady(ctx context.Context) error {
	for _, s := range z.Servers {
		if err := s.awaitReady(ctx); err != nil {
			return err
		}
	}
	return nil
}

// Leader waits until a server leads, and returns it. A lone server leads.
func (z *ZooKeeper) Leader(ctx context.Context) (*ZooKeeperServer, error) {
	return z.find(ctx, "leader", "standalone")
}

// Follower waits until a server follows, and returns it.
func (z *ZooKeeper) Follower(ctx context.Context) (*ZooKeeperServer, error) {
	return z.find(ctx, "follower")
}

func (z *ZooKeeper) find(ctx context.Context, modes ...string) (found *ZooKeeperServer, err error) {
	err = Await(ctx, func(ctx context.Context) error {
		for _, s := range z.Servers {
			brief, cancel := context.WithTimeout(ctx, time.Second) // it may be frozen
			mode, _ := s.Mode(brief)
			cancel()
			if slices.Contains(modes, mode) {
				found = s
				return nil
			}
		}
		return fmt.Errorf("ZooKeeper has no %s", modes[0])
	})
	return found, err
}

// Isolate black-holes the traffic between a server and the other members, while
// its clients stay connected. It needs [ZooKeeperOptions.QuorumLinks].
// Elections still get through, so the server learns who leads but cannot follow.
func (z *ZooKeeper) Isolate(s *ZooKeeperServer) error {
	if len(s.links) == 0 {
		return errors.New("isolate a ZooKeeper server: the ensemble was started without QuorumLinks")
	}
	for _, link := range s.links {
		link.BlackHole()
	}
	return nil
}

// Heal undoes every [ZooKeeper.Isolate].
func (z *ZooKeeper) Heal() error {
	var errs []error
	for _, s := range z.Servers {
		for _, link := range s.links {
			errs = append(errs, link.Heal())
		}
	}
	return errors.Join(errs...)
}

// Ask returns the answer to a four-letter word, such as "wchp" or "cons".
func (s *ZooKeeperServer) Ask(ctx context.Context, word string) (string, error) {
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", s.addr)
	if err != nil {
		return "", err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	if _, err := io.WriteString(conn, word); err != nil {
		return "", err
	}
	answer, err := io.ReadAll(conn)
	return string(answer), err
}

// Mode returns "standalone", "leader" or "follower". It fails while the server
// is not serving clients.
func (s *ZooKeeperServer) Mode(ctx context.Context) (string, error) {
	return s.field(ctx, "srvr", "Mode: ")
}

// Metric returns a whole number from "mntr", such as "zk_watch_count".
func (s *ZooKeeperServer) Metric(ctx context.Context, name string) (int64, error) {
	value, err := s.field(ctx, "mntr", name+"\t")
	if err != nil {
		return 0, err
	}
	return strconv.ParseInt(value, 10, 64)
}

func (s *ZooKeeperServer) field(ctx context.Context, word, prefix string) (string, error) {
	answer, err := s.Ask(ctx, word)
	if err != nil {
		return "", err
	}
	for line := range strings.Lines(answer) {
		if value, ok := strings.CutPrefix(line, prefix); ok {
			return strings.TrimSpace(value), nil
		}
	}
	return "", fmt.Errorf("no %q in ZooKeeper's answer to %s: %.100q", prefix, word, answer)
}

func (s *ZooKeeperServer) ready(ctx context.Context) error {
	// A server that is starting may accept a connection and never answer it.
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	if _, err := s.Mode(ctx); err != nil {
		return err
	}
	return Listening(s.Addr)(ctx)
}
