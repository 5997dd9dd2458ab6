package redisledger

import (
	"fmt"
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
	if done, err := s.runAll(t.Context(), []evaluation{s.migrationStep("long")})[0].Bool(); done || err != nil {
		t.Fatalf("one step = %v, %v", done, err)
	}
	ledgertest.OpenTogether(t, func() (ledger.Store, error) { return Open(t.Context(), server.URL(), false) })
	ledgertest.WantLogged(t, s, names...)
	if keys := do(t, server, "KEYS", "*:names"); strings.Contains(keys, "names") {
		t.Errorf("keys of format 1 are left: %s", keys)
	}
}

// Nothing can fence off a key that does not exist yet.
func TestLedgerThatFormat1CreatesLateIsMigratedOnFirstUse(t *testing.T) {
	s := open(t, clustertest.Redis(t, cluster.RedisOptions{}).URL(), false)
	_, err := s.Commit(t.Context(), ledgertest.To("late", writeFormat1(t, s, "late", 2), "next"))
	clustertest.Check(t, err)
	ledgertest.WantLogged(t, s, "late")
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
