package network

import (
	"math/rand/v2"
	"testing"
)

func TestGeneratedNetworkIsShapedLikeTheRealOne(t *testing.T) {
	dir := t.TempDir()
	if err := Generate(dir, RealTrains); err != nil {
		t.Fatal(err)
	}
	plan, err := WritePlan(dir, dir)
	if err != nil {
		t.Fatal(err)
	}
	n, err := Load(plan, "2030-01-01")
	if err != nil {
		t.Fatal(err)
	}
	var calls, found, most int
	for _, train := range n {
		calls += len(train.Calls)
	}
	journeys, queries := n.Journeys(), n.Queries(rand.New(rand.NewPCG(1, 1)), 10_000)
	for _, q := range queries {
		found, most = found+len(journeys[q]), max(most, len(journeys[q]))
	}
	if mean := found / len(queries); calls < 28_000 || calls > 31_000 || mean < 15 || mean > 19 || most < 80 || most > 130 {
		t.Errorf("%d calls; a search finds %d trains on average, and up to %d", calls, mean, most)
	}
}
