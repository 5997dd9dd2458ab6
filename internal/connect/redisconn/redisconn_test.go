package redisconn

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/ticketlock/ticketlock/internal/testbed/cluster"
	"github.com/ticketlock/ticketlock/internal/testbed/cluster/clustertest"
)

func TestParse(t *testing.T) {
	for url, want := range map[string]string{
		"redis://db":                             `["db:6379"] 0 "" "" "" false`,
		" REDIS://:a%2Fb@c@[::1]:7/3/ \n":        `["[::1]:7"] 3 "" "a/b@c" "" false`,
		"redis://u:p@a,b:5,[::1]/2?master=sales": `["a:26379" "b:5" "[::1]:26379"] 2 "u" "p" "sales" false`,
		"rediss://a:1, b:2?cluster=true":         `["a:1" "b:2"] 0 "" "" "" true`,
	} {
		o, err := Parse(url)
		if err != nil {
			t.Fatalf("Parse(%q): %v", url, err)
		}
		if got := fmt.Sprintf("%q %d %q %q %q %t", o.Addrs, o.DB, o.Username, o.Password, o.MasterName, o.IsClusterMode); got != want {
			t.Errorf("Parse(%q) = %s, want %s", url, got, want)
		}
	}
}

func TestBadURLIsExplainedWithoutItsPassword(t *testing.T) {
	for url, want := range map[string]string{
		"hunter2@db":                             "redis://",
		"redis://:hunter2@":                      "host",
		"redis://u:hunter2":                      "host:port",
		"redis://u:1/hunter2@db":                 "%2F",
		"redis://u:1?hunter2@db":                 "%3F",
		"redis://u:hunter2#@db":                  "%23",
		"redis://u:hunter2%zz@db":                "%25",
		"redis://db:70000":                       "65535",
		"redis://db/hunter2":                     "database number",
		"redis://db?password=hunter2":            `unknown parameter "password"`,
		"redis://db?master=a&master=b":           "once",
		"redis://db?sentinel_password=hunter2":   "master=NAME",
		"redis://a,b":                            "cluster=true",
		"redis://a?cluster=maybe":                "true or false",
		"redis://a/1?cluster=true":               "database 0",
		"redis://a?cluster=true&master=m":        "only one",
		"redis://a?tls_ca=ca.pem":                "rediss://",
		"rediss://:hunter2@a?tls_ca=missing.pem": "missing.pem",
		"rediss://a?tls_ca=url.go":               "no PEM certificate",
		"rediss://a?tls_cert=cert.pem":           "together",
	} {
		if _, err := Parse(url); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("Parse(%q): error = %v, want one with %q and no password", url, err, want)
		}
	}
}

func open(t *testing.T, url string) redis.UniversalClient {
	t.Helper()
	client, err := Open(url)
	clustertest.Check(t, err)
	t.Cleanup(func() { clustertest.Check(t, client.Close()) })
	return client
}

func wantInspectError(t *testing.T, url, want string) {
	t.Helper()
	if _, err := Inspect(t.Context(), open(t, url)); err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("%s: error = %v, want one with %q", url, err, want)
	}
}

func TestMutualTLSAndPassword(t *testing.T) {
	server := clustertest.Redis(t, cluster.RedisOptions{TLS: true, Password: "right", Config: []string{"tls-auth-clients yes"}})
	cert := server.Certificate
	rest := "@" + server.Addr + "?tls_cert=" + cert.CertFile + "&tls_key=" + cert.KeyFile
	wantInspectError(t, "rediss://:right"+rest, "unknown authority")
	rest += "&tls_ca=" + cert.CertFile
	wantInspectError(t, "rediss://:right"+rest+"&tls_server_name=other", "not other")
	wantInspectError(t, "rediss://:wrong"+rest, "WRONGPASS")

	got, err := Inspect(t.Context(), open(t, "rediss://:right"+rest))
	if err != nil || len(got) != 1 || got[0].Addr != server.Addr || got[0].Mode != "standalone" || got[0].SyncRisks() != nil {
		t.Fatalf("settings = %+v, %v; want those of one durable server", got, err)
	}
}

func TestEvictionPolicyShowsWithoutConfig(t *testing.T) {
	server := clustertest.Redis(t, cluster.RedisOptions{Config: []string{`rename-command CONFIG ""`, "maxmemory-policy volatile-lru"}})
	got, err := Inspect(t.Context(), open(t, server.URL()))
	if err != nil || got[0].MaxMemoryPolicy != "volatile-lru" || !strings.Contains(fmt.Sprint(got[0].SyncRisks()), "appendonly is hidden") {
		t.Fatalf("settings = %+v, %v; want the policy, and the rest hidden", got, err)
	}
}

func TestIOThreadsAreARiskOnRedis8Only(t *testing.T) {
	server := clustertest.Redis(t, cluster.RedisOptions{Config: []string{"io-threads 2"}})
	got, err := Inspect(t.Context(), open(t, server.URL()))
	clustertest.Check(t, err)
	info, err := server.Do(t.Context(), "INFO", "server")
	clustertest.Check(t, err)
	if risks := got[0].SyncRisks(); (risks != nil) != strings.Contains(info, "redis_version:8.") {
		t.Errorf("risks = %q on this server:\n%s", risks, info)
	}
	got[0].Version = "8.8.0"
	if risks := fmt.Sprint(got[0].SyncRisks()); risks != "[io-threads is 2, and must be 1]" {
		t.Errorf("risks on Redis 8 = %s", risks)
	}
}

func TestSettingsAreCheckedAgainAfterARestart(t *testing.T) {
	server := clustertest.Redis(t, cluster.RedisOptions{Config: []string{"appendfsync everysec"}})
	_, err := server.Do(t.Context(), "CONFIG", "SET", "appendfsync", "always")
	clustertest.Check(t, err)
	opts, err := Parse(server.URL())
	clustertest.Check(t, err)
	weak := errors.New("weak")
	opts.OnConnect = OnConnect(func(s Settings) error {
		if risks := s.SyncRisks(); risks != nil {
			return fmt.Errorf("%w: %s", weak, risks)
		}
		return nil
	})
	client := NewClient(*opts)
	defer client.Close()
	clustertest.Check(t, client.Incr(t.Context(), "n").Err())

	clustertest.Check(t, server.Restart(t.Context()))
	alone := client.Incr(t.Context(), "n").Err()
	_, piped := client.Pipelined(t.Context(), func(p redis.Pipeliner) error { return p.Incr(t.Context(), "n").Err() })
	for _, err := range []error{alone, piped} {
		if !errors.Is(err, weak) || !strings.Contains(err.Error(), "everysec") {
			t.Errorf("error = %v, want the check's", err)
		}
	}
	if n, err := server.Do(t.Context(), "GET", "n"); n != "1" {
		t.Fatalf("n = %s, %v; want only the write before the restart", n, err)
	}
}

func TestWrongMemberOfASentinelGroupIsNamed(t *testing.T) {
	group := clustertest.RedisSentinel(t, cluster.RedisOptions{})
	wantInspectError(t, group.Sentinel.URL(), "master=NAME")
	wantInspectError(t, group.Replica.URL(), "replica")
	wantInspectError(t, group.Sentinel.URL()+"?master=mistyped", "know no master")
}

func TestCallEndsAtItsDeadline(t *testing.T) {
	server := clustertest.Redis(t, cluster.RedisOptions{})
	opts, err := Parse(server.URL())
	clustertest.Check(t, err)
	opts.ReadTimeout = time.Hour
	client := NewClient(*opts)
	defer client.Close()
	server.Freeze()
	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	if err := client.Ping(ctx).Err(); err == nil {
		t.Fatal("a frozen server answered")
	}
}

// A forgetfulConn loses the reply to a script while lose is set, and clears it.
type forgetfulConn struct {
	net.Conn
	lose         *atomic.Bool
	doomed, lost bool
}

func (c *forgetfulConn) Write(p []byte) (int, error) {
	c.doomed = strings.Contains(string(p), "INCR") && c.lose.Swap(false)
	return c.Conn.Write(p)
}

func (c *forgetfulConn) Read(p []byte) (n int, err error) {
	if !c.lost {
		n, err = c.Conn.Read(p)
	}
	if c.lost = c.doomed; c.lost {
		return 0, io.EOF
	}
	return n, err
}

func wantScriptsSentOnce(t *testing.T, url string) {
	opts, err := Parse(url)
	clustertest.Check(t, err)
	var lose atomic.Bool
	opts.Dialer = func(ctx context.Context, network, addr string) (net.Conn, error) {
		conn, err := new(net.Dialer).DialContext(ctx, network, addr)
		return &forgetfulConn{Conn: conn, lose: &lose}, err
	}
	client := NewClient(*opts)
	defer client.Close()
	incr := func(c redis.Scripter) *redis.Cmd {
		lose.Store(true)
		return c.Eval(t.Context(), `return redis.call('INCR', KEYS[1])`, []string{"n"})
	}
	alone, pipe := incr(client), client.Pipeline()
	piped := incr(pipe)
	_, _ = pipe.Exec(t.Context())
	if n := client.Get(t.Context(), "n").Val(); n != "2" || alone.Err() == nil || piped.Err() == nil {
		t.Fatalf("two scripts ran %s times, with errors %v and %v", n, alone.Err(), piped.Err())
	}
}

func TestScriptIsNotResentAfterALostReply(t *testing.T) {
	wantScriptsSentOnce(t, clustertest.Redis(t, cluster.RedisOptions{}).URL())
}

func TestCluster(t *testing.T) {
	group := clustertest.RedisCluster(t, cluster.RedisOptions{})
	url := group.Nodes[0].URL() + "?cluster=true"
	wantInspectError(t, group.Nodes[0].URL(), "cluster=true")
	wantScriptsSentOnce(t, url)

	client := open(t, url)
	awaitFailOver := func(want bool) {
		clustertest.Check(t, cluster.Await(t.Context(), func(ctx context.Context) error {
			if got, err := Inspect(ctx, client); err != nil || len(got) != 3 || got[0].ClusterCanFailOver != want {
				return fmt.Errorf("settings = %+v, %w; want three masters with ClusterCanFailOver %t", got, err, want)
			}
			return nil
		}))
	}
	awaitFailOver(false)
	replica := joinAsReplica(t, group.Nodes[0])
	awaitFailOver(true)
	_, err := replica.Do(t.Context(), "CONFIG", "SET", "cluster-replica-no-failover", "yes")
	clustertest.Check(t, err)
	awaitFailOver(false)
}

func joinAsReplica(t *testing.T, master *cluster.Redis) *cluster.Redis {
	bus, err := clustertest.New(t).Addr()
	clustertest.Check(t, err)
	replica := clustertest.Redis(t, cluster.RedisOptions{Config: []string{
		"cluster-enabled yes", "cluster-node-timeout 1000", "cluster-port " + cluster.Port(bus),
	}})
	id, err := master.Do(t.Context(), "CLUSTER", "MYID")
	clustertest.Check(t, err)
	_, err = master.Do(t.Context(), "CLUSTER", "MEET", "127.0.0.1", cluster.Port(replica.Addr), cluster.Port(bus))
	clustertest.Check(t, err)
	clustertest.Check(t, cluster.Await(t.Context(), func(ctx context.Context) error {
		_, err := replica.Do(ctx, "CLUSTER", "REPLICATE", id)
		return err
	}))
	return replica
}
