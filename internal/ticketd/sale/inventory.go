package sale

import (
	"slices"
	"time"
)

// An Inventory is what a sale has on offer: its definition, status and stock,
// without its orders. It is all that a search needs.
type Inventory struct {
	name         string
	number       int
	venue        *venue
	stamp        int64 // the sale's time: that of its last entry, or of the open batch
	deadline     int64 // when the sale next needs a batch, as of its last entry
	placed       int
	paused       bool
	cancellation string // why the sale was cancelled, if it was

	resets    []int // how many orders there were at each reset of the clock
	discarded []discardedVenue
}

// Exists reports whether the sale has been defined.
func (in *Inventory) Exists() bool { return in.venue != nil }

// Len returns the number of orders that were ever placed.
func (in *Inventory) Len() int { return in.placed }

// Definition returns that of a sale that Exists. Do not modify it.
func (in *Inventory) Definition() *Definition { return &in.venue.Definition }

// Deadline returns when the sale next changes by itself, as when a hold runs
// out, or zero if it never will. From then on it needs a Batch before it is shown.
func (in *Inventory) Deadline() time.Time { return deadlineAt(in.deadline) }

func deadlineAt(stamp int64) time.Time {
	if stamp == never {
		return time.Time{}
	}
	return instant(stamp)
}

// Due reports whether the Deadline has come.
func (in *Inventory) Due(now time.Time) bool { return in.deadline <= in.stampAt(now) }

// stampAt never goes back, even if the clock does.
func (in *Inventory) stampAt(now time.Time) int64 { return max(in.stamp, now.UnixMilli()) }

// Size estimates the bytes of memory that the inventory takes.
func (in *Inventory) Size() int {
	if !in.Exists() {
		return 0
	}
	size := 512 + 2*len(in.venue.encoded) + 80*len(in.venue.Stops)
	for _, class := range in.venue.classes {
		size += 320 + 24*len(class.held) + 16*len(class.free.words) + 32*len(class.waiters)
	}
	return size
}

// A Status says whether a sale, or one journey of it, takes orders.
type Status string

// The statuses of a sale or a journey.
const (
	StatusScheduled Status = "scheduled"
	StatusOpen      Status = "open"
	StatusPaused    Status = "paused"
	StatusClosed    Status = "closed"
	StatusCancelled Status = "cancelled"
)

// status takes the time at which the sale, or the journey in question, closes.
func (in *Inventory) status(stamp, closes int64) Status {
	return statusAt(stamp, in.venue.opens, closes, in.paused, in.cancellation != "")
}

func statusAt(stamp, opens, closes int64, paused, cancelled bool) Status {
	switch {
	case cancelled:
		return StatusCancelled
	case stamp >= closes:
		return StatusClosed
	case paused:
		return StatusPaused
	case stamp < opens:
		return StatusScheduled
	}
	return StatusOpen
}

// A Summary describes a sale at one moment.
type Summary struct {
	Name         string         `json:"name"`
	Number       int            `json:"number"`
	Status       Status         `json:"status" enum:"scheduled,open,paused,closed,cancelled"`
	Reason       string         `json:"reason,omitempty" doc:"Why the sale was cancelled"`
	Orders       int            `json:"orders" doc:"Orders ever placed"`
	Availability []Availability `json:"availability" nullable:"false" doc:"For the whole line"`
	Definition   Definition     `json:"definition"` // shared with the sale: do not modify
}

// Summary describes a sale that Exists.
func (in *Inventory) Summary(now time.Time) Summary {
	return Summary{
		Name: in.name, Number: in.number, Status: in.status(in.stampAt(now), in.venue.lastCloses()), Reason: in.cancellation,
		Orders: in.Len(), Availability: in.availability(in.venue.whole()), Definition: in.venue.Definition,
	}
}

// Availability counts a class's tickets for one journey.
type Availability struct {
	Name      string `json:"name"`
	Available int    `json:"available" doc:"Tickets that are free for the whole journey, and not kept for a quota or for waiters"`
	Held      int    `json:"held" doc:"The most that are held on any leg of it"`
	Sold      int    `json:"sold" doc:"The most that are confirmed on any leg of it"`
	Waiting   int    `json:"waiting" doc:"Tickets that waiting orders ask for, on any journey"`
	Blocked   int    `json:"blocked"`
	Capacity  int    `json:"capacity"`
}

// An Offer is what a sale has for one journey.
type Offer struct {
	Status               Status
	DepartsAt, ArrivesAt time.Time // zero in an undated sale
	Classes              []Availability
}

// Offer describes the journey between two stops of a sale that Exists. An empty
// name is that end of the line.
func (in *Inventory) Offer(from, to string, now time.Time) (Offer, error) {
	j, err := in.venue.journey(from, to)
	if err != nil {
		return Offer{}, err
	}
	offer := Offer{Status: in.status(in.stampAt(now), in.venue.closesFor(j)), Classes: in.availability(j)}
	offer.DepartsAt, offer.ArrivesAt = in.venue.timesOf(j)
	return offer, nil
}

// OfferLasts returns the first time after now, in Unix milliseconds, at which an
// Offer may differ although the ledger has no new entry.
func (in *Inventory) OfferLasts(from, to string, now time.Time) int64 {
	until := in.deadline
	if j, err := in.venue.journey(from, to); err == nil {
		for _, change := range [...]int64{in.venue.opens, in.venue.closesFor(j)} {
			if change > in.stampAt(now) {
				until = min(until, change)
			}
		}
	}
	return until
}

// DropOrders returns the inventory of a sale that Exists, with only what its counts
// need. The sale must not be used afterwards.
func (s *Sale) DropOrders() *Inventory {
	in := s.Inventory
	in.resets, in.discarded = nil, nil
	for _, class := range in.venue.classes {
		class.paid = grid{}
	}
	return &in
}

// Availability is the Classes of [Inventory.Offer].
func (in *Inventory) Availability(from, to string) ([]Availability, error) {
	offer, err := in.Offer(from, to, instant(in.stamp))
	return offer.Classes, err
}

func (in *Inventory) availability(j journey) []Availability {
	counts := make([]Availability, len(in.venue.classes))
	for i, s := range in.venue.classes {
		counts[i] = Availability{
			Name: s.name, Available: in.available(uint16(i), j),
			Held: slices.Max(s.held[j.from:j.to]), Sold: slices.Max(s.sold[j.from:j.to]),
			Waiting: s.waiting, Blocked: s.blocked, Capacity: s.capacity,
		}
	}
	return counts
}

// available counts the tickets that a new buyer could have for j.
func (in *Inventory) available(class uint16, j journey) int {
	if in.cancellation != "" {
		return 0
	}
	supply := in.supplyFor(class, j)
	return supply.count(supply.capacity)
}

// A Usage adds up a class's tickets over all legs, so that a ticket for three
// legs counts three times.
type Usage struct{ Held, Sold, Blocked, Capacity int64 }

// Usage returns that of each class, in the order of the definition. Blocked
// leaves out the legs on which a withdrawn seat still has a ticket.
func (in *Inventory) Usage() []Usage {
	usage := make([]Usage, len(in.venue.classes))
	for i, class := range in.venue.classes {
		for leg := range class.held {
			usage[i].Held += int64(class.held[leg])
			usage[i].Sold += int64(class.sold[leg])
			usage[i].Blocked += int64(class.blocked - class.stranded[leg])
			usage[i].Capacity += int64(class.capacity)
		}
	}
	return usage
}
