package lock

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/ticketlock/ticketlock/lock/driver"
)

// listWithin bounds a walk over all names, which may be many.
const listWithin = 5 * time.Minute

var (
	// ErrNotHeld means that no hold of the name has the given token.
	ErrNotHeld = errors.New("no holder has that token")
	// ErrForeign means that a holder uses another library, and cannot be told that it is broken.
	ErrForeign = errors.New("the holder uses another library and cannot be told, so the break must be forced")
)

// Claim describes a holder or waiter. Goroutines of one client that wait behind
// one claim appear as one.
type Claim struct {
	Holding bool
	// Kind is "mutex", "read", "write", "slots", "candidate" or "member".
	Kind             string
	Weight, Capacity int64
	// Token is that of the claim's first hold. It names the claim to [Client.Break], as those of its later holds do.
	Token int64
	// Age is the time since the claim joined the queue.
	Age time.Duration
	// Host and PID are unknown for a candidate or a foreign claim. Label is then its id or its data.
	Host    string
	PID     int
	Label   string
	Broken  bool
	Foreign bool // made by another library, such as Curator
}

// owner is the note in a claim.
type owner struct {
	Host  string `json:"host"`
	PID   int    `json:"pid"`
	Label string `json:"label,omitempty"`
}

func ownerNote(label string) []byte {
	host, _ := os.Hostname() // a claim is as good without it
	note, _ := json.Marshal(owner{host, os.Getpid(), label})
	return note
}

// Names lists, sorted, the names that start with prefix and are held or awaited.
func (c *Client) Names(ctx context.Context, prefix string) ([]string, error) {
	if prefix != "" && CheckName(prefix) != nil {
		if err := CheckName(prefix + "x"); err != nil { // "a/" is no name, but names start with it
			return nil, failed("list", prefix, err)
		}
	}
	names, err := persist(ctx, c, listWithin, func(ctx context.Context, remote driver.Lease) ([]string, error) {
		return remote.Names(ctx, prefix)
	})
	slices.Sort(names)
	return names, failed("list", prefix, err)
}

// Inspect returns a name's holders and then its waiters, in order.
func (c *Client) Inspect(ctx context.Context, name string) ([]Claim, error) {
	records, err := c.records(ctx, name)
	return describe(records), failed("inspect", name, err)
}

func describe(records []driver.Record) []Claim {
	claims := make([]Claim, len(records))
	var holders []driver.Claim
	for i, r := range records {
		holding := len(holders) == i && len(blockers(holders, r.Shape)) == 0
		if holding {
			holders = append(holders, r.Claim)
		}
		var who owner
		if r.Foreign || r.Kind == driver.Candidate || json.Unmarshal(r.Note, &who) != nil {
			who = owner{Label: strings.ToValidUTF8(string(r.Note), "\uFFFD")}
		}
		claims[i] = Claim{
			Holding: holding, Kind: string(r.Kind), Weight: r.Weight, Capacity: r.Capacity,
			Token: r.Serial << turnBits, Age: max(r.Age, 0),
			Host: who.Host, PID: who.PID, Label: who.Label, Broken: r.Broken, Foreign: r.Foreign,
		}
	}
	return claims
}

// Break takes a lock from the holder with this token, and blocks until its claim
// is gone. The owner is told first, within a third of its lease: the hold's
// context ends with [ErrLost]. The claim goes when the owner unlocks, or one
// lease later, and does so even if ctx ends first.
//
// It fails with [ErrNotHeld] or [ErrForeign] without changing anything.
func (c *Client) Break(ctx context.Context, name string, token int64) error {
	return failed("break", name, c.breakHold(ctx, name, token, false))
}

// ForceBreak is [Client.Break] that also removes the claim of another library's
// holder, at once. That holder is not told, and goes on beside its successor.
func (c *Client) ForceBreak(ctx context.Context, name string, token int64) error {
	return failed("break", name, c.breakHold(ctx, name, token, true))
}

func (c *Client) breakHold(ctx context.Context, name string, token int64, force bool) error {
	records, err := c.records(ctx, name)
	if err != nil {
		return err
	}
	hasToken := func(r driver.Record) bool { return r.Serial == token>>turnBits }
	i := slices.IndexFunc(records, hasToken)
	switch {
	case i < 0 || !describe(records)[i].Holding:
		return fmt.Errorf("%w: %d", ErrNotHeld, token)
	case records[i].Foreign && !force:
		return ErrForeign
	}
	for ; i >= 0 && err == nil; i = slices.IndexFunc(records, hasToken) {
		if err = c.breakAndAwait(ctx, name, records[i]); err == nil {
			records, err = c.records(ctx, name)
		}
	}
	return err
}

func (c *Client) breakAndAwait(ctx context.Context, name string, r driver.Record) error {
	if !r.Broken { // a downgrade may have replaced the claim that was marked
		err := tell(ctx, c, func(ctx context.Context, remote driver.Lease) error { return remote.Break(ctx, name, r.Key) })
		if err != nil {
			return err
		}
	}
	return await(ctx, c, func(ctx context.Context, remote driver.Lease) error {
		return remote.Await(ctx, name, []driver.Claim{r.Claim})
	})
}

func (c *Client) queue(ctx context.Context, name string) ([]driver.Claim, error) {
	return ask(ctx, c, func(ctx context.Context, remote driver.Lease) ([]driver.Claim, error) {
		return remote.Ahead(ctx, name, "")
	})
}

func (c *Client) records(ctx context.Context, name string) ([]driver.Record, error) {
	if err := CheckName(name); err != nil {
		return nil, err
	}
	return ask(ctx, c, func(ctx context.Context, remote driver.Lease) ([]driver.Record, error) {
		return remote.Inspect(ctx, name)
	})
}
