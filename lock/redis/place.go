package redis

import (
	"strconv"
	"strings"

	"github.com/ticketlock/ticketlock/lock/driver"
)

// The widths of the parts of a key.
const (
	serialSize = 16
	leaseSize  = 16
	keySize    = serialSize + leaseSize + 36
)

// place is a claim as the index has it: see lua/prelude.lua.
type place struct {
	driver.Claim
	name, note string
}

// parsePlace reads what it cannot make sense of as a mutex, which admits nobody.
func parsePlace(text string) place {
	text, overdue := strings.CutPrefix(text, "\x01")
	name, rest, _ := strings.Cut(text, "\x00")
	if len(rest) < keySize {
		return place{Claim: driver.Claim{Key: strings.Repeat("?", keySize), Shape: driver.Mutex.Shape()}, name: name}
	}
	shape, note, _ := strings.Cut(rest[keySize:], "\n")
	return place{driver.Claim{Key: rest[:keySize], Shape: driver.ParseShape(shape), Unconfirmed: overdue}, name, note}
}

func (p place) String() string { return p.name + "\x00" + p.Key + p.Shape.String() + "\n" + p.note }

func (p place) id() string { return p.Key[serialSize+leaseSize:] }

func (p place) serial() int64 {
	serial, _ := strconv.ParseInt(p.Key[:serialSize], 10, 64)
	return serial
}

// pauseKey is the key of [driver.PauseClaim], and the name of its lease in the scripts.
const pauseKey = "pause"

// parseQueue takes the element of a reply that lists places, or nil.
func parseQueue(paused bool, element any) (queue []driver.Claim) {
	if paused {
		queue = append(queue, driver.PauseClaim())
	}
	places, _ := element.([]any)
	for _, p := range places {
		queue = append(queue, parsePlace(text(p)).Claim)
	}
	return queue
}
