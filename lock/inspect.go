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
	// It is "pause" for the stand-in of holders that the server may have forgotten,
	// whose Label says why.
	Kind             string
	Weight, Capacity int64
	// Token is that of the claim's first hold. It names the claim to [Client.Break], as those of its later holds do.
	Token int64
	// Age is the time since the claim joined the queue.
	Age time.Duration
	// Host and PID are unknown for a foreign claim, and for a candidate in its first
	// second. Label is a candidate's id, or a foreign claim's data.
	Host    string
	PID     int
	Label   string
	Broken  bool
	Foreign bool // made by another library, such as Curator
	// Recipe is the other library's name for a foreign claim's recipe, if it is known.
	Recipe string
	// Unconfirmed means that its lease looks expired, and the backend is making sure.
	Unconfirmed bool
}

// owner is the note in a claim.
type owner struct {
	Host  string `json:"host"`
	PID   int    `json:"pid"`
	Label string `json:"label,omitempty"`
	Seat  seat   `json:"seat,omitzero"` // of a barrier's member
	// Candidate is the serial of the candidate whose host this is: see [claim.showHost].
	Candidate int64 `json:"candidate,omitempty"`
}

// note adds this process's host and id, and encodes it all.
func (o owner) note() []byte {
	o.Host, _ = os.Hostname() // a claim is as good without it
	o.PID = os.Getpid()
	note, _ := json.Marshal(o)
	return note
}

// ownerOf reads a claim's note. One that is not ours to parse becomes the label.
func ownerOf(r driver.Record) (who owner) {
	if r.Foreign || r.Kind == driver.Candidate || json.Unmarshal(r.Note, &who) != nil {
		return owner{Label: strings.ToValidUTF8(string(r.Note), "\uFFFD")}
	}
	return who
}

// Names lists, sorted, the names that start with prefix and are held or awaited.
func (c *Client) Names(ctx context.Context, prefix string) ([]string, error) {
	names, err := c.list(ctx, prefix, func(ctx context.Context, remote driver.Lease) ([]string, error) { return remote.Names(ctx, prefix) })
	return slices.DeleteFunc(names, isHostName), err
}

func (c *Client) list(ctx context.Context, prefix string, read func(context.Context, driver.Lease) ([]string, error)) ([]string, error) {
	if prefix != "" && CheckName(prefix) != nil {
		if err := CheckName(prefix + "x"); err != nil { // "a/" is no name, but names start with it
			return nil, failed("list", prefix, err)
		}
	}
	var names []string
	err := c.retryWithin(ctx, listWithin, func(ctx context.Context, remote driver.Lease) (err error) {
		names, err = read(ctx, remote)
		return err
	})
	slices.Sort(names)
	return names, failed("list", prefix, err)
}

// Inspect returns a name's holders and then its waiters, in order.
func (c *Client) Inspect(ctx context.Context, name string) ([]Claim, error) {
	records, err := c.records(ctx, name)
	claims := describe(records)
	if err == nil {
		err = c.addHosts(ctx, name, claims)
	}
	return claims, failed("inspect", name, err)
}

func describe(records []driver.Record) []Claim {
	holders, waiters := make([]Claim, 0, len(records)), []Claim(nil)
	var admitted []driver.Claim // by our rule, which admits nobody behind a waiter
	for i, r := range records {
		if len(admitted) == i && len(blockers(admitted, r.Shape)) == 0 {
			admitted = append(admitted, r.Claim)
		}
		who := ownerOf(r)
		claim := Claim{
			Holding: len(admitted) > i || r.Overtakes,
			Kind:    string(r.Kind), Weight: r.Weight, Capacity: r.Capacity,
			Token: r.Serial << turnBits, Age: max(r.Age, 0),
			Host: who.Host, PID: who.PID, Label: who.Label,
			Broken: r.Broken, Foreign: r.Foreign, Recipe: r.Recipe, Unconfirmed: r.Unconfirmed,
		}
		if claim.Holding {
			holders = append(holders, claim)
		} else {
			waiters = append(waiters, claim)
		}
	}
	return append(holders, waiters...)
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
	serial, claims := token>>turnBits, describe(records)
	switch i := slices.IndexFunc(claims, func(c Claim) bool { return c.Token>>turnBits == serial }); {
	case i < 0 || !claims[i].Holding || claims[i].Kind == string(driver.Pause):
		return fmt.Errorf("%w: %d", ErrNotHeld, token)
	case claims[i].Foreign && !force:
		return ErrForeign
	}
	return c.follow(ctx, func() (call, error) {
		records, err := c.records(ctx, name)
		i := slices.IndexFunc(records, func(r driver.Record) bool { return r.Serial == serial })
		if i < 0 {
			return nil, err
		}
		r := records[i]
		if !r.Broken { // not only the first time: a downgrade may replace the claim that was marked
			err = c.retry(ctx, func(ctx context.Context, remote driver.Lease) error { return remote.Break(ctx, name, r.Key) })
		}
		return func(ctx context.Context, remote driver.Lease) error {
			return remote.Await(ctx, name, []driver.Claim{r.Claim})
		}, err
	})
}

func (c *Client) queue(ctx context.Context, name string) (queue []driver.Claim, err error) {
	err = c.retry(ctx, func(ctx context.Context, remote driver.Lease) (err error) {
		queue, err = remote.Ahead(ctx, name, "")
		return err
	})
	if err != nil {
		return nil, err
	}
	return queue, nil
}

func (c *Client) records(ctx context.Context, name string) (records []driver.Record, err error) {
	if err := CheckName(name); err != nil {
		return nil, err
	}
	err = c.retry(ctx, func(ctx context.Context, remote driver.Lease) (err error) {
		records, err = remote.Inspect(ctx, name)
		return err
	})
	if err != nil {
		return nil, err
	}
	return records, nil
}
