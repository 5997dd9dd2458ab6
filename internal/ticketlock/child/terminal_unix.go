//go:build unix

package child

import (
	"errors"
	"os"
	"os/signal"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// terminal is a descriptor of the controlling terminal. Without one it is -1, on which every call fails.
type terminal int

func openTerminal() terminal {
	fd, err := unix.Open("/dev/tty", unix.O_RDWR|unix.O_CLOEXEC|unix.O_NONBLOCK, 0)
	if err != nil {
		return -1
	}
	return terminal(fd)
}

func (t terminal) close() { _ = unix.Close(int(t)) }

// foreground returns the process group that has the terminal, or -1 if there is
// no terminal. A group outside our PID namespace reads as 0, and so may our own.
func (t terminal) foreground() int {
	group, err := unix.IoctlGetInt(int(t), unix.TIOCGPGRP)
	if err != nil {
		return -1
	}
	return group
}

func (t terminal) ours() bool { return t.foreground() == syscall.Getpgrp() }

// give works from the background only while SIGTTOU is ignored.
func (t terminal) give(group int) {
	_ = unix.IoctlSetPointerInt(int(t), unix.TIOCSPGRP, group) // the group or the terminal has gone
}

// interactive reports whether we are in the foreground, read from the terminal,
// and are not in a pipeline, of which another member such as a pager may be using it.
func interactive() bool {
	return terminal(syscall.Stdin).ours() && !isPipe(os.Stdout) && !isPipe(os.Stderr)
}

func isPipe(f *os.File) bool {
	info, err := f.Stat()
	return err == nil && info.Mode()&(os.ModeNamedPipe|os.ModeSocket) != 0
}

func groupExists(group int) bool { return !errors.Is(syscall.Kill(-group, 0), syscall.ESRCH) }

// underJobControl reports whether a shell could resume us. None made the session leader's group.
func underJobControl() bool {
	session, err := unix.Getsid(0)
	return err == nil && session != syscall.Getpgrp()
}

// Interrupt ends this process as Ctrl-C would, if it is in the foreground of a
// terminal: a shell abandons a loop or script only if its child died that way.
// The rest of the process group is interrupted too if wholeJob is set.
func Interrupt(wholeJob bool) {
	tty := openTerminal()
	defer tty.close()
	if !tty.ours() {
		return
	}
	target := os.Getpid()
	if wholeJob {
		target = 0
	}
	signal.Reset(syscall.SIGINT)
	if syscall.Kill(target, syscall.SIGINT) == nil {
		time.Sleep(time.Second) // another thread may be the one to take the signal
	}
}
