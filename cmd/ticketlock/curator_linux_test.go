package main

import (
	"encoding/json"
	"strconv"
	"strings"
	"testing"

	"github.com/ticketlock/ticketlock/internal/testbed/cluster/clustertest"
)

const curatorHolder = `
import org.apache.curator.framework.*;
import org.apache.curator.framework.recipes.locks.InterProcessMutex;
import org.apache.curator.retry.RetryForever;

public class Holder {
	public static void main(String[] args) throws Exception {
		CuratorFramework client = CuratorFrameworkFactory.newClient(args[0], new RetryForever(100));
		client.start();
		new InterProcessMutex(client, args[1]).acquire();
		System.out.println("holding");
		Thread.sleep(Long.MAX_VALUE);
	}
}`

func TestCuratorsHolderIsShownAndBrokenOnlyByForce(t *testing.T) {
	t.Parallel()
	s, server := newScene(t, newRoot(t)), clustertest.SharedZooKeeper(t)
	path := strings.TrimPrefix(s.url, server.URL()) + "/job"
	curator := clustertest.Start(t, clustertest.Java(t, "Holder", curatorHolder).Command(server.Addr(), path))
	clustertest.Check(t, curator.AwaitOutput(t.Context(), "holding"))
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
