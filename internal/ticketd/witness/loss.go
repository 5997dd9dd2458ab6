package witness

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/ticketlock/ticketlock/internal/ticketd/catalogue"
	"github.com/ticketlock/ticketlock/internal/ticketd/follow"
	"github.com/ticketlock/ticketlock/internal/ticketd/ledger"
)

// A Loss lists the sales whose ledgers lack an entry that was witnessed. As an
// error, it is a ledger.ErrDiverged.
type Loss struct {
	Sales []LostSale // by number
}

// A LostSale is one sale's part of a Loss.
type LostSale struct {
	Name string
	Had  int64 // entries, when it was witnessed
	Has  int64 // entries now. If that is no fewer, they are not the same ones
}

func (s LostSale) String() string {
	if s.Has < s.Had {
		return fmt.Sprintf("sale %q had %d entries and has %d", s.Name, s.Had, s.Has)
	}
	return fmt.Sprintf("entry %d of sale %q has been replaced", s.Had, s.Name)
}

func (l *Loss) Error() string {
	const shown = 5
	var parts []string
	for _, s := range l.Sales[:min(len(l.Sales), shown)] {
		parts = append(parts, s.String())
	}
	if len(l.Sales) > shown {
		parts = append(parts, fmt.Sprintf("%d more sales lost entries", len(l.Sales)-shown))
	}
	return "the store has lost history, as if put back to an older state: " + strings.Join(parts, ", ") +
		`; bring the newer data back, or give those orders up with "ticketd accept-loss"`
}

// Unwrap returns ledger.ErrDiverged.
func (l *Loss) Unwrap() error { return ledger.ErrDiverged }

// Check returns a *Loss if the store lacks an entry that the witness file has, or
// that a replica has reported lost. The file need not exist. Check writes nothing.
func Check(ctx context.Context, store ledger.Store, file string) error {
	records, err := readFile(file)
	if err != nil {
		return err
	}
	s, err := inspector{store, follow.DefaultTimeout, catalogue.Open(store)}.survey(ctx)
	if err == nil {
		err = s.compare(ctx, records)
	}
	if err != nil {
		return err
	}
	return s.loss()
}

// Accept gives up whatever the store has lost so far. Replicas then sell from it
// as it is, both those that are running and those that start later.
func Accept(ctx context.Context, store ledger.Store) error {
	losses := followLosses(store, follow.DefaultTimeout)
	for {
		if err := losses.CatchUp(ctx); err != nil {
			return err
		}
		if err := losses.add(ctx, lossEntry{Acceptance: idText(ledger.NewID())}); !errors.Is(err, ledger.ErrConflict) {
			return err
		}
	}
}

// lossesLedger has the reports of losses, and their acceptances.
const lossesLedger = "losses"

// A lossEntry is an entry of that ledger, as JSON. It has one of its fields.
type lossEntry struct {
	Acceptance string          `json:"acceptance,omitempty"`
	Missing    map[string]head `json:"missing,omitempty"`
}

// losses is what the ledger says. It is for one goroutine.
type losses struct {
	*follow.Follower
	acceptance string            // the last one
	reports    []map[string]head // those that follow it
}

func followLosses(store ledger.Store, timeout time.Duration) *losses {
	l := &losses{}
	l.Follower = follow.New(store, lossesLedger, timeout, func(payload []byte) error {
		var entry lossEntry
		switch err := json.Unmarshal(payload, &entry); {
		case err != nil:
			return err
		case entry.Acceptance != "":
			l.acceptance, l.reports = entry.Acceptance, nil
		case entry.Missing != nil:
			l.reports = append(l.reports, entry.Missing)
		default:
			return errors.New("the entry is of a later release")
		}
		return nil
	})
	return l
}

// add appends an entry, on condition that the ledger is as it was last read.
func (l *losses) add(ctx context.Context, entry lossEntry) error {
	payload, err := json.Marshal(entry)
	if err != nil {
		return err
	}
	return l.Append(ctx, l.Head(), payload, time.Time{})
}
