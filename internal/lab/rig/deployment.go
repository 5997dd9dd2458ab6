package rig

import (
	"context"

	"github.com/ticketlock/ticketlock/internal/testbed/cluster"
)

// A Deployment is replicas of ticketd behind nginx, with their ledgers in Redis
// and their locks in ZooKeeper.
type Deployment struct {
	*Fleet
	Ticketd   string // the program's path
	Store     string // Redis's URL
	ZooKeeper *cluster.ZooKeeper
}

// Deploy starts the servers and n replicas, and waits until they are ready.
func Deploy(ctx context.Context, c *cluster.Cluster, n int) (d Deployment, err error) {
	if d.Ticketd, err = FindTicketd(ctx, c); err != nil {
		return d, err
	}
	if d.ZooKeeper, err = c.ZooKeeper(ctx, cluster.ZooKeeperOptions{Optimize: true}); err != nil {
		return d, err
	}
	if d.Store, err = StartStore(ctx, c, "redis"); err != nil {
		return d, err
	}
	d.Fleet, err = StartFleet(ctx, c, n, Ticketd(d.Ticketd, "--store", d.Store, "--lock", d.ZooKeeper.URL()))
	return d, err
}
