package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/ticketlock/ticketlock/internal/ticketlock/child"
	"github.com/ticketlock/ticketlock/lock"
)

// runFlags is one call of `ticketlock run`.
type runFlags struct {
	session
	args []string
	line string

	runner     *child.Runner
	runnerUsed bool
}

func runCommand(b *backend) *cobra.Command {
	var f runFlags
	cmd := &cobra.Command{
		Use:   "run [flags] NAME -- COMMAND [ARG...]",
		Short: "Run a command while holding a lock",
		Long: `Wait for the lock NAME, run COMMAND, and free the lock when it has ended.

The command gets TICKETLOCK_NAME and TICKETLOCK_TOKEN, a number that rises with
every exclusive hold. If the lock is about to be lost, the command and all that
it started get TERM and then KILL, before anyone else can have the lock.

TIME is seconds (2.5) or a duration (1m30s).

Exit status:
  the command's own, or 128+n if signal n ended it
    1  another holds the lock, at once (-n) or after the wait (-w); see -E
   64  wrong usage, or another library uses the name with an unlike recipe
   69  the backend is unreachable, full or pausing, or refused
   71  the command could not be supervised
   75  the lock was lost
  124  the command ran past --at-most
  126  the command cannot be run
  127  the command was not found`,
		Example: `  # One migration at a time; give up after five minutes in the queue
  ticketlock run -w 5m db/migrate -- ./migrate up

  # In the crontab of several hosts: one of them sends the report
  ticketlock run --once-per 1h report -- ./send-report

  # On several hosts: one daemon runs, and the others stand by
  ticketlock run --stay --ttl 1m --kill-after 5 mailer -- ./mailer

  # Restart at most three servers at once
  ticketlock run --slots 3 restart -c 'systemctl restart app && ./wait-healthy'`,
		Args:              f.parse,
		ValidArgsFunction: completeFilesAfterName,
		RunE:              func(cmd *cobra.Command, _ []string) error { return f.run(cmd.Context(), b) },
	}
	f.addFlags(cmd.Flags())
	cmd.Flags().StringVarP(&f.line, "command", "c", "", "run this `LINE` in the shell, in place of COMMAND")
	return cmd
}

func completeFilesAfterName(_ *cobra.Command, args []string, _ string) ([]cobra.Completion, cobra.ShellCompDirective) {
	if len(args) == 0 {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	return nil, cobra.ShellCompDirectiveDefault
}

// parse insists on "--", without which the flags of the command would be taken for ours.
func (f *runFlags) parse(cmd *cobra.Command, args []string) error {
	given, dash := cmd.Flags().Changed, cmd.ArgsLenAtDash()
	switch {
	case len(args) == 0 || dash == 0:
		return errors.New("the name of the lock is missing")
	case given("command") && len(args) > 1:
		return errors.New("-c takes the whole command as one argument, and no COMMAND may follow")
	case given("command"):
		f.args = child.Shell(f.line)
	case len(args) == 1:
		return errors.New("the command is missing: give NAME -- COMMAND, or -c LINE")
	case dash != 1:
		return errors.New("put -- between the name of the lock and the command")
	default:
		f.args = args[1:]
	}
	f.label = cmp.Or(f.label, programName(f.args[0]))
	return f.prepare(args[0], given)
}

func (f *runFlags) run(ctx context.Context, b *backend) error {
	if err := f.readyRunner(); err != nil { // its keeper starts while we take the lock
		return err
	}
	defer f.closeRunner()
	if err := f.serve(ctx, b, f.runUnder); !errors.Is(err, errSkipped) {
		return err
	}
	return nil
}

// readyRunner provides a runner that has not run a command yet.
func (f *runFlags) readyRunner() (err error) {
	if f.runner != nil && !f.runnerUsed {
		return nil
	}
	f.closeRunner()
	f.runnerUsed = false
	if f.runner, err = child.NewRunner(); err != nil {
		return exitError{exitSystem, err}
	}
	return nil
}

func (f *runFlags) closeRunner() {
	if f.runner != nil {
		f.runner.Close()
	}
}

// programName is the default label. It leaves out the arguments, which may be secret.
func programName(path string) string {
	return fmt.Sprintf("%.50s", strings.ToValidUTF8(filepath.Base(path), "?"))
}

func (f *runFlags) runUnder(ctx context.Context, hold *lock.Hold, margin time.Duration) error {
	granted := time.Now()
	if err := f.readyRunner(); err != nil {
		return err
	}
	f.runnerUsed = true
	outcome, err := f.runner.Run(ctx, hold, child.Command{
		Args:      f.args,
		Env:       []string{"TICKETLOCK_NAME=" + f.name, "TICKETLOCK_TOKEN=" + strconv.FormatInt(hold.Token(), 10)},
		Margin:    margin,
		KillAfter: f.killAfter.duration(),
		AtMost:    f.atMost.duration(),
	})
	_, unstarted := errors.AsType[*child.StartError](err)
	switch {
	case unstarted:
		return err
	case err != nil:
		return exitError{exitSystem, err}
	case outcome.Ending == child.Lost:
		return lostError(hold)
	case outcome.Ending == child.Overdue:
		return exitError{exitOverdue, fmt.Errorf("the command was ended after --at-most %v", &f.atMost)}
	case outcome.Interrupted:
		return errCtrlC
	case outcome.Ending == child.Straggled:
		notef("ended the processes that the command left behind; start a daemon with setsid")
	}
	if f.linger(ctx, hold, granted); outcome.Status == 0 {
		return nil
	}
	return exitError{status: outcome.Status}
}
