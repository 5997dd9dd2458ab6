package cluster

import (
	"context"
	"fmt"
	"strconv"
)

// A RedisSentinel is a primary and a replica, watched by one Sentinel that has
// their password and certificate. It fails over after two seconds of silence.
type RedisSentinel struct {
	Name     string // the name under which the Sentinel knows the primary
	Sentinel *Redis
	Primary  *Redis // as at the start
	Replica  *Redis
}

// RedisSentinel starts the three servers and waits until a failover could work.
func (c *Cluster) RedisSentinel(ctx context.Context, opts RedisOptions) (s *RedisSentinel, err error) {
	s = &RedisSentinel{Name: "primary"}
	if s.Primary, err = c.Redis(ctx, opts); err != nil {
		return nil, err
	}
	if s.Replica, err = c.RedisReplica(ctx, s.Primary, s.Primary.Addr, opts.Config...); err != nil {
		return nil, err
	}
	config := []string{
		fmt.Sprintf("sentinel monitor %s %s %s 1", s.Name, loopback, Port(s.Primary.Addr)),
		fmt.Sprintf("sentinel down-after-milliseconds %s 2000", s.Name),
		fmt.Sprintf("sentinel failover-timeout %s 5000", s.Name),
	}
	if opts.Password != "" {
		config = append(config, fmt.Sprintf("sentinel auth-pass %s %q", s.Name, opts.Password))
	}
	if s.Sentinel, err = c.startRedis(ctx, *s.Primary, config, "--sentinel"); err != nil {
		return nil, err
	}
	return s, s.Sentinel.awaitReply(ctx, "master-link-status ok", "SENTINEL", "REPLICAS", s.Name)
}

// AwaitFailover waits until the Sentinel names the replica as the primary.
func (s *RedisSentinel) AwaitFailover(ctx context.Context) error {
	return s.Sentinel.awaitReply(ctx, Port(s.Replica.Addr), "SENTINEL", "GET-MASTER-ADDR-BY-NAME", s.Name)
}

// A RedisCluster is three primaries that share the slots, with no replicas.
type RedisCluster struct {
	Nodes []*Redis
}

// RedisCluster starts the nodes and waits until each sees every slot served.
func (c *Cluster) RedisCluster(ctx context.Context, opts RedisOptions) (*RedisCluster, error) {
	const nodes, slots = 3, 16384
	like, err := c.planRedis(opts)
	if err != nil {
		return nil, err
	}
	buses, err := c.addrs(nodes)
	if err != nil {
		return nil, err
	}
	group := new(RedisCluster)
	for i, bus := range buses {
		node, err := c.startDataRedis(ctx, like, append([]string{"cluster-enabled yes", "cluster-port " + Port(bus)}, opts.Config...)...)
		if err != nil {
			return nil, err
		}
		commands := [][]string{
			{"CLUSTER", "SET-CONFIG-EPOCH", strconv.Itoa(i + 1)},
			{"CLUSTER", "ADDSLOTSRANGE", strconv.Itoa(i * slots / nodes), strconv.Itoa((i+1)*slots/nodes - 1)},
		}
		for j, earlier := range group.Nodes {
			commands = append(commands, []string{"CLUSTER", "MEET", loopback, Port(earlier.Addr), Port(buses[j])})
		}
		for _, command := range commands {
			if _, err := node.Do(ctx, command...); err != nil {
				return nil, fmt.Errorf("form a Redis Cluster: %s: %w", command, err)
			}
		}
		group.Nodes = append(group.Nodes, node)
	}
	for _, node := range group.Nodes {
		if err := node.awaitReply(ctx, "cluster_state:ok", "CLUSTER", "INFO"); err != nil {
			return nil, err
		}
	}
	return group, nil
}

// Addrs returns the nodes' addresses.
func (g *RedisCluster) Addrs() []string {
	addrs := make([]string, len(g.Nodes))
	for i, node := range g.Nodes {
		addrs[i] = node.Addr
	}
	return addrs
}
