package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/ticketlock/ticketlock/lock"
)

// holdFlags is one call of `ticketlock hold`.
type holdFlags struct {
	session
	inputClosed chan struct{}
}

// holdLine is a line of hold's output: a grant, a loss or a skip.
type holdLine struct {
	Name    string `json:"name"`
	Token   int64  `json:"token,string,omitempty"`
	Lost    bool   `json:"lost,omitempty"`
	Skipped bool   `json:"skipped,omitempty"`
	Reason  string `json:"reason,omitempty"`
}

func (l holdLine) print() error { return json.NewEncoder(os.Stdout).Encode(l) }

func holdCommand(b *backend) *cobra.Command {
	var f holdFlags
	cmd := &cobra.Command{
		Use:   "hold [flags] NAME",
		Short: "Hold a lock for the program that started this command",
		Long: `Wait for the lock NAME, print a line of JSON with its name and token, and keep
the lock until standard input closes. So a program in any language can start
this command with two pipes, and its lock is freed even if it crashes.

If the lock is about to be lost, a line with "lost": true follows, before anyone
else can have the lock. The program must stop its work at that line, or at the
end of the output, and then close the input.

Exit status:
    0  standard input closed, and the lock was held until then
    1  another holds the lock, at once (-n), after the wait (-w), or when
       standard input closes; see -E
   64  wrong usage, or another library uses the name with an unlike recipe
   69  the backend is unreachable, full or pausing, or refused
   75  the lock was lost
  124  the lock was held for --at-most`,
		Example: `  sleep 60 | ticketlock hold -w 30 orders/42
  {"name":"orders/42","token":"7168"}`,
		Args: func(cmd *cobra.Command, args []string) error {
			if err := oneName(cmd, args); err != nil {
				return err
			}
			return f.prepare(args[0], cmd.Flags().Changed)
		},
		RunE: func(cmd *cobra.Command, _ []string) error { return f.run(cmd.Context(), b) },
	}
	f.addFlags(cmd.Flags())
	return cmd
}

func (f *holdFlags) run(ctx context.Context, b *backend) error {
	signal.Ignore(syscall.SIGPIPE) // or a program that has died would take us along before we free its lock
	f.inputClosed = make(chan struct{})
	f.unwanted, f.blind = f.inputClosed, true
	go func() {
		_, _ = io.Copy(io.Discard, os.Stdin) // an input that fails is as good as closed
		close(f.inputClosed)
	}()
	err := f.serve(ctx, b, f.keep)
	if errors.Is(err, errSkipped) {
		return holdLine{Name: f.name, Skipped: true, Reason: err.Error()}.print()
	}
	return err
}

func (f *holdFlags) keep(ctx context.Context, hold *lock.Hold, _ time.Duration) error {
	granted := time.Now()
	if err := (holdLine{Name: f.name, Token: hold.Token()}).print(); err != nil {
		return err
	}
	var overdue <-chan time.Time
	if f.atMost > 0 {
		overdue = time.After(f.atMost.duration())
	}
	select {
	case <-f.inputClosed:
	case <-hold.Context().Done():
	case <-overdue:
		return f.letGo(hold, exitError{exitOverdue, fmt.Errorf("the lock was given up after --at-most %v", &f.atMost)})
	case <-ctx.Done():
		return f.letGo(hold, context.Cause(ctx))
	}
	if hold.Context().Err() != nil { // also if the input has closed: that may have been too late
		return f.letGo(hold, lostError(hold))
	}
	f.linger(ctx, hold, granted)
	return nil
}

// letGo tells the program to stop, and keeps others out while it does, for as long as it may.
func (f *holdFlags) letGo(hold *lock.Hold, why error) error {
	_ = holdLine{Name: f.name, Lost: true, Reason: hidePasswords(why.Error())}.print() // nobody may be left to tell
	select {
	case <-f.inputClosed:
	case <-time.After(min(f.killAfter.duration(), hold.Grace())):
	}
	select {
	case <-f.inputClosed:
		f.stay = false // the program is done with us
	default:
	}
	return why
}
