package main

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/ticketlock/ticketlock/internal/testbed/cluster/clustertest"
	"github.com/ticketlock/ticketlock/internal/ticketd/catalogue"
	"github.com/ticketlock/ticketlock/internal/ticketd/index"
	"github.com/ticketlock/ticketlock/internal/ticketd/ledger"
)

func TestAnAuditOfManySalesNamesOnlyThoseThatFail(t *testing.T) {
	inEmptyDirectory(t)
	for i := range screenful + 1 {
		defineClosedSale(t, "sqlite:many.db", fmt.Sprint("s", i))
	}
	store, err := (&storage{url: "sqlite:many.db"}).open(t.Context())
	clustertest.Check(t, err)
	defer store.Close()
	last := catalogue.Listing{Name: fmt.Sprint("s", screenful), Number: screenful + 1}.Ledger()
	head, err := store.Head(t.Context(), last)
	clustertest.Check(t, err)
	clustertest.Check(t, store.Commit(t.Context(), ledger.Write{Ledger: last, After: head, Entries: []ledger.Entry{{ID: ledger.NewID(), Payload: []byte("rubbish")}}}))
	var out strings.Builder
	err = auditStore(t.Context(), &out, store, nil)
	if text := out.String(); err == nil || !strings.HasPrefix(text, "s20: ") || !strings.Contains(text, "20 clean, 1 failed") {
		t.Errorf("the audit gives %v after:\n%s", err, text)
	}
}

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
	wantOutput(t, 0, "2099-01-15T09:30:00Z", "order", "show", hold(t, "train", "").Number)
	wantOutput(t, 1, "does not arrive until", "sale", "archive", "train", "train.backup")
	wantOutput(t, 0, "train: clean", "audit")

	x.State(train).Line.Departs[0]++
	clustertest.Check(t, x.Save(t.Context()))
	wantOutput(t, 1, "saved index: FAILED (it does not match the ledgers of 1 sales, such as train)", "audit")
	wantOutput(t, 0, "gig: clean", "audit", "gig")
	wantOutput(t, 0, "train: clean", "audit", "--discard-index")
}
