// Package ledger defines the append-only logs that hold all of ticketd's
// state, and what a store of them must do.
//
// A ledger is a named sequence of entries at positions 1, 2, 3 and so on. It
// exists from its first entry: one that was never written, or was removed,
// reads as empty. A store knows nothing of what the entries mean.
//
// Every read and write names the last entry that the caller knows, by position
// and by id. That makes a write a fence, since a writer with stale knowledge
// cannot commit, and it exposes a store that was put back to an older state,
// even if it has since grown to the same length.
//
// A store also keeps a log of changes, which says in what order its ledgers
// grew or were removed. One read of it brings a reader up to date on all of
// them, and a store that lacks a mark of it has lost something.
package ledger

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"time"
)

// A Store keeps ledgers. Its methods are safe for concurrent use, from any
// number of processes, and return when their context ends. Reads of a ledger or
// of a log are linearizable, and show nothing before it is known to be as
// durable as an acknowledged Commit.
type Store interface {
	// Commit makes all of the writes or none, each on its own condition, and logs
	// them in the same step. As a rule that is one round trip, shared with the
	// commits that wait at the same moment; finding out why it could not takes
	// more. The writes name different ledgers of one log. Its result is:
	//
	//   - nil: the writes are durable, by this call or by an earlier one with
	//     the same writes. In the second case nothing changes, even if the
	//     ledgers have grown since.
	//   - ErrConflict: another entry follows the After of some write. These
	//     writes were not made and never will be. Read, decide again, and use new ids.
	//   - ErrDiverged, ErrDamaged, ErrInvalid: this call wrote nothing.
	//   - any other error: the writes may have landed, or may yet. Send the
	//     same ones again until one of the results above settles it.
	//
	// A writer that expects to be up to date need not read first.
	Commit(ctx context.Context, writes ...Write) error

	// Read returns the entries that follow after, from one snapshot. It stops
	// at the head, after MaxEntries, or at the entry with which the payloads
	// reach maxBytes; so a page is empty only if after is the head, and is
	// under maxBytes + MaxPayload. With nothing new it costs one round trip, as
	// Head does. It fails with ErrDiverged if the ledger does not hold after,
	// and with ErrDamaged if an entry is missing or has changed.
	Read(ctx context.Context, name string, after Mark, maxBytes int) (Page, error)

	// Head returns the last entry's mark, or the zero Mark for an empty ledger.
	Head(ctx context.Context, name string) (Mark, error)

	// Changes returns what was logged after the cursor, with the entries'
	// payloads unless maxBytes is 0. It stops as Read does, and so perhaps within
	// a commit; a page without More ends between commits. It fails with a
	// *LostError, which is an ErrDiverged, if the store lacks a mark of the cursor.
	Changes(ctx context.Context, after Cursor, maxBytes int) (ChangePage, error)

	// LogOf returns the number of the log that records a ledger's changes. It is
	// 0 but on Redis Cluster, which has a log for each hash tag.
	LogOf(name string) int

	// Status returns what is true of the whole store now.
	Status(ctx context.Context) (Status, error)

	// Deadlines returns up to limit ledgers whose deadline is at or before until,
	// earliest first. Its cost does not depend on how many others there are. The
	// answer is a hint of where to look: only a read of the ledger is certain.
	Deadlines(ctx context.Context, until time.Time, limit int) ([]Deadline, error)

	// SaveSnapshot replaces a ledger's snapshot; one without data deletes it. It
	// fails with ErrDiverged if the ledger does not hold the entry s.At.
	SaveSnapshot(ctx context.Context, name string, s Snapshot) error

	// Snapshot returns a ledger's snapshot, or the zero one if it has none or it
	// fails its checksum. Trust it once a Read after its mark has succeeded.
	Snapshot(ctx context.Context, name string) (Snapshot, error)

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
	// ErrUnsettled means that a commit was refused, yet no other entry stands in its
	// place, as when the ledger was removed meanwhile. It may be sent again.
	ErrUnsettled = errors.New("the ledger's head does not match its last entry")
	// ErrInvalid means that a name, a write or a cursor is outside the limits.
	ErrInvalid = errors.New("invalid request")
	// ErrApart is the ErrInvalid of a commit to ledgers of different logs.
	ErrApart = fmt.Errorf("%w: Redis Cluster keeps these ledgers in different slots, and cannot change them in one step", ErrInvalid)
)

// ErrLosesWrites is the refusal to open a store on a server that could lose a
// commit after acknowledging it. The message names the setting to change.
var ErrLosesWrites = errors.New("the server can lose acknowledged writes")

// Limits that every store has.
const (
	MaxName    = 255      // bytes in a name, which is UTF-8 without control characters
	MaxEntries = 1024     // entries and removals in one commit, or entries in a Page
	MaxPayload = 32 << 20 // bytes in the payloads of one commit together, or in a snapshot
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

// A Write appends to a ledger or removes it, if After is still its head.
type Write struct {
	Ledger  string
	After   Mark    // the head that the writer decided on; zero creates the ledger
	Entries []Entry // at least one, unless Remove is set
	// Deadline is when the ledger next needs a writer, or zero for never. It
	// replaces the previous one, and is rounded up to a millisecond.
	Deadline time.Time
	// Remove deletes the ledger, with its deadline and its snapshot. Removing an
	// empty ledger succeeds and logs nothing, so the write may be repeated.
	Remove bool
}

// Last returns the mark of the last entry, once w has landed.
func (w Write) Last() Mark { return advance(w.After, w.Entries) }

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

// A Snapshot is a cache of what a reader made of a ledger's entries up to At.
// It is neither logged nor backed up, and may vanish at any time. Traces of it
// may outlast the ledger in a store's files, so it must hold nothing personal.
type Snapshot struct {
	At   Mark
	Data []byte
}

// A Status describes a store at one moment.
type Status struct {
	// Now is the store's own clock. An embedded store has only the caller's.
	Now time.Time
	// Head stands after every change so far.
	Head Cursor
	// FailoverRisk says how a failover could lose acknowledged commits, and what
	// to change. It is empty if the server shows no such risk.
	FailoverRisk string
}

func advance(from Mark, entries []Entry) Mark {
	if len(entries) == 0 {
		return from
	}
	return Mark{Position: from.Position + int64(len(entries)), ID: entries[len(entries)-1].ID}
}
