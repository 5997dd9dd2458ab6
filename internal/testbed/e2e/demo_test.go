package e2e

import (
	"encoding/json"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/ticketlock/ticketlock/internal/lab/rig"
	"github.com/ticketlock/ticketlock/internal/testbed/cluster"
	"github.com/ticketlock/ticketlock/internal/testbed/cluster/clustertest"
)

func TestDemoPrintsCurlLinesThatBuy(t *testing.T) {
	t.Parallel()
	clustertest.Find(t, "curl", "curl")
	program := ticketd(t)
	// No keys, no servers, and an empty directory.
	demo := startReplica(t, func(addr string) cluster.Command {
		return cluster.Command{Path: program, Args: []string{"serve", "--demo", "--listen", addr}}
	})
	clustertest.Check(t, demo.AwaitOutput(t.Context(), "/journeys"))
	lines := regexp.MustCompile(`curl (?:.*\\\n)*.*`).FindAllString(demo.Output(), -1)

	var found struct{ Journeys []struct{ Status string } }
	output, err := exec.CommandContext(t.Context(), "sh", "-c", lines[len(lines)-1]).Output()
	if err != nil || json.Unmarshal(output, &found) != nil || len(found.Journeys) != 6 || found.Journeys[0].Status != "open" {
		t.Fatalf("the search printed %s, %v; want six open trains", output, err)
	}

	numbers := map[string]bool{}
	buy := func() {
		for _, line := range lines {
			if !strings.Contains(line, "/orders") {
				continue
			}
			output, err := exec.CommandContext(t.Context(), "sh", "-c", line).Output()
			var order rig.Order
			if err != nil || json.Unmarshal(output, &order) != nil || order.State != "held" || len(order.Tickets) == 0 || numbers[order.Number] {
				t.Fatalf("%s\nprinted %s, %v; want a new order", line, output, err)
			}
			numbers[order.Number] = true
		}
	}
	buy()
	clustertest.Check(t, demo.Restart(t.Context()))
	buy() // the same key still works
	if len(numbers) < 2 {
		t.Fatal("the demo printed no curl line that orders")
	}
}
