package main

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/ticketlock/ticketlock/lock"
)

// pauseKind is the kind of the claim that holds every lock while the server pauses its grants.
const pauseKind = "pause"

// queue is one lock, as ls and show print it.
type queue struct {
	Name    string  `json:"name"`
	Holders []claim `json:"holders"`
	Waiters []claim `json:"waiters"`
	Record  *record `json:"record,omitempty"`
}

type claim struct {
	Kind        string  `json:"kind"`
	Weight      int64   `json:"weight,omitempty"`
	Slots       int64   `json:"slots,omitempty"`
	Size        int64   `json:"size,omitempty"`
	Token       int64   `json:"token,string"` // a JSON number would be rounded above 2^53
	AgeSeconds  float64 `json:"age_seconds"`
	Host        string  `json:"host,omitempty"`
	PID         int     `json:"pid,omitempty"`
	Label       string  `json:"label,omitempty"`
	Broken      bool    `json:"broken"`
	Foreign     bool    `json:"foreign"`
	Recipe      string  `json:"recipe,omitempty"`
	Unconfirmed bool    `json:"unconfirmed,omitempty"`
}

func inspect(ctx context.Context, locks *lock.Client, name string) (queue, error) {
	claims, err := locks.Inspect(ctx, name)
	q := queue{Name: name, Holders: []claim{}, Waiters: []claim{}}
	for _, c := range claims {
		if c.Holding {
			q.Holders = append(q.Holders, newClaim(c))
		} else {
			q.Waiters = append(q.Waiters, newClaim(c))
		}
	}
	return q, err
}

func (q *queue) addRecord(ctx context.Context, locks *lock.Client) error {
	r, err := locks.Record(ctx, q.Name)
	q.Record = newRecord(r)
	return err
}

func newClaim(c lock.Claim) claim {
	view := claim{
		Kind: c.Kind, Token: c.Token, AgeSeconds: float64(c.Age.Milliseconds()) / 1000,
		Host: c.Host, PID: c.PID, Label: c.Label, Broken: c.Broken, Foreign: c.Foreign,
		Recipe: c.Recipe, Unconfirmed: c.Unconfirmed,
	}
	switch c.Kind {
	case "slots":
		view.Weight, view.Slots = c.Weight, c.Capacity
	case "member":
		view.Size = c.Capacity
	}
	return view
}

// heldBy needs a holder.
func (q queue) heldBy() string {
	if more := len(q.Holders) - 1; more > 0 {
		return fmt.Sprintf("%s and %d more", q.Holders[0].owner(), more)
	}
	return q.Holders[0].owner()
}

func (c claim) owner() string {
	var who string
	switch {
	case c.Foreign:
		who = cmp.Or(printable(c.Recipe), "another library")
	case c.PID != 0:
		who = fmt.Sprintf("%s pid %d", printable(c.Host), c.PID)
	default:
		return cmp.Or(printable(c.Label), "unknown")
	}
	if c.Label == "" {
		return who
	}
	return fmt.Sprintf("%s (%s)", who, printable(c.Label))
}

func (c claim) kind() string {
	if c.Slots > 0 {
		return fmt.Sprintf("slots %d/%d", c.Weight, c.Slots)
	}
	if c.Size > 0 {
		return fmt.Sprintf("member of %d", c.Size)
	}
	return printable(c.Kind)
}

func (c claim) age() time.Duration { return time.Duration(c.AgeSeconds) * time.Second }
