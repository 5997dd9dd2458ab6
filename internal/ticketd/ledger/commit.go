package ledger

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
)

// A Send makes one attempt at a commit that is within the limits. It reports
// false if some ledger's head was elsewhere, and then has written nothing.
type Send func(context.Context, []Write) (written bool, err error)

// Commit is Store.Commit for a store that has a Send: it checks the writes, and
// finds out why they were refused.
func Commit(ctx context.Context, s Store, send Send, writes []Write) error {
	if err := checkCommit(s, writes); err != nil {
		return err
	}
	if written, err := send(ctx, writes); written || err != nil {
		return writes[0].annotate(err)
	}
	return explainRefusal(ctx, s, writes)
}

// explainRefusal returns nil if the writes were refused because they had landed
// before. Since they land together, any one append can prove that.
func explainRefusal(ctx context.Context, s Store, writes []Write) error {
	// Removals come first: once one is seen to be in conflict, no late copy of
	// the commit can land while the appends are looked at.
	verdict := writes[0].annotate(ErrUnsettled)
	for _, w := range writes {
		if !w.Remove {
			continue
		}
		head, err := s.Head(ctx, w.Ledger)
		if err != nil {
			return err
		}
		if head.Position > 0 && head != w.After {
			verdict = w.annotate(ErrConflict)
			break
		}
	}
	for _, w := range writes {
		if w.Remove {
			continue
		}
		switch next, err := s.Read(ctx, w.Ledger, w.After, 1); {
		case errors.Is(err, ErrDiverged), errors.Is(err, ErrDamaged):
			verdict = err // unless another ledger shows that the commit landed
		case err != nil:
			return err
		case len(next.Entries) == 0:
		case next.Entries[0].ID == w.Entries[0].ID:
			return nil
		default:
			return w.annotate(ErrConflict)
		}
	}
	return verdict
}

func checkCommit(s Store, writes []Write) error {
	changes, size, named := 0, 0, make(map[string]bool, len(writes))
	for _, w := range writes {
		switch err := w.check(); {
		case err != nil:
			return w.annotate(err)
		case named[w.Ledger]:
			return w.annotate(fmt.Errorf("%w: the commit names this ledger twice", ErrInvalid))
		case s.LogOf(w.Ledger) != s.LogOf(writes[0].Ledger):
			return fmt.Errorf("write to ledgers %q and %q: %w", writes[0].Ledger, w.Ledger, ErrApart)
		}
		named[w.Ledger] = true
		changes, size = changes+max(len(w.Entries), 1), size+w.Size()
	}
	switch {
	case changes == 0 || changes > MaxEntries:
		return fmt.Errorf("%w: %d entries and removals in one commit; the limit is 1 to %d", ErrInvalid, changes, MaxEntries)
	case size > MaxPayload:
		return fmt.Errorf("%w: %d bytes in one commit; the limit is %d", ErrInvalid, size, MaxPayload)
	}
	return nil
}

func (w Write) check() error {
	for _, e := range w.Entries {
		if e.ID == (ID{}) {
			return fmt.Errorf("%w: an entry has no id", ErrInvalid)
		}
	}
	switch {
	case w.Remove == (len(w.Entries) > 0):
		return fmt.Errorf("%w: a write either has entries or removes the ledger", ErrInvalid)
	case !w.Deadline.IsZero() && w.Deadline.UnixMilli() <= 0:
		return fmt.Errorf("%w: a deadline must be after 1970", ErrInvalid)
	}
	return errors.Join(CheckName(w.Ledger), w.After.Check())
}

// Size returns the bytes in the write's payloads.
func (w Write) Size() (size int) {
	for _, e := range w.Entries {
		size += len(e.Payload)
	}
	return size
}

func (w Write) annotate(err error) error {
	if w.Remove {
		return Annotate(err, "remove", w.Ledger, w.After)
	}
	return Annotate(err, "append to", w.Ledger, w.After)
}

// Detach copies writes, for a Send that may outlive its caller's buffers.
func Detach(writes []Write) []Write {
	writes = slices.Clone(writes)
	for i := range writes {
		entries := slices.Clone(writes[i].Entries)
		for j := range entries {
			entries[j].Payload = bytes.Clone(entries[j].Payload)
		}
		writes[i].Entries = entries
	}
	return writes
}
