package main

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/ticketlock/ticketlock/internal/sleep"
	"github.com/ticketlock/ticketlock/internal/testbed/cluster"
	"github.com/ticketlock/ticketlock/internal/testbed/cluster/clustertest"
	"github.com/ticketlock/ticketlock/internal/ticketlock/child"
)

// TestMain puts this binary on the PATH as ticketlock, so the race detector sees the command too.
func TestMain(m *testing.M) {
	child.ServeIfKeeper()
	if err := os.Setenv("GORACE", "atexit_sleep_ms=0 halt_on_error=1"); err != nil {
		panic(err)
	}
	testscript.Main(m, map[string]func(){"ticketlock": main})
}

// newRoot returns the URL of a part of ZooKeeper that no other test uses.
func newRoot(t *testing.T) string {
	t.Helper()
	return clustertest.SharedZooKeeper(t).URL() + "/" + rand.Text()
}

func TestScripts(t *testing.T) {
	t.Parallel()
	zooKeeper := clustertest.SharedZooKeeper(t)
	nobody, err := clustertest.New(t).Addr()
	clustertest.Check(t, err)
	evicting := clustertest.Redis(t, cluster.RedisOptions{Password: "hunter2", Config: []string{"maxmemory 64mb", "maxmemory-policy allkeys-lru"}})
	testscript.Run(t, testscript.Params{
		Dir:                 "testdata",
		RequireExplicitExec: true,
		Setup: func(env *testscript.Env) error {
			env.Setenv(backendVariable, zooKeeper.URL()+"/"+rand.Text())
			env.Setenv("NOBODY", nobody)
			env.Setenv("EVICTING", evicting.Addr)
			// A command that holds its lock from making the file $0.in until there is a file $0.out, or the test is over.
			env.Setenv("HOLD", `echo $TICKETLOCK_TOKEN >$0.tmp; mv $0.tmp $0.in; while test -e $0.in -a ! -e $0.out; do sleep 0.05; done`)
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){"exits": exits, "await": await, "queued": queued, "load": load},
	})
}

// exits STATUS COMMAND... runs a command, and checks its exit status.
func exits(ts *testscript.TestScript, _ bool, args []string) {
	if got := strconv.Itoa(statusOf(ts.Exec(args[1], args[2:]...))); got != args[0] {
		ts.Fatalf("exit status %s, want %s", got, args[0])
	}
}

func statusOf(err error) int {
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		return exit.ExitCode()
	}
	if err != nil {
		return -1
	}
	return 0
}

// await FILE waits until a file exists.
func await(ts *testscript.TestScript, _ bool, args []string) {
	ts.Check(poll(func() error {
		_, err := os.Stat(ts.MkAbs(args[0]))
		return err
	}))
}

// queued NAME N waits until a lock has so many waiters.
func queued(ts *testscript.TestScript, _ bool, args []string) {
	ts.Check(poll(func() error {
		ts.Check(ts.Exec("ticketlock", "show", args[0]))
		if got := strconv.Itoa(strings.Count(ts.ReadFile("stdout"), "\nwaiting")); got != args[1] {
			return fmt.Errorf("%s waiters, want %s", got, args[1])
		}
		return nil
	}))
}

// load VARIABLE FILE sets a variable to the line in a file.
func load(ts *testscript.TestScript, _ bool, args []string) {
	ts.Setenv(args[0], strings.TrimSpace(ts.ReadFile(args[1])))
}

const patience = time.Minute

// poll calls check until it passes, and otherwise returns its last failure.
func poll(check func() error) error {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	err := check()
	for err != nil && sleep.For(ctx, 25*time.Millisecond) {
		err = check()
	}
	return err
}

func eventually(t *testing.T, check func() error) {
	t.Helper()
	if err := poll(check); err != nil {
		t.Fatal(err)
	}
}
