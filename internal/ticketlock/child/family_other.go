//go:build unix && !linux

package child

import (
	"os"
	"syscall"
)

const adoptsOrphans = false

func ownProgram() (string, error) { return os.Executable() }

func adoptOrphans() {}

func dieWithParent(*syscall.SysProcAttr) {}

// descendantGroups finds none, which leaves the keeper with the command's own group.
func descendantGroups(bool) []int { return nil }
