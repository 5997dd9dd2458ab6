package redisledger

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/redis/go-redis/v9"

	"github.com/ticketlock/ticketlock/internal/testbed/cluster"
	"github.com/ticketlock/ticketlock/internal/testbed/cluster/clustertest"
	"github.com/ticketlock/ticketlock/internal/ticketd/ledger"
	"github.com/ticketlock/ticketlock/internal/ticketd/ledger/ledgertest"
)

// writeFormat1 makes a ledger as a replica of format 1 does.
func writeFormat1(t *testing.T, s *Store, name string, entries int) ledger.Mark {
	w := ledgertest.To(name, ledger.Mark{}, strings.Fields(strings.Repeat(name+" ", entries))...)
	last := w.Last()
	fields := []any{"head", entries, "id", last.ID[:], "deadline", 0}
	for i, e := range w.Entries {
		fields = append(fields, i+1, appendRecord(nil, e, int64(i+1)))
	}
	clustertest.Check(t, s.client.HSet(t.Context(), s.ledgerKey(name), fields...).Err())
	clustertest.Check(t, s.client.ZAdd(t.Context(), shardKey(s.LogOf(name), "names"), redis.Z{Member: name}).Err())
	return last
}

func TestInterruptedMigrationIsFinishedByReplicasThatStartTogether(t *testing.T) {
	server := clustertest.Redis(t, cluster.RedisOptions{})
	do(t, server, "SET", schemaKey, "version=1 shards=64")
	s, names := open(t, server.URL(), false), []string{"long"}
	writeFormat1(t, s, "long", 5*stepSize+1)
	for i := range 2 * stepSize {
		names = append(names, fmt.Sprint("short", i))
		writeFormat1(t, s, names[i+1], 1+i%3)
	}
	do(t, server, "SET", schemaKey, "version=1 shards=64")
	if done, err := s.runAll(t.Context(), []evaluation{s.migrationStep("long")})[0].Bool(); done || err != nil {
		t.Fatalf("one step = %v, %v", done, err)
	}
	ledgertest.OpenTogether(t, func() (ledger.Store, error) { return Open(t.Context(), server.URL(), false) })
	ledgertest.WantLogged(t, s, names...)
	if keys := do(t, server, "KEYS", "*:names"); strings.Contains(keys, "names") {
		t.Errorf("keys of format 1 are left: %s", keys)
	}
}

// appendAsFormat1 runs that format's own script to create a ledger, and reports whether it could.
func appendAsFormat1(t *testing.T, s *Store, name, payload string) bool {
	script, err := os.ReadFile("testdata/format1_append.lua")
	clustertest.Check(t, err)
	keys := []string{s.ledgerKey(name), shardKey(0, "names"), shardKey(0, "deadlines")}
	record := appendRecord(nil, ledger.Entry{ID: ledger.NewID(), Payload: []byte(payload)}, 1)
	written, err := s.client.Eval(t.Context(), string(script), keys, name, 0, "", 0, record).Bool()
	clustertest.Check(t, err)
	return written
}

func TestFormat1CanCreateNoLedgerThatItKnowsOf(t *testing.T) {
	server := clustertest.Redis(t, cluster.RedisOptions{})
	old := open(t, server.URL(), false)
	wantFenced := func(names ...string) {
		t.Helper()
		for _, name := range names {
			if appendAsFormat1(t, old, name, "x") {
				t.Errorf("format 1 created %q", name)
			}
		}
	}
	do(t, server, "SET", schemaKey, "version=1 shards=1")
	open(t, server.URL(), false)
	wantFenced("catalogue", "probe")

	const listed = "sale/00000300/g1"
	do(t, server, "FLUSHALL")
	do(t, server, "SET", schemaKey, "version=1 shards=1")
	if !appendAsFormat1(t, old, "catalogue", "\x01\x01\xac\x02\x02g1") {
		t.Fatal("format 1 could not write before the migration")
	}
	s, w := open(t, server.URL(), false), ledgertest.To(listed, ledger.Mark{}, "x")
	wantFenced(listed)
	for _, w := range []ledger.Write{w, {Ledger: listed, After: w.Last(), Remove: true}} {
		clustertest.Check(t, s.Commit(t.Context(), w))
		wantFenced(listed)
	}
	ledgertest.WantLogged(t, s, "catalogue")
}

func TestMigrationThatIsDeniedTheLogLeavesNoGapInIt(t *testing.T) {
	server := clustertest.Redis(t, cluster.RedisOptions{})
	writeFormat1(t, open(t, server.URL(), false), "a", 3)
	do(t, server, "SET", schemaKey, "version=1 shards=1")
	do(t, server, "ACL", "SETUSER", "default", "-@list")
	if _, err := Open(t.Context(), server.URL(), false); err == nil {
		t.Fatal("the store was migrated without its log")
	}
	do(t, server, "ACL", "SETUSER", "default", "+@list")
	ledgertest.WantLogged(t, open(t, server.URL(), false), "a")
}

func TestCopyOfFormat1UnderARunningReplicaIsMigrated(t *testing.T) {
	s := open(t, clustertest.Redis(t, cluster.RedisOptions{}).URL(), false)
	w := ledgertest.To("a", writeFormat1(t, s, "a", 2), "next")
	if err := s.Commit(t.Context(), w); !errors.Is(err, ledger.ErrUnsettled) {
		t.Fatalf("error = %v, want ErrUnsettled", err)
	}
	clustertest.Check(t, s.Commit(t.Context(), w))
	ledgertest.WantLogged(t, s, "a")
}

func TestWhatThisFormatDoesNotKnowIsRefused(t *testing.T) {
	server := clustertest.Redis(t, cluster.RedisOptions{})
	s := open(t, server.URL(), false)
	clustertest.Check(t, s.client.RPush(t.Context(), shardKey(0, "log"), formatChange(1, '?', "a", ledger.Mark{Position: 1})).Err())
	if _, err := s.Changes(t.Context(), ledger.Cursor{}, 0); err == nil || !strings.Contains(err.Error(), "change 1 of log 0") {
		t.Errorf("error = %v, want one that names the change", err)
	}
	for schema, want := range map[string]string{"version=3 something else": "version 3", "version=2 shards=1 more=1": "newer ticketd"} {
		do(t, server, "SET", schemaKey, schema)
		if _, err := Open(t.Context(), server.URL(), true); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("error = %v, want one with %q", err, want)
		}
	}
}
