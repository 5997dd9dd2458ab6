package ledger

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"log/slog"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"
)

// This file holds the parts of the contract that are the same in every store.

// CheckName returns ErrInvalid unless name can name a ledger.
func CheckName(name string) error {
	if name == "" || len(name) > MaxName || !utf8.ValidString(name) || strings.ContainsFunc(name, unicode.IsControl) {
		return fmt.Errorf("%w: a ledger's name is 1 to %d bytes of UTF-8 without control characters", ErrInvalid, MaxName)
	}
	return nil
}

// Check returns ErrInvalid for a mark that no ledger can hold.
func (m Mark) Check() error {
	if m.Position < 0 || (m.Position == 0) != (m.ID == ID{}) {
		return fmt.Errorf("%w: a mark needs both a position and an id", ErrInvalid)
	}
	return nil
}

// Checksum is stored with the entry. It covers the position, so it also
// exposes entries that have changed places.
func (e Entry) Checksum(position int64) uint32 {
	header := append(binary.BigEndian.AppendUint64(make([]byte, 0, 24), uint64(position)), e.ID[:]...)
	table := crc32.MakeTable(crc32.Castagnoli)
	return crc32.Update(crc32.Checksum(header, table), table, e.Payload)
}

// Checksum is stored with the snapshot. It covers the mark.
func (s Snapshot) Checksum() uint32 {
	return Entry{ID: s.At.ID, Payload: s.Data}.Checksum(s.At.Position)
}

// Check returns ErrInvalid unless s can be saved for the named ledger.
func (s Snapshot) Check(name string) error {
	if len(s.Data) > MaxPayload {
		return fmt.Errorf("%w: %d bytes in a snapshot; the limit is %d", ErrInvalid, len(s.Data), MaxPayload)
	}
	return errors.Join(CheckName(name), s.At.Check())
}

// Verify checks p.After against p.Head and the id that is stored at its
// position, which is zero if there is none.
func (p *Page) Verify(stored ID) error {
	switch {
	case stored == p.After.ID && p.After.Position <= p.Head, p.After.Position == 0:
		return nil
	case stored == ID{} && p.After.Position <= p.Head:
		return Damaged(p.After.Position)
	}
	return ErrDiverged
}

// Add appends a stored entry to the page. It fails with ErrDamaged unless the
// entry is the one that was written at the page's next position.
func (p *Page) Add(e Entry, checksum uint32) error {
	position := p.Last().Position + 1
	if e.Checksum(position) != checksum {
		return Damaged(position)
	}
	p.Entries = append(p.Entries, e)
	return nil
}

// Damaged returns ErrDamaged for the entry at position.
func Damaged(position int64) error {
	return fmt.Errorf("%w: the entry at position %d is missing or has changed", ErrDamaged, position)
}

// ToMillis gives a deadline as it is stored: in Unix milliseconds, rounded up
// so that it never falls due early, and 0 for never.
func ToMillis(deadline time.Time) int64 {
	if deadline.IsZero() {
		return 0
	}
	return deadline.Add(time.Millisecond - 1).UnixMilli()
}

// FromMillis is the inverse of ToMillis.
func FromMillis(ms int64) time.Time {
	if ms == 0 {
		return time.Time{}
	}
	return time.UnixMilli(ms).UTC()
}

// Annotate adds the operation, the ledger and the caller's position to err,
// unless it is nil.
func Annotate(err error, op, name string, at Mark) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s ledger %.255q at position %d: %w", op, name, at.Position, err)
}

// AnnounceMigration tells the operator, through the default logger, why opening
// a store takes long and what it does to the replicas that are running.
func AnnounceMigration(ctx context.Context, version int) {
	slog.WarnContext(ctx, "migrating the store; older releases cannot use it afterwards", "from_version", version)
}

// LogDamaged returns ErrDamaged for a change that is missing or cannot be read.
func LogDamaged(log int, position int64) error {
	return fmt.Errorf("%w: change %d of log %d is missing or has changed", ErrDamaged, position, log)
}
