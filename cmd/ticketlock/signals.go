package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/ticketlock/ticketlock/lock"
)

// verb is one thing that can be done to an event, latch or barrier.
type verb func(ctx context.Context, locks *lock.Client, name string) error

func eventCommand(b *backend) *cobra.Command {
	on := func(method func(*lock.Event, context.Context) error) verb {
		return func(ctx context.Context, locks *lock.Client, name string) error {
			return method(locks.Event(name), ctx)
		}
	}
	return withVerbs(b, &cobra.Command{
		Use:   "event set|reset|wait NAME",
		Short: "Set, reset or wait for a flag that all hosts share",
		Example: `  ticketlock event wait -w 10m db/migrated && ./serve
  ticketlock event set db/migrated`,
	}, map[string]verb{"set": on((*lock.Event).Set), "reset": on((*lock.Event).Reset), "wait": on((*lock.Event).Wait)})
}

func latchCommand(b *backend) *cobra.Command {
	var count int64
	on := func(method func(*lock.Latch, context.Context) error) verb {
		return func(ctx context.Context, locks *lock.Client, name string) error {
			return method(locks.Latch(name, count), ctx)
		}
	}
	cmd := withVerbs(b, &cobra.Command{
		Use:   "latch count-down|wait NAME --count N",
		Short: "Count a latch down, or wait until it is at zero",
		Example: `  ./import-shard && ticketlock latch count-down import --count 8
  ticketlock latch wait import --count 8`,
	}, map[string]verb{"count-down": on((*lock.Latch).CountDown), "wait": on((*lock.Latch).Wait)})
	cmd.Flags().Int64Var(&count, "count", 0, "the latch opens after `N` counts; all must give the same N")
	cobra.CheckErr(cmd.MarkFlagRequired("count"))
	return cmd
}

func barrierCommand(b *backend) *cobra.Command {
	var size int64
	cmd := withVerbs(b, &cobra.Command{
		Use:     "barrier wait NAME --size N",
		Short:   "Wait until so many wait together",
		Example: `  ticketlock barrier wait load-test --size 5 && ./start`,
	}, map[string]verb{"wait": func(ctx context.Context, locks *lock.Client, name string) error {
		return locks.Barrier(name, size).Wait(ctx)
	}})
	cmd.Flags().Int64Var(&size, "size", 0, "the barrier opens for `N` members; all must give the same N")
	cobra.CheckErr(cmd.MarkFlagRequired("size"))
	return cmd
}

// withVerbs completes a command whose arguments are a verb and a name. It treats time and outages as run does.
func withVerbs(b *backend, cmd *cobra.Command, verbs map[string]verb) *cobra.Command {
	var (
		r              request
		conflictStatus uint8
	)
	cmd.Flags().VarP(&r.wait, "wait", "w", "fail after waiting this long, which must be above zero")
	cmd.Flags().Uint8VarP(&conflictStatus, "conflict-exit-code", "E", exitFailure, "exit with status `N` when -w fails")
	cmd.ValidArgs = slices.Sorted(maps.Keys(verbs))
	cmd.Args = func(cmd *cobra.Command, args []string) error {
		switch {
		case len(args) == 0 || verbs[args[0]] == nil:
			return fmt.Errorf("expected one of %s, and then a name", strings.Join(cmd.ValidArgs, ", "))
		case cmd.Flags().Changed("wait") && r.wait == 0:
			return errors.New("-w must be above zero; show tells the state without waiting")
		}
		return oneName(cmd, args[1:])
	}
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		locks, err := r.connect(cmd.Context(), b)
		if err != nil {
			return err
		}
		defer locks.Close()
		if least := time.Now().Add(answerWithin); args[0] != "wait" && r.deadline.Before(least) {
			r.deadline = least
		}
		err = r.patiently(cmd.Context(), locks, func(ctx context.Context) error { return verbs[args[0]](ctx, locks, args[1]) })
		switch {
		case !errors.Is(err, context.DeadlineExceeded):
			return err
		case args[0] == "wait":
			return lookAgain(cmd.Context(), locks, cmd.Name(), args[1], exitError{status: int(conflictStatus)})
		}
		return exitError{exitUnavailable, err}
	}
	return cmd
}

// lookAgain ends a wait that timed out. It may have been shorter than a round
// trip, or an outage may have been too young to be noticed.
func lookAgain(ctx context.Context, locks *lock.Client, recipe, name string, stillShut error) error {
	ctx, cancel := context.WithTimeoutCause(ctx, answerWithin, errSilence)
	defer cancel()
	r, err := locks.Record(ctx, name)
	if err != nil || r.Recipe == recipe && (r.Set || r.Count > 0 && r.Remaining == 0) {
		return err
	}
	return stillShut
}
