package main

import (
	"encoding/json"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/ticketlock/ticketlock/internal/testbed/cluster/clustertest"
)

const curatorHolder = `
import org.apache.curator.framework.*;
import org.apache.curator.framework.recipes.locks.*;
import org.apache.curator.retry.RetryForever;

public class Holder {
	public static void main(String[] args) throws Exception {
		CuratorFramework client = CuratorFrameworkFactory.newClient(args[0], new RetryForever(100));
		client.start();
		(args[2].equals("write") ? new InterProcessReadWriteLock(client, args[1]).writeLock() : new InterProcessMutex(client, args[1])).acquire();
		System.out.println("holding");
		Thread.sleep(Long.MAX_VALUE);
	}
}`

// startCurator returns when Curator holds "job" with its mutex or its write lock.
func (s scene) startCurator(recipe string) {
	s.Helper()
	server := clustertest.SharedZooKeeper(s.T)
	path := strings.TrimPrefix(s.url, server.URL()) + "/job"
	curator := clustertest.Start(s.T, clustertest.Java(s.T, "Holder", curatorHolder).Command(server.Addr(), path, recipe))
	clustertest.Check(s, curator.AwaitOutput(s.Context(), "holding"))
}

func TestCuratorsHolderIsShownAndBrokenOnlyByForce(t *testing.T) {
	t.Parallel()
	s := newScene(t, newRoot(t))
	s.startCurator("mutex")
	waiter := s.start("true")
	s.claims(2)

	shown, err := s.command("ticketlock", "show", "job", "--json").Output()
	clustertest.Check(t, err)
	var q queue
	clustertest.Check(t, json.Unmarshal(shown, &q))
	if len(q.Holders) != 1 || !q.Holders[0].Foreign || len(q.Waiters) != 1 || q.Waiters[0].PID != waiter.cmd.Process.Pid {
		t.Fatalf("want Curator holding and our process waiting, got %s", shown)
	}

	token := strconv.FormatInt(q.Holders[0].Token, 10)
	refusal, err := s.command("ticketlock", "break", "job", "--token", token).CombinedOutput()
	if statusOf(err) != exitFailure || !strings.Contains(string(refusal), "--force") {
		t.Fatalf("break without --force: %v: %s", err, refusal)
	}
	clustertest.Check(t, s.command("ticketlock", "break", "job", "--token", token, "--force").Run())
	waiter.exits(0)
}

func TestUnlikeCuratorRecipeIsRefusedAndShown(t *testing.T) {
	t.Parallel()
	s := newScene(t, newRoot(t))
	s.startCurator("write")
	refused := s.start("touch ran", "-x")
	refused.exits(exitUsage)
	if said := s.read(refused.log); !strings.Contains(said, "InterProcessReadWriteLock") || !strings.Contains(said, "--write") {
		t.Errorf("run -x names neither their recipe nor our flag: %s", said)
	}
	s.start("touch ran", "-n", "--write").exits(exitFailure)
	shown, err := s.command("ticketlock", "show", "job").Output()
	if err != nil || !regexp.MustCompile(`\nholding +write .*InterProcessReadWriteLock.*\n$`).Match(shown) {
		t.Errorf("show: %v: %s", err, shown)
	}
}

// Curator's write lock does not see a mutex, so it holds at once.
func TestUnlikeCuratorRecipeEndsOurCommand(t *testing.T) {
	t.Parallel()
	s := newScene(t, newRoot(t))
	ours := s.start("echo $$ >pid; exec sleep 600", "-x")
	s.pid("pid")
	s.startCurator("write")
	ours.exits(exitLost)
	s.await(ours.log, "InterProcessReadWriteLock")
}
