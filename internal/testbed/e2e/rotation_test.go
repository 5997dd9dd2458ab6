package e2e

import (
	"context"
	"crypto/rand"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/ticketlock/ticketlock/internal/lab/rig"
	"github.com/ticketlock/ticketlock/internal/testbed/cluster"
	"github.com/ticketlock/ticketlock/internal/testbed/cluster/clustertest"
)

// A shop buys one ticket after another. It repeats a request as docs/api.md
// says, and fails the test on any refusal.
type shop struct {
	t        *testing.T
	url, key string
	bought   atomic.Int64
	stop     func() // lets the purchases in progress finish
}

func openShop(t *testing.T, url, key string) *shop {
	var buyers sync.WaitGroup
	var closing atomic.Bool
	s := &shop{t: t, url: url, key: key, stop: func() { closing.Store(true); buyers.Wait() }}
	t.Cleanup(s.stop)
	for range 2 {
		buyers.Go(func() {
			for !closing.Load() && !t.Failed() {
				s.buy()
			}
		})
	}
	return s
}

func (s *shop) buy() {
	attempt := rand.Text()
	var status, tries int
	err := cluster.Await(s.t.Context(), func(ctx context.Context) (err error) {
		tries++
		if status, err = sendWith(ctx, s.key, http.MethodPost, s.url, attempt); status > http.StatusInternalServerError {
			err = fmt.Errorf("status %d", status)
		}
		return err
	})
	const mostTries = 4 // a stopping replica may drop a request, but the others go on
	if err != nil || status != http.StatusCreated || tries > mostTries {
		s.t.Errorf("a purchase with %s got %d, %v, at try %d", s.key, status, err, tries)
		return
	}
	s.bought.Add(1)
}

// awaitPurchases waits until the shop has bought enough for every replica that runs to have had a turn.
func (s *shop) awaitPurchases() {
	s.t.Helper()
	goal := s.bought.Load() + 20
	await(s.t, func(context.Context) error {
		if s.t.Failed() {
			s.t.FailNow()
		}
		if bought := s.bought.Load(); bought < goal {
			return fmt.Errorf("%d tickets are bought with %s, want %d", bought, s.key, goal)
		}
		return nil
	})
}

// A keyedFleet is three replicas behind nginx. At each start they read their
// keys from a file, as they do under deploy/ticketd.service.
type keyedFleet struct {
	t                    *testing.T
	url, store, settings string
	replicas             []*rig.Replica
}

func startKeyedFleet(t *testing.T, admin, shop string) *keyedFleet {
	f := &keyedFleet{t: t, store: clustertest.Redis(t, cluster.RedisOptions{}).URL(), settings: filepath.Join(t.TempDir(), "ticketd.env")}
	f.setKeys(admin, shop)
	var proxy cluster.NginxOptions
	program := ticketd(t)
	for range 3 {
		r := startReplica(t, func(addr string) cluster.Command {
			return cluster.Command{Path: "/bin/sh", Args: []string{"-ac", `. "$0" && exec "$@"`, f.settings, program, "serve", "--listen", addr, "--store", f.store}}
		})
		f.replicas, proxy.Upstreams = append(f.replicas, r), append(proxy.Upstreams, r.Addr)
	}
	nginx, err := clustertest.New(t).Nginx(t.Context(), proxy)
	clustertest.Check(t, err)
	f.url = nginx.URL()
	return f
}

func (f *keyedFleet) setKeys(admin, shop string) {
	clustertest.Check(f.t, os.WriteFile(f.settings, fmt.Appendf(nil, "TICKETD_ADMIN_KEY=%s\nTICKETD_SHOP_KEY=%s\n", admin, shop), 0o600))
}

// restart takes the replicas one at a time, and sees that s buys during and after each absence.
func (f *keyedFleet) restart(s *shop) {
	for _, r := range f.replicas {
		clustertest.Check(f.t, r.Stop(f.t.Context()))
		s.awaitPurchases()
		clustertest.Check(f.t, r.Restart(f.t.Context()))
		s.awaitPurchases()
	}
}

// wantStatuses checks what every replica says to each key.
func (f *keyedFleet) wantStatuses(statuses map[string]int) {
	f.t.Helper()
	for _, r := range f.replicas {
		for key, want := range statuses {
			if got := statusWith(f.t, key, r.URL+"/openapi.json"); got != want {
				f.t.Errorf("replica %s answers %s with %d, want %d", r.Addr, key, got, want)
			}
		}
	}
}

func TestKeysRotateAcrossReplicasWhileTheySell(t *testing.T) {
	t.Parallel()
	const oldAdmin, newAdmin, oldShop, newShop = rig.AdminKey, "new-admin", "old-shop", "new-shop"
	fleet := startKeyedFleet(t, oldAdmin, oldShop)
	await(t, func(ctx context.Context) error { return fleet.replicas[0].CreateSale(ctx, "gig", 1e9) })
	before := openShop(t, fleet.url+rig.OrdersPath("gig"), oldShop)
	fleet.wantStatuses(map[string]int{oldAdmin: 200, oldShop: 200, newAdmin: 401, newShop: 401})

	fleet.setKeys(oldAdmin+","+newAdmin, oldShop+","+newShop)
	fleet.restart(before)
	fleet.wantStatuses(map[string]int{oldAdmin: 200, oldShop: 200, newAdmin: 200, newShop: 200})

	after := openShop(t, before.url, newShop)
	before.stop()

	fleet.setKeys(newAdmin, newShop)
	fleet.restart(after)
	fleet.wantStatuses(map[string]int{oldAdmin: 401, oldShop: 401, newAdmin: 200, newShop: 200})

	after.stop()
	orders := fmt.Sprintf(" orders %d,", before.bought.Load()+after.bought.Load())
	report, err := exec.CommandContext(t.Context(), ticketd(t), "audit", "--store", fleet.store).CombinedOutput()
	if err != nil || !strings.Contains(string(report), orders) {
		t.Errorf("the shops were told of%s but the audit says %s, %v", orders, report, err)
	}
}
