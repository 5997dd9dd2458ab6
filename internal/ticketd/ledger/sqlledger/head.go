package sqlledger

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/ticketlock/ticketlock/internal/ticketd/ledger"
	"github.com/ticketlock/ticketlock/internal/ticketd/ledger/convoy"
)

const headLanes = 2

// A head is a row of ticketd_heads, or zero for an empty ledger.
type head struct {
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

// readHeads runs queries.heads, which takes a JSON array of names and returns
// the head of each, in any order.
func (s *Store) readHeads(ctx context.Context, group []*convoy.Call[string, head]) {
	names := make([]string, len(group))
	for i, call := range group {
		names[i] = call.Request
	}
	list, _ := json.Marshal(names) // strings always can be
	heads := make(map[string]head, len(group))
	err := s.query(ctx, s.queries.heads, []any{string(list)}, func(r *result) error {
		var name string
		for h := (head{}); r.next(&name, &h.Position, (*idColumn)(&h.ID), &h.deadline); {
			heads[name] = h
		}
		return nil
	})
	for _, call := range group {
		call.Answer, call.Err = heads[call.Request], err
	}
}
