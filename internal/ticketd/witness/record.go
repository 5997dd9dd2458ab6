package witness

import (
	"encoding/hex"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/ticketlock/ticketlock/internal/ticketd/ledger"
)

// A record is what a replica has seen of a store. It is kept as JSON.
type record struct {
	// Origin tells stores apart. It is the id of the first entry of the oldest
	// sale that is not archived, which a failover and a restore both keep.
	Origin string `json:"origin,omitempty"`
	// Accepted has the ids of the latest acceptances that the replica had seen.
	Accepted []string `json:"accepted,omitempty"`
	// Heads has the last entry of each ledger, by the ledger's name.
	Heads map[string]head `json:"heads"`
}

// maxAccepted bounds record.Accepted, so that a record fits on a lock server.
const maxAccepted = 8

// voidedBy reports whether an operator has accepted a loss since the record was
// made, given the id of the store's last acceptance, which is empty if it has none.
func (r record) voidedBy(acceptance string) bool {
	return acceptance != "" && !slices.Contains(r.Accepted, acceptance)
}

// A head is a ledger.Mark that is written as "position:id".
type head ledger.Mark

func (h head) MarshalText() ([]byte, error) {
	return fmt.Appendf(nil, "%d:%x", h.Position, h.ID), nil
}

func (h *head) UnmarshalText(text []byte) error {
	number, digits, _ := strings.Cut(string(text), ":")
	position, numberErr := strconv.ParseInt(number, 10, 64)
	id, err := hex.DecodeString(digits)
	if numberErr != nil || err != nil || len(id) != len(h.ID) {
		return fmt.Errorf("%.60q does not name an entry", text)
	}
	h.Position, h.ID = position, ledger.ID(id)
	return ledger.Mark(*h).Check()
}

func idText(id ledger.ID) string { return hex.EncodeToString(id[:]) }
