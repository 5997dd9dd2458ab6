//go:build unix

package history

import "golang.org/x/sys/unix"

// Now reads the clock. Package time hides its monotonic readings, and counts
// them from the start of each process.
func Now() Time {
	var now unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_MONOTONIC, &now) // it fails only for an unknown clock
	return Time(now.Nano())
}
