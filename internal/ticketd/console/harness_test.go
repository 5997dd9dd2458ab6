package console

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"net/url"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ticketlock/ticketlock/internal/ticketd/access"
	"github.com/ticketlock/ticketlock/internal/ticketd/demo"
	"github.com/ticketlock/ticketlock/internal/ticketd/ledger/sqlledger"
	"github.com/ticketlock/ticketlock/internal/ticketd/office"
	"github.com/ticketlock/ticketlock/internal/ticketd/sale"
	"github.com/ticketlock/ticketlock/lock"
	"github.com/ticketlock/ticketlock/lock/memory"
)

const (
	adminKey = "the-admin-key"
	shopKey  = "the-shop-key"

	// train has ten seats on two legs.
	train = `{"title":"Night train","stops":[{"name":"北京"},{"name":"南京"},{"name":"上海"}],
		"classes":[{"name":"second","cars":[{"name":"2","seats":10,"row":"ABC|DF"}]}]}`
	trainPage = "/console/sales/train"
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
	store, err := sqlledger.OpenSQLite(t.Context(), filepath.Join(t.TempDir(), "ledger.db"))
	check(t, err)
	locks, err := lock.New(t.Context(), memory.New(), lock.WithTTL(lock.MaxTTL))
	check(t, err)
	sales := office.New(store, locks, office.Options{Patience: lock.MaxTTL})
	keys := access.NewRing(access.Keys{Admin: []string{adminKey}, Shop: []string{shopKey}})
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
		store.Close()
	})
	s.define("train", train)
	return s
}

func (s *scene) define(name, text string) {
	s.t.Helper()
	_, err := s.Office.Define(s.t.Context(), name, definition(s.t, text))
	check(s.t, err)
}

// buy orders from the train as a shop would, beside the console.
func (s *scene) buy(p sale.Purchase) sale.Order {
	s.t.Helper()
	out, err := s.Office.Do(s.t.Context(), "train", &p)
	check(s.t, err)
	return out.Order
}

func (s *scene) orders() []sale.Order {
	s.t.Helper()
	orders, _, err := s.Office.Orders(s.t.Context(), "train", sale.Filter{Limit: 1000})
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
func (s *scene) signIn() string {
	cookie, _, _ := strings.Cut(s.send("/console/sign-in", url.Values{"key": {adminKey}}).Header().Get("Set-Cookie"), ";")
	return cookie
}

// expect sends a request as the operator, and checks the answer's status and some of its text.
func (s *scene) expect(status int, path string, form url.Values, texts ...string) string {
	s.t.Helper()
	w := s.send(path, form, "Cookie", s.signIn())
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
