package main

import (
	"bufio"
	"encoding/json"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/ticketlock/ticketlock/internal/testbed/cluster"
	"github.com/ticketlock/ticketlock/internal/testbed/cluster/clustertest"
)

// piped is a running program whose input and output are the test's.
type piped struct {
	scene
	cmd    *exec.Cmd
	input  io.Closer
	output *bufio.Scanner
}

func (s scene) pipe(program string, args ...string) piped {
	s.Helper()
	cmd := s.command(program, args...)
	cmd.Stderr = os.Stderr
	input, err := cmd.StdinPipe()
	clustertest.Check(s, err)
	output, err := cmd.StdoutPipe()
	clustertest.Check(s, err)
	clustertest.Check(s, cmd.Start())
	s.Cleanup(func() { _, _ = cmd.Process.Kill(), cmd.Wait() }) // both fail if it has been waited for
	return piped{s, cmd, input, bufio.NewScanner(output)}
}

// prints returns the next line that contains the text.
func (p piped) prints(text string) string {
	p.Helper()
	for p.output.Scan() {
		if strings.Contains(p.output.Text(), text) {
			return p.output.Text()
		}
	}
	p.Fatalf("the output ended without %q", text)
	return ""
}

func (p piped) exits(want int) {
	p.Helper()
	if got := statusOf(p.cmd.Wait()); got != want {
		p.Fatalf("exit status %d, want %d", got, want)
	}
}

func (s scene) breakHolder(token string) {
	s.Helper()
	clustertest.Check(s, s.command("ticketlock", "break", "job", "--token", token).Run())
}

func TestHoldLastsUntilItsInputClosesOrItIsLost(t *testing.T) {
	t.Parallel()
	s := newScene(t, newRoot(t))
	follower := s.pipe("ticketlock", "show", "job", "--follow")
	follower.prints("is free")
	first := s.pipe("ticketlock", "hold", "job", "--label", "first")
	first.prints(`{"name":"job","token":"`)
	follower.prints("(first)")
	s.start("true", "-n").exits(exitFailure)

	second := s.pipe("ticketlock", "hold", "job")
	follower.prints("waiting")
	clustertest.Check(t, first.input.Close())
	first.exits(0)
	var grant struct{ Token string }
	clustertest.Check(t, json.Unmarshal([]byte(second.prints("token")), &grant))
	s.breakHolder(grant.Token)
	second.prints(`"lost":true`)
	second.exits(exitLost)
}

func TestHoldStopsWaitingWhenItsInputCloses(t *testing.T) {
	t.Parallel()
	s := newScene(t, newRoot(t))
	s.pipe("ticketlock", "hold", "job").prints("token")
	for _, flag := range []string{"--stay", "--once=key"} {
		orphan := s.pipe("ticketlock", "hold", "job", flag)
		s.claims(2)
		clustertest.Check(t, orphan.input.Close())
		s.claims(1)
		orphan.exits(exitFailure)
	}
}

func TestHoldRecordsNoSuccessThatItCannotSee(t *testing.T) {
	t.Parallel()
	s := newScene(t, newRoot(t))
	holder := s.pipe("ticketlock", "hold", "job", "--once=key")
	holder.prints("token")
	clustertest.Check(t, holder.input.Close())
	holder.exits(0)
	s.pipe("ticketlock", "show", "job", "--json").prints(`"outcome": "ended"`)
}

func TestHoldExamplesStopAtALoss(t *testing.T) {
	t.Parallel()
	for program, file := range map[string]string{"python3": "hold.py", "java": "Hold.java"} {
		t.Run(program, func(t *testing.T) {
			t.Parallel()
			path, err := filepath.Abs("../../examples/hold/" + file)
			clustertest.Check(t, err)
			s := newScene(t, newRoot(t))
			p := s.pipe(program, path, "job", "1000000")
			token := strings.TrimPrefix(p.prints("token"), "step 0 with token ")
			s.start("true", "-n").exits(exitFailure)
			next := s.pipe(program, path, "job", "2")
			s.breakHolder(token)
			p.prints("lost the lock")
			p.exits(1)
			next.prints("done")
			next.exits(0)
		})
	}
}

// The margin of this lease allows half a second, and the daemon needs one.
func TestDaemonGetsItsKillAfterAndStartsAgain(t *testing.T) {
	t.Parallel()
	s := newScene(t, newRoot(t))
	daemon := s.start(`trap 'sleep 1; echo drained >>log; exit' TERM; echo $TICKETLOCK_TOKEN >token; echo started >>log; sleep 600 & wait`,
		"--stay", "--ttl", "6", "--kill-after", "30")
	s.await("log", "started\n")
	s.breakHolder(strings.TrimSpace(s.read("token")))
	s.await("log", "started\ndrained\nstarted\n")
	daemon.signal(syscall.SIGTERM)
	s.await("log", "started\ndrained\nstarted\ndrained\n")
	s.claims(0)
}

func TestLongKillAfterEndsWithTheLease(t *testing.T) {
	t.Parallel()
	for _, fault := range []string{"break", "kill"} {
		t.Run(fault, func(t *testing.T) {
			t.Parallel()
			s := newScene(t, clustertest.Redis(t, cluster.RedisOptions{}).URL())
			stubborn := s.start(`trap '' TERM; echo $TICKETLOCK_TOKEN >token; echo $$ >pid; exec sleep 600`, "--ttl", "6", "--kill-after", "600")
			s.pid("pid")
			successor := s.start(`! grep -s '^State:.[^Z]' /proc/$(cat pid)/status`)
			if s.claims(2); fault == "kill" {
				stubborn.signal(syscall.SIGKILL)
			} else {
				s.breakHolder(strings.TrimSpace(s.read("token")))
			}
			successor.exits(0)
		})
	}
}
