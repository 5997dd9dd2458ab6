package chaos

import (
	"fmt"
	"io"
	"maps"
	"slices"
	"text/tabwriter"
	"time"

	"github.com/ticketlock/ticketlock/internal/lab/chaos/check"
	"github.com/ticketlock/ticketlock/internal/lab/chaos/history"
	"github.com/ticketlock/ticketlock/internal/lab/report"
)

// shownViolations bounds a scenario's list, since one breach brings on others.
const shownViolations = 10

// A Report is the outcome of a campaign.
type Report struct {
	report.Header
	Seed    uint64   `json:"seed"`
	Seconds float64  `json:"seconds"`
	Results []Result `json:"scenarios"`
}

// A Result is the outcome of one scenario.
type Result struct {
	Scenario    string            `json:"scenario"`
	LeaseMillis float64           `json:"lease_ms"`
	Episodes    int               `json:"episodes"`
	Faults      map[string]int    `json:"faults"` // by kind
	Violations  []check.Violation `json:"violations"`

	Holds          int     `json:"holds"`
	LostHolds      int     `json:"lost_holds"`
	StaleAccesses  int     `json:"stale_accesses"` // that the fence refused
	Orders         int     `json:"orders"`
	Exchanges      int     `json:"exchanges"`
	UnknownAnswers int     `json:"unknown_answers"`
	RecoveryMillis float64 `json:"slowest_recovery_ms"` // of the locks, in calm time
	Stalls         int     `json:"stalls"`

	RushCalls         int     `json:"rush_calls,omitempty"`
	QuickBeats        int     `json:"quick_beats_in_rushes,omitempty"` // without these, no wait was timed
	RushWaitMillis    float64 `json:"longest_rush_wait_ms,omitempty"`  // in quick beats
	AcceptedLosses    int     `json:"accepted_lost_orders,omitempty"`
	WipeOverlapMillis float64 `json:"longest_wipe_overlap_ms,omitempty"`
}

func count[T any](items []T, counts func(T) bool) (n int) {
	for _, item := range items {
		if counts(item) {
			n++
		}
	}
	return n
}

func (r *Result) add(h *history.History, verdict check.Verdict) {
	r.Violations = append(r.Violations, verdict.Violations...)
	for _, fault := range h.Faults {
		r.Faults[fault.Kind]++
	}
	r.Holds += len(h.Holds)
	r.LostHolds += count(h.Holds, func(h history.Hold) bool { return h.Lost })
	r.StaleAccesses += count(h.Accesses, func(a history.Access) bool { return a.Stale })
	r.UnknownAnswers += count(h.Calls, func(c history.Call) bool { return !c.Final() })
	if h.Closing != nil {
		r.Orders += len(h.Closing.Orders)
	}
	for _, trip := range h.Trips {
		r.Exchanges += trip.Exchanges
	}
	for _, wait := range h.Waits {
		r.Stalls += wait.Stalls
		if wait.Goal == history.Granting {
			r.RecoveryMillis = max(r.RecoveryMillis, report.ToMillis(wait.Calm))
		}
	}
	for _, rush := range h.Rushes {
		r.RushCalls += len(rush.Calls)
		r.QuickBeats += count(rush.Beats, history.Beat.Quick)
	}
	r.RushWaitMillis = max(r.RushWaitMillis, report.ToMillis(verdict.RushWait))
	r.AcceptedLosses += verdict.AcceptedLosses
	r.WipeOverlapMillis = max(r.WipeOverlapMillis, report.ToMillis(verdict.WipeOverlap))
}

func (r *Result) faultCount() (n int) {
	for _, times := range r.Faults {
		n += times
	}
	return n
}

// WriteJSON writes the report as JSON.
func (r *Report) WriteJSON(w io.Writer) error { return report.WriteJSON(w, r) }

// WriteTable writes the report as text, with a column for each scenario.
func (r *Report) WriteTable(w io.Writer) error {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', tabwriter.AlignRight)
	row := func(label string, cell func(Result) string) {
		fmt.Fprintf(table, "%-22s\t", label)
		for _, result := range r.Results {
			fmt.Fprint(table, cell(result), "\t")
		}
		fmt.Fprintln(table)
	}
	counts := func(label string, n func(Result) int) {
		row(label, func(r Result) string { return report.Number(n(r)) })
	}
	row("", func(r Result) string { return r.Scenario })
	counts("Faults", func(r Result) int { return r.faultCount() })
	for _, kind := range r.kinds() {
		counts("  "+kind, func(r Result) int { return r.Faults[kind] })
	}
	counts("Holds", func(r Result) int { return r.Holds })
	counts("  lost", func(r Result) int { return r.LostHolds })
	row("  overlap after a wipe", func(r Result) string { return report.Millis(r.WipeOverlapMillis) })
	counts("Refused by the fence", func(r Result) int { return r.StaleAccesses })
	counts("Orders", func(r Result) int { return r.Orders })
	counts("  in accepted losses", func(r Result) int { return r.AcceptedLosses })
	counts("Exchanges", func(r Result) int { return r.Exchanges })
	counts("Unknown outcomes", func(r Result) int { return r.UnknownAnswers })
	counts("Purchases in rushes", func(r Result) int { return r.RushCalls })
	counts("  quick beats", func(r Result) int { return r.QuickBeats })
	row("  longest wait", func(r Result) string { return report.Millis(r.RushWaitMillis) })
	row("Lease", func(r Result) string { return report.Millis(r.LeaseMillis) })
	row("Slowest recovery", func(r Result) string { return report.Millis(r.RecoveryMillis) })
	counts("Stalls while waiting", func(r Result) int { return r.Stalls })
	counts("Violations", func(r Result) int { return len(r.Violations) })
	r.summarize(table)
	return table.Flush()
}

func (r *Report) kinds() []string {
	all := map[string]int{}
	for _, result := range r.Results {
		maps.Copy(all, result.Faults)
	}
	return slices.Sorted(maps.Keys(all))
}

func (r *Report) summarize(w io.Writer) {
	fmt.Fprintln(w)
	var faults, violations int
	for _, result := range r.Results {
		faults, violations = faults+result.faultCount(), violations+len(result.Violations)
		for _, v := range result.Violations[:min(len(result.Violations), shownViolations)] {
			fmt.Fprintf(w, "%s: %s: %s\n", result.Scenario, v.Rule, v.Detail)
		}
	}
	fmt.Fprintf(w, "Seed %d, %v. Faults: %s. Violations: %d.\n", r.Seed, time.Duration(r.Seconds)*time.Second, report.Number(faults), violations)
}
