package main

import (
	"testing"
	"time"

	"github.com/ticketlock/ticketlock/internal/testbed/cluster/clustertest"
	"github.com/ticketlock/ticketlock/internal/ticketd/catalogue"
	"github.com/ticketlock/ticketlock/internal/ticketd/index"
	"github.com/ticketlock/ticketlock/internal/ticketd/ledger"
)

func TestTheAuditChecksTheSavedIndex(t *testing.T) {
	inEmptyDirectory(t)
	serveHere(t)
	writeFile(t, "gig.yaml", "classes: [{name: floor, stock: 5}]")
	writeFile(t, "train.yaml", "{date: 2099-01-15, time_zone: UTC, stops: [{name: A, depart: '9:00'}, {name: B, arrive: '9:30'}], classes: [{name: a, stock: 1}]}")
	wantOutput(t, 0, "created", "sale", "apply", "gig.yaml", "train.yaml")
	store, err := (&storage{data: defaultData}).openExisting(t.Context())
	clustertest.Check(t, err)
	defer store.Close()
	sales := catalogue.Open(store)
	train, err := sales.Lookup(t.Context(), "train")
	clustertest.Check(t, err)
	x := index.Open(t.Context(), store, time.Minute, sales, func(string) ledger.Mark { return ledger.Mark{Position: 1} })
	clustertest.Check(t, x.CatchUp(t.Context()))
	clustertest.Check(t, x.Save(t.Context()))
	hold(t, "train", "")
	wantOutput(t, 0, "train: clean", "audit")

	x.State(train).Line.Departs[0]++
	clustertest.Check(t, x.Save(t.Context()))
	wantOutput(t, 1, "saved index: FAILED (it does not match the ledgers of 1 sales, such as train)", "audit")
	wantOutput(t, 0, "gig: clean", "audit", "gig")
	wantOutput(t, 0, "train: clean", "audit", "--discard-index")
}
