//go:build unix

package child

import (
	"encoding/gob"
	"io"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// instant is a reading of the system's monotonic clock. Unlike a duration it
// means the same however late it is read, and unlike a [time.Time] it stays
// monotonic on its way to another process.
type instant time.Duration

func now() instant {
	var t unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_MONOTONIC, &t) // every Unix has this clock
	return instant(t.Nano())
}

func (t instant) add(d time.Duration) instant { return t + instant(d) }

// order goes from the wrapper to the keeper. Only the first has a command.
type order struct {
	Deadline   instant // when the lock is lost, unless another order comes
	Successor  instant // the earliest that someone else can have the lock
	Command    Command
	Foreground bool // the command starts with the terminal that is its standard input
}

// report goes from the keeper to the wrapper. One field is set.
type report struct {
	Refused *StartError
	Started int            // the command's process id, which is also its group's
	Stopped syscall.Signal // what suspended it
	Ended   *result        // nothing of it is left
}

type result struct {
	Ending Ending
	Status syscall.WaitStatus
}

// receive decodes messages until the other process goes away, and then closes the channel.
func receive[Message order | report](from io.Reader) <-chan Message {
	messages := make(chan Message)
	go func() {
		defer close(messages)
		for decoder := gob.NewDecoder(from); ; {
			var m Message
			if decoder.Decode(&m) != nil {
				return
			}
			messages <- m
		}
	}()
	return messages
}
