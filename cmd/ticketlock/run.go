package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"golang.org/x/term"

	"github.com/ticketlock/ticketlock/internal/ticketlock/child"
	"github.com/ticketlock/ticketlock/lock"
)

// runFlags is one call of `ticketlock run`.
type runFlags struct {
	request
	args                       []string
	line, label                string
	exclusive                  bool
	conflictStatus             uint8
	atLeast, atMost, killAfter seconds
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
  ticketlock run -n -E 0 --at-least 30s report -- ./send-report

  # Restart at most three servers at once
  ticketlock run --slots 3 restart -c 'systemctl restart app && ./wait-healthy'`,
		Args:              f.parse,
		ValidArgsFunction: completeFilesAfterName,
		RunE:              func(cmd *cobra.Command, _ []string) error { return f.run(cmd.Context(), b) },
	}
	f.addFlags(cmd.Flags())
	return cmd
}

func (f *runFlags) addFlags(flags *pflag.FlagSet) {
	f.killAfter = seconds(2 * time.Second)
	flags.SortFlags = false
	flags.BoolVarP(&f.nonblock, "nonblock", "n", false, "fail rather than wait (also --nb)")
	flags.VarP(&f.wait, "wait", "w", "fail after waiting this long (also --timeout)")
	flags.Uint8VarP(&f.conflictStatus, "conflict-exit-code", "E", exitFailure, "exit with status `N` when -n or -w fails")
	flags.BoolVarP(&f.exclusive, "exclusive", "x", false, "hold the lock alone, as is the default (also -e)")
	flags.BoolVarP(&f.exclusive, "e", "e", false, "")
	flags.Lookup("e").Hidden = true
	flags.BoolVarP(&f.shared, "shared", "s", false, "share the lock with other -s holders: the read lock")
	flags.BoolVar(&f.write, "write", false, "hold the lock alone, as the write lock of Curator's read/write lock")
	flags.Int64Var(&f.slots, "slots", 0, "let up to `N` commands hold the lock at once")
	flags.StringVarP(&f.line, "command", "c", "", "run this `LINE` in the shell, in place of COMMAND")
	flags.Var(&f.atLeast, "at-least", "keep the lock this long, even if the command ends sooner")
	flags.Var(&f.atMost, "at-most", "end the command if it runs longer than this")
	flags.Var(&f.killAfter, "kill-after", "longest time between TERM and KILL")
	flags.StringVar(&f.label, "label", "", "`TEXT` that ls and show give for this holder (default: the program's name)")
	flags.BoolVar(&f.verbose, "verbose", false, "say who holds a busy lock, as on a terminal")
	flags.SetNormalizeFunc(flockSynonyms)
}

func flockSynonyms(_ *pflag.FlagSet, name string) pflag.NormalizedName {
	switch name {
	case "nb", "nonblocking":
		return "nonblock"
	case "timeout":
		return "wait"
	}
	return pflag.NormalizedName(name)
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
	f.name = args[0]
	f.nonblock = f.nonblock || given("wait") && f.wait == 0
	f.verbose = f.verbose || term.IsTerminal(int(os.Stderr.Fd()))
	return cmp.Or(lock.CheckName(f.name), f.check(given))
}

func (f *runFlags) check(given func(flag string) bool) error {
	switch {
	case f.shared && (f.exclusive || f.write), given("slots") && (f.shared || f.exclusive || f.write):
		return errors.New("choose one of --shared, --exclusive, --write and --slots")
	case given("slots") && f.slots < 1:
		return errors.New("--slots must be at least 1")
	case given("at-most") && f.atMost == 0:
		return errors.New("--at-most must be above zero")
	case given("at-most") && f.atLeast > f.atMost:
		return errors.New("--at-least must not exceed --at-most")
	}
	return nil
}

func (f *runFlags) run(ctx context.Context, b *backend) error {
	runner, err := child.NewRunner()
	if err != nil {
		return exitError{exitSystem, err}
	}
	defer runner.Close()
	locks, err := f.connect(ctx, b, lock.WithLabel(cmp.Or(f.label, programName(f.args[0]))))
	if err != nil {
		return err
	}
	defer locks.Close()

	hold, err := f.acquire(ctx, locks)
	if errors.Is(err, lock.ErrBusy) {
		f.tellBusy(ctx, locks)
		return exitError{status: int(f.conflictStatus)}
	}
	if err != nil {
		return err
	}
	defer release(hold)
	return f.runUnder(ctx, hold, runner, locks.Margin())
}

// programName is the default label. It leaves out the arguments, which may be secret.
func programName(path string) string {
	return fmt.Sprintf("%.50s", strings.ToValidUTF8(filepath.Base(path), "?"))
}

func (f *runFlags) runUnder(ctx context.Context, hold *lock.Hold, runner *child.Runner, margin time.Duration) error {
	earliestRelease := time.Now().Add(f.atLeast.duration())
	outcome, err := runner.Run(ctx, hold, child.Command{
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
		cause := cmp.Or(context.Cause(hold.Context()), lock.ErrLost)
		return exitError{exitLost, fmt.Errorf("%q: %w", f.name, cause)}
	case outcome.Ending == child.Overdue:
		return exitError{exitOverdue, fmt.Errorf("the command was ended after --at-most %v", &f.atMost)}
	case outcome.Interrupted:
		return errCtrlC
	case outcome.Ending == child.Straggled:
		notef("ended the processes that the command left behind; start a daemon with setsid")
	}
	linger(ctx, hold, time.Until(earliestRelease))
	return exitError{status: outcome.Status}
}

// linger keeps the lock for the rest of --at-least, unless a signal has asked us to end.
func linger(ctx context.Context, hold *lock.Hold, rest time.Duration) {
	if rest <= 0 {
		return
	}
	select {
	case <-time.After(rest):
	case <-ctx.Done():
	case <-hold.Context().Done():
		notef("the command had finished, but before the end of --at-least its %s", explain(context.Cause(hold.Context())))
	}
}

// release leaves the exit status alone: whatever happens now, the command is over.
func release(hold *lock.Hold) {
	switch err := hold.Unlock(); {
	case errors.Is(err, lock.ErrUnavailable):
		notef("the backend did not confirm the release, so %q may stay locked until its lease ends", hold.Name())
	case errors.Is(err, lock.ErrRefused) && !errors.Is(err, lock.ErrLost):
		notef("%s", explain(err))
	}
}
