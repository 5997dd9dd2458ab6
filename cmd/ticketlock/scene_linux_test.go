package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/ticketlock/ticketlock/internal/testbed/cluster/clustertest"
	"github.com/ticketlock/ticketlock/lock/dial"
)

// scene is a directory and a backend in which a test runs commands under the lock "job".
type scene struct {
	*testing.T
	dir, url string
}

func newScene(t *testing.T, url string) scene {
	s := scene{t, t.TempDir(), url}
	t.Cleanup(s.killLeftovers)
	return s
}

// killLeftovers ends the scripts that outlive their wrappers for a moment, and
// could write to the directory while it is being removed.
func (s scene) killLeftovers() {
	for found := true; found; {
		found = false
		links, _ := filepath.Glob("/proc/[0-9]*/cwd") // the pattern is sound
		for _, link := range links {
			var pid int
			if dir, _ := os.Readlink(link); dir == s.dir {
				_, err := fmt.Sscanf(link, "/proc/%d/", &pid)
				found = err == nil && syscall.Kill(pid, syscall.SIGKILL) == nil || found
			}
		}
	}
}

func (s scene) command(program string, args ...string) *exec.Cmd {
	ctx, cancel := context.WithTimeout(context.Background(), 2*patience)
	s.Cleanup(cancel)
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Dir = s.dir
	cmd.Env = append(os.Environ(), backendVariable+"="+s.url, "SHELL=/bin/sh")
	return cmd
}

// wrapper is a `ticketlock run` that has started.
type wrapper struct {
	scene
	cmd *exec.Cmd
	log string
}

// start runs a shell script under the lock, with no terminal.
func (s scene) start(script string, flags ...string) wrapper {
	s.Helper()
	log, err := os.CreateTemp(s.dir, "log")
	clustertest.Check(s, err)
	defer log.Close()
	cmd := s.command("ticketlock", append([]string{"run", "job", "-c", script}, flags...)...)
	cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = log, log, &syscall.SysProcAttr{Setsid: true}
	clustertest.Check(s, cmd.Start())
	s.Cleanup(func() { _, _ = cmd.Process.Kill(), cmd.Wait() }) // both fail if it has been waited for
	return wrapper{s, cmd, filepath.Base(log.Name())}
}

func (w wrapper) signal(signal syscall.Signal) {
	w.Helper()
	clustertest.Check(w, w.cmd.Process.Signal(signal))
}

func (w wrapper) exits(want int) {
	w.Helper()
	if got := statusOf(w.cmd.Wait()); got != want {
		w.Fatalf("exit status %d, want %d; output:\n%s", got, want, w.read(w.log))
	}
}

// read returns a file's text, or nothing if there is no such file.
func (s scene) read(name string) string {
	text, _ := os.ReadFile(filepath.Join(s.dir, name))
	return string(text)
}

func (s scene) write(name, text string) {
	s.Helper()
	clustertest.Check(s, os.WriteFile(filepath.Join(s.dir, name), []byte(text), 0o600))
}

// await waits until a file contains the text.
func (s scene) await(name, text string) {
	s.Helper()
	eventually(s.T, func() error {
		if got := s.read(name); !strings.Contains(got, text) {
			return fmt.Errorf("file %s holds %q, want %q", name, got, text)
		}
		return nil
	})
}

// pid waits for the process id that a script writes to a file.
func (s scene) pid(name string) int {
	s.Helper()
	s.await(name, "\n")
	pid, err := strconv.Atoi(strings.TrimSpace(s.read(name)))
	clustertest.Check(s, err)
	return pid
}

// claims waits until the lock has so many holders and waiters.
func (s scene) claims(want int) {
	s.Helper()
	locks, err := dial.Open(s.Context(), s.url)
	clustertest.Check(s, err)
	defer locks.Close()
	eventually(s.T, func() error {
		if claims, err := locks.Inspect(s.Context(), "job"); err != nil || len(claims) != want {
			return fmt.Errorf("%d claims, want %d; error: %w", len(claims), want, err)
		}
		return nil
	})
}

// state is the letter that ps shows for a process, and Z also for one that is gone.
func state(pid int) string {
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	if err != nil {
		return "Z"
	}
	return string(stat[strings.LastIndexByte(string(stat), ')')+2])
}

func (s scene) awaitState(pid int, want string) {
	s.Helper()
	eventually(s.T, func() error {
		if got := state(pid); got != want {
			return fmt.Errorf("process %d is in state %s, want %s", pid, got, want)
		}
		return nil
	})
}
