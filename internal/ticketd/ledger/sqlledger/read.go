package sqlledger

import (
	"context"
	"database/sql"
	"errors"

	"github.com/ticketlock/ticketlock/internal/ticketd/ledger"
)

// crowd is how many reads go to the database singly.
const crowd = 4

// A pageRow is one row of a Store's pageQuery. That query takes a name, a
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
	rows, err := s.db.QueryContext(ctx, s.pageQuery, name, after.Position, after.Position+ledger.MaxEntries, maxBytes)
	if err != nil {
		return page, err
	}
	defer rows.Close()
	if after.Position > 0 {
		if err := verifyMark(rows, &page); err != nil {
			return page, err
		}
	}
	for size := 0; size < maxBytes && len(page.Entries) < ledger.MaxEntries; {
		row, err := nextRow(rows, &page)
		if err != nil || !page.More() {
			return page, err
		}
		if row.position != page.Last().Position+1 {
			return page, ledger.Damaged(page.Last().Position + 1)
		}
		if err := page.Add(row.entry, uint32(row.checksum)); err != nil {
			return page, err
		}
		size += len(row.entry.Payload)
	}
	return page, nil
}

func verifyMark(rows *sql.Rows, page *ledger.Page) error {
	row, err := nextRow(rows, page)
	if err != nil {
		return err
	}
	if row.position != page.After.Position {
		return page.Verify(ledger.ID{})
	}
	return page.Verify(row.entry.ID)
}

// nextRow also notes the head and deadline in page. It returns the zero row
// after the last one.
func nextRow(rows *sql.Rows, page *ledger.Page) (pageRow, error) {
	var r pageRow
	if !rows.Next() {
		return r, rows.Err()
	}
	err := rows.Scan(&r.head, &r.deadline, &r.position, (*idColumn)(&r.entry.ID), &r.checksum, &r.entry.Payload)
	page.Head, page.Deadline = r.head, ledger.FromMillis(r.deadline)
	return r, err
}
