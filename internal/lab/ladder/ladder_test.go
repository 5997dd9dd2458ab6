package ladder

import (
	"encoding/xml"
	"io"
	"strings"
	"testing"
	"time"

	"github.com/ticketlock/ticketlock/internal/testbed/cluster/clustertest"
)

// try runs some rungs with a small crowd, and returns the rows by id.
func try(t *testing.T, stock int, limit time.Duration, ids ...string) map[string]Row {
	t.Helper()
	config := Config{Ticketlab: clustertest.Build(t, "cmd/ticketlab"), Rows: ids, Stock: stock, Buyers: 30, Limit: limit, Progress: io.Discard}
	chosen, err := config.chosen()
	clustertest.Check(t, err)
	for i := range chosen {
		chosen[i].warmUp = 0
	}
	report, err := runRungs(t.Context(), chosen, config)
	clustertest.Check(t, err)
	rows := map[string]Row{}
	for _, row := range report.Rows {
		rows[row.ID] = row
	}
	return rows
}

func TestOnlyTheUnsafeDesignsOversell(t *testing.T) {
	t.Parallel()
	const stock = 100
	rows := try(t, stock, time.Minute, "1", "2", "3", "4", "5", "6", "7", "8", "9", "10")
	for id, row := range rows {
		unsafe := id == "1" || id == "3"
		if row.Oversold() != unsafe || !unsafe && (row.Sold > stock || row.Sold+row.Failed < stock || row.Sold == 0) {
			t.Errorf("%+v", row)
		}
	}
	if herd, queue := *rows["6"].WakeUps, *rows["7"].WakeUps; herd <= 1 || queue > 1 {
		t.Errorf("a release wakes %v in the herd and %v in the queue", herd, queue)
	}
}

func TestOnlyAFenceStopsAFrozenHolder(t *testing.T) {
	t.Parallel()
	rows := try(t, 2000, time.Minute, "9b", "9c")
	if !rows["9b"].Oversold() || rows["9c"].Oversold() || rows["9c"].Fenced == 0 {
		t.Errorf("rows = %+v", rows)
	}
}

func TestKilledHolderOfAPersistentNodeStopsTheSale(t *testing.T) {
	t.Parallel()
	if row := try(t, 2000, 3*time.Second, "6b")["6b"]; !strings.HasPrefix(row.Fault, "0 sold") {
		t.Errorf("%+v", row)
	}
}

func TestSenselessConfigIsRefusedBeforeAnythingStarts(t *testing.T) {
	for complaint, config := range map[string]Config{
		`no row "11"`: {Rows: []string{"11"}, Stock: 10, Buyers: 1, Limit: time.Second},
		"stock":       {Stock: -1, Buyers: 1, Limit: time.Second},
		"buyers":      {Stock: 10, Buyers: 21, Limit: time.Second},
		"limit":       {Stock: 10, Buyers: 1},
	} {
		if _, err := Run(t.Context(), config); err == nil || !strings.Contains(err.Error(), complaint) {
			t.Errorf("err = %v, want one about %s", err, complaint)
		}
	}
}

func TestPageAndChartKeepTextAsText(t *testing.T) {
	report := Report{Rows: []Row{{ID: "1", Design: "<b> & co", Sold: 1234, SoldTwice: 234, PerSecond: 50}}}
	var page, chart strings.Builder
	clustertest.Check(t, report.WriteHTML(&page))
	clustertest.Check(t, report.WriteSVG(&chart))
	clustertest.Check(t, xml.Unmarshal([]byte(chart.String()), new(struct{})))
	for _, text := range []string{page.String(), chart.String()} {
		if strings.Contains(text, "<b>") || !strings.Contains(text, "&lt;b&gt; &amp; co") || !strings.Contains(text, "234 sold twice") {
			t.Errorf("got %s", text)
		}
	}
}
