//go:build !unix

package cluster

import (
	"os"
	"syscall"
)

// Debian's servers do not run here. This file lets the module build, and a
// test learn that its server is missing.

func ownGroup(*account) *syscall.SysProcAttr { return nil }

func tryBind(int) error { return nil }

func send(pid int, signal syscall.Signal) {
	if process, err := os.FindProcess(pid); err == nil {
		_ = process.Signal(signal)
	}
}

func killTree(pid int) { send(pid, syscall.SIGKILL) }

func freezeTree(int) { panic("cluster: only Unix can freeze a process") }

func thawTree(int) {}

func inode(os.FileInfo) uint64 { return 0 }
