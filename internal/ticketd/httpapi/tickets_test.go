package httpapi

import (
	"fmt"
	"strings"
	"testing"

	"github.com/ticketlock/ticketlock/internal/ticketd/sale"
)

const asReader = "Authorization: Bearer " + readKey

func (s *service) hold(name, body string) sale.Order {
	s.Helper()
	return decode[sale.Order](s.TB, s.want(201, "POST /v1/sales/"+name+"/orders", body))
}

func (s *service) sell(name, body string) sale.Order {
	s.Helper()
	return decode[sale.Order](s.TB, s.want(200, "POST /v1/orders/"+s.hold(name, body).Number+"/confirm", ""))
}

func exchangeOf(o sale.Order) string { return "POST /v1/orders/" + o.Number + "/exchange" }

func TestAnExchangeIsMadeOnceAndNamesBothOrders(t *testing.T) {
	s := start(t)
	s.want(201, "PUT /v1/sales/later", trainSale)
	old := s.sell("train", `{"passengers":["ann","bo"],"reference":"cart-1","to":"长沙南"}`)
	body := fmt.Sprintf(`{"sale":"later","tickets":[%q]}`, old.Tickets[1].ID)
	first := s.want(201, exchangeOf(old), body, asShop)
	next := decode[sale.Order](t, first)
	wantText(t, first, `"sale":"later"`, `"state":"confirmed"`, `"passenger":"bo"`, `"to":"长沙南"`, `"replaces":"`+old.Number)
	if again := s.want(201, exchangeOf(old), body, asShop); again.body != first.body || again.header.Get(replayedHeader) != "true" {
		t.Errorf("the repeat gave %s with %v", again.body, again.header)
	}
	s.wantProblem(409, "ticket_exchanged", exchangeOf(old), fmt.Sprintf(`{"tickets":[%q]}`, old.Tickets[1].ID))
	wantText(t, s.want(200, "GET /v1/sales/later/orders?passenger=bo&reference=cart-1", "", asReader), next.Number)
	wantText(t, s.want(200, "GET /v1/sales/later/orders?passenger=ann", ""), `"orders":[]`)
	wantText(t, s.want(200, "GET /v1/sales/later/orders?reference=cart-2", ""), `"orders":[]`)
	wantText(t, s.want(200, "GET /v1/sales/train/export.csv", ""), old.Tickets[1].ID+",exchanged,", ",bo,cart-1,,'"+next.Number+",")

	held := s.hold("later", "")
	wantText(t, s.want(201, exchangeOf(old), `{"order":"`+held.Number+`"}`), held.Number, `"state":"confirmed"`, `"passenger":"ann"`)
}

func TestARefusedExchangeNamesTheFaultAndChangesNothing(t *testing.T) {
	s := start(t)
	s.want(201, "PUT /v1/sales/later", trainSale)
	old, stranger := s.sell("train", `{"passengers":["ann","bo"]}`), s.sell("later", `{"passengers":["bo"]}`)
	feeds := func() string {
		return s.want(200, "GET /v1/sales/train/events", "").body + s.want(200, "GET /v1/sales/later/events", "").body
	}
	before := feeds()
	for body, want := range map[string]string{
		`{"sale":"nowhere"}`:                                 "sale_not_found sale",
		`{"sale":"later"}`:                                   "passenger_has_ticket passengers[1]",
		`{"sale":"later","to":"Atlantis"}`:                   "unknown_stop to",
		`{"tickets":["` + stranger.Tickets[0].ID + `"]}`:     "unknown_ticket tickets[0]",
		`{"tickets":null}`:                                   "invalid_request tickets",
		`{"quantity":1}`:                                     "invalid_request quantity",
		`{"order":"1"}`:                                      "order_not_found order",
		`{"order":"` + stranger.Number + `"}`:                "order_confirmed order",
		`{"order":"` + stranger.Number + `","sale":"later"}`: "invalid_request order",
		`{"order":"` + strings.Repeat("9", 31) + `"}`:        "order_not_found order",
	} {
		if p := decode[Problem](t, s.send(exchangeOf(old), strings.NewReader(body))); string(p.Code)+" "+p.Field != want {
			t.Errorf("%s: %+v, want %s", body, p, want)
		}
	}
	if after := feeds(); after != before {
		t.Errorf("the feeds were\n%s\nand are\n%s", before, after)
	}
}

func TestAReturnTripIsConfirmedWholeOrNotAtAll(t *testing.T) {
	s := start(t)
	s.want(201, "PUT /v1/sales/back", trainSale)
	out, lapsed, back := s.hold("train", ""), s.hold("back", ""), s.hold("back", "")
	s.want(200, "POST /v1/orders/"+lapsed.Number+"/cancel", "")
	with := func(number string) string { return fmt.Sprintf(`{"orders":[%q,%q]}`, out.Number, number) }
	wantText(t, s.wantProblem(409, "order_cancelled", "POST /v1/confirm", with(lapsed.Number)), `"field":"orders[1]"`)
	wantText(t, s.wantProblem(404, "order_not_found", "POST /v1/confirm", with(strings.Repeat("9", 31))), `"field":"orders[1]"`)
	s.wantRefused("orders", "POST /v1/confirm", `{"orders":[`+strings.Repeat(`"`+out.Number+`",`, sale.MaxJoint)+`"`+out.Number+`"]}`)
	wantText(t, s.want(200, "GET /v1/orders/"+out.Number, ""), `"state":"held"`)
	for range 2 {
		if got := decode[ConfirmedOrders](t, s.want(200, "POST /v1/confirm", with(back.Number), asShop)).Orders; len(got) != 2 ||
			got[0].State != sale.Confirmed || got[1].State != sale.Confirmed || got[1].Number != back.Number {
			t.Fatalf("confirmed %+v", got)
		}
	}
}

func TestATicketIsUsedOnceAndOnlyTheAdminTakesItBack(t *testing.T) {
	s := start(t)
	for _, action := range []struct {
		route  string
		status int
	}{{"refund", 200}, {"exchange", 201}} {
		order := s.sell("train", "")
		scan := "POST /v1/tickets/" + order.Tickets[0].ID + "/check-in"
		used := decode[sale.Ticket](t, s.want(200, scan, "", asShop, "Idempotency-Key: gate-1"))
		s.want(200, scan, "", "Idempotency-Key: gate-1")
		if p := decode[Problem](t, s.wantProblem(409, "ticket_used", scan, "", "Idempotency-Key: gate-2")); p.UsedAt == nil || !p.UsedAt.Equal(*used.UsedAt) {
			t.Errorf("the second scan was told %+v, and the first %v", p, used.UsedAt)
		}
		wantText(t, s.want(200, "GET /v1/sales/train/manifest?car=2&from=长沙南", "", asReader), order.Tickets[0].ID, `"used_at"`)
		s.wantProblem(409, "ticket_used", "POST /v1/orders/"+order.Number+"/"+action.route, "", asShop)
		s.want(action.status, "POST /v1/orders/"+order.Number+"/"+action.route, "")
		s.wantProblem(422, "unknown_ticket", "POST /v1/tickets/"+order.Number+"-2/check-in", "")
	}
	s.wantProblem(422, "unknown_seat", "GET /v1/sales/train/manifest?car=9", "")
}

func TestSeatsAreWithdrawnAndATrainIsCancelled(t *testing.T) {
	s := start(t)
	s.sell("train", `{"quantity":4}`)
	report := decode[sale.Reseating](t, s.want(200, "POST /v1/sales/train/withdraw", `{"seats":[{"car":"2","seat":"1B"},{"car":"2","seat":"1C"}]}`))
	if len(report.Moved) != 1 || len(report.Unplaced) != 1 {
		t.Errorf("with one seat free: %+v", report)
	}
	wantText(t, s.want(200, "POST /v1/sales/train/cancel", `{"reason":"snow"}`), `"status":"cancelled"`, `"sold":0`)
	wantText(t, s.want(200, "GET /v1/sales/train/export.csv", ""), ",refunded,", ",snow\r\n")
	s.wantProblem(409, "sale_cancelled", buy, "")
}
