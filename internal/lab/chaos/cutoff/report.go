package cutoff

import (
	"fmt"
	"io"
	"slices"
	"text/tabwriter"

	"github.com/ticketlock/ticketlock/internal/lab/report"
)

// A Report is the outcome of a run.
type Report struct {
	report.Header
	Trials []Trial `json:"trials"`
}

// A Trial has, for each library, the seconds by which its holder was told
// before the successor was granted. Below zero, both held the lock.
type Trial struct {
	Ours    float64 `json:"ticketlock_warning_s"`
	Curator float64 `json:"curator_warning_s"`
}

// warnings returns each library's, shortest first.
func (r *Report) warnings() (ours, curator []float64) {
	for _, t := range r.Trials {
		ours, curator = append(ours, t.Ours), append(curator, t.Curator)
	}
	slices.Sort(ours)
	slices.Sort(curator)
	return ours, curator
}

func late(sorted []float64) int {
	if n := slices.IndexFunc(sorted, func(warning float64) bool { return warning > 0 }); n >= 0 {
		return n
	}
	return len(sorted)
}

func (r *Report) verdict() error {
	if ours, _ := r.warnings(); late(ours) > 0 {
		return fmt.Errorf("ticketlock's holder was told after its successor was granted, in %d of %d trials", late(ours), len(ours))
	}
	return nil
}

// WriteJSON writes the report as JSON.
func (r *Report) WriteJSON(w io.Writer) error { return report.WriteJSON(w, r) }

// WriteTable writes the report, which must have a trial, as text.
func (r *Report) WriteTable(w io.Writer) error {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	row := func(library string, sorted []float64) {
		n := len(sorted)
		fmt.Fprintf(table, "%s\t%d of %d\t%+.2f s\t%+.2f s\t%+.2f s\n", library, n-late(sorted), n, sorted[0], sorted[n/2], sorted[n-1])
	}
	ours, curator := r.warnings()
	fmt.Fprintln(table, "Library\tTold in time\tLeast warning\tMedian\tMost")
	row("ticketlock", ours)
	row("Curator", curator)
	fmt.Fprintln(table, "\nA warning below zero is the time for which two clients held the lock.")
	return table.Flush()
}
