package main

import (
	"encoding/json"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ticketlock/ticketlock/internal/testbed/cluster/clustertest"
	"github.com/ticketlock/ticketlock/internal/ticketd/access"
	"github.com/ticketlock/ticketlock/internal/ticketd/sale"
)

func writeFile(t *testing.T, name, text string) {
	t.Helper()
	clustertest.Check(t, os.WriteFile(name, []byte(text), 0o600))
}

// hold places an order on the replica of serveHere.
func hold(t *testing.T, name, body string) (order sale.Order) {
	t.Helper()
	key, err := access.ClientKey(access.Shop, defaultData)
	clustertest.Check(t, err)
	r, err := http.NewRequestWithContext(t.Context(), http.MethodPost, "http://"+os.Getenv("TICKETD_URL")+"/v1/sales/"+name+"/orders", strings.NewReader(body))
	clustertest.Check(t, err)
	r.Header.Set("Authorization", "Bearer "+key)
	response, err := http.DefaultClient.Do(r)
	clustertest.Check(t, err)
	defer response.Body.Close()
	if err := json.NewDecoder(response.Body).Decode(&order); err != nil || order.State != sale.Held {
		t.Fatalf("%s: %v", response.Status, err)
	}
	return order
}

func TestSeveralFilesAndStandardInputAreApplied(t *testing.T) {
	inEmptyDirectory(t)
	serveHere(t)
	const gig = "classes: [{name: floor, stock: 5}]\n"
	writeFile(t, "a.yaml", gig)
	writeFile(t, "b.yaml", gig+"waiters_first: yes\n")
	writeFile(t, "bad.yaml", "classes: 5")
	wantOutput(t, 1, "bad.yaml: line 1", "sale", "apply", "a.yaml", "bad.yaml")
	wantOutput(t, 1, "both describe the sale a", "sale", "apply", "a.yaml", "./a.yaml")
	wantOutput(t, 1, "--name is for one file", "sale", "apply", "a.yaml", "b.yaml", "--name", "c")
	wantOutput(t, 0, "a: created\nb: created\n", "sale", "apply", "a.yaml", "b.yaml")

	hold(t, "a", `{"quantity":2}`)
	writeFile(t, "a.yaml", "classes: [{name: floor, stock: 1}]")
	writeFile(t, "b.yaml", gig)
	wantOutput(t, 1, "b: changed\nticketd: a: classes[0].stock", "sale", "apply", "a.yaml", "b.yaml")

	if files, err := readSaleFiles([]string{"-"}, "", strings.NewReader(gig+"name: piped")); err != nil || files[0].Name != "piped" {
		t.Errorf("%v, %v", files, err)
	}
	if _, err := readSaleFiles([]string{"-"}, "", strings.NewReader(gig)); err == nil || !strings.Contains(err.Error(), "standard input: the sale has no name") {
		t.Error(err)
	}
}

func TestOrdersAreHandledFromTheCommandLine(t *testing.T) {
	inEmptyDirectory(t)
	serveHere(t)
	writeFile(t, "gig.yaml", "classes: [{name: floor, stock: 5}]")
	wantOutput(t, 0, "created", "sale", "apply", "gig.yaml")
	kept, dropped := hold(t, "gig", `{"quantity":2}`), hold(t, "gig", "")
	wantOutput(t, 0, "gig: paused", "sale", "pause", "gig")
	wantOutput(t, 0, "gig: open", "sale", "resume", "gig")
	wantOutput(t, 0, "gig: open", "sale", "reset-clock", "gig")
	wantOutput(t, 0, `"state": "cancelled"`, "order", "cancel", dropped.Number, "--json")
	wantOutput(t, 0, "-2  confirmed", "order", "confirm", kept.Number)
	wantOutput(t, 1, "tickets[0]: is empty", "order", "refund", kept.Number, "")
	wantOutput(t, 0, "-1  confirmed", "order", "refund", kept.Number, kept.Tickets[1].ID)
	wantOutput(t, 0, "-1  refunded", "order", "refund", kept.Number)

	key, err := os.ReadFile("data/read.key")
	clustertest.Check(t, err)
	t.Setenv("TICKETD_READ_KEY", string(key))
	t.Setenv("TICKETD_DATA", "elsewhere")
	wantOutput(t, 0, "2 in floor", "order", "show", kept.Number)
	wantOutput(t, 1, "set TICKETD_ADMIN_KEY or TICKETD_SHOP_KEY", "order", "cancel", kept.Number)
}

func TestATimetableIsAppliedDaily(t *testing.T) {
	feed, err := filepath.Abs("../../internal/ticketd/timetable/testdata")
	clustertest.Check(t, err)
	inEmptyDirectory(t)
	clustertest.Check(t, os.CopyFS("plans/feed", os.DirFS(feed)))
	plan := func(stock string) {
		writeFile(t, "plans/plan.yaml", "gtfs: feed\ndays: 2\nsale: {classes: [{name: a, stock: "+stock+"}]}")
	}
	apply := func(code int, want, from string, more ...string) {
		t.Helper()
		wantOutput(t, code, want, append([]string{"timetable", "apply", "plans/plan.yaml", "--from", from}, more...)...)
	}
	plan("5")
	apply(0, "15 sales from 2900-01-15 to 2900-01-17 are ready", "2900-01-15", "--check", "--days", "3")
	apply(0, `{"name":"N-1-2900-01-16",`, "2900-01-15", "--check", "--json")
	apply(1, "no train runs from 2020-01-01 to 2020-01-02; the feed's calendar is from 2027-01-01", "2020-01-01", "--check")

	writeFile(t, "feed.zip", "PK\x05\x06"+strings.Repeat("\x00", 18))
	for _, path := range []string{"feed.zip", "plans/feed"} {
		wantOutput(t, 1, path+" is a feed, not a plan", "timetable", "apply", path)
	}

	serveHere(t)
	apply(0, "10 created, 0 changed, 0 unchanged, 0 refused", "2900-01-15")
	hold(t, "N-1-2900-01-16", `{"quantity":3}`)
	apply(0, "5 created, 0 changed, 5 unchanged, 0 refused", "2900-01-16")
	wantOutput(t, 0, `"available": 2`, "sale", "show", "N-1-2900-01-16", "--json")
	plan("2")
	apply(1, "refused: N-1-2900-01-16: classes[0].stock: 3 tickets are held or sold", "2900-01-16")
	plan("5")
	writeFile(t, "plans/feed/frequencies.txt", "trip_id,start_time,end_time,headway_secs\nshuttle,06:00:00,06:30:00,1800\n")
	apply(0, "so paused: Shuttle-0630-2900-01-17\n4 sales from 2900-01-17 to 2900-01-17: 0 created, 4 changed", "2900-01-17", "--days", "1")
}
