package cluster_test

import (
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/ticketlock/ticketlock/internal/testbed/cluster"
	"github.com/ticketlock/ticketlock/internal/testbed/cluster/clustertest"
)

func TestMissingServerNamesItsInstallCommand(t *testing.T) {
	_, err := cluster.Find("no-such-server", "its-package")
	if _, ok := errors.AsType[*cluster.MissingError](err); !ok || !strings.Contains(err.Error(), "apt-get install its-package") {
		t.Fatalf("err = %v", err)
	}
}

func wantReply(t *testing.T, r *cluster.Redis, want string, command ...string) {
	t.Helper()
	if got, err := r.Do(t.Context(), command...); err != nil || got != want {
		t.Fatalf("%s = %q, %v; want %q", command, got, err, want)
	}
}

func TestRedisKeepsItsDataThroughAKill(t *testing.T) {
	t.Parallel()
	r := clustertest.Redis(t, cluster.RedisOptions{Password: "two words", TLS: true})
	wantReply(t, r, "OK", "SET", "k", "v")
	clustertest.Check(t, r.Restart(t.Context()))
	wantReply(t, r, "v", "GET", "k")
}

func TestSentinelPromotesTheReplica(t *testing.T) {
	t.Parallel()
	s := clustertest.RedisSentinel(t, cluster.RedisOptions{Password: "secret"})
	s.Primary.Kill()
	clustertest.Check(t, s.AwaitFailover(t.Context()))
	wantReply(t, s.Replica, "OK", "SET", "k", "v")
}

func TestRedisClusterServesAKeyOnOneNode(t *testing.T) {
	t.Parallel()
	var owners int
	for _, node := range clustertest.RedisCluster(t, cluster.RedisOptions{}).Nodes {
		if _, err := node.Do(t.Context(), "SET", "k", "v"); err == nil {
			owners++
		}
	}
	if owners != 1 {
		t.Fatalf("%d nodes took the key", owners)
	}
}

func TestPostgresKeepsItsDataThroughAKill(t *testing.T) {
	t.Parallel()
	ctx := t.Context()
	p := clustertest.Postgres(t, cluster.PostgresOptions{})
	clustertest.Check(t, p.Exec(ctx, "CREATE TABLE kept ()"))
	clustertest.Check(t, p.Restart(ctx))
	clustertest.Check(t, clustertest.PgBouncer(t, p).Exec(ctx, "TABLE kept"))

	standby, err := clustertest.New(t).PostgresStandby(ctx, p)
	clustertest.Check(t, err)
	if err := standby.Exec(ctx, "DROP TABLE kept"); err == nil || !strings.Contains(err.Error(), "read-only") {
		t.Fatalf("a write to the standby: %v", err)
	}
}

func TestMariaDBKeepsItsDataThroughAKill(t *testing.T) {
	t.Parallel()
	m := clustertest.MariaDB(t, cluster.MariaDBOptions{})
	clustertest.Check(t, m.Exec(t.Context(), "CREATE TABLE kept (n INT)"))
	clustertest.Check(t, m.Restart(t.Context()))
	clustertest.Check(t, m.Exec(t.Context(), "SELECT n FROM kept"))
}

func TestNginxTakesTurnsAndPassesOverADeadReplica(t *testing.T) {
	t.Parallel()
	dead, err := clustertest.New(t).Addr()
	clustertest.Check(t, err)
	upstreams := []string{dead}
	for i := range 2 {
		replica := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, i) }))
		t.Cleanup(replica.Close)
		upstreams = append(upstreams, replica.Listener.Addr().String())
	}
	front := clustertest.Nginx(t, upstreams...)
	answers := map[string]int{}
	for range 12 {
		response, err := http.Post(front.URL(), "text/plain", strings.NewReader("order"))
		clustertest.Check(t, err)
		body, err := io.ReadAll(response.Body)
		clustertest.Check(t, errors.Join(err, response.Body.Close()))
		answers[string(body)]++
	}
	if len(answers) != 2 || answers["0"] == 0 || answers["1"] == 0 {
		t.Fatalf("answers = %v, want some from each live replica and no others", answers)
	}
}

func TestZooKeeperSpeaksTLS(t *testing.T) {
	t.Parallel()
	z := clustertest.ZooKeeper(t, cluster.ZooKeeperOptions{TLS: true})
	conn, err := tls.Dial("tcp", z.Addr(), z.Certificate.Config())
	clustertest.Check(t, err)
	defer conn.Close()
	fmt.Fprint(conn, "ruok")
	if answer, _ := io.ReadAll(conn); string(answer) != "imok" {
		t.Fatalf("answer = %q", answer)
	}
}

func TestIsolatedFollowerServesOldDataUntilHealed(t *testing.T) {
	t.Parallel()
	ctx := t.Context()
	z := clustertest.ZooKeeper(t, cluster.ZooKeeperOptions{Servers: 3, QuorumLinks: true, Config: []string{"syncLimit=30"}})
	leader, err := z.Leader(ctx)
	clustertest.Check(t, err)
	follower, err := z.Follower(ctx)
	clustertest.Check(t, err)
	writer, reader := session(t, leader), session(t, follower)

	clustertest.Check(t, z.Isolate(follower))
	_, err = writer.Create("/news", nil, 0, zk.WorldACL(zk.PermAll))
	clustertest.Check(t, err)
	seen, _, arrival, err := reader.ExistsW("/news")
	if seen || err != nil {
		t.Fatalf("on the isolated follower, exists = %v, %v", seen, err)
	}
	if watches, err := follower.Metric(ctx, "zk_watch_count"); watches != 1 {
		t.Fatalf("watches = %d, %v", watches, err)
	}
	clustertest.Check(t, z.Heal())
	if event := <-arrival; event.Type != zk.EventNodeCreated {
		t.Fatalf("after healing, event = %v", event)
	}
}

func session(t *testing.T, server *cluster.ZooKeeperServer) *zk.Conn {
	t.Helper()
	conn, _, err := zk.Connect([]string{server.Addr}, 40*time.Second, zk.WithLogInfo(false))
	clustertest.Check(t, err)
	t.Cleanup(conn.Close)
	_, _, err = conn.Exists("/")
	clustertest.Check(t, err)
	return conn
}

func TestJavaProgramFindsCuratorAndItsInput(t *testing.T) {
	t.Parallel()
	program := clustertest.Java(t, "Join", `public class Join {
		public static void main(String[] args) {
			String child = new java.util.Scanner(System.in).nextLine();
			System.out.println(org.apache.curator.utils.ZKPaths.makePath(args[0], child));
		}
	}`)
	p := clustertest.Start(t, program.Command("trains"))
	clustertest.Check(t, p.Send("上海"))
	clustertest.Check(t, p.AwaitOutput(t.Context(), "/trains/上海"))
}
