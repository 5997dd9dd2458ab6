package timings

import (
	"context"
	"fmt"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/ticketlock/ticketlock/internal/lab/report"
	"github.com/ticketlock/ticketlock/internal/lab/rig"
	"github.com/ticketlock/ticketlock/internal/testbed/cluster"
	"github.com/ticketlock/ticketlock/lock"
	"github.com/ticketlock/ticketlock/lock/dial"
)

// timeLocks times ticketlock on each backend, with one lock held and with many.
func timeLocks(ctx context.Context, servers *cluster.Cluster, t *table, orders int) error {
	program, err := rig.FindCommand(ctx, servers, "ticketlock")
	if err != nil {
		return err
	}
	for _, backend := range []string{"zk", "etcd", "redis", "postgres", "mysql"} {
		url, err := rig.StartStore(ctx, servers, backend)
		if err != nil {
			return err
		}
		for _, held := range []int{1, orders / 200} { // by default 5,000, which one ZooKeeper client may hold
			t.column = backend + " " + report.Number(held)
			if err := timeLockCommands(ctx, t, program, url, held); err != nil {
				return fmt.Errorf("%s: %w", t.column, err)
			}
		}
	}
	return t.err
}

func timeLockCommands(ctx context.Context, t *table, program, url string, held int) error {
	locks, err := dial.Open(ctx, url, lock.WithStrictOrder())
	if err != nil {
		return err
	}
	var waiters sync.WaitGroup
	defer waiters.Wait()
	defer locks.Close()
	if err := crowdIn(ctx, locks, &waiters, held); err != nil {
		return err
	}
	run := func(row string, args ...string) {
		t.command(ctx, program, row, append([]string{"--backend", url}, args...)...)
	}
	for i := range repeats {
		run("ticketlock run", "free", "--", "true")
		run("ticketlock run --once-per 1h", fmt.Sprint("job/", held, "-", i), "--", "true")
		run("ticketlock event set", fmt.Sprint("event/", held, "-", i))
		run("ticketlock event wait", fmt.Sprint("event/", held, "-", i))
		run("ticketlock run --nonblock", "-E", "0", "held/0", "--", "false")
		run("ticketlock show", "held/0")
		run("ticketlock schema postgres")
	}
	run("ticketlock ls")
	run("ticketlock doctor")
	victim, err := locks.Mutex("victim").Lock(ctx)
	if err != nil {
		return err
	}
	context.AfterFunc(victim.Context(), func() { _ = victim.Unlock() })
	run("ticketlock break", "victim", "--token", fmt.Sprint(victim.Token()))
	return nil
}

// crowdIn holds so many locks, and queues a tenth as many waiters for the
// first. They stay until the client is closed.
func crowdIn(ctx context.Context, locks *lock.Client, waiters *sync.WaitGroup, held int) error {
	var holders errgroup.Group
	holders.SetLimit(256)
	for i := range held {
		holders.Go(func() error {
			_, err := locks.Mutex(fmt.Sprint("held/", i)).Lock(ctx)
			return err
		})
	}
	if err := holders.Wait(); err != nil {
		return err
	}
	for range held / 10 {
		waiters.Go(func() { _, _ = locks.Mutex("held/0").Lock(ctx) }) // counted below
	}
	return cluster.Await(ctx, func(ctx context.Context) error {
		claims, err := locks.Inspect(ctx, "held/0")
		if err == nil && len(claims) != 1+held/10 {
			err = fmt.Errorf("%d claims are queued, not %d", len(claims), 1+held/10)
		}
		return err
	})
}
