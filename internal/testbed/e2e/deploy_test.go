package e2e

import (
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/ticketlock/ticketlock/internal/lab/rig"
	"github.com/ticketlock/ticketlock/internal/testbed/cluster"
	"github.com/ticketlock/ticketlock/internal/testbed/cluster/clustertest"
)

func deployFile(t *testing.T, name string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join("..", "..", "..", "deploy", name))
	clustertest.Check(t, err)
	return string(text)
}

// ask makes a request that must get the given status.
func ask(t *testing.T, client *rig.Client, status int, method, path, body string) rig.Answer {
	t.Helper()
	answer, err := client.Do(t.Context(), rig.Request{Method: method, Path: path, Body: body})
	if err != nil || answer.Status != status {
		t.Fatalf("%s %s: %v, %v; want %d", method, path, answer, err, status)
	}
	return answer
}

func holdTicket(t *testing.T, client *rig.Client, sale string) (order rig.Order) {
	t.Helper()
	clustertest.Check(t, ask(t, client, 201, "POST", rig.OrdersPath(sale), rig.OneTicket).Decode(&order))
	return order
}

func TestNginxBySaleKeepsASaleAndItsOrdersOnOneReplica(t *testing.T) {
	t.Parallel()
	fleet := startFleet(t, seller(t, clustertest.Redis(t, cluster.RedisOptions{}).URL(), zooKeeperRoot(t)))
	options, replicas := cluster.NginxOptions{Config: deployFile(t, "nginx-by-sale.conf")}, map[string]*rig.Replica{}
	for _, r := range fleet.Replicas {
		options.Upstreams = append(options.Upstreams, r.Addr)
		replicas[ask(t, r.Client, 200, "GET", "/healthz", "").Header.Get(rig.ReplicaHeader)] = r
	}
	nginx, err := clustertest.New(t).Nginx(t.Context(), options)
	clustertest.Check(t, err)
	shop := rig.NewClient(nginx.URL())

	var home, sale string
	var order rig.Order
	for i, homes := 0, map[string]bool{}; len(homes) < len(replicas) || i < 6; i++ {
		if i == 100 {
			t.Fatalf("100 sales went to only %d replicas", len(homes))
		}
		sale = fmt.Sprint("高铁-", i)
		clustertest.Check(t, shop.CreateSale(t.Context(), sale, 10))
		order = holdTicket(t, shop, sale)
		home = ask(t, shop, 200, "GET", rig.AvailabilityPath(sale), "").Header.Get(rig.ReplicaHeader)
		homes[home] = true
		path := "/v1/orders/" + order.Number
		for j, answer := range []rig.Answer{
			ask(t, shop, 200, "POST", path+"/confirm", ""), // nginx has to ask for the sale's name
			ask(t, shop, 200, "GET", path, ""),             // and now remembers it
			ask(t, shop, 200, "POST", path+"/refund", fmt.Sprintf(`{"tickets":[%q]}`, order.Tickets[0].ID)),
			ask(t, shop, 201, "POST", rig.OrdersPath(sale), rig.OneTicket),
		} {
			if got := answer.Header.Get(rig.ReplicaHeader); got != home {
				t.Fatalf("request %d for %s went to replica %s, want %s", j, sale, got, home)
			}
		}
	}

	// ticketd, and not nginx, gives the refusals, even for a sale whose name nginx remembers.
	if answer := ask(t, shop, 404, "GET", "/v1/orders/"+strings.Repeat("7", 31), ""); answer.Code() != "order_not_found" {
		t.Errorf("an order of no sale: %v", answer)
	}
	if status := statusWith(t, "wrong", shop.URL+"/v1/orders/"+order.Number); status != http.StatusUnauthorized {
		t.Errorf("a wrong key got %d", status)
	}
	if a, b := ask(t, shop, 200, "GET", "/v1/sales", ""), ask(t, shop, 200, "GET", "/v1/sales", ""); a.Header.Get(rig.ReplicaHeader) == b.Header.Get(rig.ReplicaHeader) {
		t.Error("requests without a sale do not go round robin")
	}

	clustertest.Check(t, replicas[home].Stop(t.Context()))
	ask(t, shop, 200, "GET", "/v1/orders/"+order.Number, "")
	holdTicket(t, shop, sale)
	if log := nginx.Output(); strings.Contains(log, "uninitialized") || strings.Contains(log, "auth request") {
		t.Errorf("nginx complained:\n%s", log)
	}
}

func TestShippedRedisAndZooKeeperSettingsKeepOrdersThroughKills(t *testing.T) {
	t.Parallel()
	// Only the addresses and the directory are the test's own.
	settings := regexp.MustCompile(`(?m)^(dataDir|clientPort|server\.\d)=.*$`).ReplaceAllString(deployFile(t, "zoo.cfg"), "")
	ensemble := clustertest.ZooKeeper(t, cluster.ZooKeeperOptions{Servers: 3, Config: []string{settings}})
	conf, err := ensemble.Servers[0].Ask(t.Context(), "conf")
	for _, want := range regexp.MustCompile(`(?m)^(tickTime|m..SessionTimeout|maxClientCnxns|syncLimit)=.*$`).FindAllString(settings, -1) {
		if !strings.Contains(conf, want+"\n") {
			t.Errorf("ZooKeeper does not run with %s: %s, %v", want, conf, err)
		}
	}

	addr, err := clustertest.New(t).Addr()
	clustertest.Check(t, err)
	file, err := filepath.Abs("../../../deploy/redis.conf")
	clustertest.Check(t, err)
	redis := clustertest.Start(t, cluster.Command{
		Path: clustertest.Find(t, "redis-server", "redis-server"),
		Args: []string{file, "--bind", "127.0.0.1", "--port", cluster.Port(addr)}, Ready: cluster.Listening(addr),
	})
	replica := startReplica(t, seller(t, "redis://"+addr, ensemble.URL()))
	clustertest.Check(t, replica.CreateSale(t.Context(), "gig", 10))
	order := holdTicket(t, replica.Client, "gig")

	leader, err := ensemble.Leader(t.Context())
	clustertest.Check(t, err)
	leader.Kill()
	clustertest.Check(t, redis.Restart(t.Context()))
	awaitStatus(t, replica.Client, 200, "POST", "/v1/orders/"+order.Number+"/confirm")
}

func TestSystemdUnitIsValidAndItsCommandSells(t *testing.T) {
	t.Parallel()
	analyze, dir := clustertest.Find(t, "systemd-analyze", "systemd"), t.TempDir()
	unit := strings.NewReplacer("/usr/local/bin/ticketd", ticketd(t), "/var/lib/ticketd", dir).Replace(deployFile(t, "ticketd.service"))
	file := filepath.Join(dir, "ticketd.service")
	clustertest.Check(t, os.WriteFile(file, []byte(unit), 0o644))
	// A misspelt setting is only a warning, which names the unit.
	if output, err := exec.CommandContext(t.Context(), analyze, "verify", file).CombinedOutput(); err != nil || strings.Contains(string(output), "ticketd.service") {
		t.Fatalf("systemd-analyze verify: %v\n%s", err, output)
	}

	replica := startReplica(t, func(addr string) cluster.Command {
		words := strings.Fields(regexp.MustCompile(`(?m)^ExecStart=(.*)`).FindStringSubmatch(unit)[1])
		command := cluster.Command{Path: words[0], Args: words[1:], Env: []string{"TICKETD_LISTEN=" + addr, "TICKETD_ADMIN_KEY=" + rig.AdminKey}}
		for _, setting := range regexp.MustCompile(`(?m)^Environment=(.*)`).FindAllStringSubmatch(unit, -1) {
			command.Env = append(command.Env, setting[1])
		}
		return command
	})
	clustertest.Check(t, replica.CreateSale(t.Context(), "gig", 1))
	holdTicket(t, replica.Client, "gig")
	clustertest.Check(t, replica.Stop(t.Context()))
	if _, err := os.Stat(filepath.Join(dir, "ledger.db")); err != nil {
		t.Errorf("the store is not in the unit's state directory: %v", err)
	}
}
