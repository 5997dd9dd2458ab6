package bench

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/ticketlock/ticketlock/internal/lab/report"
)

// Load joins the given workloads of saved reports into one. Where a workload is
// in several files, the last counts.
func Load(paths []string, workloads []Workload) (Report, error) {
	var joined Report
	latest := map[string]Comparison{}
	for i, path := range paths {
		saved, err := load(path)
		if err != nil {
			return Report{}, err
		}
		if i > 0 && (saved.Machine != joined.Machine || saved.Rounds != joined.Rounds || saved.RoundSeconds != joined.RoundSeconds) {
			return Report{}, fmt.Errorf("%s and %s differ in their machine or their rounds", paths[0], path)
		}
		for _, c := range saved.Workloads {
			latest[c.Name] = c
		}
		joined = Report{Header: saved.Header, Rounds: saved.Rounds, RoundSeconds: saved.RoundSeconds}
	}
	for _, w := range workloads {
		if c := latest[w.Name]; len(c.Results) > 0 {
			joined.Workloads = append(joined.Workloads, c)
		}
	}
	if len(joined.Workloads) == 0 {
		return joined, errors.New("the files hold none of these workloads")
	}
	return joined, nil
}

func load(path string) (saved Report, err error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return saved, err
	}
	if err := json.Unmarshal(text, &saved); err != nil {
		return saved, fmt.Errorf("%s: %w", path, err)
	}
	if saved.Format != report.NewHeader().Format || len(saved.Workloads) == 0 {
		return saved, fmt.Errorf("%s is not what this release's bench --json writes", path)
	}
	return saved, nil
}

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
	return slices.Contains([]string{"Curator", "go-zookeeper", "redsync", "lease row", "Curator shop", "Lua shop"}, contender)
}
