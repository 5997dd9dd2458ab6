package ledger

import (
	"cmp"
	"encoding/base64"
	"encoding/binary"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"time"
)

// MaxLogs is the most logs that a store has.
const MaxLogs = 64

// A LogMark names a change. Each log has its changes at positions 1, 2, 3 and
// so on, without gaps, and position 0 stands before them. A store that holds a
// mark holds every change that came before it in that log.
type LogMark struct {
	Log      int
	Position int64
	// ID tells the change from any other that might have taken its position. It
	// is drawn anew for each attempt to write, so a copy of the same entries in
	// another history, as after a restore, has other marks.
	ID int64
}

// NewLogID returns a random ID for a LogMark.
func NewLogID() int64 { return 1 + rand.Int64N(math.MaxInt64) }

// A Change is one entry that was appended, or one ledger that was removed.
type Change struct {
	Mark    LogMark
	Ledger  string
	Entry   Mark // the entry, or the head that the removed ledger had
	Removed bool
	// Payload is the entry's, and the caller owns it. It is nil if payloads were
	// not asked for, if the ledger has since been removed, or if the entry is
	// damaged, which a Read of that ledger then reports.
	Payload []byte
}

// Attach sets the payload from the entry that is stored at the change's
// position, if that is the one that was logged and is sound.
func (c *Change) Attach(stored Entry, checksum uint32) {
	if c.Removed || stored.ID != c.Entry.ID || stored.Checksum(c.Entry.Position) != checksum {
		return
	}
	if c.Payload = stored.Payload; c.Payload == nil {
		c.Payload = []byte{}
	}
}

// A ChangePage is a run of consecutive changes from each log.
type ChangePage struct {
	Changes []Change  // those of one log, and so of one ledger, are in order
	Next    Cursor    // to read on from
	More    bool      // whether the store had changes beyond Next
	Now     time.Time // the store's clock, as in Status
}

// A LostError says that a store lacks a change that it once had.
type LostError struct {
	Mark LogMark // as the cursor has it
	Head int64   // the position at which that log now ends
}

func (e *LostError) Error() string {
	if e.Head < e.Mark.Position {
		return fmt.Sprintf("the store has lost history: its log %d once reached change %d, and now ends at %d", e.Mark.Log, e.Mark.Position, e.Head)
	}
	return fmt.Sprintf("the store has lost history: change %d of its log %d is not the one that it once was", e.Mark.Position, e.Mark.Log)
}

// Unwrap returns ErrDiverged.
func (e *LostError) Unwrap() error { return ErrDiverged }

// A Cursor is a place in all of a store's logs. The zero Cursor stands before
// every change. Cursors never change, so they may be shared.
type Cursor struct {
	marks []LogMark // by log, without those at position 0
}

// Marks returns the cursor's marks by log, but for those at position 0.
func (c Cursor) Marks() []LogMark { return slices.Clone(c.marks) }

// Mark returns the cursor's place in one log.
func (c Cursor) Mark(log int) LogMark {
	if i, found := c.find(log); found {
		return c.marks[i]
	}
	return LogMark{Log: log}
}

func (c Cursor) find(log int) (int, bool) {
	return slices.BinarySearchFunc(c.marks, log, func(m LogMark, log int) int { return cmp.Compare(m.Log, log) })
}

// Advance returns a cursor that has, for each log, the later of c's mark and those given.
func (c Cursor) Advance(marks ...LogMark) Cursor {
	c.marks = c.Marks()
	for _, m := range marks {
		switch i, found := c.find(m.Log); {
		case found && m.Position > c.marks[i].Position:
			c.marks[i] = m
		case !found && m.Position > 0:
			c.marks = slices.Insert(c.marks, i, m)
		}
	}
	return c
}

// Equal reports whether two cursors have the same marks.
func (c Cursor) Equal(other Cursor) bool { return slices.Equal(c.marks, other.marks) }

// Within returns a *LostError if the cursor has a mark beyond a store's logs,
// as one from another kind of store may.
func (c Cursor) Within(logs int) error {
	if i, _ := c.find(logs); i < len(c.marks) {
		return &LostError{Mark: c.marks[i]}
	}
	return nil
}

// cursorVersion begins a cursor's text.
const cursorVersion = "c"

// String returns the cursor in letters, digits, "-" and "_": about 17 of them
// for each log that has changes. It is never empty.
func (c Cursor) String() string {
	var b []byte
	for _, m := range c.marks {
		b = binary.AppendUvarint(append(b, byte(m.Log)), uint64(m.Position))
		b = binary.BigEndian.AppendUint64(b, uint64(m.ID))
	}
	return cursorVersion + base64.RawURLEncoding.EncodeToString(b)
}

// ParseCursor is the inverse of String. It fails with ErrInvalid.
func ParseCursor(text string) (Cursor, error) {
	var c Cursor
	b, _ := base64.RawURLEncoding.DecodeString(text[min(len(text), len(cursorVersion)):])
	for len(b) > 0 && b[0] < MaxLogs && len(c.marks) < MaxLogs {
		position, n := binary.Uvarint(b[1:])
		if n <= 0 || position > math.MaxInt64/2 || len(b) < 1+n+8 || len(c.marks) > 0 && int(b[0]) <= c.marks[len(c.marks)-1].Log {
			break
		}
		c.marks = append(c.marks, LogMark{Log: int(b[0]), Position: int64(position), ID: int64(binary.BigEndian.Uint64(b[1+n:]))})
		b = b[1+n+8:]
	}
	if (Cursor{}).Advance(c.marks...).String() != text { // which also exposes whatever the loop could not read
		return Cursor{}, fmt.Errorf("%w: %.40q is not a cursor of the store's changes", ErrInvalid, text)
	}
	return c, nil
}

// MarshalText implements encoding.TextMarshaler.
func (c Cursor) MarshalText() ([]byte, error) { return []byte(c.String()), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (c *Cursor) UnmarshalText(text []byte) (err error) {
	*c, err = ParseCursor(string(text))
	return err
}
