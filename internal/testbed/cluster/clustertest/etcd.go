package clustertest

import (
	"context"
	"testing"

	"github.com/ticketlock/ticketlock/internal/testbed/cluster"
)

// Etcd starts one member or a cluster.
func Etcd(t testing.TB, opts cluster.EtcdOptions) *cluster.Etcd {
	t.Helper()
	return start(t, (*cluster.Cluster).Etcd, opts)
}

// SharedEtcd returns the test binary's one-member etcd.
func SharedEtcd(t testing.TB) *cluster.Etcd {
	t.Helper()
	return Shared(t, "etcd", func(ctx context.Context, c *cluster.Cluster) (*cluster.Etcd, error) {
		return c.Etcd(ctx, cluster.EtcdOptions{})
	})
}
