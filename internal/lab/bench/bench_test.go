package bench

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/ticketlock/ticketlock/internal/lab/rig"
	"github.com/ticketlock/ticketlock/internal/testbed/cluster"
	"github.com/ticketlock/ticketlock/internal/testbed/cluster/clustertest"
)

func TestSelect(t *testing.T) {
	all := []Workload{{Name: "sell/nginx"}, {Name: "sell/direct"}, {Name: "sold-out/direct"}}
	for patterns, want := range map[string]string{
		"":                    "sell/nginx sell/direct sold-out/direct",
		"sell":                "sell/nginx sell/direct",
		"*/direct":            "sell/direct sold-out/direct",
		"sold-out sell/nginx": "sell/nginx sold-out/direct",
		"sell sel":            "",
		"[":                   "",
	} {
		chosen, err := Select(all, strings.Fields(patterns))
		var names []string
		for _, w := range chosen {
			names = append(names, w.Name)
		}
		if got := strings.Join(names, " "); got != want || (err != nil) != (want == "") {
			t.Errorf("Select(%q) = %q, %v; want %q", patterns, got, err, want)
		}
	}
}

func TestRoundsTakeTurnsAndAFailedWorkloadIsLeftOut(t *testing.T) {
	var turns []string
	contender := func(name string, rates ...float64) Contender {
		return Contender{Name: name, Round: func(context.Context, time.Duration) (Sample, error) {
			if len(rates) == 0 {
				return Sample{}, errors.New("oversold")
			}
			sample := Sample{Rate: rates[0], Worst: rates[0]}
			turns, rates = append(turns, name), rates[1:]
			return sample, nil
		}}
	}
	workload := func(name string, contenders ...Contender) Workload {
		return Workload{Name: name, Start: func(context.Context, Env) ([]Contender, error) { return contenders, nil }}
	}
	report, err := Run(t.Context(), []Workload{
		workload("broken", contender("c")),
		workload("sound", contender("a", 999, 30, 90, 40), contender("b", 1, 10, 20, 15)),
	}, Config{Rounds: 3, Duration: time.Second, Progress: io.Discard})

	if err == nil || !strings.Contains(err.Error(), "oversold") || len(report.Workloads) != 1 {
		t.Fatalf("report = %+v, %v", report, err)
	}
	if want := strings.Fields("a b  a b  b a  a b"); !slices.Equal(turns, want) {
		t.Errorf("turns = %v, want %v", turns, want)
	}
	if a := report.Workloads[0].Results[0]; a.Rate != 40 || a.Slowest != 30 || a.Fastest != 90 || a.Worst != 90 {
		t.Errorf("result = %+v, want the median and range without the warm-up", a)
	}
}

func TestWorkloadsOfOneStageWarmUpOnce(t *testing.T) {
	var warmUps []time.Duration
	clusters := make(map[*cluster.Cluster]bool)
	on := func(stage string) Workload {
		return Workload{Stage: stage, Start: func(_ context.Context, env Env) ([]Contender, error) {
			clusters[env.Cluster] = true
			return []Contender{{WarmUp: jvmWarmUp, Round: func(_ context.Context, d time.Duration) (Sample, error) {
				if d > time.Second {
					warmUps = append(warmUps, d)
				}
				return Sample{Rate: 1}, nil
			}}}, nil
		}}
	}
	_, err := Run(t.Context(), []Workload{on("a"), on("a"), on(""), on(""), on("a")}, Config{Rounds: 1, Duration: time.Second, Progress: io.Discard})
	if want := []time.Duration{jvmWarmUp, laterWarmUp, jvmWarmUp, jvmWarmUp, jvmWarmUp}; err != nil || len(clusters) != 4 || !slices.Equal(warmUps, want) {
		t.Errorf("%d clusters, with warm-ups of %v (%v); want 4, with %v", len(clusters), warmUps, err, want)
	}
}

func TestRoundFailsASellerThatCheats(t *testing.T) {
	for _, test := range []struct {
		complaint string
		status    int
		replicas  int
		extra     int // tickets recorded beyond those sold
	}{
		{"records show", http.StatusCreated, 1, -connections - 1},
		{"records show", http.StatusCreated, 1, connections + 1},
		{"was told", http.StatusServiceUnavailable, 1, 0},
		{"not every replica", http.StatusCreated, 3, 0},
	} {
		t.Run(test.complaint, func(t *testing.T) {
			t.Parallel()
			_, err := rig.FindWrk()
			clustertest.Check(t, err)
			var sold atomic.Int64
			server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
				sold.Add(1)
				time.Sleep(10 * time.Millisecond) // spares the machine
				w.WriteHeader(test.status)
			}))
			defer server.Close()
			c := seller{
				demand:   demand{method: http.MethodPost, path: rig.OrdersPath, sales: 1, connections: connections, sells: true},
				replicas: test.replicas, client: rig.NewClient(server.URL),
				createSale:  func(context.Context, string, int) error { return nil },
				ticketsGone: func(context.Context, string, int) (int, error) { return int(sold.Load()) + test.extra, nil },
			}
			if _, err := c.round(t.Context(), 2*time.Second); err == nil || !strings.Contains(err.Error(), test.complaint) {
				t.Fatalf("err = %v", err)
			}
		})
	}
}

func TestSellingWorkloadsPassTheirOwnChecks(t *testing.T) {
	workloads, err := Select(sellingWorkloads(), []string{"sold-out/nginx"})
	clustertest.Check(t, err)
	several := demand{name: "several-sales", method: http.MethodPost, path: rig.OrdersPath, sales: 20, connections: 8, sells: true}
	workloads = append(workloads, several.workload(layout{"direct", "", 1}))
	for _, w := range workloads {
		t.Run(w.Name, func(t *testing.T) {
			contenders, err := w.Start(t.Context(), Env{Cluster: clustertest.New(t), Ticketlab: clustertest.Build(t, "cmd/ticketlab")})
			clustertest.Check(t, err)
			for _, contender := range contenders {
				if contender.Close != nil {
					defer contender.Close()
				}
				if sample, err := contender.Round(t.Context(), 2*time.Second); err != nil || sample.Rate <= 0 {
					t.Errorf("%s: %+v, %v", contender.Name, sample, err)
				}
			}
		})
	}
}
