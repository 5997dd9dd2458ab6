package sqlledger

import (
	"context"
	"errors"

	"github.com/ticketlock/ticketlock/internal/ticketd/ledger"
)

// crowd is how many reads go to the database singly.
const crowd = readers

// A pageRow is one row of queries.page. That query takes a name, a
// first and a last position and a number of bytes, and returns the entries in
// that range in order, each beside the ledger's head and deadline. It leaves
// out the payload at the first position, which is the reader's mark. A ledger
// with no entry in the range gives one row with position 0.
type pageRow struct {
	head, deadline, position, checksum int64
	entry                              ledger.Entry
}

// Read implements ledger.Store.
func (s *Store) Read(ctx context.Context, name string, after ledger.Mark, maxBytes int) (ledger.Page, error) {
	var page ledger.Page
	err := errors.Join(ledger.CheckName(name), after.Check())
	if err == nil {
		page, err = s.readNews(ctx, name, after, max(maxBytes, 1))
	}
	if err != nil {
		return ledger.Page{}, ledger.Annotate(err, "read", name, after)
	}
	return page, nil
}

// readNews spares a crowd of readers a query each, since most find nothing new.
func (s *Store) readNews(ctx context.Context, name string, after ledger.Mark, maxBytes int) (ledger.Page, error) {
	defer s.reading.Add(-1)
	if s.reading.Add(1) > crowd {
		// After a failure, which may be another ledger's, the read will tell.
		if h, err := s.heads.Do(ctx, name); err == nil && h.Mark == after {
			return ledger.Page{After: after, Head: h.Position, Deadline: ledger.FromMillis(h.deadline)}, nil
		}
	}
	return s.read(ctx, name, after, maxBytes)
}

func (s *Store) read(ctx context.Context, name string, after ledger.Mark, maxBytes int) (ledger.Page, error) {
	page := ledger.Page{After: after}
	err := s.query(ctx, s.queries.page, []any{name, after.Position, after.Position + ledger.MaxEntries, maxBytes},
		func(r *result) error { return fillPage(r, &page, maxBytes) })
	return page, err
}

func fillPage(r *result, page *ledger.Page, maxBytes int) error {
	if page.After.Position > 0 {
		var stored ledger.ID
		if row := nextRow(r, page); row.position == page.After.Position {
			stored = row.entry.ID
		}
		if err := page.Verify(stored); err != nil {
			return err
		}
	}
	for size := 0; size < maxBytes && len(page.Entries) < ledger.MaxEntries; {
		row := nextRow(r, page)
		if !page.More() {
			break
		}
		if row.position != page.Last().Position+1 {
			return ledger.Damaged(page.Last().Position + 1)
		}
		if err := page.Add(row.entry, uint32(row.checksum)); err != nil {
			return err
		}
		size += len(row.entry.Payload)
	}
	return nil
}

// nextRow also notes the head and deadline in page. It returns the zero row
// after the last one.
func nextRow(r *result, page *ledger.Page) (row pageRow) {
	if r.next(&row.head, &row.deadline, &row.position, (*idColumn)(&row.entry.ID), &row.checksum, &row.entry.Payload) {
		page.Head, page.Deadline = row.head, ledger.FromMillis(row.deadline)
	}
	return row
}
