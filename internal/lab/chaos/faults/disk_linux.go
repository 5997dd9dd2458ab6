package faults

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"syscall"

	"github.com/ticketlock/ticketlock/internal/testbed/cluster"
)

// fillDisk makes every write of the process and its children to a file fail.
// It limits the size of their files, which unlike a small filesystem needs no root.
func fillDisk(ctx context.Context, p *cluster.Process) (Active, error) {
	heal := func(ctx context.Context) error { return limitFiles(ctx, p, p.PID(), "unlimited") }
	if err := limitFiles(ctx, p, p.PID(), "0"); err != nil {
		return Active{}, err
	}
	children, _ := os.ReadFile(fmt.Sprintf("/proc/%d/task/%[1]d/children", p.PID())) // it may have died of the limit already
	for child := range strings.FieldsSeq(string(children)) {
		if pid, err := strconv.Atoi(child); err == nil {
			_ = limitFiles(ctx, p, pid, "0") // and so may they
		}
	}
	return Active{Target: p.Name(), Heal: heal}, nil
}

// limitFiles runs prlimit as the owner of the process's directory, since root
// in a container may not change the limits of another user.
func limitFiles(ctx context.Context, p *cluster.Process, pid int, size string) error {
	prlimit, err := cluster.Find("prlimit", "util-linux")
	if err != nil {
		return err
	}
	var dir syscall.Stat_t
	if err := syscall.Stat(p.Dir(), &dir); err != nil {
		return err
	}
	cmd := exec.CommandContext(ctx, prlimit, "--pid", strconv.Itoa(pid), "--core=0:", "--fsize="+size+":")
	if int(dir.Uid) != os.Getuid() {
		cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: dir.Uid, Gid: dir.Gid}}
	}
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("limit the files of %s: %w: %s", p.Name(), err, output)
	}
	return nil
}
