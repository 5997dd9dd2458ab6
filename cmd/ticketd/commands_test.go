package main

import (
	"bytes"
	"context"
	"encoding/binary"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/ticketlock/ticketlock/internal/testbed/cluster/clustertest"
	"github.com/ticketlock/ticketlock/internal/ticketd/ledger"
	"github.com/ticketlock/ticketlock/internal/ticketd/ledger/stores"
)

// A transcript collects what a running command prints.
type transcript struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (s *transcript) Write(p []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.text.Write(p)
}

func (s *transcript) String() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.text.String()
}

// inEmptyDirectory also clears the keys that the developer's shell may have.
func inEmptyDirectory(t *testing.T) {
	t.Chdir(t.TempDir())
	t.Setenv("TICKETD_ADMIN_KEY", "")
	t.Setenv("TICKETD_SHOP_KEY", "")
	t.Setenv("TICKETD_READ_KEY", "")
}

// serveHere runs a replica, and points the other commands at it. Stopping it
// returns all that it printed.
func serveHere(t *testing.T) (stop func() string) {
	t.Setenv("TICKETD_LISTEN", "127.0.0.1:0")
	ctx, cancel := context.WithCancel(t.Context())
	out, exit := &transcript{}, make(chan int, 1)
	go func() { exit <- run(ctx, []string{"serve"}, out, out) }()
	stop = sync.OnceValue(func() string {
		if cancel(); <-exit != 0 {
			t.Errorf("serve failed:\n%s", out)
		}
		return out.String()
	})
	t.Cleanup(func() { stop() })
	for listening := regexp.MustCompile(`address=(\S+)`); len(exit) == 0; time.Sleep(5 * time.Millisecond) {
		if match := listening.FindStringSubmatch(out.String()); match != nil {
			t.Setenv("TICKETD_URL", match[1])
			return stop
		}
	}
	t.Fatal("serve ended early")
	return nil
}

func wantOutput(t *testing.T, code int, text string, args ...string) {
	t.Helper()
	var out bytes.Buffer
	if got := run(t.Context(), args, &out, &out); got != code || !strings.Contains(out.String(), text) {
		t.Fatalf("ticketd %s: exit %d, want %d and %q:\n%s", strings.Join(args, " "), got, code, text, &out)
	}
}

func TestSalesAreManagedFromFiles(t *testing.T) {
	train, err := filepath.Abs("../../examples/g1304.yaml")
	clustertest.Check(t, err)
	inEmptyDirectory(t)
	wantOutput(t, 0, `"name": "广州南"`, "sale", "apply", "--check", train)
	wantOutput(t, 1, "a sale's name is", "sale", "apply", "--check", train, "--name", "two words")
	wantOutput(t, 1, "set TICKETD_ADMIN_KEY", "sale", "ls")
	serveHere(t)

	wantOutput(t, 0, "g1304: created", "sale", "apply", train)
	wantOutput(t, 0, "g1304: unchanged", "sale", "apply", train)
	for _, step := range []struct {
		stock string
		code  int
		want  string
	}{{"5", 0, "gig: created"}, {"8", 0, "gig: changed"}, {"many", 1, "gig.yml: line 2: classes[0].stock"}} {
		clustertest.Check(t, os.WriteFile("gig.yml", []byte("classes:\n- {name: floor, stock: "+step.stock+"}\n"), 0o600))
		wantOutput(t, step.code, step.want, "sale", "apply", "gig.yml")
	}
	wantOutput(t, 0, "  gig\n\nSales: 2, 2 open.", "sale", "ls")
	wantOutput(t, 0, "538       538", "sale", "show", "g1304")
	wantOutput(t, 0, `"capacity": 8`, "sale", "show", "gig", "--json")
	wantOutput(t, 0, "order,ticket,state", "export", "gig")
	wantOutput(t, 1, `there is no sale "nope"`, "export", "nope")
	wantOutput(t, 1, "unknown command", "sale", "aply")
	t.Setenv("TICKETD_ADMIN_KEY", "wrong")
	wantOutput(t, 1, "send a valid key", "sale", "ls")
}

func TestKeysAreGeneratedOnceAndOnlyForTheEmbeddedStore(t *testing.T) {
	inEmptyDirectory(t)
	first, second := serveHere(t)(), serveHere(t)()
	for _, name := range []string{"data/admin.key", "data/shop.key"} {
		text, err := os.ReadFile(name)
		clustertest.Check(t, err)
		info, err := os.Stat(name)
		clustertest.Check(t, err)
		if key := strings.TrimSpace(string(text)); info.Mode().Perm() != 0o600 || !strings.Contains(first, key) || strings.Contains(second, key) {
			t.Fatalf("%s has mode %v; the runs printed\n%s\n%s", name, info.Mode(), first, second)
		}
	}
	wantOutput(t, 1, "set TICKETD_ADMIN_KEY", "serve", "--store", "redis://"+os.Getenv("TICKETD_URL"))
	t.Setenv("TICKETD_ADMIN_KEY", "same")
	t.Setenv("TICKETD_SHOP_KEY", "other,same")
	wantOutput(t, 1, "the same as one of the admin keys", "serve")
	t.Setenv("TICKETD_DEMO", "perhaps")
	wantOutput(t, 1, "TICKETD_DEMO", "serve")
}

func TestTheAuditFailsOnAForgedLedger(t *testing.T) {
	inEmptyDirectory(t)
	wantOutput(t, 1, "name the store", "audit")
	serveHere(t)
	clustertest.Check(t, os.WriteFile("hall.yaml", []byte("classes: [{name: a, cars: [{name: b, seats: 2}]}]"), 0o600))
	wantOutput(t, 0, "created", "sale", "apply", "hall.yaml")
	store, err := stores.Open(t.Context(), "sqlite:data/ledger.db", stores.Options{})
	clustertest.Check(t, err)
	defer store.Close()
	sellFirstSeat := func(order byte) {
		const name = "sale/00000001/hall"
		head, err := store.Head(t.Context(), name)
		clustertest.Check(t, err)
		payload := binary.AppendUvarint([]byte{1}, uint64(time.Now().Add(time.Duration(order)*time.Hour).UnixMilli()))
		payload = append(payload, 6, order, 0, 0, 0, 1, 1, 100, 0, 0, 1, 0)
		err = store.Commit(t.Context(), ledger.Write{Ledger: name, After: head, Entries: []ledger.Entry{{ID: ledger.NewID(), Payload: payload}}})
		clustertest.Check(t, err)
	}
	sellFirstSeat(1)
	wantOutput(t, 0, "hall: clean (entries 2, orders 1", "audit")
	wantOutput(t, 1, `no sale "nope"`, "audit", "nope")
	sellFirstSeat(2)
	wantOutput(t, 1, "hall: FAILED (violations 1", "audit", "hall")
	wantOutput(t, 1, "entry 3", "sale", "show", "hall")
}

func TestTheLockLivesWithTheStoreUnlessNamed(t *testing.T) {
	for _, test := range []struct{ store, lock, want string }{
		{"", "", "memory://"},
		{"redis://a", "", "redis://a?namespace=ticketd&max_ttl=2s"},
		{"rediss://a,b?cluster=true", "", "rediss://a,b?cluster=true&namespace=ticketd&max_ttl=2s"},
		{"postgres://a/db", "", "postgres://a/db"},
		{"redis://a", "zk://b", "zk://b"},
	} {
		s := server{storage: storage{url: test.store}, lockURL: test.lock}
		if got := s.lockServer(); got != test.want {
			t.Errorf("--store %q --lock %q locks at %s, want %s", test.store, test.lock, got, test.want)
		}
	}
}
