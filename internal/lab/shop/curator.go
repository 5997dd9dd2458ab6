package shop

import (
	"context"
	_ "embed"

	"github.com/ticketlock/ticketlock/internal/lab/rig"
	"github.com/ticketlock/ticketlock/internal/testbed/cluster"
)

//go:embed CuratorShop.java
var curatorSource string

// Curator compiles the naive seller in Java, under Apache Curator's
// InterProcessMutex. Its JVMs are slow until they have served for some seconds.
func Curator(ctx context.Context, c *cluster.Cluster, servers Servers) (rig.Seller, error) {
	java, err := c.Java(ctx, "CuratorShop", curatorSource)
	if err != nil {
		return nil, err
	}
	java.Optimize = true
	return func(addr string) cluster.Command {
		return java.Command(servers.ZooKeeper, cluster.Port(servers.Redis), cluster.Port(addr), keyPrefix)
	}, nil
}
