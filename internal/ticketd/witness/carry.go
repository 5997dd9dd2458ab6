package witness

import (
	"context"
	"encoding/json"
	"slices"

	"github.com/ticketlock/ticketlock/internal/ticketd/follow"
	"github.com/ticketlock/ticketlock/internal/ticketd/ledger"
)

// ReadLosses returns a store's reports of losses and their acceptances, for a backup.
func ReadLosses(ctx context.Context, store ledger.Store) (entries []ledger.Entry, err error) {
	for page, err := range ledger.Pages(ctx, store, lossesLedger, ledger.Mark{}) {
		if err != nil {
			return nil, err
		}
		entries = append(entries, page.Entries...)
	}
	return entries, nil
}

// RestoreLosses adds what a store lacks of the entries that ReadLosses returned.
// A store with a record of its own gets only the reports that were still open,
// since another history's acceptance must not excuse its losses.
func RestoreLosses(ctx context.Context, store ledger.Store, saved []ledger.Entry) error {
	stored, err := ReadLosses(ctx, store)
	if err != nil {
		return err
	}
	among := func(entries []ledger.Entry) func(ledger.Entry) bool {
		return func(e ledger.Entry) bool {
			return slices.ContainsFunc(entries, func(other ledger.Entry) bool { return other.ID == e.ID })
		}
	}
	if own := slices.DeleteFunc(slices.Clone(stored), among(saved)); len(own) > 0 {
		saved = openReports(saved)
	}
	head := ledger.Write{Entries: stored}.Last()
	for _, e := range slices.DeleteFunc(slices.Clone(saved), among(stored)) {
		write := ledger.Write{Ledger: lossesLedger, After: head, Entries: []ledger.Entry{e}}
		if err := follow.Commit(ctx, store, follow.DefaultTimeout, write); err != nil {
			return err
		}
		head = write.Last()
	}
	return nil
}

// openReports returns the entries that follow the last acceptance.
func openReports(entries []ledger.Entry) []ledger.Entry {
	for i, e := range slices.Backward(entries) {
		var entry lossEntry
		if json.Unmarshal(e.Payload, &entry) == nil && entry.Acceptance != "" {
			return entries[i+1:]
		}
	}
	return entries
}
