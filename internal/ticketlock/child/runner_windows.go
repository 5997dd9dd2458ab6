package child

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/windows"
)

// ServeIfKeeper does nothing: Windows needs no keeper.
func ServeIfKeeper() {}

// Interrupt does nothing: Ctrl-C reaches every process of a console.
func Interrupt(bool) {}

// Signals returns those that ask a program to end.
func Signals() []os.Signal { return []os.Signal{os.Interrupt, syscall.SIGTERM} }

// Shell returns the arguments that run a command line in cmd.exe.
func Shell(line string) []string {
	return []string{cmp.Or(os.Getenv("ComSpec"), "cmd.exe"), "/d", "/s", "/c", line}
}

// Runner runs one command.
type Runner struct{ job windows.Handle }

// NewRunner makes a job object, whose processes the system ends when this one does.
func NewRunner() (*Runner, error) {
	job, err := windows.CreateJobObject(nil, nil)
	if err != nil {
		return nil, fmt.Errorf("create a job object: %w", err)
	}
	limits := new(windows.JOBOBJECT_EXTENDED_LIMIT_INFORMATION)
	limits.BasicLimitInformation.LimitFlags = windows.JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE | windows.JOB_OBJECT_LIMIT_BREAKAWAY_OK
	_, err = windows.SetInformationJobObject(job, windows.JobObjectExtendedLimitInformation, uintptr(unsafe.Pointer(limits)), uint32(unsafe.Sizeof(*limits)))
	if err != nil {
		return nil, errors.Join(fmt.Errorf("limit a job object: %w", err), windows.CloseHandle(job))
	}
	return &Runner{job}, nil
}

// Close ends whatever is left in the job.
func (r *Runner) Close() { _ = windows.CloseHandle(r.job) }

// Run starts the command, unless ctx has ended, and blocks until nothing of it is
// left. It fails with a [*StartError] if the program cannot be run.
func (r *Runner) Run(ctx context.Context, hold Hold, command Command) (Outcome, error) {
	if ctx.Err() != nil {
		return Outcome{}, context.Cause(ctx)
	}
	cmd := suspended(command)
	if err := cmd.Start(); err != nil {
		return Outcome{}, startError(command.Args[0], err)
	}
	if err := r.enrol(uint32(cmd.Process.Pid)); err != nil {
		return Outcome{}, errors.Join(fmt.Errorf("put the command in a job object: %w", err), cmd.Process.Kill())
	}
	exited := make(chan error, 1)
	go func() { exited <- cmd.Wait() }()
	ending := r.supervise(hold, command.AtMost, exited)
	return Outcome{Ending: ending, Status: cmd.ProcessState.ExitCode()}, nil
}

// suspended makes a process that cannot start another before it is in the job.
func suspended(command Command) *exec.Cmd {
	cmd := exec.Command(command.Args[0], command.Args[1:]...)
	cmd.Env = append(os.Environ(), command.Env...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
	cmd.SysProcAttr = &syscall.SysProcAttr{CreationFlags: windows.CREATE_SUSPENDED}
	if line := command.Args[len(command.Args)-1]; slices.Equal(command.Args, Shell(line)) {
		// cmd.exe does not understand the usual escaping of quotes.
		cmd.SysProcAttr.CmdLine = syscall.EscapeArg(command.Args[0]) + ` /d /s /c "` + line + `"`
	}
	return cmd
}

func (r *Runner) enrol(pid uint32) error {
	process, err := windows.OpenProcess(windows.PROCESS_SET_QUOTA|windows.PROCESS_TERMINATE, false, pid)
	if err != nil {
		return err
	}
	defer windows.CloseHandle(process)
	if err := windows.AssignProcessToJobObject(r.job, process); err != nil {
		return err
	}
	return resume(pid)
}

// resume lets the only thread of a new process run.
func resume(pid uint32) error {
	threads, err := windows.CreateToolhelp32Snapshot(windows.TH32CS_SNAPTHREAD, 0)
	if err != nil {
		return err
	}
	defer windows.CloseHandle(threads)
	entry := windows.ThreadEntry32{Size: uint32(unsafe.Sizeof(windows.ThreadEntry32{}))}
	for err = windows.Thread32First(threads, &entry); err == nil && entry.OwnerProcessID != pid; {
		err = windows.Thread32Next(threads, &entry)
	}
	if err != nil {
		return err
	}
	thread, err := windows.OpenThread(windows.THREAD_SUSPEND_RESUME, false, entry.ThreadID)
	if err != nil {
		return err
	}
	defer windows.CloseHandle(thread)
	_, err = windows.ResumeThread(thread)
	return err
}

func (r *Runner) supervise(hold Hold, atMost time.Duration, exited <-chan error) (ending Ending) {
	var overdue, settled, poll <-chan time.Time
	if atMost > 0 {
		overdue = time.After(atMost)
	}
	for lost := hold.Context().Done(); exited != nil || r.active(); {
		select {
		case <-exited:
			exited, settled, poll = nil, time.After(settleWithin), time.Tick(20*time.Millisecond)
		case <-lost:
			lost, ending = nil, Lost
		case <-overdue:
			ending = max(ending, Overdue)
		case <-settled:
			ending = max(ending, Straggled)
		case <-poll:
		}
		if ending != Exited {
			_ = windows.TerminateJobObject(r.job, 1) // what cannot be ended, we wait for
		}
	}
	if hold.Context().Err() != nil {
		return Lost
	}
	return ending
}

func (r *Runner) active() bool {
	accounts := new(struct { // JOBOBJECT_BASIC_ACCOUNTING_INFORMATION
		times                                 [4]int64
		pageFaults, total, active, terminated uint32
	})
	err := windows.QueryInformationJobObject(r.job, windows.JobObjectBasicAccountingInformation, uintptr(unsafe.Pointer(accounts)), uint32(unsafe.Sizeof(*accounts)), nil)
	return err == nil && accounts.active > 0
}
