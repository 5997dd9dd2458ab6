package bench

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"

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
