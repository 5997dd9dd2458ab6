package main

import (
	"errors"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/ticketlock/ticketlock/internal/testbed/cluster"
	"github.com/ticketlock/ticketlock/internal/testbed/cluster/clustertest"
)

func TestCronLineRunsOnceDuringThePauseAfterARedisStart(t *testing.T) {
	t.Parallel()
	server := clustertest.Redis(t, cluster.RedisOptions{Config: []string{"appendonly no"}})
	s := newScene(t, server.URL())
	const job = "echo ran >>runs; until test -s go; do sleep 0.05; done"
	hosts := []wrapper{s.start(job, "-n", "-E", "0"), s.start(job, "-n", "-E", "0")}
	s.await("runs", "ran")
	eventually(t, func() error { // until the other host has found the lock busy
		if state(hosts[0].cmd.Process.Pid) != "Z" && state(hosts[1].cmd.Process.Pid) != "Z" {
			return errors.New("both hosts are still running")
		}
		return nil
	})
	s.write("go", "go")
	for _, host := range hosts {
		host.exits(0)
	}
	if got := s.read("runs"); got != "ran\n" {
		t.Fatalf("runs = %q, want one", got)
	}
}

func TestWaitSitsOutAFullServerFromTheFirstAttempt(t *testing.T) {
	t.Parallel()
	server := clustertest.Postgres(t, cluster.PostgresOptions{Settings: []string{"max_connections=5", "superuser_reserved_connections=0"}})
	s := newScene(t, server.URL())
	var others []*pgx.Conn
	eventually(t, func() error {
		for len(others) < 5 {
			conn, err := pgx.Connect(t.Context(), s.url)
			if err != nil {
				return err
			}
			others = append(others, conn)
		}
		return nil
	})
	s.start("true", "-n", "-E", "0").exits(exitUnavailable)
	waiter := s.start("true", "-w", "60", "--verbose")
	s.await(waiter.log, "too many clients")
	for _, conn := range others {
		clustertest.Check(t, conn.Close(t.Context()))
	}
	waiter.exits(0)
}

func TestListingNeedsOnlySelect(t *testing.T) {
	t.Parallel()
	server := clustertest.Postgres(t, cluster.PostgresOptions{})
	s := newScene(t, server.URL())
	s.start("echo $$ >pid; sleep 300")
	s.pid("pid")
	clustertest.Check(t, server.Exec(t.Context(), "CREATE ROLE viewer LOGIN; GRANT SELECT ON ALL TABLES IN SCHEMA public TO viewer"))
	for _, args := range [][]string{{"ls"}, {"show", "job"}} {
		out, err := s.command("ticketlock", append(args, "--backend=postgres://viewer@"+server.Addr+"/postgres?sslmode=disable")...).CombinedOutput()
		if err != nil || !strings.Contains(string(out), "mutex") {
			t.Errorf("%s: %v: %s", args[0], err, out)
		}
	}
}

// There /proc still shows the outer namespace, and our process group reads as 0.
func TestRunInAPIDNamespace(t *testing.T) {
	t.Parallel()
	s := newScene(t, newRoot(t))
	if out, err := s.command("unshare", "-Urpf", "true").CombinedOutput(); err != nil {
		t.Skipf("this machine allows no user namespaces: %v: %s", err, out)
	}
	run := func(script string, want int) {
		t.Helper()
		out, err := s.command("unshare", "-Urpf", "ticketlock", "run", "job", "-c", script).CombinedOutput()
		if statusOf(err) != want {
			t.Fatalf("exit status %d, want %d: %s", statusOf(err), want, out)
		}
	}
	run("exit 5", 5)
	// timeout(1) makes a process group of its own, which only /proc can find.
	run(`timeout 300 sh -c 'trap "echo TERM >got; exit" TERM; echo >ready; sleep 300 & wait' & until test -s ready; do sleep 0.05; done`, 0)
	s.await("got", "TERM")
}

func TestDaemonOutlastsOutagesFromTheStart(t *testing.T) {
	t.Parallel()
	server := clustertest.Redis(t, cluster.RedisOptions{})
	s := newScene(t, server.URL())
	server.Kill()
	daemon := s.start(`trap 'echo stopped >>log; exit' TERM; echo started >>log; sleep 600 & wait`, "--stay", "--ttl", "3", "--verbose")
	s.await(daemon.log, "unavailable")
	clustertest.Check(t, server.Restart(t.Context()))
	s.await("log", "started\n")
	server.Kill()
	s.await(daemon.log, "waiting for it again")
	clustertest.Check(t, server.Restart(t.Context()))
	s.await("log", "stopped\nstarted\n")
}
