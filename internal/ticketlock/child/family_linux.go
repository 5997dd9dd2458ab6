package child

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// adoptsOrphans means that a keeper with no children has no descendants either.
const adoptsOrphans = true

// ownProgram stays valid when an upgrade replaces the file.
func ownProgram() (string, error) { return "/proc/self/exe", nil }

func adoptOrphans() {
	_ = unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) // every kernel that runs Go programs has it
}

func dieWithParent(attr *syscall.SysProcAttr) { attr.Pdeathsig = syscall.SIGKILL }

// descendantGroups returns the process groups of our descendants, with or without
// those in other sessions. There may be more than the command's own, since
// timeout(1) and interactive shells make new ones.
func descendantGroups(daemons bool) []int {
	self, err := readProcess("/proc/self")
	if err != nil {
		return nil
	}
	children, depth := processesByParent(), len(self.groupIDs())-1
	var groups []int
	for family := children[self.pid]; len(family) > 0; family = family[1:] {
		p := family[0]
		family = append(family, children[p.pid]...)
		delete(children, p.pid) // ids may be reused while we read, which could make a cycle
		if p.running() && (daemons || p.session == self.session) {
			// To kill(2), groups 0 and 1 would mean our own group and every process.
			if ids := p.groupIDs(); depth < len(ids) && ids[depth] > 1 {
				groups = append(groups, ids[depth])
			}
		}
	}
	slices.Sort(groups)
	return slices.Compact(groups)
}

// process has the ids that /proc shows. Under unshare -pf they are those of an outer PID namespace.
type process struct {
	pid, parent, group, session int
	state                       rune
}

// groupIDs returns the id of its group in each PID namespace, from that of /proc inwards.
func (p process) groupIDs() (ids []int) {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", p.pid)) // empty if it has gone
	_, rest, found := strings.Cut(string(status), "\nNSpgid:")
	if !found {
		return []int{p.group}
	}
	line, _, _ := strings.Cut(rest, "\n")
	for field := range strings.FieldsSeq(line) {
		id, _ := strconv.Atoi(field) // the kernel writes numbers
		ids = append(ids, id)
	}
	return ids
}

// running is true of a zombie too, if only its first thread has ended.
func (p process) running() bool {
	if p.state != 'Z' {
		return true
	}
	threads, _ := os.ReadDir(fmt.Sprintf("/proc/%d/task", p.pid)) // none if it has gone
	return len(threads) > 1
}

func processesByParent() map[int][]process {
	children := make(map[int][]process)
	dirs, _ := filepath.Glob("/proc/[0-9]*") // the pattern is valid
	for _, dir := range dirs {
		if p, err := readProcess(dir); err == nil { // or it has ended meanwhile
			children[p.parent] = append(children[p.parent], p)
		}
	}
	return children
}

func readProcess(dir string) (p process, err error) {
	stat, err := os.ReadFile(dir + "/stat")
	if err != nil {
		return p, err
	}
	afterName := stat[bytes.LastIndexByte(stat, ')')+1:] // the name may hold anything
	if _, err = fmt.Sscanf(string(afterName), " %c %d %d %d", &p.state, &p.parent, &p.group, &p.session); err != nil {
		return p, err
	}
	_, err = fmt.Sscan(string(stat), &p.pid)
	return p, err
}
