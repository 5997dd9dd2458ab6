package bench

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/ticketlock/ticketlock/internal/lab/report"
)

// WriteSVG charts ours beside the best peer, for each workload that has one.
// Rates differ a thousandfold between workloads, so each pair has its own scale.
func (r Report) WriteSVG(w io.Writer) error {
	chart := report.Chart{Title: "Ours beside the fastest peer, a second", Subtitle: "Each pair is on its own scale. " + r.Machine}
	for _, c := range r.Workloads {
		peers := slices.DeleteFunc(slices.Clone(c.Results), func(r Result) bool { return !isPeer(r.Name) })
		if len(peers) == 0 {
			continue
		}
		ours, best := c.Results[0], slices.MaxFunc(peers, func(a, b Result) int { return cmp.Compare(a.Rate, b.Rate) })
		bar := func(r Result, label, note string, tone report.Tone) report.Bar {
			return report.Bar{Label: label, Value: r.Rate / max(ours.Rate, best.Rate), Text: report.Number(r.Rate) + " " + r.Name, Note: note, Tone: tone}
		}
		chart.Bars = append(chart.Bars,
			bar(ours, fmt.Sprintf("%s (%s)", c.Name, c.Unit), report.Number(ours.Rate/best.Rate)+"x", report.Ours),
			bar(best, "", "", report.Plain))
	}
	if len(chart.Bars) == 0 {
		return errors.New("there is no chart: none of these workloads has a peer")
	}
	return chart.WriteSVG(w)
}

// isPeer is false of ceilings, such as the empty handler, which do not do the job.
func isPeer(contender string) bool {
	return slices.Contains([]string{"Curator", "go-zookeeper", "etcd Mutex", "redsync", "lease row", "Curator shop", "Lua shop", "Redis counts"}, contender)
}
