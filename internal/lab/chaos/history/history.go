// Package history records what the processes of a fault campaign saw. They all
// append to one file, on one clock, and judge nothing.
package history

import (
	"slices"
	"time"
)

// A Time is a reading of the machine's monotonic clock, which all of its
// processes share. The zero Time stands for never.
type Time = time.Duration

// A History is all that was seen in one episode.
type History struct {
	Holds    []Hold
	Accesses []Access
	Calls    []Call
	Faults   []Fault
	Waits    []Wait
	Closing  *Closing // nil if nothing was on sale
}

// A Hold is what a holder saw of one grant.
type Hold struct {
	ID               string
	Client, Lock     string
	Weight, Capacity int64
	Token            int64 // 0 for the read hold that a downgrade leaves
	Granted          Time
	// Seen is the last time that the context was found live. A holder that has
	// just been thawed may find that before its timers have had a turn.
	Seen Time
	// Sure is the last time at which no pause could explain a live context.
	Sure Time
	Lost bool
}

// An Access is one fenced read or write of a counter. Its outcome is unknown
// unless it has Returned.
type Access struct {
	ID               string
	Counter          string
	Write            bool
	Token, Value     int64
	Stale            bool // it was refused
	Called, Returned Time
}

// A Verb is what a buyer asks for.
type Verb string

// The verbs. All but Buy are the last element of their route.
const (
	Buy     Verb = "buy"
	Confirm Verb = "confirm"
	Cancel  Verb = "cancel"
	Refund  Verb = "refund"
)

// A Call is one request to a replica. Its outcome is unknown if its Status is
// 0, or 500 and above.
type Call struct {
	Replica        string
	Verb           Verb
	Key            string // of the purchase, whose buyer has the same name
	Sent, Answered Time
	Status         int
	Code           string `json:",omitempty"`
	Order          *Order `json:",omitempty"`
}

// Settled reports whether the answer was final.
func (c Call) Settled() bool { return c.Status != 0 && c.Status < 500 }

// An Order is an order as a buyer or the ledger has it.
type Order struct {
	Number, Key, State, Class string
	From, To                  int // stops, counted from 0
	Quantity                  int
	Seats                     []string `json:",omitempty"` // only as told to a buyer
}

// A Closing is the state of the sale once its buyers have gone.
type Closing struct {
	Stock    map[string]int // of each class
	Hold     time.Duration
	Findings []string // of the ledger's audit
	Orders   []Order  // in the ledger
	Counts   []Count
}

// A Count is what a replica says is available on one leg.
type Count struct {
	Replica, Class string
	Leg, Available int
}

// A Fault is one injury, from when it was done until it was undone.
type Fault struct {
	Kind, Target  string
	Began, Healed Time
	Failover      *Failover `json:",omitempty"`
	Wipe          bool      `json:",omitempty"` // the lock server lost all, and had no way to tell
}

// A Failover is a fault in which the server forgot its last writes.
type Failover struct {
	At        Time     // until when the old primary was the only one
	Witnesses []string // the replicas that had seen what was forgotten
}

// A Goal is something that must come about soon on a healthy machine.
type Goal string

// The goals.
const (
	Granting Goal = "granting" // every client is granted every shared lock
	Selling  Goal = "selling"  // every replica changes the sale
	Vacant   Goal = "vacant"   // no claim is left
)

// A Wait is how long a goal took.
type Wait struct {
	Goal  Goal
	Ended Time
	// Calm is the time waited since the machine last stalled.
	Calm   time.Duration
	Stalls int
	Unmet  string `json:",omitempty"` // what was still missing when time ran out
}

// Failover returns the episode's failover, or nil.
func (h *History) Failover() *Failover {
	if i := slices.IndexFunc(h.Faults, func(f Fault) bool { return f.Failover != nil }); i >= 0 {
		return h.Faults[i].Failover
	}
	return nil
}
