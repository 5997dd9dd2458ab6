package etcd

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/ticketlock/ticketlock/internal/testbed/cluster"
	"github.com/ticketlock/ticketlock/internal/testbed/cluster/clustertest"
	"github.com/ticketlock/ticketlock/lock"
	"github.com/ticketlock/ticketlock/lock/driver"
)

func isRefused(t *testing.T, url, want string) {
	t.Helper()
	_, err := lock.New(soon(t), backend(t, url))
	if !errors.Is(err, lock.ErrRefused) || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "s3cret") {
		t.Errorf("%s: error = %v, want ErrRefused and %q", url, err, want)
	}
}

func TestTLS(t *testing.T) {
	t.Parallel()
	server := clustertest.Etcd(t, cluster.EtcdOptions{TLS: true})
	cert := server.Certificate
	url := "etcds://" + server.Addr() + "?tls_cert=" + cert.CertFile + "&tls_key=" + cert.KeyFile
	isRefused(t, url, "unknown authority")
	url += "&tls_ca=" + cert.CertFile
	isRefused(t, url+"&tls_server_name=other.example", "other.example")
	must(client(t, url).Mutex("a").TryLock(soon(t)))(t)
	must(client(t, url+"&tls_server_name=localhost").Mutex("b").TryLock(soon(t)))(t)
}

func TestPasswords(t *testing.T) {
	t.Parallel()
	server := clustertest.Etcd(t, cluster.EtcdOptions{Flags: []string{"--bcrypt-cost", "4"}})
	admin, ctx := plainClient(t, server.Addr()), soon(t)
	for user, right := range map[string]clientv3.PermissionType{"root": 0, "app": clientv3.PermissionType(clientv3.PermReadWrite), "reader": clientv3.PermissionType(clientv3.PermRead)} {
		must(admin.UserAdd(ctx, user, "s3cret"))(t)
		must(admin.RoleAdd(ctx, user))(t)
		must(admin.RoleGrantPermission(ctx, user, "/app/", clientv3.GetPrefixRangeEnd("/app/"), right))(t)
		must(admin.UserGrantRole(ctx, user, user))(t)
	}
	url := "etcd://app:s3cret@" + server.Addr() + "/app"
	early := client(t, url)
	must(admin.AuthEnable(ctx))(t)

	isRefused(t, server.URL(), "needs a user and a password")
	isRefused(t, "etcd://app:wrong-s3cret@"+server.Addr()+"/app", "invalid user ID or password")
	isRefused(t, url+"-of-another", "permission denied")
	h := must(early.Mutex("m").Lock(ctx))(t) // it logs in once that is asked of it
	successor, _ := inBackground(t, client(t, url).Mutex("m").Lock)
	awaitClaims(t, client(t, strings.Replace(url, "app:", "reader:", 1), lock.WithListOnly()), "m", 2)
	check(t, h.Unlock())
	successor()

	const logins = `grpc_server_started_total{grpc_method="Authenticate",grpc_service="etcdserverpb.Auth",grpc_type="unary"}`
	l := bareLease(t, url)
	before := must(server.Members[0].Metric(ctx, logins))(t)
	must(l.Renew(ctx))(t)
	check(t, l.AwaitValue(ctx, "v", 1))
	if after := must(server.Members[0].Metric(ctx, logins))(t); after != before {
		t.Errorf("a renewal and a watch cost %v logins", after-before)
	}
}

func TestFullServerRefusesClaimsButFreesThem(t *testing.T) {
	t.Parallel()
	server := clustertest.Etcd(t, cluster.EtcdOptions{Flags: []string{"--quota-backend-bytes", "200000"}})
	c, raw := client(t, server.URL()), plainClient(t, server.Addr())
	h := must(c.Mutex("m").Lock(soon(t)))(t)
	eventually(t, "the server to be full", func() bool {
		_, err := raw.Put(soon(t), "filler", strings.Repeat("x", 100_000))
		return err != nil
	})
	if _, err := c.Mutex("other").Lock(soon(t)); !errors.Is(err, lock.ErrRefused) || !strings.Contains(err.Error(), "space exceeded") {
		t.Errorf("Lock: %v, want ErrRefused with its cause", err)
	}
	check(t, h.Unlock())
	if findings := must(c.Diagnose(soon(t)))(t).Findings; len(findings) != 2 || !strings.Contains(findings[0].Problem, "NOSPACE") {
		t.Errorf("findings = %v", findings)
	}
}

func TestDiagnoseWarnsOfALoneMember(t *testing.T) {
	t.Parallel()
	for members, want := range map[int]int{1: 1, 3: 0} {
		c := client(t, clustertest.Etcd(t, cluster.EtcdOptions{Members: members}).URL())
		if findings := must(c.Diagnose(soon(t)))(t).Findings; len(findings) != want {
			t.Errorf("with %d members, findings = %v", members, findings)
		}
	}
}

func TestManyIdleHoldsCostNoWrites(t *testing.T) {
	t.Parallel()
	const holds = 30 * driver.MaxGroup
	server := clustertest.Etcd(t, cluster.EtcdOptions{})
	l := bareLease(t, server.URL())
	var joins []driver.Change
	for i := range holds {
		if joins = append(joins, change(driver.Join, fmt.Sprintf("orders/%06d", i), fmt.Sprint(i))...); len(joins) == driver.MaxGroup {
			check(t, l.Commit(soon(t), joins)[0].Err)
			joins = nil
		}
	}
	writes := func() float64 {
		return must(server.Members[0].Metric(soon(t), "etcd_server_proposals_committed_total"))(t)
	}
	before := writes()
	must(l.Renew(soon(t)))(t)
	stakes, names := must(l.Claims(soon(t)))(t), must(l.Names(soon(t), ""))(t)
	if after := writes(); after != before || len(stakes) != holds || len(names) != holds {
		t.Errorf("%v writes, %d claims and %d names, want none and %d", after-before, len(stakes), len(names), holds)
	}
	check(t, l.Close(soon(t)))
	if names := must(l.Names(soon(t), ""))(t); len(names) != 0 {
		t.Errorf("%d names are held after Close", len(names))
	}
}

func TestOpenPassesOverSilentAndAbsentMembers(t *testing.T) {
	t.Parallel()
	addr := clustertest.SharedEtcd(t).Addr()
	silent, absent := clustertest.Link(t, addr), clustertest.Link(t, addr)
	silent.BlackHole()
	absent.Refuse()
	c := client(t, "etcd://"+silent.Addr+","+absent.Addr+","+addr, lock.WithTTL(20500*time.Millisecond))
	if c.TTL() != 21*time.Second {
		t.Errorf("TTL = %v, want it rounded up to 21s", c.TTL())
	}
}
