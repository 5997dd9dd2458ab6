package office

import (
	"encoding/base64"
	"encoding/binary"

	"github.com/ticketlock/ticketlock/internal/ticketd/ledger"
	"github.com/ticketlock/ticketlock/internal/ticketd/sale"
)

// UnknownCursor is the code of the sale.Refusal of a cursor that is malformed, or
// names entries that the ledger does not have.
const UnknownCursor sale.Code = "unknown_cursor"

// A cursor stands after skip events of the entry that follows a mark. It holds the
// ids of both entries, so it does not work on a ledger with another history.
type cursor struct {
	after  ledger.Mark
	skip   int
	within idPrefix // of the entry that follows. Zero if skip is, and in a cursor of format 1
}

type idPrefix [8]byte

// shortCursor is the size in bytes of a cursor whose within is zero.
const shortCursor = 8 + len(ledger.ID{}) + 4

func (c cursor) String() string {
	b := binary.BigEndian.AppendUint64(make([]byte, 0, shortCursor+len(c.within)), uint64(c.after.Position))
	b = binary.BigEndian.AppendUint32(append(b, c.after.ID[:]...), uint32(c.skip))
	if c.within != (idPrefix{}) {
		b = append(b, c.within[:]...)
	}
	return base64.RawURLEncoding.EncodeToString(b)
}

func parseCursor(text string) (c cursor, err error) {
	if text == "" {
		return c, nil
	}
	b, err := base64.RawURLEncoding.DecodeString(text)
	if err != nil || len(b) != shortCursor && len(b) != shortCursor+len(c.within) || b[0] != 0 {
		return c, unknownCursor()
	}
	c.after = ledger.Mark{Position: int64(binary.BigEndian.Uint64(b)), ID: ledger.ID(b[8:])}
	c.skip = int(binary.BigEndian.Uint32(b[24:]))
	copy(c.within[:], b[shortCursor:])
	return c, nil
}

// fits reports whether the entries that follow c.after begin with the one that c points into.
func (c cursor) fits(entries []ledger.Entry) bool {
	if len(entries) == 0 {
		return c.skip == 0
	}
	return c.within == idPrefix{} || c.within == idPrefix(entries[0].ID[:])
}

func unknownCursor() error {
	return sale.Refusal{Code: UnknownCursor, Field: "after", Detail: "this is not a cursor of the sale's feed, or the store has lost the events that it follows"}
}
