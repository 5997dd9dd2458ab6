package main

import (
	"os"
	"testing"
	"time"

	"github.com/ticketlock/ticketlock/internal/testbed/cluster/clustertest"
)

func TestTrainsAreSearchedAndListed(t *testing.T) {
	inEmptyDirectory(t)
	serveHere(t)
	clustertest.Check(t, os.WriteFile("train.json", []byte(`{"train":"N1","date":"2099-01-15","time_zone":"Europe/Dublin",
		"stops":[{"name":"Avon","depart":"22:00"},{"name":"Bath","depart":"23:00"},{"name":"Cork","arrive":"01:30"}],"classes":[{"name":"bed","stock":4}]}`), 0o600))
	for _, name := range []string{"a", "b", "c"} {
		wantOutput(t, 0, "created", "sale", "apply", "train.json", "--name", name)
	}
	wantOutput(t, 0, "22:00    01:30 on 2099-01-16  N1     open    a     Avon – Cork: bed 4\n", "search", "avon", "Cork", "2099-01-15")
	wantOutput(t, 0, `"from": "Bath"`, "search", "Avon", "Cork", "2099-01-15", "--also-from", "Bath", "--json")
	wantOutput(t, 0, "Trains on 2099-01-15:", "search", "Avon", "Cork", "2099/1/15")
	wantOutput(t, 1, "did you mean Cork?", "search", "Avon", "Corc")

	wantOutput(t, 0, "paused", "sale", "pause", "b")
	wantOutput(t, 0, "00000002  paused  2099-01-15  0       4          4         b\n\nSales: 1, 1 paused.", "sale", "ls", "n1", "--status", "PAUSED")
	wantOutput(t, 0, "Previous page: --before b\nNext page: --after b\n", "sale", "ls", "--limit", "1", "--before", "c")
	wantOutput(t, 0, "[\n  {\n    \"name\": \"c\"", "sale", "ls", "--after", "b", "--json")
	wantOutput(t, 1, "date: is empty", "sale", "ls", "--date", "")
}

// At any moment, at least one of these zones has another date than the machine's.
func TestASearchIsForTodayOnTheRailway(t *testing.T) {
	inEmptyDirectory(t)
	serveHere(t)
	for _, name := range []string{"Pacific/Kiritimati", "Pacific/Pago_Pago"} {
		zone, err := time.LoadLocation(name)
		clustertest.Check(t, err)
		writeFile(t, "train.yaml", "{date: 2099-01-15, time_zone: "+name+", stops: [{name: A, depart: '9:00'}, {name: B, arrive: '9:30'}], classes: [{name: a, stock: 1}]}")
		wantOutput(t, 0, "train: c", "sale", "apply", "train.yaml")
		today := time.Now().In(zone)
		if today.Add(time.Minute).Day() == today.Day() { // otherwise either date may be right
			wantOutput(t, 0, "No train makes that journey on "+today.Format(time.DateOnly), "search", "a", "b")
		}
	}
}
