package httpapi

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/ticketlock/ticketlock/internal/ticketd/sale"
)

const (
	buy    = "POST /v1/sales/train/orders"
	asShop = "Authorization: bearer " + shopKey
)

func TestAShopsWholeFlow(t *testing.T) {
	s := start(t)
	s.want(200, "PUT /v1/sales/train", trainSale)
	const request = `{"buyer":"李","quantity":4,"to":"长沙南"}`
	first := s.want(201, buy, request, asShop, "Idempotency-Key: k", "Content-Type: application/x-www-form-urlencoded")
	if again := s.want(201, buy, request, asShop, "Idempotency-Key: k"); again.body != first.body ||
		again.header.Get(replayedHeader) != "true" || first.header.Values(replayedHeader) != nil {
		t.Fatalf("the retry gave %+v after %+v", again, first)
	}
	if quoted := s.want(201, buy, request, asShop, `Idempotency-Key: "k"`); quoted.body != first.body {
		t.Fatalf("the key in quotes gave %s after %s", quoted.body, first.body)
	}
	s.wantRefused("Idempotency-Key", buy, request, `Idempotency-Key: ""`)
	s.wantProblem(422, "idempotency_key_reused", buy, `{}`, "Idempotency-Key: k")
	s.wantProblem(409, "sold_out", buy, `{"quantity":2}`)
	waiter := decode[sale.Order](t, s.want(201, buy, `{"quantity":2,"wait_until":"2999-01-01T00:00:00+08:00"}`))
	wantText(t, s.want(200, "GET /v1/sales/train/availability?from="+url.QueryEscape("长沙南"), "", asShop), `"available":5,"held":0,"sold":0,"waiting":2`)

	order := decode[sale.Order](t, first)
	post := "POST /v1/orders/" + order.Number
	s.wantRefused("tickets", post+"/cancel", fmt.Sprintf(`{"tickets":[%q]}`, order.Tickets[0].ID))
	s.want(200, post+"/extend", "{}", asShop)
	wantText(t, s.want(200, post+"/confirm", "", asShop), `"state":"confirmed"`)
	s.wantProblem(409, "order_confirmed", post+"/cancel", "", asShop)
	s.wantProblem(422, "invalid_request", post+"/refund", `{"tickets":[]}`)
	s.wantProblem(422, "invalid_request", post+"/refund", `{"tickets":null}`)
	s.want(200, post+"/refund", fmt.Sprintf(`{"tickets":[%q]}`, order.Tickets[0].ID), asShop)
	wantText(t, s.want(200, "GET /v1/orders/"+waiter.Number, "", asShop), `"state":"held"`, `"car":"2","seat":"1A","from":"广州南","to":"上海虹桥"`)
	wantText(t, s.want(200, "GET /v1/sales/train/seats?car=2", "", asShop), `{"seat":"1A","legs":"hh"},{"seat":"1B","legs":"s."}`)
	wantText(t, s.want(200, post+"/refund", "", asShop), `"state":"refunded"`)
	if page := decode[OrderPage](t, s.want(200, "GET /v1/sales/train/orders?buyer="+url.QueryEscape("李"), "", asShop)); len(page.Orders) != 1 {
		t.Fatalf("the buyer's orders are %+v", page)
	}
}

func TestAnOperatorsRoutes(t *testing.T) {
	s := start(t)
	const seat = `{"seats":[{"car":"2","seat":"1F"}]}`
	wantText(t, s.want(200, "POST /v1/sales/train/block", seat), `"available":4`)
	s.wantProblem(409, "seat_taken", buy, seat)
	wantText(t, s.want(200, "POST /v1/sales/train/unblock", seat), `"available":5`)
	wantText(t, s.want(200, "POST /v1/sales/train/pause", ""), `"status":"paused"`)
	s.wantProblem(409, "sale_paused", buy, "")
	s.want(200, "POST /v1/sales/train/resume", "")
	wantText(t, s.want(200, "POST /v1/sales/train/reset-clock", ""), `"status":"open"`)
	s.want(201, buy, "")
	s.wantProblem(409, "layout_fixed", "PUT /v1/sales/train", `{"classes":[{"name":"second","stock":5}]}`)

	s.want(201, "PUT /v1/sales/"+url.PathEscape("演唱会"), `{"classes":[{"name":"general","stock":0}]}`)
	wantText(t, s.want(200, "GET /v1/sales?limit=1", ""), `{"sales":[{"name":"train","number":1,"status":"open",`, `"totals":{"sales":2,`, `"next":"train"}`)
	wantText(t, s.want(200, "GET /v1/sales?limit=1&after=train", ""), `{"sales":[{"name":"演唱会","number":2,`, `},"previous":"演唱会"}`)
}

func TestBadInputGetsAProblemAndSellsNothing(t *testing.T) {
	s := start(t)
	for _, test := range []struct {
		status             int
		code, target, body string
	}{
		{400, "malformed_request", buy, `{"quantity":`},
		{400, "malformed_request", buy, `{} {}`},
		{400, "malformed_request", buy, `quantity=1`},
		{400, "malformed_request", buy, strings.Repeat("[", 20_000)},
		{413, "body_too_large", buy, `{"buyer":"` + strings.Repeat("x", 70_000) + `"}`},
		{422, "invalid_request", buy, `null`},
		{422, "invalid_request", buy, `[]`},
		{422, "invalid_request", buy, `{"seats":[null]}`},
		{422, "invalid_request", buy, `{"qty":2}`},
		{422, "invalid_request", buy, `{"Key":"k"}`},
		{422, "invalid_request", buy, `{"quantity":"2"}`},
		{422, "invalid_request", buy, `{"quantity":1.5}`},
		{422, "invalid_request", buy, `{"quantity":0}`},
		{422, "invalid_request", buy, `{"quantity":-1}`},
		{422, "invalid_request", buy, `{"quantity":65537}`},
		{422, "invalid_request", buy, `{"quantity":18446744073709551617}`},
		{422, "invalid_request", buy, `{"quantity":1e30}`},
		{422, "invalid_request", buy, `{"buyer":7}`},
		{422, "invalid_request", buy, "{\"buyer\":\"\xff\"}"},
		{422, "invalid_request", buy, `{"wait_until":"tomorrow"}`},
		{422, "invalid_request", buy + "?quantity=2", `{}`},
		{422, "unknown_class", buy, `{"class":"first"}`},
		{422, "unknown_stop", "GET /v1/sales/train/availability?to=Paris", ""},
		{422, "invalid_request", "GET /v1/sales/train/availability?form=x", ""},
		{422, "invalid_request", "GET /v1/sales/train/orders?limit=0", ""},
		{422, "unknown_cursor", "GET /v1/sales/train/events/stream?after=x", ""},
		{400, "malformed_request", "PUT /v1/sales/new", ""},
		{422, "invalid_request", "PUT /v1/sales/new", `{"classes":[{"name":"g","stok":1}]}`},
		{422, "invalid_request", "PUT /v1/sales/new", `{"classes":[{"name":"g","stock":-1}]}`},
		{422, "invalid_request", "PUT /v1/sales/a%2Fb", trainSale},
		{404, "sale_not_found", "POST /v1/sales/new/orders", ""},
		{404, "sale_not_found", "GET /v1/sales/new/export.csv", ""},
		{404, "order_not_found", "GET /v1/orders/7", ""},
		{404, "order_not_found", "POST /v1/orders/2027010209000000000001000000001/confirm", ""},
		{404, "order_not_found", "POST /v1/orders/2027010209000000000099000000001/cancel", ""},
		{404, "not_found", "GET /v2/sales", ""},
		{405, "method_not_allowed", "PATCH /v1/sales/train", ""},
	} {
		if a := s.wantProblem(test.status, test.code, test.target, test.body); len(a.body) > 1000 {
			t.Errorf("%s: the problem has %d bytes", test.target, len(a.body))
		}
	}
	wantText(t, s.want(200, "GET /v1/sales/train", ""), `"orders":0`)
}

func TestABodyCutShortBuysNothing(t *testing.T) {
	s := start(t)
	for _, part := range []string{"", "{}"} {
		conn, err := net.Dial("tcp", strings.TrimPrefix(s.url, "http://"))
		check(t, err)
		defer conn.Close()
		fmt.Fprintf(conn, "%s HTTP/1.1\r\nHost: x\r\n%s\r\nContent-Length: 50\r\n\r\n%s", buy, asShop, part)
		check(t, conn.(*net.TCPConn).CloseWrite())
		if status, _ := bufio.NewReader(conn).ReadString('\n'); !strings.Contains(status, " 400 ") {
			t.Fatalf("status = %q", status)
		}
	}
}

func TestAnOutageIsA503WithRetryAfter(t *testing.T) {
	s := start(t)
	s.store.Close()
	for _, target := range []string{"GET /v1/sales/train/availability", "GET /v1/sales", "GET /readyz"} {
		if a := s.wantProblem(503, "store_unavailable", target, ""); a.header.Get("Retry-After") == "" {
			t.Errorf("%s has no Retry-After", target)
		}
	}
	s.want(200, "GET /healthz", "")
}

func TestDrainingFinishesOrdersAndEndsStreams(t *testing.T) {
	s := start(t)
	stream, err := s.open("GET /v1/sales/train/events/stream", nil)
	check(t, err)
	defer stream.Body.Close()
	body, sending := io.Pipe()
	status := make(chan int, 1)
	go func() {
		defer close(status)
		if response, err := s.open(buy, body, "Expect: 100-continue"); err == nil {
			status <- response.StatusCode
			response.Body.Close()
		}
	}()
	_, err = sending.Write([]byte("{}")) // returns once the replica is reading the body
	check(t, err)
	go s.stop() //nolint:errcheck // checked below
	_, err = io.Copy(io.Discard, stream.Body)
	check(t, err)
	check(t, sending.Close())
	if got := <-status; got != http.StatusCreated {
		t.Fatalf("the order in progress got %d", got)
	}
	check(t, s.stop())
}
