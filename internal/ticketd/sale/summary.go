package sale

import (
	"slices"
	"time"
)

// A Status says whether a sale takes orders.
type Status string

// The statuses of a sale.
const (
	StatusScheduled Status = "scheduled"
	StatusOpen      Status = "open"
	StatusPaused    Status = "paused"
	StatusClosed    Status = "closed"
)

func (s *Sale) status(stamp int64) Status {
	switch {
	case stamp >= s.venue.closes:
		return StatusClosed
	case s.paused:
		return StatusPaused
	case stamp < s.venue.opens:
		return StatusScheduled
	}
	return StatusOpen
}

// A Summary describes a sale at one moment.
type Summary struct {
	Name         string         `json:"name"`
	Number       int            `json:"number"`
	Status       Status         `json:"status" enum:"scheduled,open,paused,closed"`
	Orders       int            `json:"orders" doc:"Orders ever placed"`
	Availability []Availability `json:"availability" nullable:"false" doc:"For the whole line"`
	Definition   Definition     `json:"definition"` // shared with the sale: do not modify
}

// Summary describes a sale that Exists.
func (s *Sale) Summary(now time.Time) Summary {
	return Summary{
		Name: s.name, Number: s.number, Status: s.status(s.stampAt(now)), Orders: s.Len(),
		Availability: s.venue.availability(s.venue.classes[0].whole()), Definition: s.venue.Definition,
	}
}

// Availability counts a class's tickets for one journey.
type Availability struct {
	Name      string `json:"name"`
	Available int    `json:"available" doc:"Tickets that are free for the whole journey"`
	Held      int    `json:"held" doc:"The most that are held on any leg of it"`
	Sold      int    `json:"sold" doc:"The most that are confirmed on any leg of it"`
	Waiting   int    `json:"waiting" doc:"Tickets that waiting orders ask for, on any journey"`
	Blocked   int    `json:"blocked"`
	Capacity  int    `json:"capacity"`
}

// Availability counts the tickets of a sale that Exists, between two stops. An
// empty name is that end of the line.
func (s *Sale) Availability(from, to string) ([]Availability, error) {
	j, err := s.venue.journey(from, to)
	if err != nil {
		return nil, err
	}
	return s.venue.availability(j), nil
}

func (v *venue) availability(j journey) []Availability {
	counts := make([]Availability, len(v.classes))
	for i, s := range v.classes {
		counts[i] = Availability{
			Name: s.name, Available: s.available(j, s.capacity),
			Held: slices.Max(s.held[j.from:j.to]), Sold: slices.Max(s.sold[j.from:j.to]),
			Waiting: s.waiting, Blocked: s.blocked, Capacity: s.capacity,
		}
	}
	return counts
}

// A Usage adds up a class's tickets over all legs, so that a ticket for three
// legs counts three times.
type Usage struct{ Held, Sold, Blocked, Capacity int64 }

// Usage returns that of each class, in the order of the definition.
func (s *Sale) Usage() []Usage {
	usage := make([]Usage, len(s.venue.classes))
	for i, class := range s.venue.classes {
		for leg := range class.held {
			usage[i].Held += int64(class.held[leg])
			usage[i].Sold += int64(class.sold[leg])
			usage[i].Blocked += int64(class.blocked)
			usage[i].Capacity += int64(class.capacity)
		}
	}
	return usage
}
