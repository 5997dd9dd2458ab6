package bench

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
	Rounds       int          `json:"rounds"`
	RoundSeconds float64      `json:"round_seconds"`
	Workloads    []Comparison `json:"workloads"`
}

// A Comparison is the outcome of one workload.
type Comparison struct {
	Name    string   `json:"name"`
	About   string   `json:"about"`
	Unit    string   `json:"unit"`
	Results []Result `json:"results"` // ours first
}

// A Result is one contender's rounds. Its own figures are their medians, but
// for Worst and LeastShare, which are the worst of any round.
type Result struct {
	Name string `json:"name"`
	Sample
	Slowest float64  `json:"slowest_per_second"`
	Fastest float64  `json:"fastest_per_second"`
	Rounds  []Sample `json:"rounds"`
}

func summarize(name string, rounds []Sample) Result {
	r := Result{Name: name, Rounds: rounds}
	var rates, p50s, p99s []float64
	for _, s := range rounds {
		rates, p50s, p99s = append(rates, s.Rate), append(p50s, s.P50), append(p99s, s.P99)
		r.Worst = max(r.Worst, s.Worst)
		if s.LeastShare != nil && (r.LeastShare == nil || *s.LeastShare < *r.LeastShare) {
			r.LeastShare = s.LeastShare
		}
	}
	r.Rate, r.P50, r.P99 = median(rates), median(p50s), median(p99s)
	r.Slowest, r.Fastest = slices.Min(rates), slices.Max(rates)
	return r
}

func median(values []float64) float64 {
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}

// WriteJSON writes the report for programs.
func (r Report) WriteJSON(w io.Writer) error { return report.WriteJSON(w, r) }

// WriteTable writes the report for a terminal.
func (r Report) WriteTable(w io.Writer) error {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprintf(table, "\nMedians of %d rounds of %g s on %s\n", r.Rounds, r.RoundSeconds, r.Machine)
	for _, c := range r.Workloads {
		c.writeTable(table)
	}
	return table.Flush()
}

func (c Comparison) writeTable(w io.Writer) {
	ours, shareHeading := c.Results[0], ""
	if ours.LeastShare != nil {
		shareHeading = "least share"
	}
	fmt.Fprintf(w, "\n%s: %s\n\t%s/s\trange\tp50\tp99\tworst\tours/theirs\t%s\n", c.Name, c.About, c.Unit, shareHeading)
	for i, r := range c.Results {
		var ratio, share string
		if i > 0 {
			ratio = fmt.Sprintf("%.2fx", ours.Rate/r.Rate)
		}
		if r.LeastShare != nil {
			share = fmt.Sprintf("%.2f", *r.LeastShare)
		}
		fmt.Fprintf(w, "  %s\t%s\t%s to %s\t%s\t%s\t%s\t%s\t%s\n", r.Name,
			report.Number(r.Rate), report.Number(r.Slowest), report.Number(r.Fastest),
			report.Millis(r.P50), report.Millis(r.P99), report.Millis(r.Worst), ratio, share)
	}
}
