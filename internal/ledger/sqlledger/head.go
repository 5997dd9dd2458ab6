package sqlledger

import "github.com/ticketlock/ticketlock/internal/ledger"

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
