package console

import (
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ticketlock/ticketlock/internal/ticketd/catalogue"
	"github.com/ticketlock/ticketlock/internal/ticketd/ledger/ledgertest"
	"github.com/ticketlock/ticketlock/internal/ticketd/sale"
)

// found returns what the one group of a pattern matches, each time, with spaces between.
func found(pattern, page string) string {
	var texts []string
	for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(page, -1) {
		texts = append(texts, match[1])
	}
	return strings.Join(texts, " ")
}

func TestAFormSentTwiceBuysOnce(t *testing.T) {
	s := newScene(t, nil)
	page := s.expect(200, trainPage, nil)
	form := url.Values{
		"action": {"buy"}, "quantity": {"2"},
		"key": {found(`name="key" value="(.+?)"`, page)}, "wait_until": {found(`name="wait_until" value="(.+?)"`, page)},
	}
	s.expect(303, trainPage, form)
	s.expect(303, trainPage, form)
	if orders := s.orders(); len(orders) != 1 || orders[0].Quantity != 2 {
		t.Fatalf("orders: %v", orders)
	}

	// A changed form is refused once, and comes back ready to be sent.
	form.Set("quantity", "3")
	form.Set("key", found(`name="key" value="(.+?)"`, s.expect(409, trainPage, form, `name="quantity" value="3"`)))
	s.expect(303, trainPage, form)
}

func TestBadFormsAreExplainedAndChangeNothing(t *testing.T) {
	s := newScene(t, nil)
	order := s.buy(sale.Purchase{})
	s.expect(303, trainPage, url.Values{"action": {"confirm"}, "order": {order.Number}})
	for query, want := range map[string]string{
		"action=buy&quantity=two":                      "whole number",
		"action=buy&quantity=10&buyer=Li":              `name="buyer" value="Li"`,
		"action=buy&quantity=1&class=roof":             "roof",
		"action=buy&quantity=1&wait_until=now":         "not a time",
		"action=refund&order=" + order.Number:          "choose the tickets",
		"action=buy&quantity=1&from=":                  "from: is empty",
		"action=buy&quantity=1&qty=2":                  "qty: is unknown",
		"action=buy&quantity=1&quantity=2":             "quantity: is given twice",
		"action=buy&car=2&seat=1B&quantity=2":          "quantity: must match",
		"action=buy&car=2":                             "seat: a seat needs",
		"action=buy&together=off":                      "together: ",
		"action=pause&class=second":                    "class: is unknown",
		"action=pause&action=resume":                   "action: is given twice",
		"action=cancel&ticket=1&order=" + order.Number: "ticket: is unknown",
		"action=delete":                                "no action",
	} {
		form, err := url.ParseQuery(query)
		check(t, err)
		s.expect(409, trainPage, form, want)
	}
	s.expect(400, trainPage, url.Values{"buyer": {strings.Repeat("x", maxForm)}}, "too large")
	s.expect(404, "/console/sales/absent", nil, "absent")
	s.expect(404, trainPage, url.Values{"action": {"cancel"}, "order": {"12"}}, `id="trouble"`)
	s.expect(200, trainPage+"?page=99999999999&q=&state=", nil)
	for _, query := range []string{"after=-5", "span=x", "state=x", "buyer=li", "page=1&page=2", "order="} {
		name, _, _ := strings.Cut(query, "=")
		s.expect(400, trainPage+"?"+query, nil, name+": ")
		s.expect(400, trainPage+"?"+query, url.Values{"action": {"buy"}}, name+": ")
	}
	s.expect(404, trainPage+"?order=1", nil, "order: ")
	s.expect(404, trainPage+"?class=second&car=9", nil, "car: ")
	s.expect(400, Root+"?name=x", nil, "name: ")
	s.expect(400, Root+"sign-in", url.Values{"key": {adminKey}, "user": {"x"}}, "user: ")
	if orders := s.orders(); len(orders) != 1 || orders[0].State != sale.Confirmed {
		t.Errorf("orders: %v", orders)
	}
}

func TestOrdersAreSearchedAndPaged(t *testing.T) {
	s := newScene(t, nil)
	for i := range 14 { // the last four wait
		s.buy(sale.Purchase{Buyer: fmt.Sprint("buyer ", i%3), WaitUntil: new(time.Now().Add(time.Hour))})
	}
	fifth := s.orders()[4]
	for query, want := range map[string]string{
		"":                         "14 13 12 11 10 9 8 7 6 5 4 3",
		"after=3":                  "2 1",
		"state=waiting":            "11 12 13 14",
		"q=+buyer+1+":              "14 11 8 5 2",
		"q=buyer+1&state=held":     "8 5 2",
		"q=nobody":                 "",
		"q=" + fifth.Number:        "5",
		"q=" + fifth.Tickets[0].ID: "5",
	} {
		if got := found(`<code>…0*(\d+)`, s.expect(200, trainPage+"?"+query, nil)); got != want {
			t.Errorf("%q lists %q, want %q", query, got, want)
		}
	}
	s.expect(200, trainPage, nil, `?after=3#orders">Next page`)
}

func TestSalesAreSearchedAndPagedAndABrokenOneHidesNoOther(t *testing.T) {
	s := newScene(t, nil)
	for _, name := range append(strings.Split("abcdefghijkl", ""), "g1", "高铁") {
		s.define(name, `{"classes":[{"name":"general","stock":1}]}`)
	}
	for query, want := range map[string]string{"": "a b c d e f g g1 h i j k", "after=k": "l train 高铁", "q=g": "g g1", "q=高": "高铁", "q=z": ""} {
		if got := found(`<code>(.+?)</code> · No`, s.expect(200, Root+"?"+query, nil)); got != want {
			t.Errorf("%q lists %q, want %q", query, got, want)
		}
	}

	name := catalogue.Listing{Name: "train", Number: 1}.Ledger()
	head, err := s.Store.Head(t.Context(), name)
	check(t, err)
	check(t, s.Store.Commit(t.Context(), ledgertest.To(name, head, string([]byte{sale.FormatVersion + 1}))))
	s.expect(503, trainPage, nil, "entry 2", "newer format")
	s.expect(200, Root+"?after=k", nil, "高铁", `class="notice"`)
}

func TestChartCountsEachOrderInItsStep(t *testing.T) {
	s, start := sale.New("gig", 1), time.Date(2027, 1, 15, 8, 0, 0, 0, time.UTC)
	commit := func(after time.Duration, commands ...sale.Command) {
		batch := s.Begin(start.Add(after))
		for _, c := range commands {
			_, err := batch.Decide(c)
			check(t, err)
		}
		entry, _ := batch.End()
		check(t, s.Apply(entry))
	}
	one := []sale.Command{new(sale.Purchase)}
	commit(0, sale.Define{Definition: definition(t, train)}, one[0])
	commit(time.Second, slices.Repeat(one, 4)...)
	commit(time.Minute-time.Millisecond, slices.Repeat(one, 2)...)

	if c := newChart(s, start.Add(time.Minute), ""); c.Path != "M0.5 100v-100M58.5 100v-50" || c.Last != 2 || c.Peak != 4 {
		t.Errorf("the last minute: %+v", c)
	}
	if c := newChart(s, start.Add(time.Minute), "hour"); c.Last != 7 {
		t.Errorf("the last hour: %+v", c)
	}
}

func TestPagesStaySmallForAStadiumAndReachEverySeat(t *testing.T) {
	s := newScene(t, nil)
	var sections []string
	for i := range 200 {
		sections = append(sections, fmt.Sprintf(`{"name":"S%d","seats":500,"row":"10|20|10"}`, i))
	}
	s.define("cup", `{"classes":[{"name":"stand","cars":[`+strings.Join(sections, ",")+`]}]}`)
	for query, want := range map[string]string{"": "S119", "page=1": "S199", "class=stand&car=S7": "R10S40", "class=stand&car=S7&page=1": "R13S20"} {
		if page := s.expect(200, "/console/sales/cup?"+query, nil, want); len(page) > 100<<10 {
			t.Errorf("%q has %d bytes", query, len(page))
		}
	}
}

func TestALargeVenueNamesEachClassOnce(t *testing.T) {
	s := newScene(t, nil)
	const cars = `"cars":[{"name":"%[1]s1","seats":2000},{"name":"%[1]s2","seats":2000}]`
	s.define("cup", `{"classes":[{"name":"lower",`+fmt.Sprintf(cars, "L")+`},{"name":"upper",`+fmt.Sprintf(cars, "U")+`}]}`)
	page := s.expect(200, "/console/sales/cup", nil, "<h3><bdi>lower</bdi></h3>", "<h3><bdi>upper</bdi></h3>")
	if headings := strings.Count(page, "<h3>"); headings != 2 {
		t.Errorf("two classes have %d headings", headings)
	}
}

func TestOpeningAndClosingAreTimesThatTheBrowserLocalises(t *testing.T) {
	s := newScene(t, nil)
	s.define("gig", `{"opens_at":"2999-01-15T08:00:00.5+08:00","closes_at":"2999-02-01T00:00:00Z","classes":[{"name":"floor","stock":1}]}`)
	s.expect(200, "/console/sales/gig", nil, `opens <time datetime="2999-01-15T00:00:00Z">`, `closes <time datetime="2999-02-01T00:00:00Z">`)
}

func TestTheListSaysWhichSaleIsSoldOut(t *testing.T) {
	s := newScene(t, nil)
	s.buy(sale.Purchase{Quantity: new(9)})
	s.expect(200, "/console/", nil, ">open<")
	s.buy(sale.Purchase{})
	s.expect(200, "/console/", nil, ">sold out<")
}
