package redisledger

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/ticketlock/ticketlock/internal/connect/redisconn"
	"github.com/ticketlock/ticketlock/internal/testbed/cluster"
	"github.com/ticketlock/ticketlock/internal/testbed/cluster/clustertest"
	"github.com/ticketlock/ticketlock/internal/ticketd/ledger"
	"github.com/ticketlock/ticketlock/internal/ticketd/ledger/ledgertest"
)

func open(t testing.TB, url string, acceptLostWrites bool) *Store {
	t.Helper()
	s, err := Open(t.Context(), url, acceptLostWrites)
	clustertest.Check(t, err)
	t.Cleanup(func() { clustertest.Check(t, s.Close()) })
	return s
}

func do(t *testing.T, server *cluster.Redis, command ...string) string {
	t.Helper()
	reply, err := server.Do(t.Context(), command...)
	clustertest.Check(t, err)
	return reply
}

func runContract(t *testing.T, url string, acceptLostWrites bool, masters ...*cluster.Redis) {
	ledgertest.Run(t, func(t *testing.T) ledgertest.Subject {
		for _, m := range masters {
			do(t, m, "FLUSHALL")
			do(t, m, "SCRIPT", "FLUSH")
		}
		s := open(t, url, acceptLostWrites)
		return ledgertest.Subject{
			Open: func() (ledger.Store, error) { return Open(t.Context(), url, acceptLostWrites) },
			Corrupt: func(name string, position int64) error {
				record := s.client.HGet(t.Context(), s.ledgerKey(name), fmt.Sprint(position)).Val()
				return s.client.HSet(t.Context(), s.ledgerKey(name), position, record[:headerSize]+"9").Err()
			},
			Drop: func(name string, position int64) error {
				return s.client.HDel(t.Context(), s.ledgerKey(name), fmt.Sprint(position)).Err()
			},
		}
	})
}

func wantRefusal(t *testing.T, url, text string) {
	t.Helper()
	_, err := Open(t.Context(), url, false)
	if !errors.Is(err, ledger.ErrLosesWrites) || !strings.Contains(err.Error(), text) {
		t.Fatalf("error = %v, want ErrLosesWrites with %q", err, text)
	}
	open(t, url, true)
}

func TestOneServerWithTLSAndPassword(t *testing.T) {
	server := clustertest.Redis(t, cluster.RedisOptions{TLS: true, Password: "hunter2"})
	runContract(t, "rediss://:hunter2@"+server.Addr+"?tls_ca="+server.Certificate.CertFile, false, server)
}

func TestSentinel(t *testing.T) {
	group := clustertest.RedisSentinel(t, cluster.RedisOptions{Password: "hunter2"})
	url := "redis://:hunter2@" + group.Sentinel.Addr + "?sentinel_password=hunter2&master=" + group.Name
	wantRefusal(t, url, "Sentinel")
	wantRefusal(t, group.Primary.URL(), "Sentinel")
	runContract(t, url, true, group.Primary)

	s := open(t, url, true)
	group.Primary.Kill()
	a := ledgertest.To("new", ledger.Mark{}, "after the failover")
	clustertest.Check(t, cluster.Await(t.Context(), func(ctx context.Context) error { return s.Commit(ctx, a) }))
}

func TestCluster(t *testing.T) {
	group := clustertest.RedisCluster(t, cluster.RedisOptions{})
	url := "redis://" + strings.Join(group.Addrs(), ",") + "?cluster=true"
	runContract(t, url, false, group.Nodes...)

	s := open(t, url, false)
	for i := range 30 {
		clustertest.Check(t, s.Commit(t.Context(), ledgertest.To(fmt.Sprint("sale", i), ledger.Mark{}, "x")))
	}
	for _, node := range group.Nodes {
		if !strings.Contains(do(t, node, "KEYS", "*:ledger:sale*"), "sale") {
			t.Errorf("node %s has none of 30 ledgers", node.Addr)
		}
	}
	do(t, group.Nodes[2], "CONFIG", "SET", "appendfsync", "no")
	wantRefusal(t, url, group.Nodes[2].Addr)
}

func TestClusterThatCanFailOverIsARisk(t *testing.T) {
	s := redisconn.Settings{MaxMemoryPolicy: "volatile-lru", AppendOnly: "yes", AppendFsync: "always", NoFsyncOnRewrite: "no", IOThreads: "1", ClusterCanFailOver: true}
	if got := risks(s); len(got) != 1 || !strings.Contains(got[0], "cluster-replica-no-failover") {
		t.Fatalf("risks = %q", got)
	}
}

func TestFaults(t *testing.T) {
	server := clustertest.Redis(t, cluster.RedisOptions{})
	link := clustertest.Link(t, server.Addr)
	ledgertest.RunFaults(t, open(t, server.URLAt(link.Addr), false), link, server.Restart)
}

func TestServerThatCanLoseWritesIsRefused(t *testing.T) {
	for config, want := range map[string]string{
		"appendonly no":                 "appendonly is no, and must be yes",
		"appendfsync everysec":          "appendfsync is everysec, and must be always",
		"no-appendfsync-on-rewrite yes": "no-appendfsync-on-rewrite is yes",
		"maxmemory-policy allkeys-lru":  "maxmemory-policy is allkeys-lru, and must be noeviction",
		`rename-command CONFIG ""`:      "appendfsync is hidden",
	} {
		wantRefusal(t, clustertest.Redis(t, cluster.RedisOptions{Config: []string{config}}).URL(), want)
	}
}

func TestFullServerWritesNothingAndStillReads(t *testing.T) {
	server := clustertest.Redis(t, cluster.RedisOptions{})
	first := ledgertest.To("a", ledger.Mark{}, "1")
	clustertest.Check(t, open(t, server.URL(), false).Commit(t.Context(), first))
	do(t, server, "CONFIG", "SET", "maxmemory", "1")

	s, second := open(t, server.URL(), false), ledgertest.To("a", first.Last(), "2")
	if err := s.Commit(t.Context(), second); err == nil || !strings.Contains(err.Error(), "maxmemory") {
		t.Fatalf("error = %v, want one about maxmemory", err)
	}
	if page, err := s.Read(t.Context(), "a", ledger.Mark{}, 100); err != nil || page.Last() != first.Last() {
		t.Fatalf("read = %+v, %v", page, err)
	}
	do(t, server, "CONFIG", "SET", "maxmemory", "0")
	clustertest.Check(t, s.Commit(t.Context(), second))
}

// Every later release must open these keys.
func TestKeysOfVersion1Open(t *testing.T) {
	server := clustertest.Redis(t, cluster.RedisOptions{})
	do(t, server, "SET", "ticketd:schema", "version=1 shards=64")
	do(t, server, "HSET", "ticketd:{37}:ledger:g1", "head", "1", "id", "0123456789abcdef", "deadline", "1000",
		"1", "0123456789abcdef"+"\xe0\x9d\xb2\x84"+"payload")
	do(t, server, "ZADD", "ticketd:{37}:names", "0", "g1")
	do(t, server, "ZADD", "ticketd:{37}:deadlines", "1000", "g1")

	s := open(t, server.URL(), false)
	page, readErr := s.Read(t.Context(), "g1", ledger.Mark{}, 100)
	log, logErr := s.Changes(t.Context(), ledger.Cursor{}, 0)
	due, dueErr := s.Deadlines(t.Context(), page.Deadline, 10)
	clustertest.Check(t, errors.Join(readErr, logErr, dueErr))
	if len(page.Entries) != 1 || string(page.Entries[0].Payload) != "payload" || len(log.Changes) != 1 || len(due) != 1 {
		t.Fatalf("page %+v, log %v, deadlines %v", page, log, due)
	}
}

func BenchmarkCluster(b *testing.B) {
	ledgertest.Benchmark(b, open(b, clustertest.RedisCluster(b, cluster.RedisOptions{}).Nodes[0].URL()+"?cluster=true", false))
}

func BenchmarkRedis(b *testing.B) {
	ledgertest.Benchmark(b, open(b, clustertest.Redis(b, cluster.RedisOptions{}).URL(), false))
}

func TestSettingsAreCheckedAgainAfterARestart(t *testing.T) {
	server := clustertest.Redis(t, cluster.RedisOptions{Config: []string{"appendfsync everysec"}})
	do(t, server, "CONFIG", "SET", "appendfsync", "always")
	s := open(t, server.URL(), false)
	clustertest.Check(t, server.Restart(t.Context()))
	clustertest.Check(t, cluster.Await(t.Context(), func(ctx context.Context) error {
		err := s.Commit(ctx, ledgertest.To("a", ledger.Mark{}, "x"))
		if !errors.Is(err, ledger.ErrLosesWrites) {
			return errors.Join(errors.New("not refused for its settings"), err)
		}
		return nil
	}))
	do(t, server, "CONFIG", "SET", "appendfsync", "always")
	clustertest.Check(t, cluster.Await(t.Context(), func(ctx context.Context) error {
		err := s.Commit(ctx, ledgertest.To("a", ledger.Mark{}, "x")) // a conflict, had the first been written
		return err
	}))
}

func TestAReplicaIsAFailoverRisk(t *testing.T) {
	server := clustertest.Redis(t, cluster.RedisOptions{})
	s := open(t, server.URL(), false)
	for _, want := range []bool{false, true} {
		if want {
			clustertest.RedisReplica(t, server)
		}
		if status, err := s.Status(t.Context()); err != nil || (status.FailoverRisk != "") != want {
			t.Fatalf("status = %+v, %v; want a risk: %v", status, err, want)
		}
	}
}

func TestWhatIsReadAfterACrashSurvivesAPowerCut(t *testing.T) {
	server := clustertest.Redis(t, cluster.RedisOptions{})
	disk, err := clustertest.New(t).RedisDisk(t.Context(), server)
	clustertest.Check(t, err)
	s, w := open(t, server.URL(), false), ledgertest.To("a", ledger.Mark{}, "not yet synced")
	clustertest.Check(t, disk.SlowSyncs(time.Minute))
	failed := make(chan error)
	go func() {
		err := s.Commit(t.Context(), w)
		failed <- err
	}()
	clustertest.Check(t, cluster.Await(t.Context(), func(context.Context) error {
		files, _ := filepath.Glob(filepath.Join(server.Dir(), "appendonlydir", "*.incr.aof"))
		if content, err := os.ReadFile(files[len(files)-1]); !bytes.Contains(content, w.Entries[0].Payload) {
			return errors.Join(errors.New("the commit is not in the file"), err)
		}
		return nil
	}))
	server.Kill()
	if <-failed == nil {
		t.Fatal("the commit was acknowledged before its sync")
	}
	for _, fault := range []func() error{func() error { return disk.SlowSyncs(0) }, disk.CutPower} {
		clustertest.Check(t, errors.Join(fault(), server.Restart(t.Context())))
		var head ledger.Mark
		clustertest.Check(t, cluster.Await(t.Context(), func(ctx context.Context) (err error) {
			head, err = s.Head(ctx, "a")
			return err
		}))
		if head != w.Last() {
			t.Fatalf("head = %v, want %v", head, w.Last())
		}
	}
}

func TestIOThreadsAreRefusedFromRedis8(t *testing.T) {
	url := clustertest.Redis(t, cluster.RedisOptions{Config: []string{"io-threads 2"}}).URL()
	masters, err := redisconn.Inspect(t.Context(), open(t, url, true).client)
	if clustertest.Check(t, err); masters[0].MajorVersion() >= 8 {
		wantRefusal(t, url, "io-threads is 2, and must be 1")
	} else {
		open(t, url, false)
	}
}
