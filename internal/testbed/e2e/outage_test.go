package e2e

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/ticketlock/ticketlock/internal/lab/rig"
	"github.com/ticketlock/ticketlock/internal/testbed/cluster"
	"github.com/ticketlock/ticketlock/internal/testbed/cluster/clustertest"
)

func TestOutageGives503AndServiceResumes(t *testing.T) {
	t.Parallel()
	kill := func(p *cluster.Process) func(context.Context) error { p.Kill(); return p.Restart }
	freeze := func(p *cluster.Process) func(context.Context) error {
		p.Freeze()
		return func(context.Context) error { p.Thaw(); return nil }
	}
	for name, strike := range map[string]func(*cluster.Process) (heal func(context.Context) error){"Redis killed": kill, "Redis frozen": freeze} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			redis := clustertest.Redis(t, cluster.RedisOptions{})
			replica := startReplica(t, seller(t, redis.URL(), zooKeeperRoot(t)))
			clustertest.Check(t, replica.CreateSale(t.Context(), concert, 2))
			var told rig.Tally
			clustertest.Check(t, told.Add(buyOne(t, replica.Client, concert, "before")))

			heal := strike(redis.Process)
			wantUnavailable(t, replica.Client, purchase(concert, "during"))
			awaitNotReady(t, replica.Client)
			clustertest.Check(t, heal(t.Context()))

			// The last ticket goes to this key, whether or not the first try landed.
			clustertest.Check(t, told.Add(buyOne(t, replica.Client, concert, "during")))
			wantSoldOut(t, replica.Client, concert, 2, &told)
			await(t, replica.Ready)
		})
	}
}

func TestSellingGoesOnWhileTheLockServerIsAway(t *testing.T) {
	t.Parallel()
	const away = `ticketd_trouble{kind="lock_server_away"}`
	link := clustertest.Link(t, clustertest.SharedZooKeeper(t).Addr())
	link.Refuse()
	fleet := startFleet(t, seller(t, clustertest.Redis(t, cluster.RedisOptions{}).URL(), "zk://"+link.Addr+"/away?"+shortLease))
	sellOut := func(sale string) {
		t.Helper()
		const stock = 300
		clustertest.Check(t, fleet.CreateSale(t.Context(), sale, stock))
		clustertest.Check(t, inParallel(t.Context(), stock, func(ctx context.Context, _ int) error {
			answer, err := fleet.Do(ctx, purchase(sale, ""))
			return cmp.Or(err, answer.Decode(nil))
		}))
		for _, r := range fleet.Replicas {
			clustertest.Check(t, r.Ready(t.Context()))
		}
	}
	sellOut("never-reached")
	awaitMetrics(t, fleet.Replicas[0].Client, away+" 1")

	clustertest.Check(t, link.Heal())
	for _, r := range fleet.Replicas {
		awaitMetrics(t, r.Client, away+" 0")
	}
	link.BlackHole()
	sellOut("fell-silent")
}

func wantUnavailable(t *testing.T, client *rig.Client, request rig.Request) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 30*time.Second) // half of nginx's patience
	defer cancel()
	answer, err := client.Do(ctx, request)
	if err != nil || answer.Status != http.StatusServiceUnavailable || answer.Header.Get("Retry-After") == "" || answer.Code() == "" {
		t.Fatalf("answer = %s, %v, %v; want a 503 with a code and Retry-After", answer, answer.Header, err)
	}
}

func awaitNotReady(t *testing.T, client *rig.Client) {
	t.Helper()
	await(t, func(ctx context.Context) error {
		if client.Ready(ctx) == nil {
			return errors.New("the replica says that it is ready")
		}
		return nil
	})
}

func TestSIGTERMAnswersTheBuyersWhoWait(t *testing.T) {
	t.Parallel()
	redis := clustertest.Redis(t, cluster.RedisOptions{})
	link := clustertest.Link(t, redis.Addr)
	replica := startReplica(t, seller(t, redis.URLAt(link.Addr), zooKeeperRoot(t)))
	clustertest.Check(t, replica.CreateSale(t.Context(), concert, 1))
	link.BlackHole()
	buyer := background(t, func(ctx context.Context) (rig.Answer, error) { return replica.Do(ctx, purchase(concert, "")) })
	awaitMetrics(t, replica.Client, "ticketd_queue_depth 1")

	replica.Signal(syscall.SIGTERM)
	await(t, func(ctx context.Context) error {
		if _, err := replica.Do(ctx, rig.Request{Method: http.MethodGet, Path: "/healthz"}); err == nil {
			return errors.New("the replica still takes requests")
		}
		return nil
	})
	clustertest.Check(t, link.Heal())

	var order rig.Order
	clustertest.Check(t, buyer().Decode(&order))
	clustertest.Check(t, replica.Wait(t.Context()))
	clustertest.Check(t, replica.Restart(t.Context()))
	wantOrders(t, replica.Client, []rig.Order{order})
}

func TestRedisThatCanLoseOrdersIsRefused(t *testing.T) {
	t.Parallel()
	const accept = "--accept-lost-writes"
	for setting, config := range map[string][]string{
		"appendonly":       {"appendonly no"},
		"appendfsync":      {"appendfsync everysec"},
		"maxmemory-policy": {"maxmemory 100mb", "maxmemory-policy allkeys-lru"},
		"CONFIG":           {`rename-command CONFIG ""`},
	} {
		t.Run(setting, func(t *testing.T) {
			redis := clustertest.Redis(t, cluster.RedisOptions{Config: config, Password: "the-password"})
			flags := []string{"--store", redis.URL(), "--lock", zooKeeperRoot(t)}
			_, err := rig.StartReplica(t.Context(), clustertest.New(t), rig.Ticketd(ticketd(t), flags...))
			if message := fmt.Sprint(err); !strings.Contains(message, setting) || !strings.Contains(message, accept) || strings.Contains(message, redis.Password) {
				t.Fatalf("err = %v; want a refusal that names %s and %s, and hides the password", err, setting, accept)
			}
			replica := startReplica(t, rig.Ticketd(ticketd(t), append(flags, accept)...))
			clustertest.Check(t, replica.CreateSale(t.Context(), concert, 1))
			buyOne(t, replica.Client, concert, "key")
		})
	}
}
