package clustertest

import (
	"testing"

	"github.com/ticketlock/ticketlock/internal/testbed/cluster"
)

// PostgresPair starts a PostgreSQL primary and its streaming standby.
func PostgresPair(t testing.TB, opts cluster.PostgresPairOptions) *cluster.PostgresPair {
	t.Helper()
	return start(t, (*cluster.Cluster).PostgresPair, opts)
}
