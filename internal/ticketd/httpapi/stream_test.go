package httpapi

import (
	"bufio"
	"encoding/csv"
	"strings"
	"sync"
	"testing"

	"github.com/ticketlock/ticketlock/internal/ticketd/office"
	"github.com/ticketlock/ticketlock/internal/ticketd/sale"
)

// follow opens the feed, and returns a function that waits for the next value of a field.
func (s *service) follow(query string, headers ...string) (next func(field string) string) {
	response, err := s.open("GET /v1/sales/train/events/stream"+query, nil, headers...)
	check(s.TB, err)
	s.Cleanup(func() { response.Body.Close() })
	lines := bufio.NewScanner(response.Body)
	return func(field string) string {
		for lines.Scan() {
			if value, ok := strings.CutPrefix(lines.Text(), field+": "); ok {
				return value
			}
		}
		s.Fatal("the stream ended: ", lines.Err())
		return ""
	}
}

func TestTheStreamFollowsAndResumes(t *testing.T) {
	s := start(t)
	live := s.follow("?after=latest")
	began := live("id")
	first, second := decode[sale.Order](t, s.want(201, buy, "")), decode[sale.Order](t, s.want(201, buy, ""))
	wantOrder := func(data string, want sale.Order) {
		t.Helper()
		if event := decode[office.Event](t, answer{body: data}); event.Type != "order.held" || event.Order != want.Number {
			t.Fatalf("event = %s, want order %s", data, want.Number)
		}
	}
	id := live("id")
	wantOrder(live("data"), first)
	wantOrder(live("data"), second)
	wantOrder(s.follow("?after=latest", "Last-Event-ID: "+id)("data"), second)
	if page := decode[EventPage](t, s.want(200, "GET /v1/sales/train/events?limit=1&after="+began, "")); len(page.Events) != 1 || page.Events[0].Cursor != id {
		t.Fatalf("page = %+v", page)
	}
}

func TestTheExportHasEveryTicketOnce(t *testing.T) {
	s := start(t)
	s.want(201, "PUT /v1/sales/big", `{"classes":[{"name":"站票","stock":12000}]}`)
	var buyers sync.WaitGroup
	for range 12 { // more tickets than one page has
		buyers.Go(func() {
			if _, err := s.api.office.Do(t.Context(), "big", &sale.Purchase{Buyer: `=1+1,"王"`, Quantity: new(1000)}); err != nil {
				t.Error(err)
			}
		})
	}
	buyers.Wait()
	s.want(201, "POST /v1/sales/big/orders", `{"wait_until":"2999-01-01T00:00:00Z"}`)
	text, marked := strings.CutPrefix(s.want(200, "GET /v1/sales/big/export.csv", "").body, "\uFEFF")
	rows, err := csv.NewReader(strings.NewReader(text)).ReadAll()
	check(t, err)
	tickets := map[string]bool{}
	for _, row := range rows {
		tickets[row[1]] = true
	}
	if !marked || len(rows) != 12002 || len(tickets) != 12002 || rows[12001][2] != "waiting" {
		t.Fatalf("byte order mark %v, %d rows, %d tickets", marked, len(rows), len(tickets))
	}
	if row := rows[1]; row[0][0] != '\'' || row[3] != `'=1+1,"王"` || row[4] != "站票" {
		t.Fatalf("row = %q", row)
	}
}

func TestCellsStayText(t *testing.T) {
	for text, want := range map[string]string{
		"": "", "王小明": "王小明", "li-ming@example.com": "li-ming@example.com", "12": "12",
		"=SUM(A1)": "'=SUM(A1)", "+86 10 1234": "'+86 10 1234", "-1": "'-1", "@x": "'@x", " =1": "' =1", "＝1": "'＝1",
		"a;=1": "a;'=1", "'quoted": "''quoted", "007": "'007", "3-4": "'3-4", "1E5": "'1E5", "110101199003077777": "'110101199003077777",
	} {
		if got := asText(text); got != want {
			t.Errorf("asText(%q) = %q, want %q", text, got, want)
		}
	}
}
