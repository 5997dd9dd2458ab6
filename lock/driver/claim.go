package driver

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"
)

// Kind is the recipe that made a claim. Backends store it, so the spellings are fixed.
type Kind string

// The kinds of claim.
const (
	Mutex     Kind = "mutex"
	Reader    Kind = "read"
	Writer    Kind = "write"
	Slots     Kind = "slots"     // part of a semaphore
	Candidate Kind = "candidate" // in an election
	Member    Kind = "member"    // at a barrier
	Pause     Kind = "pause"     // never stored: see [PauseClaim]
)

// MaxCapacity is the largest capacity, and that of a read/write lock.
const MaxCapacity = math.MaxInt32

// Shape is how much of a name a claim takes, out of how much.
type Shape struct {
	Kind     Kind
	Weight   int64
	Capacity int64
}

// Shape returns the only shape of a kind that has just one: all but Slots and Member.
func (k Kind) Shape() Shape {
	switch k {
	case Reader:
		return Shape{k, 1, MaxCapacity}
	case Writer:
		return Shape{k, MaxCapacity, MaxCapacity}
	default:
		return Shape{k, 1, 1}
	}
}

// String spells a shape for storage, such as "slots-2of5", in at most 40 letters, digits and dashes.
func (s Shape) String() string {
	if s.Kind != Slots && s.Kind != Member {
		return string(s.Kind)
	}
	return fmt.Sprintf("%s-%dof%d", s.Kind, s.Weight, s.Capacity)
}

// ParseShape reverses [Shape.String]. It reads what it does not know as a
// mutex, so that nobody enters beside a claim from a later release.
func ParseShape(text string) Shape {
	word, size, _ := strings.Cut(text, "-")
	switch kind := Kind(word); kind {
	case Reader, Writer, Candidate:
		return kind.Shape()
	case Slots, Member:
		part, whole, _ := strings.Cut(size, "of")
		weight, badWeight := strconv.ParseUint(part, 10, 31)
		capacity, badCapacity := strconv.ParseUint(whole, 10, 31)
		if badWeight == nil && badCapacity == nil {
			return Shape{kind, int64(weight), int64(capacity)}
		}
	case Mutex, Pause:
	}
	return Mutex.Shape()
}

// Claim is a place in a queue, as anyone sees it.
type Claim struct {
	// Key is the backend's handle on the claim. It may, but need not, be its id.
	Key string
	Shape
	// Unconfirmed means that its lease looks expired, but that the backend has yet
	// to make sure. It keeps others out as any claim does, but is no proof of a
	// holder: a try waits until it has gone or is confirmed, and does not report busy.
	Unconfirmed bool
}

// PauseClaim stands for the holders that a server may have forgotten in a restart
// or a failover. A backend lists it at the head of every queue until their leases
// must have ended. In a [Record], its note says why the server pauses.
func PauseClaim() Claim { return Claim{Key: "pause", Shape: Pause.Shape(), Unconfirmed: true} }

// Record is a claim with all that the server knows of it.
type Record struct {
	Claim
	Serial  int64
	Note    []byte
	Age     time.Duration
	Broken  bool
	Foreign bool // made by another library
	// Recipe names a foreign claim's recipe if it is known, as [RecipeError.Theirs] does.
	Recipe string
	// Overtakes means that a foreign claim holds by its own library's rule, even
	// if the claims ahead of it leave no room, because that library does not see them.
	Overtakes bool
}

// Stake is a claim as its own lease sees it.
type Stake struct {
	Name   string
	ID     string
	Broken bool
}

// Op is what a [Change] does.
type Op uint8

const (
	// Join puts a new claim at the back of the queue, provided that the lease is
	// alive. It is never sent twice: after a failure the claim is told to Leave.
	Join Op = iota
	// Leave removes a claim and wakes those who wait on it. It succeeds if there is none.
	Leave
	// Lower turns a Writer into a Reader in its place, and wakes those who wait
	// on it. It succeeds if that is done already, and fails with ErrGone if there is no claim.
	Lower
)

// Change is one write to a queue.
type Change struct {
	Op   Op
	Name string
	// ID is a UUID of version 8, with dashes, that the client never uses again.
	ID string
	// Shape and Note are the claim's, and the note is opaque. Only the Leave of a
	// claim that the client knows just from Claims has the zero Shape.
	Shape Shape
	Note  []byte
}

// Outcome is the result of a [Change]. Only a Join sets more than Err.
type Outcome struct {
	Err error
	// Serial is above that of every claim that joined this name before, even if
	// the queue has been empty since. It lies between 1 and MaxSerial.
	Serial int64
	// Listed says that Ahead holds what [Queues.Ahead] would return, which saves that call.
	Listed bool
	Ahead  []Claim
}
