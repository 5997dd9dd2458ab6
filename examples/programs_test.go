package examples_test

import (
	"context"
	"regexp"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/ticketlock/ticketlock/internal/testbed/cluster"
	"github.com/ticketlock/ticketlock/internal/testbed/cluster/clustertest"
)

func start(t *testing.T, example string, args ...string) *cluster.Process {
	t.Helper()
	return clustertest.Start(t, cluster.Command{Path: clustertest.Build(t, "examples/"+example), Args: args})
}

func patiently(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	t.Cleanup(cancel)
	return ctx
}

// printed returns what the pattern's group matches in whole lines of the processes' output.
func printed(pattern string, processes ...*cluster.Process) (found []string) {
	for _, p := range processes {
		for _, match := range regexp.MustCompile("(?m)^"+pattern+"\n").FindAllStringSubmatch(p.Output(), -1) {
			found = append(found, match[1])
		}
	}
	return found
}

func finishWithDistinct(t *testing.T, want int, pattern string, processes ...*cluster.Process) {
	t.Helper()
	for _, p := range processes {
		clustertest.Check(t, p.Wait(patiently(t)))
	}
	found := printed(pattern, processes...)
	if distinct := len(slices.Compact(slices.Sorted(slices.Values(found)))); len(found) != want || distinct != want {
		t.Fatalf("got %d lines, %d of them distinct; want %d", len(found), distinct, want)
	}
}

func TestOrderNumbersAreUniqueAcrossProcesses(t *testing.T) {
	t.Parallel()
	const each = 100
	server := clustertest.Redis(t, cluster.RedisOptions{})
	args := []string{"-lock", server.URL(), "-redis", server.Addr, "-count", strconv.Itoa(each)}
	finishWithDistinct(t, 3*each, `(\d{19})`, start(t, "ordernumbers", args...), start(t, "ordernumbers", args...), start(t, "ordernumbers", args...))
}

func TestStockIsSoldOnceThoughASellerFreezes(t *testing.T) {
	t.Parallel()
	server := clustertest.Redis(t, cluster.RedisOptions{})
	_, err := server.Do(t.Context(), "SET", "stock", "100")
	clustertest.Check(t, err)
	frozen := start(t, "stock", "-redis", server.Addr, "-ttl", "2s", "-work", "5s")
	clustertest.Check(t, frozen.AwaitOutput(patiently(t), "selling 100"))
	frozen.Freeze()

	a, b := start(t, "stock", "-redis", server.Addr), start(t, "stock", "-redis", server.Addr)
	clustertest.Check(t, a.Wait(patiently(t)))
	frozen.Thaw()
	clustertest.Check(t, frozen.AwaitOutput(patiently(t), "stale"))
	finishWithDistinct(t, 100, `sold (\d+)`, a, b, frozen)
}

func TestOnlyTheLeaderWorks(t *testing.T) {
	t.Parallel()
	server := clustertest.Redis(t, cluster.RedisOptions{})
	worker := func(says string) *cluster.Process {
		p := start(t, "leader", "-lock", server.URL()+"?ttl=4s", "-every", "10ms")
		clustertest.Check(t, p.AwaitOutput(patiently(t), says))
		return p
	}
	first, second := worker("job at"), worker("standing by")
	clustertest.Check(t, first.Stop(patiently(t)))
	clustertest.Check(t, second.AwaitOutput(patiently(t), "job at"))
	third := worker("standing by")
	second.Kill()
	clustertest.Check(t, third.AwaitOutput(patiently(t), "job at"))

	var last time.Time
	for _, text := range printed(`job at (\S+)`, first, second, third) {
		at, err := time.Parse(time.RFC3339Nano, text)
		if clustertest.Check(t, err); at.Before(last) {
			t.Fatalf("a worker did a job at %v, and its predecessor at %v", at, last)
		}
		last = at
	}
}
