//go:build unix

package child

import (
	"cmp"
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"strconv"
	"syscall"
	"time"
)

var errKeeperDied = errors.New("the " + keeperName + " process died, so the command was killed")

// Shell returns the arguments that run a command line in the user's shell.
func Shell(line string) []string { return []string{cmp.Or(os.Getenv("SHELL"), "/bin/sh"), "-c", line} }

// Signals returns those that ask a program to end. HUP is not among them under nohup(1).
func Signals() []os.Signal {
	signals := []os.Signal{syscall.SIGINT, syscall.SIGQUIT, syscall.SIGTERM}
	if !signal.Ignored(syscall.SIGHUP) {
		signals = append(signals, syscall.SIGHUP)
	}
	return signals
}

func passedOn() []os.Signal {
	return append(Signals(), syscall.SIGUSR1, syscall.SIGUSR2, syscall.SIGALRM, syscall.SIGWINCH)
}

// Runner runs one command.
type Runner struct {
	keeper  int
	socket  *os.File
	orders  *gob.Encoder
	reports <-chan report
}

// NewRunner starts a keeper without waiting for it, so that it gets ready while the caller takes the lock.
func NewRunner() (*Runner, error) {
	adoptOrphans() // so that the command's descendants can be found if the keeper dies
	keeper, socket, err := startKeeper()
	if err != nil {
		return nil, fmt.Errorf("start the %s process: %w", keeperName, err)
	}
	return &Runner{keeper, socket, gob.NewEncoder(socket), receive[report](socket)}, nil
}

func startKeeper() (pid int, socket *os.File, err error) {
	program, err := ownProgram()
	if err != nil {
		return 0, nil, err
	}
	// The keeper's end keeps its number, so that it displaces no descriptor that the command is to inherit.
	ends, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM, 0)
	if err != nil {
		return 0, nil, err
	}
	defer syscall.Close(ends[1])
	syscall.CloseOnExec(ends[0])
	err = syscall.SetNonblock(ends[0], true) // or Close would not interrupt a read
	socket = os.NewFile(uintptr(ends[0]), keeperName)
	if err == nil {
		attr := &syscall.ProcAttr{Env: os.Environ(), Files: []uintptr{0, 1, 2}, Sys: &syscall.SysProcAttr{Setpgid: true}}
		pid, err = syscall.ForkExec(program, []string{keeperName, strconv.Itoa(ends[1])}, attr)
	}
	if err != nil {
		return 0, nil, errors.Join(err, socket.Close())
	}
	return pid, socket, nil
}

// Close ends the keeper, which has nothing to keep before Run or after it.
func (r *Runner) Close() {
	_ = syscall.Kill(r.keeper, syscall.SIGKILL) // it is our child, so its id is good until the wait
	_ = r.socket.Close()
	for range r.reports {
	}
	_, _ = syscall.Wait4(r.keeper, nil, 0, nil)
}

// Run starts the command, unless ctx has ended, and blocks until nothing of it is
// left. Meanwhile the signals of this process go to the command. It fails with a
// [*StartError] if the program cannot be run.
func (r *Runner) Run(ctx context.Context, hold Hold, command Command) (Outcome, error) {
	j := job{Runner: r, hold: hold, tty: openTerminal(), signals: make(chan os.Signal, 16), wantsTerminal: interactive()}
	defer j.tty.close()
	signal.Notify(j.signals, append(passedOn(), syscall.SIGTSTP, syscall.SIGTTIN, syscall.SIGTTOU, syscall.SIGCONT)...)
	defer signal.Stop(j.signals)
	if ctx.Err() != nil {
		return Outcome{}, context.Cause(ctx)
	}
	first := j.deadlines()
	first.Command, first.Foreground = command, j.wantsTerminal
	r.send(first)
	defer j.leaveTerminal()
	return j.supervise(min(command.Margin/4, time.Second))
}

func (r *Runner) send(o order) {
	_ = syscall.Kill(r.keeper, syscall.SIGCONT) // a stopped keeper would keep nothing
	_ = r.orders.Encode(o)                      // a dead one shows as the end of its reports
}
