// Package ledger defines the append-only logs that hold all of ticketd's
// state, and what a store of them must do.
//
// A ledger is a named sequence of entries at positions 1, 2, 3 and so on. It
// exists from its first entry: one that was never written, or was removed,
// reads as empty. A store knows nothing of what the entries mean.
//
// Every read and write names the last entry that the caller knows, by position
// and by id. That makes an append a fence, since a writer with stale knowledge
// cannot commit, and it exposes a store that was put back to an older state,
// even if it has since grown to the same length.
package ledger

import (
	"context"
	"crypto/rand"
	"errors"
	"time"
)

// A Store keeps ledgers. Its methods are safe for concurrent use, from any
// number of processes, and return when their context ends. All but List and
// Due are linearizable, and none shows an entry before it is durable.
type Store interface {
	// Append adds a.Entries after a.After and sets the ledger's deadline, all
	// in one atomic step and as a rule one round trip; finding out why it could
	// not takes more. Its result is:
	//
	//   - nil: the entries are durable, by this call or by an earlier one with
	//     the same Append. In the second case nothing changes, even if the
	//     ledger has grown since.
	//   - ErrConflict: another entry follows a.After. These entries are not in
	//     the ledger and never will be. Read, decide again, and use new ids.
	//   - ErrDiverged, ErrDamaged, ErrInvalid: this call wrote nothing.
	//   - any other error: the entries may have landed, or may yet. Send the
	//     same Append again until one of the results above settles it.
	//
	// A writer that expects to be up to date need not read first.
	Append(ctx context.Context, name string, a Append) error

	// Read returns the entries that follow after, from one snapshot. It stops
	// at the head, after MaxEntries, or at the entry with which the payloads
	// reach maxBytes; so a page is empty only if after is the head, and is
	// under maxBytes + MaxPayload. With nothing new it costs one round trip, as
	// Head does. It fails with ErrDiverged if the ledger does not hold after,
	// and with ErrDamaged if an entry is missing or has changed.
	Read(ctx context.Context, name string, after Mark, maxBytes int) (Page, error)

	// Head returns the last entry's mark, or the zero Mark for an empty ledger.
	Head(ctx context.Context, name string) (Mark, error)

	// List returns the first limit names that sort after the given one, in
	// byte order. The empty string sorts before every name.
	List(ctx context.Context, after string, limit int) ([]string, error)

	// Due returns the ledgers whose deadline is at or before until, earliest
	// first. Its cost does not depend on how many others there are.
	Due(ctx context.Context, until time.Time) ([]Deadline, error)

	// Remove deletes a ledger and its deadline if head is still its last
	// entry, and otherwise fails with ErrConflict. Removing an empty ledger
	// succeeds, so the call may be repeated.
	Remove(ctx context.Context, name string, head Mark) error

	// Close releases the store's connections.
	Close() error
}

// Errors that a Store wraps with the ledger's name and the position.
var (
	// ErrConflict means that someone else wrote to the ledger first.
	ErrConflict = errors.New("another writer was first")
	// ErrDiverged means that an entry which the caller has seen is no longer
	// there. What the caller built from the ledger must not be used.
	ErrDiverged = errors.New("the store no longer holds an entry that it once did: it was put back to an older state, or the ledger was removed")
	// ErrDamaged means that stored data is missing or fails its checksum.
	ErrDamaged = errors.New("the ledger is damaged")
	// ErrUnsettled means that an append failed, yet no other entry stands in its
	// place, as when the ledger was removed meanwhile. It may be sent again.
	ErrUnsettled = errors.New("the ledger's head does not match its last entry")
	// ErrInvalid means that a name or an Append is outside the limits.
	ErrInvalid = errors.New("invalid request")
)

// ErrLosesWrites is the refusal to open a store on a server that could lose an
// append after acknowledging it. The message names the setting to change.
var ErrLosesWrites = errors.New("the server can lose acknowledged writes")

// Limits that every store has.
const (
	MaxName    = 255      // bytes in a name, which is UTF-8 without control characters
	MaxEntries = 1024     // entries in one Append or Page
	MaxPayload = 32 << 20 // bytes in the payloads of one Append, together
)

// An ID tells an entry from any other that might have taken its position.
type ID [16]byte

// NewID returns a random ID.
func NewID() ID {
	var id ID
	rand.Read(id[:])
	return id
}

// A Mark names an entry. The zero Mark stands before the first entry.
type Mark struct {
	Position int64
	ID       ID
}

// An Entry is one record of a ledger. Stores keep a checksum with it.
type Entry struct {
	ID      ID // from NewID
	Payload []byte
}

// An Append is a conditional write.
type Append struct {
	After   Mark    // the head that the writer decided on; zero creates the ledger
	Entries []Entry // at least one
	// Deadline is when the ledger next needs a writer, or zero for never. It
	// replaces the previous one, and is rounded up to a millisecond.
	Deadline time.Time
}

// Last returns the mark of the last entry, once a has landed.
func (a Append) Last() Mark { return advance(a.After, a.Entries) }

// A Page is a run of consecutive entries. The caller owns their payloads.
type Page struct {
	After    Mark      // as given to Read: Entries[i] is at After.Position + 1 + i
	Entries  []Entry   // empty if After is the head
	Head     int64     // the position of the ledger's last entry
	Deadline time.Time // as set by the append that wrote Head
}

// Last returns the mark to read on from.
func (p Page) Last() Mark { return advance(p.After, p.Entries) }

// More reports whether the ledger had entries beyond this page.
func (p Page) More() bool { return p.Last().Position < p.Head }

// A Deadline is the time at which a ledger needs a writer.
type Deadline struct {
	Name string
	At   time.Time
}

func advance(from Mark, entries []Entry) Mark {
	if len(entries) == 0 {
		return from
	}
	return Mark{Position: from.Position + int64(len(entries)), ID: entries[len(entries)-1].ID}
}
