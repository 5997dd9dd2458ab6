package bench

import (
	"errors"
	"time"

	"golang.org/x/sys/unix"
)

// spend sleeps in the kernel, so that a critical section is as long for every contender.
// [time.Sleep] rounds what is left up to a millisecond whenever another goroutine gets a
// reply. All of a crowd's clients share this process, so those that talk to their server
// while they wait would make the holder's millisecond last half as long again.
func spend(d time.Duration) {
	left := unix.NsecToTimespec(d.Nanoseconds())
	for errors.Is(unix.Nanosleep(&left, &left), unix.EINTR) {
		continue
	}
}
