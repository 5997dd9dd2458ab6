package console

import (
	"fmt"
	"html"
	"net/url"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ticketlock/ticketlock/internal/ticketd/backup"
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

func formOf(t *testing.T, query string) url.Values {
	t.Helper()
	form, err := url.ParseQuery(query)
	check(t, err)
	return form
}

func TestEveryActionSentTwiceWritesOnce(t *testing.T) {
	s := newScene(t, nil)
	s.defineLine()
	const n1 = Root + "sales/n1"
	entries := func() int64 {
		head, err := s.Store.Head(t.Context(), catalogue.Listing{Name: "n1", Number: 2}.Ledger())
		check(t, err)
		return head.Position
	}
	twice := func(path, query string) {
		t.Helper()
		before := entries()
		s.expect(303, path, formOf(t, query))
		s.expect(303, path, formOf(t, query))
		if wrote := entries() - before; wrote != 1 {
			t.Errorf("%s %s wrote %d entries", path, query, wrote)
		}
	}
	twice(n1+"/sell", "key=a&class=second&quantity=3")
	twice(n1+"/sell", "key=b&class=first")
	orders := s.ordersOf("n1")
	number, page := orders[0].Number, orderPath(orders[0].Number)
	twice(orderPath(orders[1].Number), "action=cancel")
	twice(page, "action=extend")
	twice(page, "action=confirm")
	twice(page+"/check-in", "key=c&ticket=1")
	twice(page+"/refund", "ticket="+number+"-2")
	twice(Root+"sales/n2/exchange", "class=first&order="+number+"&ticket="+number+"-3")
	twice(n1+"/seats", "action=block&class=first&car=1&seat=1A+1")
	twice(n1+"/seats", "action=unblock&class=first&car=1&whole=true")
	twice(n1+"/seats", "action=withdraw&class=second&car="+orders[0].Tickets[0].Car+"&whole=true")
	twice(n1+"/quota", "class=first&keep=2&until=1h")
	twice(n1+"/quota", "class=second&from=Bray&keep=1")
	twice(n1+"/quota", "class=first&from=Avon&to=Cole&keep=3") // the first one's stretch, by its names
	if kept := found(`<p><b>(\d+)</b>`, s.expect(200, n1, nil)); kept != "3 1" {
		t.Errorf("the quotas keep %s", kept)
	}
	twice(n1+"/quota", "class=first&keep=0")
	twice(n1, "action=pause")
	twice(n1, "action=resume")
	twice(n1+"/cancel", "reason=Snow")
}

func TestBadFormsAreExplainedAndChangeNothing(t *testing.T) {
	s := newScene(t, nil)
	page := orderPath(s.confirm(s.buy(sale.Purchase{})).Number)
	for _, bad := range []struct {
		status            int
		path, query, want string
	}{
		{400, sellPath, "key=k&quantity=two", "whole number"},
		{400, sellPath, "quantity=1", "key: is required"},
		{400, sellPath, "key=k&from=", "from: is empty"},
		{400, sellPath, "key=k&qty=2", "qty: is unknown"},
		{400, sellPath, "key=k&buyer=" + strings.Repeat("x", maxForm), "too large"},
		{409, sellPath, "key=k&quantity=10", "Nothing was changed"},
		{422, sellPath, "key=k&class=roof", "roof"},
		{422, sellPath, "key=k&car=2&seat=1B+2&quantity=2", "quantity: must match"},
		{422, sellPath, "key=k&car=2", "tick the seats in 2"},
		{400, page + "/refund", "", "ticket: is required"},
		{409, page, "action=cancel", "the order is confirmed"},
		{404, orderPath("12"), "action=cancel", "31 digits"},
		{400, trainPage, "action=pause&action=resume", "action: is given twice"},
		{422, trainPage + "/seats", "action=block&class=second&car=2", "tick some seats"},
		{422, trainPage + "/quota", "keep=1", "needs a date"},
		{422, trainPage + "/cancel", "reason=+", "say why"},
	} {
		s.expect(bad.status, bad.path, formOf(t, bad.query), bad.want)
	}
	s.expect(404, "/console/sales/absent", nil, "absent")
	s.expect(200, trainPage+"?page=99999999999&q=&state=", nil)
	for _, query := range []string{"after=-5", "span=x", "state=x", "buyer=li", "page=1&page=2"} {
		name, _, _ := strings.Cut(query, "=")
		s.expect(400, trainPage+"?"+query, nil, name+": ")
	}
	s.expect(422, trainPage+"?class=second&car=9", nil, "car: ")
	s.expect(422, sellPath+"?from=Nowhere", nil, "no such journey")
	s.expect(200, sellPath+"?class=second&to=北京", nil, "does not come after", `type="hidden" name="class" value="second"`)
	s.expect(422, page+"/refund?ticket=2", nil, "none of those tickets")
	if orders := s.orders(); len(orders) != 1 || orders[0].State != sale.Confirmed {
		t.Errorf("orders: %v", orders)
	}
}

func TestOrdersAreSearchedAndPaged(t *testing.T) {
	s := newScene(t, nil)
	for i := range 14 { // the last four wait
		s.buy(sale.Purchase{Buyer: fmt.Sprint("buyer ", i%3), Passengers: []string{fmt.Sprint("p", i+1)}, Reference: "tour", WaitUntil: new(time.Now().Add(time.Hour))})
	}
	for query, want := range map[string]string{
		"":                         "14 13 12 11 10 9 8 7 6 5 4 3",
		"after=3":                  "2 1",
		"state=waiting":            "11 12 13 14",
		"q=+buyer+1+":              "14 11 8 5 2",
		"q=buyer+1&state=refunded": "14 11 8 5 2",
		"q=p7":                     "7",
		"q=tour&after=3":           "2 1",
		"q=nobody":                 "",
	} {
		if got := found(`">1/(\d+)</a>`, s.expect(200, trainPage+"?"+query, nil)); got != want {
			t.Errorf("%q lists %q, want %q", query, got, want)
		}
	}
	s.expect(200, trainPage, nil, `?after=3#orders">Next page`)
	s.expect(200, trainPage+"?q=tour", nil, `?after=3&amp;q=tour#orders">Next page`)
}

func TestASearchTellsTheTruthOfOrdersAndTickets(t *testing.T) {
	s := newScene(t, nil)
	number := s.confirm(s.buy(sale.Purchase{Quantity: new(2)})).Number
	s.expect(303, orderPath(number)+"/refund", url.Values{"ticket": {number + "-2"}})
	for text, want := range map[string]string{
		number: "Order 1/1 confirmed", "1/1": "Order 1/1 confirmed", "１ / １": "Order 1/1 confirmed",
		number + "-1": "Ticket 1/1-1 confirmed", number + "-2": "Ticket 1/1-2 refunded", "1/1-2": "Ticket 1/1-2 refunded",
		number + "-3": "", "1/1-0": "", "1/0": "", "1/2": "", "9/1": "", "1" + number[1:]: "",
	} {
		for _, path := range []string{Root + "sales", trainPage} {
			page := s.expect(200, path+"?q="+url.QueryEscape(text), nil)
			got := strings.Replace(found(`<h2>((?:Order|Ticket) [^<]+<span class="badge" data-is="\w+)`, page), `<span class="badge" data-is="`, " ", 1)
			if got != want || strings.Contains(page, "there is no ") != (want == "") {
				t.Errorf("%s finds %q for %q, want %q", path, got, text, want)
			}
		}
	}
}

func TestEachOrderHasItsWholeHistoryInWhateverOrderTheyAreOpened(t *testing.T) {
	s := newScene(t, nil)
	history := func(order sale.Order, want string) {
		t.Helper()
		page := "Still reading"
		for strings.Contains(page, "Still reading") {
			page = s.expect(200, orderPath(order.Number), nil)
		}
		if got := found(`<b class="sentence">(.+?)</b>`, page); got != want {
			t.Errorf("order %s: %q, want %q", shorten(order.Number), got, want)
		}
	}
	first, second := s.buy(sale.Purchase{}), s.buy(sale.Purchase{})
	history(first, "held")
	s.confirm(first)
	history(s.confirm(s.buy(sale.Purchase{})), "held confirmed")
	history(second, "held")
	history(first, "held confirmed")

	// What was read of a history that the store has since lost is read again.
	for number, trail := range s.histories.trails {
		trail.Read.ID[0]++
		s.histories.trails[number] = trail
	}
	history(first, "held confirmed")
}

func TestSalesAreFilteredAndPagedAndABrokenOneHidesNoOther(t *testing.T) {
	s := newScene(t, nil)
	s.defineLine()
	for _, name := range strings.Split("ABCDEFGHIJKLMNOPQRSTUVWX", "") {
		s.define(name, `{"classes":[{"name":"general","stock":1}]}`)
	}
	s.command("n2", sale.Pause{})
	const first = "A B C D E F G H I J K L M N O P Q R S T U V W X n1"
	for query, want := range map[string]string{
		"": first, "after=n1": "n2 train", "before=n2": first, "q=GHT+tr": "train", "q=sleep": "n1 n2", "q=N2": "n2",
		"date=2999-01-15": "n1 n2", "status=paused": "n2", "q=z": "",
	} {
		if got := found(`<tr data-key="(.+?)"`, s.expect(200, Root+"sales?"+query, nil)); got != want {
			t.Errorf("%q lists %q, want %q", query, got, want)
		}
	}
	s.expect(200, Root+"sales", nil, "27 sales", "26 open", "1 paused", `?after=n1">Next`)
	s.expect(200, Root+"sales?after=n1", nil, `?before=n2">Previous`)

	name := catalogue.Listing{Name: "train", Number: 1}.Ledger()
	head, err := s.Store.Head(t.Context(), name)
	check(t, err)
	check(t, s.Store.Commit(t.Context(), ledgertest.To(name, head, string([]byte{sale.FormatVersion + 1}))))
	s.expect(503, trainPage, nil, "entry 2", "newer format")
	s.expect(200, Root+"sales?after=n1", nil, ">paused<", `"unavailable">unavailable<`)
	s.expect(200, Root+"status", nil, "1 sale cannot be read")
}

func TestAnArchivedSaleIsGoneButCanBeFound(t *testing.T) {
	s := newScene(t, nil)
	s.command("train", sale.CancelSale{Reason: "Over"})
	_, err := backup.Archive(t.Context(), s.Store, "train", filepath.Join(t.TempDir(), "train.archive"), nil)
	check(t, err)
	s.expect(410, trainPage, nil, "archived")
	s.expect(410, trainPage+"/audit", nil, "archived")
	s.expect(200, Root+"sales", nil, "0 sales")
	s.expect(200, Root+"sales?status=archived", nil, `data-key="train"`)
	s.expect(200, Root+"sales?q=train", nil, `?q=train&amp;status=archived">Search the archived`)
	s.expect(200, Root+"sales?q=train&status=archived", nil, `data-key="train"`, `data-every="0"`)
}

func TestTheCounterSellsExactlyTheJourneyChosenOnALoop(t *testing.T) {
	s := newScene(t, nil)
	s.define("loop", `{"date":"2999-01-15","time_zone":"UTC","classes":[{"name":"any","stock":1}],"stops":[
		{"name":"A","depart":"08:00"},{"name":"B","depart":"09:00"},{"name":"A","depart":"10:00"},{"name":"C","arrive":"11:00"}]}`)
	var chosen []string
	for link := range strings.FieldsSeq(found(`class="offer" href="(.+?)"`, s.expect(200, Root+"?from=a&to=c&date=2999/1/15", nil))) {
		chosen = append(chosen, found(`<option value="([^"]+)" selected`, s.expect(200, html.UnescapeString(link), nil)))
	}
	if !slices.Equal(chosen, []string{"A#1 C", "A#2 C"}) {
		t.Errorf("the two departures sell %q", chosen)
	}
	s.expect(200, Root+"?from=A&to=Cc&date=2999-01-15", nil, "did you mean")

	order := s.confirm(s.command("loop", &sale.Purchase{From: "A#1", To: "C"}))
	form := s.send(orderPath(order.Number)+"/exchange", nil, "Cookie", s.signIn(adminKey)).Header().Get("Location")
	if got := found(`<option value="([^"]+)" selected`, s.expect(200, form, nil)); got != "A#1 C" {
		t.Errorf("an exchange begins with the journey %q", got)
	}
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

	if c := newChart(s, start.Add(time.Minute), ""); c.Path != "M0.5 100v-100M58.5 100v-50" || c.Total != 6 || c.Peak != 4 {
		t.Errorf("the last minute: %+v", c)
	}
	for _, span := range []string{"hour", "day"} { // the step that is under way counts too
		if c := newChart(s, start.Add(time.Minute), span); c.Total != 7 || c.Peak != 7 {
			t.Errorf("the last %s: %+v", span, c)
		}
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

func TestASaleWithNothingLeftIsSoldOut(t *testing.T) {
	s := newScene(t, nil)
	s.buy(sale.Purchase{Quantity: new(9)})
	s.expect(200, "/console/", nil, ">open<")
	s.buy(sale.Purchase{})
	s.expect(200, "/console/", nil, ">sold out<")

	s.define("closed-car", train)
	s.command("closed-car", sale.Block{Car: "2"})
	s.define("no-stock", `{"classes":[{"name":"general","stock":0}]}`)
	for _, name := range []string{"closed-car", "no-stock"} {
		for _, path := range []string{salePath(name), salePath(name) + "/sell", Root + "sales?q=" + name} {
			s.expect(200, path, nil, ">sold out<")
		}
	}
}
