package httpapi

import (
	"bufio"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/ticketlock/ticketlock/internal/ticketd/sale"
)

func series(name, dates string, stock int) string {
	return fmt.Sprintf(`{"name":%q,"dates":[%s],"definition":{"time_zone":"UTC","classes":[{"name":"a","stock":%d}],
		"stops":[{"name":"A","depart":"9:00"},{"name":"B","arrive":"10:00"}]}}`, name, dates, stock)
}

func (s *service) wantDefined(want string, series ...string) {
	s.Helper()
	var got []string
	for _, d := range decode[DefineResults](s.TB, s.want(200, "POST /v1/sales", `{"sales":[`+strings.Join(series, ",")+`]}`)).Sales {
		got = append(got, strings.TrimSpace(fmt.Sprintln(d.Name, d.Result, d.Code)))
	}
	if strings.Join(got, ", ") != want {
		s.Errorf("got %q, want %s", got, want)
	}
}

func TestEachOfManySalesHasItsOwnResult(t *testing.T) {
	s := start(t)
	const days = `"2097-01-01","2097/1/2"`
	s.wantDefined("G1-2097-01-01 created, G1-2097-01-02 created, G2-2097-01-01 refused invalid_request", series("G1", days, 2), series("G2", `"2097-01-01"`, -1))
	s.wantProblem(404, "sale_not_found", "GET /v1/sales/G2-2097-01-01", "")
	s.wantDefined("G1-2097-01-01 unchanged, G1-2097-01-02 unchanged", series("G1", days, 2))
	if load := s.api.office.Load(); load.Sales > 1 {
		t.Errorf("%d sales are in memory, want only the one that was there", load.Sales)
	}
	s.want(201, "POST /v1/sales/G1-2097-01-01/orders", `{"quantity":2}`)
	s.wantDefined("G1-2097-01-01 refused below_committed, G1-2097-01-02 changed", series("G1", days, 1))
	s.wantDefined("G1-2097-01-01 unchanged, G1-2097-01-02 changed", series("G1", days, 2))
	s.wantProblem(409, "sold_out", "POST /v1/sales/G1-2097-01-01/orders", "")
	s.wantRefused("sales", "POST /v1/sales", `{"sales":[`+series("G1", `"2097-01-01","20970101"`, 2)+`]}`)
}

// allEvents reads the feed of all sales to its end, going on from each page's last event.
func (s *service) allEvents(after string, limit int) (events []string, next string) {
	for more := true; more; {
		page := decode[FeedPage](s.TB, s.want(200, fmt.Sprintf("GET /v1/events?limit=%d&after=%s", limit, after), ""))
		for _, e := range page.Events {
			events = append(events, fmt.Sprint(e.Sale, e.SaleNumber, " ", e.Type))
		}
		if after, more = page.Next, page.More; more && len(page.Events) > 0 {
			after = page.Events[len(page.Events)-1].Cursor
		}
	}
	return events, after
}

func TestOneFeedHasEverySale(t *testing.T) {
	s := start(t)
	s.want(201, "PUT /v1/sales/other", trainSale)
	s.want(201, buy, "")
	s.want(201, "POST /v1/sales/other/orders", "")
	s.want(200, "POST /v1/sales/train/cancel", `{"reason":"snow"}`) // two events in one entry
	want := []string{"train1 sale.defined", "other2 sale.defined", "train1 order.held", "other2 order.held", "train1 sale.cancelled", "train1 order.cancelled"}
	_, latest := s.allEvents("latest", 1)
	for _, limit := range []int{1, 5, 100} {
		if got, next := s.allEvents("", limit); !slices.Equal(got, want) || next != latest {
			t.Errorf("in pages of %d: %q up to %s, want %q up to %s", limit, got, next, want, latest)
		}
	}
	s.want(200, "POST /v1/sales/other/pause", "")
	stream, err := s.open("GET /v1/events/stream", nil, "Last-Event-ID: "+latest)
	check(t, err)
	defer stream.Body.Close()
	lines := bufio.NewScanner(stream.Body)
	for lines.Scan() && !strings.HasPrefix(lines.Text(), "data:") {
		continue
	}
	wantText(t, answer{body: lines.Text()}, `"sale.paused"`)

	elsewhere := start(t)
	for _, cursor := range []string{latest, "nonsense", "c.0-1-5", "c.x"} {
		elsewhere.wantProblem(422, "unknown_cursor", "GET /v1/events?after="+cursor, "")
	}
}

func TestADeletedSaleFreesItsNameButNotItsNumber(t *testing.T) {
	s := start(t)
	order := decode[sale.Order](t, s.want(201, buy, ""))
	s.wantProblem(409, "live_orders", "DELETE /v1/sales/train", "")
	s.want(200, "POST /v1/orders/"+order.Number+"/cancel", "")
	s.want(200, "DELETE /v1/sales/train", "")
	s.wantProblem(404, "sale_not_found", buy, "")
	s.wantProblem(404, "sale_not_found", "DELETE /v1/sales/train", "")
	s.want(201, "PUT /v1/sales/train", trainSale)
	s.want(201, buy, `{"quantity":5}`)
	s.wantProblem(404, "order_not_found", "GET /v1/orders/"+order.Number, "")
	want := []string{"train1 sale.gap", "train1 sale.deleted", "train2 sale.defined", "train2 order.held"}
	if got, _ := s.allEvents("", 100); !slices.Equal(got, want) {
		t.Errorf("the feed has %q, want %q", got, want)
	}
}

func TestAReaderThatKeepsUpSeesNoGapBeforeADeletion(t *testing.T) {
	s := start(t)
	s.want(201, "PUT /v1/sales/other", trainSale)
	s.want(201, "POST /v1/sales/other/orders", "")
	_, latest := s.allEvents("latest", 1)
	s.want(200, "DELETE /v1/sales/train", "")
	s.want(200, "POST /v1/sales/other/cancel", `{"reason":"snow"}`) // which ends an order, and so must not pass unnoticed
	s.want(200, "DELETE /v1/sales/other", "")
	want := []string{"train1 sale.deleted", "other2 sale.gap", "other2 sale.deleted"}
	if got, _ := s.allEvents(latest, 100); !slices.Equal(got, want) {
		t.Errorf("the feed has %q, want %q", got, want)
	}
}
