// Package audit re-reads ledgers and reports whatever in them should never
// have happened: a seat sold twice, stock oversold, a repeated number or key,
// an illegal change of state, a broken limit.
//
// It follows docs/ledger-format.md and shares no code with the packages that
// sell, so a mistake in them is not repeated here.
package audit

import (
	"context"
	"fmt"

	"github.com/ticketlock/ticketlock/internal/ticketd/ledger"
)

// A Rule is something that holds in every sound ledger.
type Rule string

// The rules, named by their breach.
const (
	SeatSoldTwice  Rule = "seat_sold_twice"
	Oversold       Rule = "oversold"
	RepeatedNumber Rule = "repeated_number" // of an order, and so of its tickets, or of a sale
	RepeatedKey    Rule = "repeated_key"
	IllegalChange  Rule = "illegal_change" // of an order, a seat's block, a pause or the definition
	BrokenLimit    Rule = "broken_limit"
	WrongTime      Rule = "wrong_time"
	TwoTickets     Rule = "two_tickets" // of one passenger, on one leg
	HalfExchange   Rule = "half_exchange"
	WrongSnapshot  Rule = "wrong_snapshot"
	NoSuchThing    Rule = "no_such_thing" // an order, class, stop, seat or ticket that does not exist
)

// A Finding is one breach of a rule.
type Finding struct {
	Position int64  `json:"position"`
	Rule     Rule   `json:"rule"`
	Detail   string `json:"detail"`
}

func (f Finding) String() string {
	return fmt.Sprintf("position %d: %s: %s", f.Position, f.Rule, f.Detail)
}

// MaxFindings bounds Verdict.Findings. One breach often brings on others, so
// the first matters most.
const MaxFindings = 100

// A Verdict is what an audit found in one ledger.
type Verdict struct {
	Entries    int64     `json:"entries"`    // read so far
	Violations int       `json:"violations"` // all of them
	Findings   []Finding `json:"findings"`   // the first MaxFindings
}

// Clean reports whether every rule held.
func (v *Verdict) Clean() bool { return v.Violations == 0 }

func (v *Verdict) find(rule Rule, format string, args ...any) {
	if v.Violations++; v.Violations <= MaxFindings {
		v.Findings = append(v.Findings, Finding{Position: v.Entries, Rule: rule, Detail: fmt.Sprintf(format, args...)})
	}
}

// Progress is told how many entries have been read, and how many there are.
type Progress func(done, total int64)

// replay gives check each entry of a ledger, just after its version.
func (v *Verdict) replay(ctx context.Context, store ledger.Store, name string, progress Progress, check func(*payload)) error {
	for page, err := range ledger.Pages(ctx, store, name, ledger.Mark{}) {
		if err != nil {
			return err
		}
		for _, e := range page.Entries {
			v.Entries++
			p := payload{id: e.ID, rest: e.Payload}
			if p.version = p.byte(); p.version < 1 || p.version > 2 {
				p.fail("it has format version %d, and this release reads versions 1 and 2", p.version)
			} else {
				check(&p)
			}
			if p.err != nil {
				return fmt.Errorf("audit ledger %q: cannot read the entry at position %d: %w", name, v.Entries, p.err)
			}
		}
		if progress != nil {
			progress(v.Entries, page.Head)
		}
	}
	return nil
}
