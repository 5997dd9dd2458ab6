package httpapi

import (
	"context"
	"encoding/json"
	"io"
	"net"
	"net/http"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/ticketlock/ticketlock/internal/ticketd/access"
	"github.com/ticketlock/ticketlock/internal/ticketd/ledger"
	"github.com/ticketlock/ticketlock/internal/ticketd/ledger/sqlledger"
	"github.com/ticketlock/ticketlock/internal/ticketd/office"
	"github.com/ticketlock/ticketlock/lock"
	"github.com/ticketlock/ticketlock/lock/memory"
)

const (
	adminKey = "admin-secret"
	shopKey  = "shop-secret"
	readKey  = "read-secret"

	trainSale = `{"stops":[{"name":"广州南"},{"name":"长沙南"},{"name":"上海虹桥"}],
		"classes":[{"name":"second","cars":[{"name":"2","seats":5,"row":"ABC|DF"}]}]}`
)

// A service is a replica on a loopback port, with the sale "train".
type service struct {
	testing.TB
	api    *API
	url    string
	store  *slowStore
	client *http.Client
	stop   func() error // drains
}

func start(t testing.TB) *service {
	t.Helper()
	opened, err := sqlledger.OpenSQLite(t.Context(), filepath.Join(t.TempDir(), "ledger.db"))
	check(t, err)
	store := &slowStore{Store: opened, resumed: make(chan struct{})}
	locks, err := lock.New(t.Context(), memory.New(), lock.WithTTL(time.Hour))
	check(t, err)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	sales := office.New(store, locks, office.Options{Patience: time.Minute})
	s := &service{
		TB: t, url: "http://" + listener.Addr().String(), store: store, client: &http.Client{Transport: &http.Transport{ExpectContinueTimeout: time.Hour}},
		api: New(sales, Options{Keys: access.Keys{Admin: []string{adminKey}, Shop: []string{shopKey}, Read: []string{readKey}}}),
	}
	ctx, cancel := context.WithCancel(t.Context())
	served := make(chan error, 1)
	go func() { served <- s.api.Serve(ctx, listener) }()
	s.stop = sync.OnceValue(func() error {
		cancel()
		return <-served
	})
	t.Cleanup(func() {
		s.client.CloseIdleConnections()
		check(t, s.stop())
		sales.Close()
		locks.Close()
		store.Close()
	})
	s.want(201, "PUT /v1/sales/train", trainSale)
	return s
}

// A slowStore can stop answering reads.
type slowStore struct {
	ledger.Store
	stalled atomic.Bool
	resumed chan struct{}
}

// stall makes reads wait until the test ends.
func (s *slowStore) stall(t testing.TB) {
	s.stalled.Store(true)
	t.Cleanup(func() { close(s.resumed) })
}

func (s *slowStore) wait(ctx context.Context) {
	if s.stalled.Load() {
		select {
		case <-s.resumed:
		case <-ctx.Done():
		}
	}
}

func (s *slowStore) Read(ctx context.Context, name string, after ledger.Mark, maxBytes int) (ledger.Page, error) {
	s.wait(ctx)
	return s.Store.Read(ctx, name, after, maxBytes)
}

func (s *slowStore) Changes(ctx context.Context, after ledger.Cursor, maxBytes int) (ledger.ChangePage, error) {
	s.wait(ctx)
	return s.Store.Changes(ctx, after, maxBytes)
}

type answer struct {
	status int
	header http.Header
	body   string
}

// open sends "METHOD /path" with the admin key, and headers as "Name: value",
// or as "+Name: value" to repeat one.
func (s *service) open(target string, body io.Reader, headers ...string) (*http.Response, error) {
	method, path, _ := strings.Cut(target, " ")
	request, err := http.NewRequestWithContext(s.Context(), method, s.url+path, body)
	if err != nil {
		return nil, err
	}
	for _, header := range append([]string{"Authorization: Bearer " + adminKey}, headers...) {
		name, value, _ := strings.Cut(header, ": ")
		if name, again := strings.CutPrefix(name, "+"); again {
			request.Header.Add(name, value)
		} else {
			request.Header.Set(name, value)
		}
	}
	return s.client.Do(request)
}

func (s *service) send(target string, body io.Reader, headers ...string) answer {
	s.Helper()
	response, err := s.open(target, body, headers...)
	check(s.TB, err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	check(s.TB, err)
	if response.Header.Get("Ticketd-Replica") != s.api.Replica() {
		s.Errorf("%s does not name the replica", target)
	}
	return answer{response.StatusCode, response.Header, string(text)}
}

func (s *service) want(status int, target, body string, headers ...string) answer {
	s.Helper()
	a := s.send(target, strings.NewReader(body), headers...)
	if a.status != status {
		s.Fatalf("%s %.80s: %d %s, want %d", target, body, a.status, a.body, status)
	}
	return a
}

func (s *service) wantProblem(status int, code, target, body string, headers ...string) answer {
	s.Helper()
	a := s.want(status, target, body, headers...)
	if p := decode[Problem](s.TB, a); string(p.Code) != code || p.Status != status || p.Detail == "" || a.header.Get("Content-Type") != problemType {
		s.Fatalf("%s %.80s: %s as %s, want code %s", target, body, a.body, a.header.Get("Content-Type"), code)
	}
	return a
}

func decode[T any](t testing.TB, a answer) (value T) {
	t.Helper()
	check(t, json.Unmarshal([]byte(a.body), &value))
	return value
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantText(t testing.TB, a answer, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(a.body, part) {
			t.Fatalf("%s\nlacks %s", a.body, part)
		}
	}
}
