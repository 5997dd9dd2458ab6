package sqlledger

import (
	"context"
	"database/sql"
	"encoding/json"
	"fmt"

	"github.com/ticketlock/ticketlock/internal/ticketd/ledger"
	"github.com/ticketlock/ticketlock/internal/ticketd/ledger/convoy"
)

const headLanes = 2

// A head is a row of ticketd_ledgers, or zero for an empty ledger.
type head struct {
	name string
	ledger.Mark
	deadline int64
}

// Head implements ledger.Store.
func (s *Store) Head(ctx context.Context, name string) (ledger.Mark, error) {
	var h head
	err := ledger.CheckName(name)
	if err == nil {
		h, err = s.heads.Do(ctx, name)
	}
	if err != nil {
		return ledger.Mark{}, fmt.Errorf("read the head of ledger %.255q: %w", name, err)
	}
	return h.Mark, nil
}

func (s *Store) readHeads(ctx context.Context, group []*convoy.Call[string, head]) {
	names := make([]string, len(group))
	for i, call := range group {
		names[i] = call.Request
	}
	list, _ := json.Marshal(names) // strings always can be
	heads, err := queryGroup(ctx, s.db, func(rows *sql.Rows, h *head) error {
		return rows.Scan(&h.name, &h.Position, (*idColumn)(&h.ID), &h.deadline)
	}, s.headsQuery, string(list))
	byName := make(map[string]head, len(heads))
	for _, h := range heads {
		byName[h.name] = h
	}
	for _, call := range group {
		call.Answer, call.Err = byName[call.Request], err
	}
}

// deleteHead affects a row only if ledger $1 has the head ($2, $3).
const deleteHead = `DELETE FROM ticketd_ledgers WHERE name = $1 AND head = $2 AND head_id = $3`

// moveHead returns a statement that affects a row only if a.After is the
// ledger's head. Its first argument is the name.
func moveHead(name string, a ledger.Append) (query string, args []any) {
	last := a.Last()
	args = []any{name, last.Position, last.ID[:], ledger.ToMillis(a.Deadline)}
	if a.After.Position == 0 {
		return `INSERT INTO ticketd_ledgers VALUES ($1, $2, $3, $4) ON CONFLICT DO NOTHING`, args
	}
	return `UPDATE ticketd_ledgers SET head = $2, head_id = $3, deadline = $4 WHERE name = $1 AND head = $5 AND head_id = $6`,
		append(args, a.After.Position, a.After.ID[:])
}
