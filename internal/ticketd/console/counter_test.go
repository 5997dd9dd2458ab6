package console

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/ticketlock/ticketlock/internal/ticketd/sale"
)

func TestTheCounterFindsACitysStationsAndSetsClosedTrainsAside(t *testing.T) {
	s := newScene(t, nil)
	define := func(name, date, from, to string) {
		s.define(name, fmt.Sprintf(`{"date":%q,"time_zone":"Pacific/Kiritimati","classes":[{"name":"any","stock":1}],
			"stops":[{"name":%q,"depart":"08:00"},{"name":%q,"arrive":"11:00"}]}`, date, from, to))
	}
	define("fast", "2999-01-15", "北京南", "上海虹桥")
	define("slow", "2999-01-15", "北京", "上海西")
	define("gone", "2020-01-15", "北京南", "上海虹桥")
	for query, want := range map[string]string{
		"from=北京&to=上海西&date=2999-01-15":   "slow",
		"from=北京&to=上海虹桥&date=2999-01-15":  "nearby fast",
		"from=北京&to=上海&date=2999-01-15":    "nearby fast slow",
		"from=北京南&to=上海西&date=2999-01-15":  "",
		"from=北京南&to=上海虹桥&date=2020-01-15": "closed gone",
	} {
		if got := found(`(?:warn" id|details id|"train" data-key)="(\w+)"`, s.expect(200, Root+"?"+query, nil)); got != want {
			t.Errorf("%s shows %q, want %q", query, got, want)
		}
	}

	today := func() string { return time.Now().UTC().Add(14 * time.Hour).Format(time.DateOnly) }
	before := today()
	if got := found(`name="date" value="(.*?)"`, s.expect(200, Root+"?from=北京&to=上海西&date=", nil)); got != before && got != today() {
		t.Errorf("without a date it shows %q, and the station's is %s", got, before)
	}
}

func TestAnExchangeSplitsAPartyOnlyIfAsked(t *testing.T) {
	s := newScene(t, nil)
	s.defineLine()
	number := s.confirm(s.command("n1", &sale.Purchase{Class: "second", Quantity: new(2), Together: true})).Number
	for _, seat := range strings.Fields("1B 1C 1D 1F 2A 2B 2C 2D 2F") {
		s.command("n2", sale.Block{Class: "second", Seats: []sale.Seat{{Car: "2", Seat: seat}}})
	}
	for _, seat := range strings.Fields("1B 1C 1D 1F") {
		s.command("n2", sale.Block{Class: "second", Seats: []sale.Seat{{Car: "3", Seat: seat}}})
	}
	form := fmt.Sprintf("class=second&order=%[1]s&ticket=%[1]s-1&ticket=%[1]s-2&seating=", number)
	s.expect(409, Root+"sales/n2/exchange", formOf(t, form), "Nothing was changed")
	s.expect(303, Root+"sales/n2/exchange", formOf(t, form+"apart"))
}

func TestACarListsHeldAndConfirmedTicketsThatFoundNoSeat(t *testing.T) {
	s := newScene(t, nil)
	s.defineLine()
	sold := s.confirm(s.command("n1", &sale.Purchase{Class: "first"}))
	held := s.command("n1", &sale.Purchase{Class: "first", To: "Bray"})
	s.command("n1", &sale.Purchase{Class: "second"})
	s.command("n1", sale.Withdraw{Car: "1"})
	for query, want := range map[string]string{"class=first&car=1": sold.Tickets[0].ID + " " + held.Tickets[0].ID, "class=second&car=2": "", "": ""} {
		if got := found(`\?q=([\d-]+)"`, s.expect(200, Root+"sales/n1?"+query, nil)); got != want {
			t.Errorf("%q lists %q, want %q", query, got, want)
		}
	}
}
