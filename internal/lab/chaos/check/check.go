// Package check judges the history of an episode. It shares no code with the
// lock or the sale, and holds against them only what no pause, lost reply or
// slow machine could explain.
package check

import (
	"fmt"
	"time"

	"github.com/ticketlock/ticketlock/internal/lab/chaos/history"
)

// A Rule is a promise, named by its breach.
type Rule string

// The rules.
const (
	TwoHolders    Rule = "two_holders"
	TokenFell     Rule = "token_fell"
	FenceBreached Rule = "fence_breached"
	NoProgress    Rule = "no_progress"
	LeftBehind    Rule = "left_behind"
	SoldTwice     Rule = "sold_twice"
	OrderLost     Rule = "order_lost"
	NotOneTicket  Rule = "not_one_ticket"
	KeyRepeated   Rule = "key_repeated"
	OrderUnasked  Rule = "order_unasked"
	StockDrifted  Rule = "stock_drifted"
	LedgerUnsound Rule = "ledger_unsound"
	SoldOnRewound Rule = "sold_on_rewound"
	NotRefused    Rule = "not_refused"
	Misdated      Rule = "misdated"
	BuyerFailed   Rule = "buyer_failed"
	BuyerWaited   Rule = "buyer_waited"
)

// A Violation is one breach of a rule.
type Violation struct {
	Rule   Rule   `json:"rule"`
	Detail string `json:"detail"`
}

// A Verdict is what the checkers found.
type Verdict struct {
	Violations []Violation
	// AcceptedLosses counts the acknowledged orders in a loss that the operator accepted.
	AcceptedLosses int
	// RushWait is the longest that a buyer of a rush waited on a quick machine.
	RushWait time.Duration
	// WipeOverlap is the longest that holders overlapped after a wipe, from
	// which only the fence is meant to protect.
	WipeOverlap time.Duration
}

// Judge runs every checker.
func Judge(h *history.History) Verdict {
	var v Verdict
	v.locks(h.Holds, wipedAt(h.Faults))
	v.fences(h.Accesses)
	v.waits(h.Waits)
	v.refusals(h.Calls, h.Loss)
	for _, rush := range h.Rushes {
		v.rush(rush)
	}
	if h.Closing != nil {
		v.sale(h)
		for _, trip := range h.Trips {
			v.trip(trip, h.Closing.Valid, h.Loss)
		}
	}
	return v
}

func (v *Verdict) add(rule Rule, format string, args ...any) {
	v.Violations = append(v.Violations, Violation{rule, fmt.Sprintf(format, args...)})
}

func (v *Verdict) waits(waits []history.Wait) {
	for _, w := range waits {
		switch {
		case w.Unmet == "":
		case w.Goal == history.Vacant:
			v.add(LeftBehind, "%s, after %v of calm", w.Unmet, w.Calm)
		case w.Goal == history.Refusing:
			v.add(NotRefused, "%s, after %v of calm", w.Unmet, w.Calm)
		default:
			v.add(NoProgress, "%s, after %v of calm, at %d", w.Unmet, w.Calm, w.Ended)
		}
	}
}

func groupBy[T any](items []T, key func(T) string) map[string][]T {
	groups := map[string][]T{}
	for _, item := range items {
		groups[key(item)] = append(groups[key(item)], item)
	}
	return groups
}
