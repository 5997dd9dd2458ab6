package bench

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ticketlock/ticketlock/internal/lab/report"
	"github.com/ticketlock/ticketlock/internal/testbed/cluster/clustertest"
)

func TestChartOfSavedReportsShowsTheLatestAgainstTheBestPeer(t *testing.T) {
	result := func(name string, rate float64) Result { return Result{Name: name, Sample: Sample{Rate: rate}} }
	selling := func(ours float64) Comparison {
		return Comparison{Name: "sell/nginx", Results: []Result{result("ticketd", ours), result("Curator shop", 5), result("Lua shop", 100), result("empty handler", 900)}}
	}
	save := func(rounds int, workloads ...Comparison) string {
		var text bytes.Buffer
		path := filepath.Join(t.TempDir(), "bench.json")
		clustertest.Check(t, Report{Header: report.NewHeader(), Rounds: rounds, Workloads: workloads}.WriteJSON(&text))
		clustertest.Check(t, os.WriteFile(path, text.Bytes(), 0o600))
		return path
	}
	peerless := Comparison{Name: "sold-out/nginx", Results: []Result{result("ticketd", 1), result("empty handler", 2)}}

	joined, err := Load([]string{save(3, selling(700), peerless), save(3, selling(250))}, Workloads())
	clustertest.Check(t, err)
	var svg strings.Builder
	clustertest.Check(t, joined.WriteSVG(&svg))
	for text, want := range map[string]bool{"2.5x": true, "100 Lua shop": true, "Curator": false, "empty": false, "sold-out": false} {
		if strings.Contains(svg.String(), text) != want {
			t.Errorf("has %q = %v in\n%s", text, !want, &svg)
		}
	}
	if _, err := Load([]string{save(3, peerless), save(5, peerless)}, Workloads()); err == nil {
		t.Error("reports of unlike runs were joined")
	}
}

func TestTheManualsChartIsDrawnFromItsResults(t *testing.T) {
	saved, err := Load([]string{"../../../docs/bench.json"}, Workloads())
	clustertest.Check(t, err)
	var drawn bytes.Buffer
	clustertest.Check(t, saved.WriteSVG(&drawn))
	published, err := os.ReadFile("../../../docs/bench.svg")
	clustertest.Check(t, err)
	if !bytes.Equal(published, drawn.Bytes()) {
		t.Error("the chart is out of date: run ticketlab bench --from docs/bench.json --svg docs/bench.svg")
	}
}
