package main

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/ticketlock/ticketlock/internal/testbed/cluster/clustertest"
)

// window is bash in a terminal of its own.
type window struct {
	scene
	socket string
}

func newWindow(t *testing.T) window {
	t.Parallel()
	tmux := clustertest.Find(t, "tmux", "tmux")
	dir, err := clustertest.New(t).Dir("tmux") // short enough for a socket
	clustertest.Check(t, err)
	w := window{newScene(t, newRoot(t)), filepath.Join(dir, "socket")}
	w.tmux("-f", "/dev/null", "new-session", "-d", "-x", "200", "-y", "50", "env PS1='prompt> ' HISTFILE= bash --norc --noprofile")
	t.Cleanup(func() { clustertest.Check(t, exec.Command(tmux, "-S", w.socket, "kill-server").Run()) })
	w.prompts()
	return w
}

func (w window) tmux(args ...string) string {
	w.Helper()
	out, err := w.command("tmux", append([]string{"-S", w.socket}, args...)...).CombinedOutput()
	if err != nil {
		w.Fatalf("tmux %v: %v: %s", args, err, out)
	}
	return string(out)
}

func (w window) enter(line string) { w.tmux("send-keys", line, "Enter") }

func (w window) press(key string) { w.tmux("send-keys", key) }

func (w window) shows(pattern string) {
	w.Helper()
	eventually(w.T, func() error {
		if screen := w.tmux("capture-pane", "-p"); !regexp.MustCompile("(?m)" + pattern).MatchString(screen) {
			return fmt.Errorf("no %q on the screen:\n%s", pattern, screen)
		}
		return nil
	})
}

func (w window) prompts() {
	w.Helper()
	w.shows(`prompt>\s*\z`)
}

func (w window) statusIs(want int) {
	w.Helper()
	w.prompts()
	w.enter("echo status $?")
	w.shows(fmt.Sprintf(`^status %d\nprompt>\s*\z`, want))
}

// converse repeats the lines typed at the terminal, up to "bye".
const converse = `'echo $$ >pid; while read line </dev/tty && test $line != bye; do echo heard $line >&2; done; exit 3'`

func TestCommandIsSuspendedAndResumedLikeAnyJob(t *testing.T) {
	t.Parallel()
	for name, line := range map[string]string{
		"alone":         "ticketlock run --ttl 1m job -c " + converse,
		"in a pipeline": "echo | ticketlock run --ttl 1m job -c " + converse,
		"in a script":   "sh script",
	} {
		t.Run(name, func(t *testing.T) {
			w := newWindow(t)
			w.write("script", "ticketlock run --ttl 1m job -c "+converse+"\nexit $?")
			w.enter(line)
			pid := w.pid("pid")
			w.enter("one")
			w.shows("^heard one")
			w.press("C-z")
			w.shows(`does not renew its lock(?s:.*)Stopped`)
			w.prompts()
			w.awaitState(pid, "T")
			w.enter("fg")
			w.awaitState(pid, "S")
			w.enter("two")
			w.shows("^heard two")
			w.enter("bye")
			w.statusIs(3)
		})
	}
}

func TestCommandSuspendedPastItsLeaseIsKilled(t *testing.T) {
	w := newWindow(t)
	w.enter(`ticketlock run ` + shortLease + ` job -c 'trap "" TERM; echo $$ >pids; exec sleep 300'`)
	w.pid("pids")
	w.press("C-z")
	w.shows("Stopped")
	w.start(alone).exits(0)
	w.enter("fg")
	w.shows("lock was lost")
	w.statusIs(exitLost)
}

func TestBackgroundCommandWaitsForTheTerminal(t *testing.T) {
	w := newWindow(t)
	w.enter("set -b; ticketlock run --ttl 1m job -c " + converse + " &")
	w.shows("Stopped")
	w.enter("fg")
	w.awaitState(w.pid("pid"), "S")
	w.enter("one")
	w.shows("^heard one")
	w.enter("bye")
	w.statusIs(3)
}

func TestCtrlCEndsTheCommandAndTheScriptAroundIt(t *testing.T) {
	t.Parallel()
	for name, redirect := range map[string]string{"with the terminal": "", "without": "</dev/null"} {
		t.Run(name, func(t *testing.T) {
			w := newWindow(t)
			w.write("script", "ticketlock run job -c 'echo $$ >pid; exec sleep 300' "+redirect+"\nexit 0")
			w.enter("bash script")
			w.pid("pid")
			w.press("C-c")
			w.statusIs(130)
			w.start("true", "-n").exits(0)
		})
	}
}

func TestScriptGetsTheTerminalBack(t *testing.T) {
	w := newWindow(t)
	w.write("script", `ticketlock run job -- ./missing; ticketlock run job -- env PS1='inner> ' bash --norc; echo over; read line; echo "read $line"`)
	w.enter("sh script")
	w.shows("^inner>")
	w.enter("echo holding $TICKETLOCK_NAME; exit")
	w.shows("^holding job(?s:.*)^over")
	w.enter("more")
	w.shows("^read more")
}

func TestPagerCanUseTheTerminalAfterTheCommandHas(t *testing.T) {
	w := newWindow(t)
	w.enter(`ticketlock run job -c 'echo $$ >pid; read a; echo $a; until test -s go; do sleep 0.05; done' | sh -c 'read a; echo got $a; read b </dev/tty; echo got $b | tee go'`)
	w.pid("pid")
	w.enter("one")
	w.shows("^got one")
	w.enter("two")
	w.shows("^got two")
	w.statusIs(0)
}

func TestWaiterIsToldWhereItStands(t *testing.T) {
	w := newWindow(t)
	w.start("echo $$ >pid; sleep 300", "--label=backup")
	w.pid("pid")
	w.start("true")
	w.claims(2)
	w.enter("ticketlock run job -- true")
	w.shows(`waiting for "job": held by \S+ pid \d+ \(backup\); number 2 in the queue`)
	w.press("C-c")
	w.statusIs(130)
}
