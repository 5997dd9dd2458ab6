package main

import (
	"archive/zip"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/ticketlock/ticketlock/internal/testbed/cluster"
	"github.com/ticketlock/ticketlock/internal/testbed/cluster/clustertest"
	"github.com/ticketlock/ticketlock/internal/ticketd/httpapi"
)

// besideAFeed moves to a directory with only feed.zip, which has five trains a day.
func besideAFeed(t *testing.T) {
	feed := t.TempDir()
	clustertest.Check(t, os.CopyFS(feed, os.DirFS("../../internal/ticketd/timetable/testdata")))
	writeFile(t, filepath.Join(feed, "calendar.txt"),
		"service_id,monday,tuesday,wednesday,thursday,friday,saturday,sunday,start_date,end_date\ndaily,1,1,1,1,1,1,1,20200101,29991231\n")
	inEmptyDirectory(t)
	file, err := os.Create("feed.zip")
	clustertest.Check(t, err)
	archive := zip.NewWriter(file)
	clustertest.Check(t, errors.Join(archive.AddFS(os.DirFS(feed)), archive.Close(), file.Close()))
}

func inDays(days int) string { return time.Now().AddDate(0, 0, days).Format(time.DateOnly) }

func TestTheGuideLeadsFromAFeedToATicketAndTheNextDay(t *testing.T) {
	clustertest.Find(t, "jq", "jq")
	first, daily := guideCommands(t, "From a timetable to a ticket"), guideCommands(t, "Every day")
	besideAFeed(t)
	serveHere(t)
	t.Setenv("TZ", "America/New_York") // the feed's, so that tomorrow's trains have not left
	wantPrinted := func(script string, wanted ...string) {
		t.Helper()
		output, err := exec.CommandContext(t.Context(), "bash", "-euo", "pipefail", "-c", script).CombinedOutput()
		for _, want := range wanted {
			if err != nil || !strings.Contains(string(output), want) {
				t.Fatalf("%v, and want %q in\n%s", err, want, output)
			}
		}
	}
	wantPrinted(regexp.MustCompile(`(?m)^from=.*`).ReplaceAllString(first, "from=Ash to=Cape"), "75 created", `"Ash","Bay","Cape"`, "Ash – Cape: standard 80", "confirmed")
	wantOutput(t, 0, "5 created", "timetable", "apply", "plan.yaml", "--from", inDays(-40), "--days", "1")
	wantPrinted(daily, "0 refused", "N-1-"+inDays(-40)+": archived")
}

func TestARailwayRunsOnRedisCluster(t *testing.T) {
	besideAFeed(t)
	t.Setenv("TICKETD_STORE", clustertest.RedisCluster(t, cluster.RedisOptions{}).Nodes[0].URL()+"?cluster=true")
	t.Setenv("TICKETD_ADMIN_KEY", strings.Repeat("a", 32))
	t.Setenv("TICKETD_SHOP_KEY", strings.Repeat("s", 32))
	serveHere(t)
	writeFile(t, "plan.yaml", "{gtfs: feed.zip, days: 20, sale: {classes: [{name: a, stock: 5}]}}")
	for _, from := range []int{-30, 2} {
		wantOutput(t, 0, "100 created", "timetable", "apply", "plan.yaml", "--from", inDays(from))
		wantOutput(t, 0, "100 unchanged", "timetable", "apply", "plan.yaml", "--from", inDays(from))
	}
	for day := range 20 {
		hold(t, "N-1-"+inDays(2+day), "")
	}
	wantOutput(t, 0, "Ash – Cape: a 4", "search", "Ash", "Cape", inDays(2))
	cursor := wantEvents(t, "", map[string]int{"sale.defined": 200, "order.held": 20})

	wantOutput(t, 0, "100 sales archived, with 100 entries", "sale", "archive", "--before", inDays(0), "past.backup")
	wantOutput(t, 0, "deleted", "sale", "delete", "7-0900-"+inDays(2))
	wantEvents(t, cursor, map[string]int{"sale.archived": 100, "sale.deleted": 1})
	wantEvents(t, "", map[string]int{"sale.defined": 99, "order.held": 20, "sale.gap": 101, "sale.archived": 100, "sale.deleted": 1})
	wantOutput(t, 0, "Sales: 99,", "sale", "ls")
	wantOutput(t, 0, "clean", "audit")
	wantOutput(t, 0, "saved", "backup", "all.backup")
	for _, file := range []string{"past.backup", "all.backup"} {
		wantOutput(t, 0, "restored", "restore", file, "--store", "sqlite:"+file+".db")
		wantOutput(t, 0, "clean", "audit", "--store", "sqlite:"+file+".db", "--data", "elsewhere")
	}
}

// wantEvents counts the events of all sales by type, and returns the cursor after them.
func wantEvents(t *testing.T, after string, want map[string]int) string {
	t.Helper()
	got := map[string]int{}
	for page := (httpapi.FeedPage{More: true}); page.More; after = page.Next {
		r, err := http.NewRequestWithContext(t.Context(), http.MethodGet, fmt.Sprintf("http://%s/v1/events?limit=7&after=%s", os.Getenv("TICKETD_URL"), after), nil)
		clustertest.Check(t, err)
		r.Header.Set("Authorization", "Bearer "+os.Getenv("TICKETD_SHOP_KEY"))
		response, err := http.DefaultClient.Do(r)
		clustertest.Check(t, err)
		page = httpapi.FeedPage{}
		clustertest.Check(t, errors.Join(json.NewDecoder(response.Body).Decode(&page), response.Body.Close()))
		for _, e := range page.Events {
			got[e.Type]++
		}
	}
	if !reflect.DeepEqual(got, want) {
		t.Fatalf("the feed has %v, want %v", got, want)
	}
	return after
}
