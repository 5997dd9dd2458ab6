//go:build unix

package child

import (
	"encoding/gob"
	"errors"
	"math"
	"os"
	"os/exec"
	"os/signal"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"time"
)

// keeperName is unlike the wrapper's, so that killing that by name spares the keeper.
const keeperName = "lock-keeper"

const (
	never = instant(math.MaxInt64 / 2)
	// pollEvery paces the search for processes whose end sends us no signal.
	pollEvery = 20 * time.Millisecond
)

// ServeIfKeeper returns at once, unless [NewRunner] started this process as a keeper. Then it never returns.
func ServeIfKeeper() {
	if len(os.Args) != 2 || os.Args[0] != keeperName {
		return
	}
	fd, err := strconv.Atoi(os.Args[1])
	if err != nil {
		return
	}
	syscall.CloseOnExec(fd)
	serve(os.NewFile(uintptr(fd), "wrapper"))
	os.Exit(0)
}

func serve(wrapper *os.File) {
	// Caught and dropped: the command would inherit a signal that is ignored.
	signal.Notify(make(chan os.Signal, 1), passedOn()...)
	runtime.LockOSThread() // the signal for a parent's death follows the thread that forked
	adoptOrphans()

	orders := receive[order](wrapper)
	if first, ok := <-orders; ok {
		k := keeper{Command: first.Command, reports: gob.NewEncoder(wrapper), deadline: first.Deadline, successor: first.Successor}
		k.tell(k.run(first.Foreground, orders))
	}
}

// keeper is the parent of a command, and ends it when its time is up.
type keeper struct {
	Command
	reports *gob.Encoder
	pid     int
	result

	deadline   instant // of the lock
	successor  instant // the earliest that someone else can have the lock
	lost       instant // when the lock was lost
	overdue    instant // of AtMost
	settled    instant // of what an exited command left behind
	kill       instant // of what has been sent TERM
	exited     bool
	childless  bool
	killed     bool
	groupEnded bool
}

func (k *keeper) tell(r report) {
	_ = k.reports.Encode(r) // a wrapper that is gone shows as the end of its orders
}

func (k *keeper) run(foreground bool, orders <-chan order) report {
	if now() >= k.deadline {
		return report{Ended: &result{Ending: Lost}}
	}
	changes := make(chan os.Signal, 1)
	signal.Notify(changes, syscall.SIGCHLD)
	if err := k.start(foreground); err != nil {
		return report{Refused: startError(k.Args[0], err)}
	}
	k.tell(report{Started: k.pid})

	k.lost, k.overdue, k.settled, k.kill = never, never, never, never
	if k.AtMost > 0 {
		k.overdue = now().add(min(k.AtMost, time.Duration(never)))
	}
	for !k.gone() {
		select {
		case o, ok := <-orders:
			if ok {
				k.deadline, k.successor = o.Deadline, o.Successor
			} else {
				orders, k.deadline = nil, min(k.deadline, now())
			}
		case <-changes:
			k.reap()
		case <-time.After(k.enforce()):
		}
	}
	return report{Ended: &k.result}
}

// start finds and runs the program as a shell does.
func (k *keeper) start(foreground bool) error {
	path, err := exec.LookPath(k.Args[0])
	if err != nil && !errors.Is(err, exec.ErrDot) {
		return err
	}
	for _, variable := range k.Env {
		name, value, _ := strings.Cut(variable, "=")
		if err := os.Setenv(name, value); err != nil {
			return err
		}
	}
	attr := &syscall.ProcAttr{Env: os.Environ(), Files: []uintptr{0, 1, 2}, Sys: &syscall.SysProcAttr{Setpgid: true, Foreground: foreground}}
	dieWithParent(attr.Sys)
	k.pid, err = syscall.ForkExec(path, k.Args, attr)
	if errors.Is(err, syscall.ENOEXEC) { // a script with no #! line
		k.pid, err = syscall.ForkExec("/bin/sh", append([]string{"sh", path}, k.Args[1:]...), attr)
	}
	return err
}

func (k *keeper) reap() {
	for {
		var status syscall.WaitStatus
		pid, err := syscall.Wait4(-1, &status, syscall.WNOHANG|syscall.WUNTRACED, nil)
		switch {
		case pid <= 0:
			k.childless = errors.Is(err, syscall.ECHILD)
			return
		case pid != k.pid || k.exited: // an orphan
		case status.Exited() || status.Signaled():
			k.exited, k.Status, k.settled = true, status, now().add(settleWithin)
		case k.Ending == Exited:
			k.tell(report{Stopped: stopSignal(status)})
		}
	}
}

// stopSignal differs from [syscall.WaitStatus.StopSignal] in knowing SIGSTOP on macOS too.
func stopSignal(status syscall.WaitStatus) syscall.Signal { return syscall.Signal(status >> 8 & 0xff) }

// gone reports whether nothing of the command is left. A daemon, which has a
// session of its own, counts only if the command was cut short.
func (k *keeper) gone() bool {
	switch {
	case !k.exited:
		return false
	case adoptsOrphans && (k.childless || k.cutShort()):
		return k.childless
	case !k.groupEnded && groupExists(k.pid):
		return k.killed && adoptsOrphans && len(descendantGroups(false)) == 0 // only a daemon's zombies remain
	}
	return len(descendantGroups(false)) == 0
}

func (k *keeper) cutShort() bool { return k.Ending >= Overdue }

// enforce sends the signals that are due, and returns when to call it again.
func (k *keeper) enforce() time.Duration {
	k.groupEnded = k.groupEnded || k.exited && !groupExists(k.pid)
	t := now()
	if t >= k.deadline {
		k.lost = min(k.lost, k.deadline)
	}
	k.endIfDue(t, k.lost, Lost, k.KillAfter)
	k.endIfDue(t, k.overdue, Overdue, k.KillAfter)
	k.endIfDue(t, k.settled, Straggled, k.KillAfter)
	// Even a lock that keeps nobody out any more leaves half a margin to stop in.
	if t >= min(k.kill, max(k.lost.add(k.Margin/2), k.successor.add(-k.Margin/2))) {
		k.signal(syscall.SIGKILL)
		k.killed = true
	}
	if k.exited || k.Ending != Exited {
		return pollEvery
	}
	return time.Duration(min(k.deadline, k.overdue) - t)
}

// endIfDue counts the grace from when the end was due, so that waking late does not delay KILL.
func (k *keeper) endIfDue(t, due instant, why Ending, grace time.Duration) {
	if t < due || why <= k.Ending {
		return
	}
	first := k.Ending == Exited
	k.Ending, k.kill = why, min(k.kill, due.add(min(grace, time.Duration(never)/2)))
	if first {
		k.signal(syscall.SIGTERM, syscall.SIGCONT) // a stopped process would not act on TERM
	}
}

func (k *keeper) signal(signals ...syscall.Signal) {
	send := func(group int) {
		for _, s := range signals {
			_ = syscall.Kill(-group, s) // what we may not signal, we wait for
		}
	}
	if !k.groupEnded { // after which its id may be given to another
		send(k.pid)
	}
	for _, group := range descendantGroups(k.cutShort()) {
		if group != k.pid {
			send(group)
		}
	}
}
