package main

import (
	"os"
	"os/signal"
	"strings"
	"syscall"
	"testing"

	"github.com/ticketlock/ticketlock/internal/testbed/cluster"
	"github.com/ticketlock/ticketlock/internal/testbed/cluster/clustertest"
)

// stubborn survives TERM, as do its child in the same group, its child in
// another group, and an orphan in another session. Each notes its process id.
const stubborn = `
trap '' TERM
sleep 300 & echo $! >>pids
timeout 300 sh -c 'trap "" TERM; echo $$ >>pids; exec sleep 300' &
(setsid sleep 300 & echo $! >>pids)
echo $$ >>pids
trap 'echo TERM >signals' TERM
until test $(wc -l <pids) = 4; do sleep 0.05; done
echo ready >ready
while :; do wait; done`

// alone fails if a process of stubborn still exists.
const alone = `for pid in $(cat pids); do if test -e /proc/$pid; then cat /proc/$pid/stat; exit 1; fi; done`

// shortLease leaves half a second between KILL and a successor, even on a busy machine.
const shortLease = "--ttl=6s"

// forEachBackend gives a test the URL of a fresh backend, and the address in it.
func forEachBackend(t *testing.T, test func(t *testing.T, url, addr string)) {
	t.Run("zookeeper", func(t *testing.T) {
		t.Parallel()
		test(t, newRoot(t), clustertest.SharedZooKeeper(t).Addr())
	})
	t.Run("redis", func(t *testing.T) {
		t.Parallel()
		server := clustertest.Redis(t, cluster.RedisOptions{})
		test(t, server.URL(), server.Addr)
	})
	t.Run("postgres", func(t *testing.T) {
		t.Parallel()
		server := clustertest.SharedPostgres(t)
		test(t, clustertest.Database(t, server), server.Addr)
	})
}

// behindLink returns a link to a scene's backend, and the flag that uses it.
func (s scene) behindLink(addr string) (*cluster.Link, string) {
	link := clustertest.Link(s, addr)
	return link, "--backend=" + strings.Replace(s.url, addr, link.Addr, 1)
}

func TestCutOffCommandIsGoneBeforeItsSuccessorStarts(t *testing.T) {
	t.Parallel()
	forEachBackend(t, func(t *testing.T, url, addr string) {
		s := newScene(t, url)
		link, viaLink := s.behindLink(addr)
		holder := s.start(stubborn, shortLease, viaLink)
		s.await("ready", "ready")
		successor := s.start(alone)
		s.claims(2)
		link.BlackHole()
		successor.exits(0)
		holder.exits(exitLost)
		s.await("signals", "TERM")
		s.await(holder.log, "lock was lost")
	})
}

func TestCommandDoesNotOutliveAFailedWrapper(t *testing.T) {
	t.Parallel()
	for _, fault := range []syscall.Signal{syscall.SIGKILL, syscall.SIGSTOP} {
		t.Run(fault.String(), func(t *testing.T) {
			t.Parallel()
			s := newScene(t, newRoot(t))
			holder := s.start(stubborn, shortLease)
			s.await("ready", "ready")
			clustertest.Check(t, syscall.Kill(-holder.cmd.Process.Pid, fault))
			s.start(alone).exits(0)
			s.await("signals", "TERM")
			if fault == syscall.SIGSTOP {
				holder.signal(syscall.SIGCONT)
				holder.exits(exitLost)
			}
		})
	}
}

func TestCommandOutlastsItsLeaseWhileThatIsRenewed(t *testing.T) {
	t.Parallel()
	newScene(t, newRoot(t)).start("sleep 6.5", shortLease).exits(0)
}

func TestCommandDoesNotOutliveItsKeeper(t *testing.T) {
	t.Parallel()
	s := newScene(t, newRoot(t))
	holder := s.start(`timeout 300 sh -c 'echo $$ >grandchild; exec sleep 300' & echo $PPID >keeper; wait`)
	grandchild := s.pid("grandchild") // in a process group that timeout(1) made
	clustertest.Check(t, syscall.Kill(s.pid("keeper"), syscall.SIGKILL))
	holder.exits(exitSystem)
	s.awaitState(grandchild, "Z")
}

func TestStragglersEndBeforeTheLockIsFreedButDaemonsLive(t *testing.T) {
	t.Parallel()
	s := newScene(t, newRoot(t))
	holder := s.start(`
		trap '' TERM
		sleep 300 & echo $! >pids
		setsid sh -c 'echo $$ >daemon; exec sleep 60' &
		until test -s daemon -a -s go; do sleep 0.05; done
		echo flushed >output &
		exit 7`, "--kill-after=0.2")
	daemon := s.pid("daemon")
	successor := s.start(alone)
	s.claims(2)
	s.write("go", "go")
	successor.exits(0)
	holder.exits(7)
	s.await("output", "flushed")
	s.await(holder.log, "left behind")
	if state(daemon) == "Z" {
		t.Fatal("the daemon was ended")
	}
	clustertest.Check(t, syscall.Kill(daemon, syscall.SIGKILL))
}

func TestSignalsReachTheCommand(t *testing.T) {
	t.Parallel()
	// Under nohup our children would inherit an ignored HUP. One that we catch is theirs to handle.
	hangups := make(chan os.Signal, 1)
	signal.Notify(hangups, syscall.SIGHUP)
	defer signal.Stop(hangups)
	s := newScene(t, newRoot(t))
	holder := s.start(`for s in HUP INT QUIT USR1 USR2 TERM; do trap "echo $s >>got" $s; done
		echo $$ >pid; until test -s go; do sleep 0.05 & wait; done; exit 5`)
	s.pid("pid")
	for name, number := range map[string]syscall.Signal{
		"HUP": syscall.SIGHUP, "INT": syscall.SIGINT, "QUIT": syscall.SIGQUIT,
		"USR1": syscall.SIGUSR1, "USR2": syscall.SIGUSR2, "TERM": syscall.SIGTERM,
	} {
		holder.signal(number)
		s.await("got", name)
	}
	s.start("true", "-n").exits(1)
	s.write("go", "go")
	holder.exits(5)
}

func TestSignalledWaiterLeavesTheQueue(t *testing.T) {
	t.Parallel()
	s := newScene(t, newRoot(t))
	holder := s.start("echo $$ >pid; sleep 300", "-s", "--at-least=1h")
	s.pid("pid")
	waiter := s.start("true", "--ttl=1m")
	s.claims(2)
	waiter.signal(syscall.SIGINT)
	waiter.exits(130)
	s.start("true", "-s", "-n").exits(0) // a reader would have to wait behind it
	holder.signal(syscall.SIGTERM)
	holder.exits(143)
}

func TestWaiterReportsABackendThatWentAway(t *testing.T) {
	t.Parallel()
	s := newScene(t, newRoot(t))
	s.start("echo $$ >pid; sleep 300")
	s.pid("pid")
	link, viaLink := s.behindLink(clustertest.SharedZooKeeper(t).Addr())
	patient := s.start("true", viaLink, "--ttl=2s")
	s.claims(2)
	hasty := s.start("true", viaLink, "-w", "6", "--ttl=1m")
	s.claims(3)
	link.BlackHole()
	patient.exits(exitUnavailable)
	hasty.exits(exitUnavailable)
}

// It is not parallel, since its fifty processes would starve the tests with short leases.
func TestFiftyProcessesLoseNoUpdate(t *testing.T) {
	s := newScene(t, newRoot(t))
	s.write("counter", "0\n")
	var all []wrapper
	for range 50 {
		all = append(all, s.start(`n=$(cat counter); sleep 0.01; echo $((n+1)) >counter`, "--ttl=1m"))
	}
	for _, w := range all {
		w.exits(0)
	}
	if got := s.read("counter"); got != "50\n" {
		t.Fatalf("counter = %q, want 50", got)
	}
}
