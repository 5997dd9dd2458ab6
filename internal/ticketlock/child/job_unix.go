//go:build unix

package child

import (
	"fmt"
	"os"
	"os/signal"
	"slices"
	"syscall"
	"time"
)

// job is the wrapper's side of a running command. It makes two process groups
// behave, to the user and the shell, as one job.
type job struct {
	*Runner
	hold    Hold
	tty     terminal
	signals chan os.Signal
	group   int // the command's, once it has started

	wantsTerminal bool // the command gets it whenever we are in the foreground
	suspending    bool // we were asked to stop, and will when the command has
	gotInterrupt  bool // an INT came through us
}

// deadlines reads the clock first, so that a pause in between makes them early rather than late.
func (j *job) deadlines() order {
	t := now()
	return order{Deadline: t.add(j.hold.Remaining()), Successor: t.add(j.hold.Grace())}
}

func (j *job) supervise(extendEvery time.Duration) (Outcome, error) {
	extend := time.NewTicker(extendEvery)
	defer extend.Stop()
	lost := j.hold.Context().Done()
	var signals <-chan os.Signal // they queue until there is a command to take them
	for {
		select {
		case <-extend.C:
			j.send(j.deadlines())
		case <-lost:
			lost = nil
			j.send(j.deadlines())
		case s := <-signals:
			j.signalled(s.(syscall.Signal))
		case r, ok := <-j.reports:
			switch {
			case !ok:
				j.kill()
				return Outcome{}, errKeeperDied
			case r.Refused != nil:
				return Outcome{}, r.Refused
			case r.Ended != nil:
				return j.outcome(*r.Ended), nil
			case r.Started != 0:
				j.group, signals = r.Started, j.signals
			default:
				j.stopped(r.Stopped)
			}
		}
	}
}

func (j *job) outcome(r result) Outcome {
	o := Outcome{Ending: r.Ending, Status: r.Status.ExitStatus()}
	if r.Status.Signaled() {
		o.Status = 128 + int(r.Status.Signal())
		o.Interrupted = r.Status.Signal() == syscall.SIGINT && !j.gotInterrupt && j.lent()
	}
	if j.hold.Context().Err() != nil {
		o.Ending = Lost
	}
	return o
}

// kill stands in for a keeper that has died. Its wait is bounded, since nobody may reap the group now.
func (j *job) kill() {
	if j.group == 0 {
		return
	}
	j.pass(syscall.SIGKILL)
	for end := now().add(settleWithin); now() < end; time.Sleep(pollEvery) {
		groups := slices.DeleteFunc(descendantGroups(true), func(group int) bool { return group == syscall.Getpgrp() })
		if len(groups) == 0 && (adoptsOrphans || !groupExists(j.group)) {
			return
		}
		for _, group := range groups {
			_ = syscall.Kill(-group, syscall.SIGKILL) // it has just ended, or is not ours to signal
		}
	}
}

func (j *job) pass(s syscall.Signal) {
	_ = syscall.Kill(-j.group, s) // the group has just ended, or is not ours to signal
}

func (j *job) signalled(s syscall.Signal) {
	switch s {
	case syscall.SIGCONT:
		j.resume()
	case syscall.SIGTTIN, syscall.SIGTTOU, syscall.SIGTSTP:
		if s != syscall.SIGTSTP && j.lent() { // another member of our pipeline needs the terminal
			j.wantsTerminal = false
			j.reclaim()
			j.unheard(syscall.SIGCONT, func() { _ = syscall.Kill(0, syscall.SIGCONT) })
			return
		}
		j.suspending = true
		j.pass(syscall.SIGTSTP)
	default:
		j.gotInterrupt = j.gotInterrupt || s == syscall.SIGINT
		j.pass(s)
	}
}

// stopped acts on the suspension of the command.
func (j *job) stopped(by syscall.Signal) {
	needsTerminal := by == syscall.SIGTTIN || by == syscall.SIGTTOU
	j.wantsTerminal = j.wantsTerminal || needsTerminal
	switch {
	case needsTerminal && (j.tty.ours() || j.lent()):
		j.resume()
	case !needsTerminal && !j.suspending && !j.lent():
		// Someone stopped the command alone. It keeps its lock until they continue it.
	case underJobControl():
		j.suspend(needsTerminal || j.lent())
	case !needsTerminal:
		j.resume()
	}
}

// suspend stops this process, which is how the shell learns that the command has
// stopped. If the terminal's signal reached only the command, the rest of our group is stopped too.
func (j *job) suspend(wholeJob bool) {
	j.reclaim()
	j.unheard(syscall.SIGTTOU, func() {
		fmt.Fprintf(os.Stderr, "\nticketlock: a suspended command does not renew its lock, and will be killed in %v\n",
			j.hold.Remaining().Truncate(100*time.Millisecond))
	})
	j.send(j.deadlines())
	if wholeJob {
		j.unheard(syscall.SIGTSTP, func() { _ = syscall.Kill(0, syscall.SIGTSTP) })
	}
	_ = syscall.Kill(os.Getpid(), syscall.SIGSTOP) // the runtime cannot restore the default action of TSTP
}

func (j *job) resume() {
	j.suspending = false
	if j.hold.Context().Err() != nil {
		return
	}
	if j.wantsTerminal && j.tty.ours() {
		j.unheard(syscall.SIGTTOU, func() { j.tty.give(j.group) })
	}
	j.pass(syscall.SIGCONT)
}

func (j *job) lent() bool { return j.group != 0 && j.tty.foreground() == j.group }

// reclaim takes the terminal from the command, or from a group that it started and
// that has ended. It never takes it from the shell that has put us in the background.
func (j *job) reclaim() {
	if group := j.tty.foreground(); group > 0 && (group == j.group || !groupExists(group)) {
		j.unheard(syscall.SIGTTOU, func() { j.tty.give(syscall.Getpgrp()) })
	}
}

// leaveTerminal ignores TTOU for good: once nobody acts on it, a write from the background would be retried forever.
func (j *job) leaveTerminal() {
	j.reclaim()
	signal.Ignore(syscall.SIGTTOU)
}

// unheard ignores a signal while doing something that raises it.
func (j *job) unheard(s syscall.Signal, do func()) {
	signal.Ignore(s)
	do()
	signal.Notify(j.signals, s)
}
