// Package child runs a command that must not outlive a lock.
//
// On Unix three processes take part. The wrapper holds the lock, passes signals
// on and lends the terminal. The keeper, a second copy of the wrapper's program,
// starts the command in a process group of its own and ends it at a deadline.
// The wrapper keeps moving that deadline while its lease is renewed, so the
// command ends in time even if the wrapper is stopped or killed.
//
// On Windows a job object takes the keeper's place.
//
// A program that uses the package calls [ServeIfKeeper] first thing in main.
package child

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os/exec"
	"time"
)

// Hold is what a command needs to know of its lock.
type Hold interface {
	// Context ends when the lock is lost.
	Context() context.Context
	// Remaining is how long the lock lasts without another renewal.
	Remaining() time.Duration
	// Grace is how long others are sure to be kept out, even after the loss.
	Grace() time.Duration
}

// Command is a program to run with this process's standard streams.
type Command struct {
	Args []string
	Env  []string // NAME=value, on top of this process's environment

	// Margin is the time from the end of an unrenewed lock to its earliest grant
	// to someone else. KILL comes half of it before that grant, at the latest.
	Margin time.Duration
	// KillAfter is the longest time between TERM and KILL.
	KillAfter time.Duration
	// AtMost, unless it is zero, is how long the command may run.
	AtMost time.Duration
}

// Ending says what made a command end.
type Ending int

// The endings, in rising order of what they outweigh.
const (
	Exited    Ending = iota // it ended by itself, or by somebody's signal
	Straggled               // it exited, and processes that it left behind had to be ended
	Overdue                 // it reached AtMost
	Lost                    // its lock was lost
)

// Outcome is how a command ended.
type Outcome struct {
	Ending Ending
	// Status is the exit status as a shell gives it: 128+n for signal n.
	Status int
	// Interrupted means that Ctrl-C ended it while it had the terminal, so the rest of our job has not heard.
	Interrupted bool
}

// settleWithin is how long the processes that a command leaves behind have to
// finish by themselves, as the tee behind its output does, or to detach.
const settleWithin = time.Second

// StartError means that the command did not start.
type StartError struct {
	Program string
	Reason  string
	Status  int // as in a shell: 127 if the program was not found, or else 126
}

func (e *StartError) Error() string { return fmt.Sprintf("cannot run %q: %s", e.Program, e.Reason) }

func startError(program string, err error) *StartError {
	if errors.Is(err, exec.ErrNotFound) || errors.Is(err, fs.ErrNotExist) {
		return &StartError{program, "not found", 127}
	}
	for errors.Unwrap(err) != nil { // the outer errors only repeat the program's name
		err = errors.Unwrap(err)
	}
	return &StartError{program, err.Error(), 126}
}
