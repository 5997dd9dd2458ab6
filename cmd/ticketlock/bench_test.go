package main

import (
	"context"
	"os"
	"os/exec"
	"testing"
	"time"

	"github.com/ticketlock/ticketlock/internal/testbed/cluster"
	"github.com/ticketlock/ticketlock/internal/testbed/cluster/clustertest"
	"github.com/ticketlock/ticketlock/lock/dial"
)

// BenchmarkBesideEtcdctl has hyperfine time whole processes that wrap `true`. Both servers are stock, and sync their writes.
func BenchmarkBesideEtcdctl(b *testing.B) {
	hyperfine := clustertest.Find(b, "hyperfine", "hyperfine")
	etcdctl := clustertest.Find(b, "etcdctl", "etcd-client")
	ticketlock := clustertest.Build(b, "cmd/ticketlock")
	zooKeeper := clustertest.ZooKeeper(b, cluster.ZooKeeperOptions{Optimize: true})
	warm(b, zooKeeper.URL())
	cmd := exec.CommandContext(b.Context(), hyperfine, "--shell=none", "--style=basic", "--warmup=20", "--runs=200",
		"--command-name=ticketlock run", ticketlock+" run --backend "+zooKeeper.URL()+" job -- true",
		"--command-name=etcdctl lock", etcdctl+" --endpoints "+clustertest.SharedEtcd(b).Addr()+" lock job -- true")
	cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
	clustertest.Check(b, cmd.Run())
	b.ReportMetric(0, "ns/op") // hyperfine's figures are the result
}

// warm lets the JVM compile what a short session needs, as it has in a server that is in use.
func warm(b *testing.B, url string) {
	for start := time.Now(); time.Since(start) < 12*time.Second; {
		locks, err := dial.Open(b.Context(), url)
		clustertest.Check(b, err)
		clustertest.Check(b, locks.Mutex("job").Do(b.Context(), func(context.Context) error { return nil }))
		clustertest.Check(b, locks.Close())
	}
}
