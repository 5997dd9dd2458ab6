// Package history records what the processes of a fault campaign saw. They all
// append to one file, on one clock, and judge nothing.
package history

import "time"

// A Time is a reading of the machine's monotonic clock, which all of its
// processes share. The zero Time stands for never.
type Time = time.Duration

// A History is all that was seen in one episode.
type History struct {
	Holds    []Hold
	Accesses []Access
	Calls    []Call
	Trips    []Trip
	Faults   []Fault
	Waits    []Wait
	Rushes   []Rush
	Loss     *Loss    // nil unless the store lost entries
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

// Final reports whether the answer was final.
func (c Call) Final() bool { return c.Status != 0 && c.Status < 500 }

// An Order is an order as a buyer or the ledger has it.
type Order struct {
	Number, Key, State, Class string
	From, To                  int // stops, counted from 0
	Quantity                  int

	// Only as told to a buyer:
	Seats   []string `json:",omitempty"`
	Created Time     `json:",omitempty"` // the order's own date, on the history's clock
}

// A Trip is what a traveller was told about a ticket out and a ticket back.
type Trip struct {
	Passengers   [2]string // each ticket has its own
	Orders       [2]string // the latest of each; empty unless the two were confirmed
	Exchanges    int       // of the first
	Unanswered   bool      // the last request got no final answer
	Began, Ended Time
}

// A Closing is the state of the sale once its buyers have gone.
type Closing struct {
	Stock    map[string]int // of each class
	Hold     time.Duration
	Findings []string // of the ledger's audit
	Orders   []Order  // in the ledger
	Counts   []Count
	Valid    map[string][]string // the confirmed orders of each passenger of a Trip
}

// A Count is what a replica says is available on one leg.
type Count struct {
	Replica, Class string
	Leg, Available int
}

// A Fault is one fault, from when it was injected until it was healed.
type Fault struct {
	Kind, Target  string
	Began, Healed Time
	Wipe          bool `json:",omitempty"` // the lock server lost all, and had no way to tell
}

// A Loss is a store going back to an older state, in a failover or from a copy.
// Every replica had seen some of what was lost.
type Loss struct {
	From, At Time // what was written between these may be gone
	Resolved Time // when the operator began to act
	Accepted bool // the operator gave up the lost entries, and did not bring them back
}

// A Rush is a fault that buyers must not notice, amid many purchases.
type Rush struct {
	Struck, Ended Time
	Victim        string // the replica that was killed or frozen, if any
	Calls         []Call
	Beats         []Beat // from before the first call until the end
}

// BeatPause is how long a [Beat] lasts on an idle machine.
const BeatPause = 100 * time.Millisecond

// A Beat measures how slow the machine is. It is a pause, followed by an answer
// from every sound process and a sync of the disk.
type Beat struct {
	Began, Ended Time
	Failed       bool `json:",omitempty"`
}

// Within reports whether the beat succeeded, and took at most d beyond its pause.
func (b Beat) Within(d time.Duration) bool { return !b.Failed && b.Ended-b.Began <= BeatPause+d }

// Quick reports whether the machine was quick enough to time a buyer's wait.
func (b Beat) Quick() bool { return b.Within(BeatPause / 2) }

// A Goal is something that must come about soon on a healthy machine.
type Goal string

// The goals.
const (
	Granting Goal = "granting" // every client is granted every shared lock
	Selling  Goal = "selling"  // every replica changes the sale
	Refusing Goal = "refusing" // a replica that must not sell says why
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
