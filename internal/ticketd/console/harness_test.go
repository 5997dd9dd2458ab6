package console

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ticketlock/ticketlock/internal/ticketd/access"
	"github.com/ticketlock/ticketlock/internal/ticketd/demo"
	"github.com/ticketlock/ticketlock/internal/ticketd/ledger"
	"github.com/ticketlock/ticketlock/internal/ticketd/ledger/sqlledger"
	"github.com/ticketlock/ticketlock/internal/ticketd/office"
	"github.com/ticketlock/ticketlock/internal/ticketd/sale"
	"github.com/ticketlock/ticketlock/lock"
	"github.com/ticketlock/ticketlock/lock/memory"
)

const (
	adminKey = "the-admin-key"
	shopKey  = "the-shop-key"
	readKey  = "the-read-key"

	// train has ten seats on two legs.
	train = `{"title":"Night train","stops":[{"name":"北京"},{"name":"南京"},{"name":"上海"}],
		"classes":[{"name":"second","cars":[{"name":"2","seats":10,"row":"ABC|DF"}]}]}`
	trainPage = "/console/sales/train"
	sellPath  = trainPage + "/sell"

	// dated runs overnight from Avon to Cole. Its number and its hour are to be filled in.
	dated = `{"train":%q,"title":"Coast Sleeper","date":"2999-01-15","time_zone":"Asia/Shanghai",
		"stops":[{"name":"Avon","depart":"%[2]d:00"},{"name":"Bray","arrive":"%[2]d:28","depart":"%[2]d:30"},{"name":"Cole","arrive":"06:00+1"}],
		"classes":[{"name":"first","cars":[{"name":"1","seats":4,"row":"A|F"}]},
			{"name":"second","cars":[{"name":"2","seats":10,"row":"ABC|DF"},{"name":"3","seats":5,"row":"ABC|DF"}]}]}`
)

// A scene is a console over a real office, which has the sale "train".
type scene struct {
	*Console
	t *testing.T
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func definition(t *testing.T, text string) (d sale.Definition) {
	t.Helper()
	check(t, json.Unmarshal([]byte(text), &d))
	return d
}

func newScene(t *testing.T, samples map[string]sale.Definition) *scene {
	t.Helper()
	s := newReplica(t, newStore(t), office.Options{Patience: lock.MaxTTL}, samples)
	s.define("train", train)
	return s
}

func newStore(t *testing.T) ledger.Store {
	t.Helper()
	store, err := sqlledger.OpenSQLite(t.Context(), filepath.Join(t.TempDir(), "ledger.db"))
	check(t, err)
	t.Cleanup(func() { store.Close() })
	return store
}

func newReplica(t *testing.T, store ledger.Store, settings office.Options, samples map[string]sale.Definition) *scene {
	t.Helper()
	locks, err := lock.New(t.Context(), memory.New(), lock.WithTTL(lock.MaxTTL))
	check(t, err)
	sales := office.New(store, locks, settings)
	keys := access.NewRing(access.Keys{Admin: []string{adminKey}, Shop: []string{shopKey}, Read: []string{readKey}})
	options := Options{Office: sales, Store: store, Keys: keys}
	if samples != nil {
		options.Demo = demo.New(sales, samples)
	}
	s := &scene{New(options), t}
	t.Cleanup(func() {
		if s.Demo != nil {
			s.Demo.Close()
		}
		sales.Close()
		locks.Close()
	})
	return s
}

// defineLine adds the sales n1 and n2, which are the trains N1 and N2.
func (s *scene) defineLine() {
	s.t.Helper()
	s.define("n1", fmt.Sprintf(dated, "N1", 21))
	s.define("n2", fmt.Sprintf(dated, "N2", 22))
}

func (s *scene) define(name, text string) {
	s.t.Helper()
	_, err := s.Office.Define(s.t.Context(), name, definition(s.t, text))
	check(s.t, err)
}

// command acts on a sale as a shop would, beside the console.
func (s *scene) command(name string, c sale.Command) sale.Order {
	s.t.Helper()
	out, err := s.Office.Do(s.t.Context(), name, c)
	check(s.t, err)
	return out.Order
}

func (s *scene) buy(p sale.Purchase) sale.Order { s.t.Helper(); return s.command("train", &p) }

func (s *scene) confirm(order sale.Order) sale.Order {
	s.t.Helper()
	number, err := sale.ParseNumber(order.Number)
	check(s.t, err)
	return s.command(order.Sale, sale.Confirm{Order: number})
}

func (s *scene) orders() []sale.Order { s.t.Helper(); return s.ordersOf("train") }

func (s *scene) ordersOf(name string) []sale.Order {
	s.t.Helper()
	orders, _, err := s.Office.Orders(s.t.Context(), name, sale.Filter{Limit: 1000})
	check(s.t, err)
	return orders
}

// send makes a GET, or with a form a POST. headers are pairs of names and values.
func (s *scene) send(path string, form url.Values, headers ...string) *httptest.ResponseRecorder {
	r := httptest.NewRequestWithContext(s.t.Context(), http.MethodGet, path, strings.NewReader(form.Encode()))
	if form != nil {
		r.Method = http.MethodPost
		r.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	}
	for i := 0; i < len(headers); i += 2 {
		r.Header.Set(headers[i], headers[i+1])
	}
	w := httptest.NewRecorder()
	s.ServeHTTP(w, r)
	return w
}

// signIn returns the value of a Cookie header.
func (s *scene) signIn(key string) string {
	cookie, _, _ := strings.Cut(s.send("/console/sign-in", url.Values{"key": {key}}).Header().Get("Set-Cookie"), ";")
	return cookie
}

// expect sends a request as the operator, and checks the answer's status and some of its text.
func (s *scene) expect(status int, path string, form url.Values, texts ...string) string {
	s.t.Helper()
	w := s.send(path, form, "Cookie", s.signIn(adminKey))
	if w.Code != status {
		s.t.Fatalf("%s %v: status %d, want %d\n%.3000s", path, form, w.Code, status, w.Body)
	}
	for _, text := range texts {
		if !strings.Contains(w.Body.String(), text) {
			s.t.Fatalf("%s %v: no %q in\n%.8000s", path, form, text, w.Body)
		}
	}
	return w.Body.String()
}
