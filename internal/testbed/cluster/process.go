package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/ticketlock/ticketlock/internal/sleep"
)

const (
	startLimit   = 2 * time.Minute // a JVM on a loaded machine is slow
	attemptLimit = 5 * time.Second
	pollInterval = 10 * time.Millisecond
	logTail      = 4000
)

// A Command describes a program for [Cluster.Start].
type Command struct {
	Name string // for messages; the default is the base of Path
	Path string
	Args []string
	Env  []string // added to our own environment
	Dir  string   // the working directory; the default is a new one

	// Ready is called after each start until it returns nil. It may be nil.
	Ready func(context.Context) error

	unprivileged bool // it refuses to run as root
	quits        bool // it frees shared memory on SIGQUIT, which SIGKILL would leak
}

// A Process is a program that can be killed, frozen and started again with the
// same arguments, and so on the same port and data. Faults reach its children
// too. It is safe for concurrent use.
type Process struct {
	command Command
	running string // the directory that tells the reaper what to end
	log     string

	mu  sync.Mutex
	run *run
}

// A run is a process from one start until its end.
type run struct {
	pid      int
	stdin    io.Writer
	logStart int64
	done     chan struct{}
	err      error // set before done is closed
}

// Start runs a command and waits until it is ready. ctx bounds only the wait.
func (c *Cluster) Start(ctx context.Context, command Command) (*Process, error) {
	p, err := c.spawn(command)
	if err != nil {
		return nil, err
	}
	return p, p.awaitReady(ctx)
}

func (c *Cluster) spawn(command Command) (*Process, error) {
	command.Name = cmp.Or(command.Name, filepath.Base(command.Path))
	dir, err := c.Dir("process")
	if err != nil {
		return nil, err
	}
	command.Dir = cmp.Or(command.Dir, dir)
	p := &Process{command: command, running: filepath.Join(c.root, "running"), log: filepath.Join(dir, "log")}
	if err := p.begin(); err != nil {
		return nil, err
	}
	c.onClose(p.close)
	return p, nil
}

func (p *Process) begin() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.run != nil && !p.run.over() {
		return nil // a concurrent Restart got here first
	}
	next, err := p.exec()
	if err != nil {
		return fmt.Errorf("start %s: %w", p.command.Name, err)
	}
	p.run = next
	return nil
}

func (p *Process) exec() (*run, error) {
	log, err := os.OpenFile(p.log, os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil {
		return nil, err
	}
	defer log.Close()
	r := &run{done: make(chan struct{})}
	if r.logStart, err = log.Seek(0, io.SeekEnd); err != nil {
		return nil, err
	}
	var owner *account
	if p.command.unprivileged {
		if owner, err = yield(p.command.Dir); err != nil {
			return nil, err
		}
	}
	cmd := exec.Command(p.command.Path, p.command.Args...)
	cmd.Dir, cmd.SysProcAttr = p.command.Dir, ownGroup(owner)
	cmd.Env = append(os.Environ(), p.command.Env...)
	cmd.Stdout, cmd.Stderr = log, log
	if r.stdin, err = cmd.StdinPipe(); err != nil {
		return nil, err
	}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	r.pid = cmd.Process.Pid
	return r, p.watch(cmd, r)
}

// watch lists a run for the reaper until it is over.
func (p *Process) watch(cmd *exec.Cmd, r *run) error {
	entry, signal := filepath.Join(p.running, strconv.Itoa(r.pid)), "KILL"
	if p.command.quits {
		signal = "QUIT"
	}
	err := os.WriteFile(entry, []byte(signal), 0o600)
	if err != nil {
		killTree(r.pid)
	}
	go func() {
		r.err = cmd.Wait()
		_ = os.Remove(entry)
		close(r.done)
	}()
	return err
}

func (r *run) over() bool {
	select {
	case <-r.done:
		return true
	default:
		return false
	}
}

func (p *Process) current() *run {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.run
}

// Name returns the name of the process's command.
func (p *Process) Name() string { return p.command.Name }

// Dir returns the working directory, where a server keeps its data.
func (p *Process) Dir() string { return p.command.Dir }

// PID returns the id of the latest run.
func (p *Process) PID() int { return p.current().pid }

// Running reports whether the process is alive, frozen or not.
func (p *Process) Running() bool { return !p.current().over() }

// Kill ends the process with SIGKILL and waits until it is gone.
func (p *Process) Kill() {
	r := p.current()
	if !r.over() {
		killTree(r.pid)
	}
	<-r.done
}

// Freeze suspends the process with SIGSTOP. Its connections stay open.
func (p *Process) Freeze() {
	if r := p.current(); !r.over() {
		freezeTree(r.pid)
	}
}

// AwaitFrozen waits until every thread has acted on [Process.Freeze], and so
// will send nothing more. It can tell only on Linux, and elsewhere does not wait.
func (p *Process) AwaitFrozen(ctx context.Context) error {
	return Await(ctx, func(context.Context) error {
		threads, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/status", p.PID()))
		for _, path := range threads {
			if status, err := os.ReadFile(path); err == nil && !strings.Contains(string(status), "\nState:\tT") {
				return fmt.Errorf("%s is still running", p.Name())
			}
		}
		return nil
	})
}

// Thaw lets a frozen process go on.
func (p *Process) Thaw() {
	if r := p.current(); !r.over() {
		thawTree(r.pid)
	}
}

// Signal sends a signal to the process alone, if it is running.
func (p *Process) Signal(signal syscall.Signal) {
	if r := p.current(); !r.over() {
		send(r.pid, signal)
	}
}

// Stop sends SIGTERM and then does as [Process.Wait].
func (p *Process) Stop(ctx context.Context) error {
	p.Signal(syscall.SIGTERM)
	p.Thaw()
	return p.Wait(ctx)
}

// Wait blocks until the process ends, and returns nil if its status was 0.
func (p *Process) Wait(ctx context.Context) error {
	r := p.current()
	select {
	case <-r.done:
		return r.err
	case <-ctx.Done():
		return fmt.Errorf("wait for %s to end: %w", p.command.Name, context.Cause(ctx))
	}
}

// Restart kills the process if it is running, starts it again, and waits until
// it is ready.
func (p *Process) Restart(ctx context.Context) error {
	if err := p.Respawn(); err != nil {
		return err
	}
	return p.awaitReady(ctx)
}

// Respawn is [Process.Restart] without the wait.
func (p *Process) Respawn() error {
	p.Kill()
	return p.begin()
}

// setenv adds NAME=VALUE to the environment of later runs.
func (p *Process) setenv(variable string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.command.Env = append(p.command.Env, variable)
}

// Send writes a line to the process's standard input.
func (p *Process) Send(line string) error {
	_, err := io.WriteString(p.current().stdin, line+"\n")
	return err
}

// Output returns what the latest run has written to its standard output and
// error.
func (p *Process) Output() string {
	start := p.current().logStart
	log, _ := os.ReadFile(p.log) // it is missing only after Close
	return string(log[min(start, int64(len(log))):])
}

// AwaitOutput blocks until the latest run has written text. It fails if the
// process ends without doing so.
func (p *Process) AwaitOutput(ctx context.Context, text string) error {
	return p.await(ctx, func(context.Context) error {
		if !strings.Contains(p.Output(), text) {
			return fmt.Errorf("it has not written %q", text)
		}
		return nil
	})
}

func (p *Process) awaitReady(ctx context.Context) error {
	if p.command.Ready == nil {
		return nil
	}
	return p.await(ctx, p.command.Ready)
}

func (p *Process) await(ctx context.Context, check func(context.Context) error) error {
	r := p.current()
	ctx, giveUp := context.WithCancelCause(ctx)
	defer giveUp(nil)
	err := Await(ctx, func(ctx context.Context) error {
		ended := r.over() // read first, so that the check sees the last output
		err := check(ctx)
		if ended {
			giveUp(fmt.Errorf("it ended (%w)", cmp.Or(r.err, errors.New("exit status 0"))))
		}
		return err
	})
	if err != nil {
		output := p.Output()
		return fmt.Errorf("wait for %s: %w\n%s", p.command.Name, err, output[max(0, len(output)-logTail):])
	}
	return nil
}

func (p *Process) close() {
	if p.command.quits {
		ctx, cancel := context.WithTimeout(context.Background(), attemptLimit)
		defer cancel()
		p.Signal(syscall.SIGQUIT)
		p.Thaw()
		_ = p.Wait(ctx)
	}
	p.Kill()
}

// Await calls check until it returns nil, giving each call five seconds. When
// ctx ends or two minutes have passed, it returns the last failure.
func Await(ctx context.Context, check func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, startLimit)
	defer cancel()
	return Repeat(ctx, func(ctx context.Context) error {
		ctx, cancel := context.WithTimeout(ctx, attemptLimit)
		defer cancel()
		return check(ctx)
	})
}

// Repeat is Await for long work: only ctx limits it, and one call may take all that time.
func Repeat(ctx context.Context, work func(context.Context) error) error {
	for pause := pollInterval; ; pause = min(pause+time.Millisecond, 10*pollInterval) {
		err := work(ctx)
		if err == nil {
			return nil
		}
		if !sleep.For(ctx, pause) {
			return fmt.Errorf("%w: %w", context.Cause(ctx), err)
		}
	}
}
