package chaos_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ticketlock/ticketlock/internal/lab/chaos"
	"github.com/ticketlock/ticketlock/internal/lab/chaos/check"
	"github.com/ticketlock/ticketlock/internal/lab/chaos/history"
	"github.com/ticketlock/ticketlock/internal/lab/chaos/plant"
	"github.com/ticketlock/ticketlock/internal/testbed/cluster/clustertest"
)

func configFor(t *testing.T, scenario string) chaos.Config {
	clustertest.Find(t, "redis-server", "redis-server")
	return chaos.Config{
		Seed: 1, Duration: time.Nanosecond, Scenarios: []string{scenario}, Evidence: t.TempDir(), Progress: t.Output(),
		Ticketlab: clustertest.Build(t, "cmd/ticketlab"), Ticketd: clustertest.Build(t, "cmd/ticketd"),
	}
}

func TestShortCampaignBreaksNoPromise(t *testing.T) {
	t.Parallel()
	config := configFor(t, "")
	// Setting up two more MariaDB servers would cost more than all the faults.
	config.Scenarios = slices.DeleteFunc(chaos.Scenarios(), func(name string) bool { return name == "mysql-failover" || name == "redis-threads" })
	config.Duration = 8 * time.Second
	config.Evidence = os.TempDir() // to outlast the test
	report, err := chaos.Run(t.Context(), config)
	clustertest.Check(t, err)
	if err := report.WriteTable(t.Output()); err != nil {
		t.Fatal(err)
	}
	for _, r := range report.Results {
		if len(r.Faults) == 0 || r.Holds == 0 || (r.Orders == 0) != (r.Scenario == "mysql" || r.Scenario == "redis-wipe") {
			t.Errorf("%s had %v, %d holds and %d orders: too little to judge", r.Scenario, r.Faults, r.Holds, r.Orders)
		}
		lost := r.Faults["stale-failover"]+r.Faults["put-back-accept"] > 0
		if (r.AcceptedLosses > 0) != lost {
			t.Errorf("%s lost %d orders in %v", r.Scenario, r.AcceptedLosses, r.Faults)
		}
	}
}

// The short campaign is over before it has come to most of these.
func TestEachFaultOfTheSaleBreaksNoPromise(t *testing.T) {
	t.Parallel()
	config := configFor(t, "redis")
	config.Faults = []string{"rush-lock-away", "rush-kill", "rush-freeze", "wrong-clock", "power-cut", "put-back-restore"}
	config.Evidence = os.TempDir()
	report, err := chaos.Run(t.Context(), config)
	clustertest.Check(t, err)
	if r := report.Results[0]; len(r.Faults) != len(config.Faults) || r.RushCalls == 0 || r.Exchanges == 0 {
		t.Errorf("it had %v, %d purchases in rushes and %d exchanges", r.Faults, r.RushCalls, r.Exchanges)
	}
}

func TestPlantedBugIsCaughtAndItsHistorySaved(t *testing.T) {
	t.Parallel()
	for _, tc := range []struct {
		bug             plant.Bug
		scenario, fault string
		seed            uint64 // one whose first fault can show the bug
		want            check.Rule
	}{
		{plant.LateLoss, "redis", "black-hole", 9, check.TwoHolders},
		{plant.NoPositionCheck, "redis", "reset", 1, check.LedgerUnsound},
		{plant.EarlyAnswer, "embedded", "replica-kill", 1, check.OrderLost},
		{plant.TwoStep, "embedded", "replica-kill", 1, check.NotOneTicket},
		{plant.WrongSeat, "embedded", "replica-kill", 1, check.LedgerUnsound},
	} {
		t.Run(string(tc.bug), func(t *testing.T) {
			t.Parallel()
			config := configFor(t, tc.scenario)
			config.Seed, config.Bug, config.Faults = tc.seed, tc.bug, []string{tc.fault}
			// One fault may strike at a moment when the bug does no harm.
			for range 20 {
				report, err := chaos.Run(t.Context(), config)
				if report != nil && breaks(report.Results[0].Violations, tc.want) {
					wantEvidence(t, config, err, tc.want)
					return
				}
				t.Logf("not caught yet: %v", err)
			}
			t.Fatalf("no campaign found %s", tc.want)
		})
	}
}

func breaks(violations []check.Violation, rule check.Rule) bool {
	return slices.ContainsFunc(violations, func(v check.Violation) bool { return v.Rule == rule })
}

func wantEvidence(t *testing.T, config chaos.Config, failure error, rule check.Rule) {
	t.Helper()
	dir := filepath.Join(config.Evidence, fmt.Sprintf("chaos-%d-%s-1", config.Seed, config.Scenarios[0]))
	if text := fmt.Sprint(failure); !strings.Contains(text, fmt.Sprint("--seed ", config.Seed)) || !strings.Contains(text, dir) {
		t.Errorf("the error lacks the seed or the history's place: %s", text)
	}
	journal, err := os.ReadFile(filepath.Join(dir, "history.jsonl"))
	if err != nil {
		t.Fatal(err)
	}
	saved, err := history.Parse(journal)
	if err != nil {
		t.Fatal(err)
	}
	if !breaks(check.Judge(saved).Violations, rule) {
		t.Errorf("the saved history does not show %s", rule)
	}
}

func TestSetUpThatFailsOnceIsRepeated(t *testing.T) {
	t.Parallel()
	config := configFor(t, "embedded")
	flaky := filepath.Join(t.TempDir(), "ticketd")
	script := fmt.Sprintf("#!/bin/sh\nmkdir \"$0.ran\" && exit 1\nexec %q \"$@\"\n", config.Ticketd)
	if err := os.WriteFile(flaky, []byte(script), 0o700); err != nil {
		t.Fatal(err)
	}
	var progress strings.Builder
	config.Ticketd, config.Progress = flaky, &progress
	if _, err := chaos.Run(t.Context(), config); err != nil || !strings.Contains(progress.String(), "begins again") {
		t.Errorf("error = %v, after\n%s", err, &progress)
	}
}

func TestBadChoiceIsNamed(t *testing.T) {
	t.Parallel()
	for want, spoil := range map[string]func(*chaos.Config){
		`no scenario "consul": choose from zookeeper, `: func(c *chaos.Config) { c.Scenarios = []string{"consul"} },
		`no fault "leader-kill": choose from client-`:   func(c *chaos.Config) { c.Faults = []string{"leader-kill"} },
		`no bug "typo" to plant`:                        func(c *chaos.Config) { c.Bug = "typo" },
		"duration must be above zero":                   func(c *chaos.Config) { c.Duration = 0 },
	} {
		config := configFor(t, "embedded")
		spoil(&config)
		if _, err := chaos.Run(t.Context(), config); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("error = %v, want %s", err, want)
		}
	}
}
