//go:build unix

package cluster

import (
	"bytes"
	"os"
	"path/filepath"
	"strconv"
	"syscall"
)

// ownGroup makes a child lead a process group, as owner if that is not nil.
func ownGroup(owner *account) *syscall.SysProcAttr {
	attr := &syscall.SysProcAttr{Setpgid: true}
	if owner != nil {
		attr.Credential = &syscall.Credential{Uid: owner.uid, Gid: owner.gid}
	}
	return attr
}

// tryBind fails if a TCP port is taken. It does not listen: a child that is
// being forked would share the socket, and keep the port from its server.
func tryBind(port int) error {
	socket, err := syscall.Socket(syscall.AF_INET, syscall.SOCK_STREAM, 0)
	if err != nil {
		return err
	}
	defer syscall.Close(socket)
	if err := syscall.SetsockoptInt(socket, syscall.SOL_SOCKET, syscall.SO_REUSEADDR, 1); err != nil {
		return err
	}
	return syscall.Bind(socket, &syscall.SockaddrInet4{Port: port, Addr: [4]byte{127, 0, 0, 1}})
}

// send drops the error, which can only say that the process has just ended.
func send(pid int, signal syscall.Signal) { _ = syscall.Kill(pid, signal) }

func freezeTree(pid int) {
	send(-pid, syscall.SIGSTOP) // first, so that it starts no more children
	signalTree(pid, syscall.SIGSTOP)
}

func thawTree(pid int) { signalTree(pid, syscall.SIGCONT) }

func killTree(pid int) {
	send(-pid, syscall.SIGSTOP)
	signalTree(pid, syscall.SIGKILL)
}

// signalTree reaches a process's group, and also the children that have left
// it, as PostgreSQL's do.
func signalTree(pid int, signal syscall.Signal) {
	for _, child := range children(pid) {
		send(child, signal)
	}
	send(-pid, signal)
}

func children(parent int) []int {
	var pids []int
	stats, _ := filepath.Glob("/proc/[0-9]*/stat")
	for _, path := range stats {
		stat, _ := os.ReadFile(path) // "pid (name) state parent ...", or nothing if it has ended
		fields := bytes.Fields(stat[bytes.LastIndexByte(stat, ')')+1:])
		pid, err := strconv.Atoi(filepath.Base(filepath.Dir(path)))
		if err == nil && len(fields) > 1 && string(fields[1]) == strconv.Itoa(parent) {
			pids = append(pids, pid)
		}
	}
	return pids
}

func inode(file os.FileInfo) uint64 { return file.Sys().(*syscall.Stat_t).Ino }
