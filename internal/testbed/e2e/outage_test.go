package e2e

import (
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
	for _, test := range []struct {
		name      string
		zooKeeper bool
		strike    func(*cluster.Process) (heal func(context.Context) error)
	}{
		{"Redis killed", false, kill},
		{"Redis frozen", false, freeze},
		{"ZooKeeper killed", true, kill},
		{"ZooKeeper frozen", true, freeze},
	} {
		t.Run(test.name, func(t *testing.T) {
			t.Parallel()
			redis := clustertest.Redis(t, cluster.RedisOptions{})
			victim, locks := redis.Process, zooKeeperRoot(t)
			if test.zooKeeper {
				own := clustertest.ZooKeeper(t, cluster.ZooKeeperOptions{Tick: 200 * time.Millisecond})
				victim, locks = own.Servers[0].Process, own.URL()
			}
			replica := startReplica(t, seller(t, redis.URL(), locks+"?"+shortLease))
			clustertest.Check(t, replica.CreateSale(t.Context(), concert, 2))
			var told rig.Tally
			clustertest.Check(t, told.Add(buyOne(t, replica.Client, concert, "before")))

			heal := test.strike(victim)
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
	locks := zooKeeperRoot(t)
	replica := startReplica(t, seller(t, clustertest.Redis(t, cluster.RedisOptions{}).URL(), locks))
	clustertest.Check(t, replica.CreateSale(t.Context(), concert, 1))
	gate := shutGate(t, locks, concert)
	buyer := background(t, func(ctx context.Context) (rig.Answer, error) { return replica.Do(ctx, purchase(concert, "")) })
	gate.awaitQueued(replica)

	replica.Signal(syscall.SIGTERM)
	awaitNotReady(t, replica.Client)
	gate.open()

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
