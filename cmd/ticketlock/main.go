// Command ticketlock runs a command under a lock that spans machines, and shows,
// breaks and checks such locks.
package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"runtime/debug"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/ticketlock/ticketlock/internal/connect/redisconn"
	"github.com/ticketlock/ticketlock/internal/ticketlock/child"
	"github.com/ticketlock/ticketlock/internal/version"
)

func main() {
	child.ServeIfKeeper()
	debug.SetGCPercent(400)                        // or ZooKeeper's buffers alone start a collection, which costs a tenth of a short run
	redisconn.LogTo(slog.New(slog.DiscardHandler)) // its failures come back as errors too
	err := run(untilSignal(), os.Args[1:])
	if message := explain(err); message != "" {
		fmt.Fprintln(os.Stderr, "ticketlock:", message)
	}
	status := exitStatus(err)
	if status == signalError(syscall.SIGINT).status() {
		child.Interrupt(errors.Is(err, errCtrlC))
	}
	os.Exit(status)
}

// untilSignal returns a context that the first signal ends, with a [signalError] as its cause.
func untilSignal() context.Context {
	ctx, cancel := context.WithCancelCause(context.Background())
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, child.Signals()...)
	go func() { cancel(signalError((<-signals).(syscall.Signal))) }()
	return ctx
}

func run(ctx context.Context, args []string) error {
	root := &cobra.Command{
		Use:   "ticketlock",
		Short: "flock(1) across machines, and a window on the locks",
		Long: `ticketlock runs a command under a lock kept in ZooKeeper, etcd, Redis,
PostgreSQL or MySQL, and ends the command before anyone else can have the lock.

Name the backend with --backend or TICKETLOCK_BACKEND:

  zk://host:2181,host:2182/optional/root
  etcd://host:2379,host:2379/optional/root
  redis://host:6379/0
  postgres://user@host/database
  mysql://user@host/database`,
		Example: `  export TICKETLOCK_BACKEND=zk://127.0.0.1:2181
  ticketlock run deploy -- ./deploy.sh
  ticketlock ls
  ticketlock doctor`,
		Version:       version.String(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.CompletionOptions.SetDefaultShellCompDirective(cobra.ShellCompDirectiveNoFileComp)
	var b backend
	b.addFlags(root)
	root.AddCommand(runCommand(&b), holdCommand(&b), eventCommand(&b), latchCommand(&b), barrierCommand(&b),
		lsCommand(&b), showCommand(&b), breakCommand(&b), forgetCommand(&b), doctorCommand(&b), schemaCommand())
	root.SetArgs(args)
	return execute(ctx, root)
}

// execute counts as a fault of usage whatever cobra refuses before a subcommand starts.
func execute(ctx context.Context, root *cobra.Command) error {
	var started bool
	for _, cmd := range root.Commands() {
		work := cmd.RunE
		cmd.RunE = func(cmd *cobra.Command, args []string) error {
			started = true
			return work(cmd, args)
		}
	}
	cmd, err := root.ExecuteContextC(ctx)
	if err != nil && !started {
		return usagef("%w\nSee '%s --help'.", err, cmd.CommandPath())
	}
	return err
}
