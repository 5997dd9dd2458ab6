package cutoff

import (
	"strings"
	"testing"

	"github.com/ticketlock/ticketlock/internal/testbed/cluster/clustertest"
)

func TestOurHolderIsToldBeforeItsSuccessorIsGranted(t *testing.T) {
	report, err := Run(t.Context(), Config{Trials: 1, Progress: t.Output()})
	clustertest.Check(t, err)
	if trials := report.Trials; len(trials) != 1 || trials[0].Ours <= 0 {
		t.Errorf("trials = %+v, want one with a warning above zero", trials)
	}
}

func TestOneLateTrialFailsTheRun(t *testing.T) {
	report := &Report{Trials: []Trial{{2, -5}, {-0.01, -4}, {3, 1}}}
	if err := report.verdict(); err == nil || !strings.Contains(err.Error(), "1 of 3 trials") {
		t.Errorf("verdict = %v, want a failure in one trial of three", err)
	}
	var table strings.Builder
	if err := report.WriteTable(&table); err != nil {
		t.Fatal(err)
	}
	for _, want := range []string{"ticketlock 2 of 3 -0.01 s +2.00 s +3.00 s", "Curator 1 of 3 -5.00 s -4.00 s +1.00 s"} {
		if !strings.Contains(strings.Join(strings.Fields(table.String()), " "), want) {
			t.Errorf("the table lacks %q:\n%s", want, &table)
		}
	}
}
