package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/spf13/pflag"
	"golang.org/x/term"

	"github.com/ticketlock/ticketlock/internal/ticketlock/child"
	"github.com/ticketlock/ticketlock/lock"
)

// session is what run and hold share: their flags, and how a lock is taken, used and freed.
type session struct {
	request
	label                      string
	exclusive, stay            bool
	conflictStatus             uint8
	atLeast, atMost, killAfter seconds
	onceKey                    string
	oncePer                    seconds
	blind                      bool // the work is another program's, and may have failed unseen
}

// user does something under a hold, and returns when it has stopped. If the hold
// was lost, its error wraps [lock.ErrLost].
type user func(ctx context.Context, hold *lock.Hold, margin time.Duration) error

// errSkipped is the end of a session whose --once key or period has been used.
var errSkipped = errors.New("it has run already")

func (s *session) addFlags(flags *pflag.FlagSet) {
	s.killAfter = seconds(2 * time.Second)
	flags.SortFlags = false
	flags.BoolVarP(&s.nonblock, "nonblock", "n", false, "fail rather than wait (also --nb)")
	flags.VarP(&s.wait, "wait", "w", "fail after waiting this long (also --timeout)")
	flags.Uint8VarP(&s.conflictStatus, "conflict-exit-code", "E", exitFailure, "exit with status `N` when -n or -w fails")
	flags.BoolVarP(&s.exclusive, "exclusive", "x", false, "hold the lock alone, as is the default (also -e)")
	flags.BoolVarP(&s.exclusive, "e", "e", false, "")
	flags.Lookup("e").Hidden = true
	flags.BoolVarP(&s.shared, "shared", "s", false, "share the lock with other -s holders: the read lock")
	flags.BoolVar(&s.write, "write", false, "hold the lock alone, as the write lock of Curator's read/write lock")
	flags.Int64Var(&s.slots, "slots", 0, "let up to `N` hold the lock at once")
	flags.StringVar(&s.onceKey, "once", "", "start only if no host has started for this `KEY`")
	flags.Var(&s.oncePer, "once-per", "start only if no host has started in this period, such as 1h")
	flags.BoolVar(&s.stay, "stay", false, "sit out any outage, and after losing the lock wait for it again")
	flags.Var(&s.atLeast, "at-least", "keep the lock this long, even if the work ends sooner")
	flags.Var(&s.atMost, "at-most", "end the work if it lasts longer than this")
	flags.Var(&s.killAfter, "kill-after", "longest time that the work gets to stop in")
	flags.StringVar(&s.label, "label", "", "`TEXT` that ls and show give for this holder")
	flags.BoolVar(&s.verbose, "verbose", false, "say who holds a busy lock, as on a terminal")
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

// prepare checks the flags, and works out what they imply.
func (s *session) prepare(name string, given func(flag string) bool) error {
	s.name = name
	s.nonblock = s.nonblock || given("wait") && s.wait == 0
	s.verbose = s.verbose || term.IsTerminal(int(os.Stderr.Fd()))
	s.tireless = s.stay
	if err := cmp.Or(lock.CheckName(name), s.check(given)); err != nil {
		return err
	}
	if s.oncePer > 0 {
		s.onceKey = lock.Period(s.oncePer.duration())
		// Cron starts every host at once, and those that lose must neither linger nor send mail.
		s.nonblock = s.nonblock || !given("wait")
		if !given("conflict-exit-code") {
			s.conflictStatus = 0
		}
	}
	return nil
}

func (s *session) check(given func(flag string) bool) error {
	once := given("once") || given("once-per")
	switch {
	case s.shared && (s.exclusive || s.write), given("slots") && (s.shared || s.exclusive || s.write):
		return errors.New("choose one of --shared, --exclusive, --write and --slots")
	case given("slots") && s.slots < 1:
		return errors.New("--slots must be at least 1")
	case given("at-most") && s.atMost == 0:
		return errors.New("--at-most must be above zero")
	case given("at-most") && s.atLeast > s.atMost:
		return errors.New("--at-least must not exceed --at-most")
	case given("once") && given("once-per"), once && s.stay:
		return errors.New("choose one of --once, --once-per and --stay")
	case once && s.onceKey == "" && s.oncePer == 0:
		return errors.New("--once needs a key, and --once-per a time above zero")
	case once && (s.shared || s.write || given("slots")):
		return errors.New("--once and --once-per take the exclusive lock: leave out --shared, --write and --slots")
	case s.stay && (s.nonblock || given("wait")):
		return errors.New("--stay waits without a limit: leave out -n and -w")
	}
	return nil
}

// serve takes the lock and has it used: once, or with --stay again after each loss.
func (s *session) serve(ctx context.Context, b *backend, use user) error {
	locks, err := s.connect(ctx, b, lock.WithLabel(s.label))
	if err != nil {
		return err
	}
	defer locks.Close()
	for {
		err := s.holdOnce(ctx, locks, use)
		if !s.stay || !errors.Is(err, lock.ErrLost) || ctx.Err() != nil {
			return err
		}
		notef("%s; waiting for it again", explain(err))
	}
}

func (s *session) holdOnce(ctx context.Context, locks *lock.Client, use user) error {
	hold, err := s.acquire(ctx, locks)
	if errors.Is(err, lock.ErrBusy) {
		s.tellBusy(ctx, locks)
		return exitError{status: int(s.conflictStatus)}
	}
	if err != nil {
		return err
	}
	defer release(hold)
	if granted, asked := locks.TTL(), locks.RequestedTTL(); granted < asked {
		notef("the server granted a lease of %v, not %v, so a shorter outage will cost the lock", granted, asked)
	}
	if s.onceKey == "" {
		return use(ctx, hold, locks.Margin())
	}

	var result error // the work's own, which a loss after its end does not spoil
	ran, err := locks.Mutex(s.name).Once(hold.Context(), s.onceKey, func(context.Context) error {
		if result = use(ctx, hold, locks.Margin()); result == nil && s.blind {
			return lock.ErrNoOutcome
		}
		return result
	})
	_, unstarted := errors.AsType[*child.StartError](result)
	switch {
	case unstarted: // nothing has run, so the key is free for another host, or for a corrected command
		_, err := locks.Mutex(s.name).Forget(hold.Context(), s.onceKey)
		if err != nil {
			notef("the key stays used: %s", explain(err))
		}
		return result
	case ran:
		return result
	case err != nil:
		return err
	case s.verbose:
		notef("%q has run for %s already", s.name, printable(s.onceKey))
	}
	return errSkipped
}

// lostError is the end of work whose hold was lost.
func lostError(hold *lock.Hold) error {
	cause := cmp.Or(context.Cause(hold.Context()), lock.ErrLost)
	return exitError{exitLost, fmt.Errorf("%q: %w", hold.Name(), cause)}
}

// linger keeps the lock for the rest of --at-least, unless a signal has asked us to end.
func (s *session) linger(ctx context.Context, hold *lock.Hold, granted time.Time) {
	rest := s.atLeast.duration() - time.Since(granted)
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

// release leaves the exit status alone: whatever happens now, the work is over.
func release(hold *lock.Hold) {
	switch err := hold.Unlock(); {
	case errors.Is(err, lock.ErrUnavailable):
		notef("the backend did not confirm the release, so %q may stay locked until its lease ends", hold.Name())
	case errors.Is(err, lock.ErrRefused) && !errors.Is(err, lock.ErrLost):
		notef("%s", explain(err))
	}
}
