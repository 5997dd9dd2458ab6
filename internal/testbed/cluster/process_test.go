package cluster_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/ticketlock/ticketlock/internal/testbed/cluster"
	"github.com/ticketlock/ticketlock/internal/testbed/cluster/clustertest"
)

func shell(script string) cluster.Command {
	return cluster.Command{Path: "sh", Args: []string{"-c", script}}
}

func TestFrozenProcessAnswersOnlyWhenThawed(t *testing.T) {
	p := clustertest.Start(t, shell("cat"))
	p.Freeze()
	clustertest.Check(t, p.Send("hello"))
	brief, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
	defer cancel()
	if p.AwaitOutput(brief, "hello") == nil {
		t.Fatal("it answered while frozen")
	}
	p.Thaw()
	clustertest.Check(t, p.AwaitOutput(t.Context(), "hello"))
}

func TestFailedStartShowsStatusAndOutput(t *testing.T) {
	command := shell("echo bad config; exit 3")
	command.Ready = func(context.Context) error { return errors.New("not yet") }
	_, err := clustertest.New(t).Start(t.Context(), command)
	if err == nil || !strings.Contains(err.Error(), "exit status 3") || !strings.Contains(err.Error(), "bad config") {
		t.Fatalf("err = %v", err)
	}
}

func TestServersAndFilesGoWithAKilledParent(t *testing.T) {
	const role = "CLUSTER_TEST_PARENT"
	if os.Getenv(role) != "" {
		r := clustertest.Redis(t, cluster.RedisOptions{})
		fmt.Println(r.Addr, r.Dir(), "started")
		time.Sleep(time.Minute)
		return
	}
	clustertest.Find(t, "redis-server", "redis-server")
	self, err := os.Executable()
	clustertest.Check(t, err)
	parent := clustertest.Start(t, cluster.Command{Path: self, Args: []string{"-test.run=^" + t.Name() + "$"}, Env: []string{role + "=1"}})
	clustertest.Check(t, parent.AwaitOutput(t.Context(), "started"))
	words := strings.Fields(parent.Output())
	addr, dir := words[0], words[1]
	clustertest.Check(t, cluster.Listening(addr)(t.Context()))

	parent.Signal(syscall.SIGKILL)
	clustertest.Check(t, cluster.Await(t.Context(), func(ctx context.Context) error {
		if _, err := os.Stat(dir); err == nil || cluster.Listening(addr)(ctx) == nil {
			return errors.New("the server or its directory is still there")
		}
		return nil
	}))
}

func TestClustersNeverShareAPort(t *testing.T) {
	seen := map[string]bool{}
	for range 2 {
		c := clustertest.New(t)
		for range 400 { // enough that chance alone would repeat some
			addr, err := c.Addr()
			clustertest.Check(t, err)
			if seen[addr] {
				t.Fatalf("%s was given twice", addr)
			}
			seen[addr] = true
		}
	}
}
