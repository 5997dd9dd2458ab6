package sqlledger

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/ticketlock/ticketlock/internal/testbed/cluster"
	"github.com/ticketlock/ticketlock/internal/testbed/cluster/clustertest"
	"github.com/ticketlock/ticketlock/internal/ticketd/ledger"
	"github.com/ticketlock/ticketlock/internal/ticketd/ledger/ledgertest"
)

// An opener connects to one database each time that it is called.
type opener func() (*Store, error)

func sqliteAt(path string) opener {
	return func() (*Store, error) { return OpenSQLite(context.Background(), path) }
}

func postgresAt(url string) opener {
	return func() (*Store, error) { return OpenPostgres(context.Background(), url, false) }
}

func newSQLite(t testing.TB) opener { return sqliteAt(filepath.Join(t.TempDir(), "ledgers.db")) }

func newPostgres(t testing.TB) opener { return postgresAt(newSchema(t)) }

// newSchema is much quicker than creating a database.
func newSchema(t testing.TB) string {
	server, name := clustertest.SharedPostgres(t), fmt.Sprintf("s%x", ledger.NewID())
	clustertest.Check(t, server.Exec(t.Context(), "CREATE SCHEMA "+name))
	return server.URL() + "&search_path=" + name
}

func (open opener) must(t testing.TB) *Store {
	t.Helper()
	s, err := open()
	clustertest.Check(t, err)
	t.Cleanup(func() { clustertest.Check(t, s.Close()) })
	return s
}

func (open opener) subject(t *testing.T) ledgertest.Subject {
	tamper := func(statement string) func(string, int64) error {
		return func(name string, position int64) error {
			_, err := open.must(t).reads.ExecContext(t.Context(), statement+` WHERE ledger = $1 AND position = $2`, name, position)
			return err
		}
	}
	return ledgertest.Subject{
		Open:    open.store,
		Corrupt: tamper(`UPDATE ticketd_entries SET payload = '9'`),
		Drop:    tamper(`DELETE FROM ticketd_entries`),
	}
}

func eachDatabase(t *testing.T, test func(*testing.T, func(testing.TB) opener)) {
	t.Run("SQLite", func(t *testing.T) { test(t, newSQLite) })
	t.Run("PostgreSQL", func(t *testing.T) { test(t, newPostgres) })
}

func wantError(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Fatalf("error = %v, want one with %q", err, text)
	}
}

func TestContract(t *testing.T) {
	eachDatabase(t, func(t *testing.T, empty func(testing.TB) opener) {
		ledgertest.Run(t, func(t *testing.T) ledgertest.Subject { return empty(t).subject(t) })
	})
}

func TestContractBehindPgBouncer(t *testing.T) {
	server := clustertest.SharedPostgres(t)
	url := strings.Replace(clustertest.Database(t, server), server.Addr, clustertest.PgBouncer(t, server).Addr, 1)
	db := postgresAt(url).must(t).reads
	ledgertest.Run(t, func(t *testing.T) ledgertest.Subject {
		_, err := db.ExecContext(t.Context(), `DELETE FROM ticketd_heads; DELETE FROM ticketd_log; DELETE FROM ticketd_entries`)
		clustertest.Check(t, err)
		return postgresAt(url).subject(t)
	})
}

func TestSQLiteFileIsPrivateAndSynced(t *testing.T) {
	path := filepath.Join(t.TempDir(), "票 #1 100%.db")
	s := sqliteAt(path).must(t)
	clustertest.Check(t, s.Commit(t.Context(), ledgertest.To("a", ledger.Mark{}, "x")))
	for _, file := range []string{path, path + "-wal"} {
		if info, err := os.Stat(file); err != nil || info.Mode().Perm() != 0o600 && runtime.GOOS != "windows" {
			t.Errorf("stat %s = %v, %v; want mode 0600", file, info, err)
		}
	}
	var synchronous int
	clustertest.Check(t, s.engine.(*sqliteEngine).db.QueryRowContext(t.Context(), `PRAGMA synchronous`).Scan(&synchronous))
	if synchronous != 2 {
		t.Errorf("synchronous = %d, want 2 (FULL)", synchronous)
	}
}

func TestSQLiteLeavesAnotherFileAlone(t *testing.T) {
	path, text := filepath.Join(t.TempDir(), "notes.txt"), strings.Repeat("not a ledger\n", 100)
	clustertest.Check(t, os.WriteFile(path, []byte(text), 0o600))
	_, err := sqliteAt(path)()
	wantError(t, err, "not a database")
	if after, _ := os.ReadFile(path); string(after) != text {
		t.Fatal("the file changed")
	}
}

// With these settings an asynchronous commit would sit in memory for ten
// seconds, and the kill would lose it.
func TestPostgresSurvivesFaultsDespiteAsynchronousCommit(t *testing.T) {
	server := clustertest.Postgres(t, cluster.PostgresOptions{Settings: []string{"synchronous_commit=off", "wal_writer_delay=10s"}})
	link := clustertest.Link(t, server.Addr)
	s := postgresAt(strings.Replace(server.URL(), server.Addr, link.Addr, 1)).must(t)
	ledgertest.RunFaults(t, s, link, server.Restart)
}

func TestPostgresThatCanLoseCommitsIsRefused(t *testing.T) {
	for _, setting := range []string{"fsync", "full_page_writes"} {
		url := clustertest.Postgres(t, cluster.PostgresOptions{Settings: []string{setting + "=off"}}).URL()
		_, err := postgresAt(url)()
		if wantError(t, err, setting+" = on"); !errors.Is(err, ledger.ErrLosesWrites) {
			t.Errorf("error = %v, want ErrLosesWrites", err)
		}
		opener(func() (*Store, error) { return OpenPostgres(t.Context(), url, true) }).must(t)
	}
}

func TestPostgresStandbyIsRefused(t *testing.T) {
	primary := clustertest.Postgres(t, cluster.PostgresOptions{})
	standby, err := clustertest.New(t).PostgresStandby(t.Context(), primary)
	clustertest.Check(t, err)
	_, err = OpenPostgres(t.Context(), standby.URL(), true)
	wantError(t, err, "standby")
	postgresAt(strings.Replace(standby.URL(), standby.Addr, standby.Addr+","+primary.Addr, 1)).must(t)
}

func TestBadPostgresURLHidesThePassword(t *testing.T) {
	for url, want := range map[string]string{
		"postgres://u:hunter2@127.0.0.1:port/db":          "port",
		"postgres://u:1/hunter2@127.0.0.1/db":             "%2F",
		"postgres://u:hunter2%zz@127.0.0.1/db":            "%25",
		"postgres://u:hunter2@127.0.0.1/db?sslmode=maybe": "sslmode",
	} {
		_, err := OpenPostgres(t.Context(), url, false)
		if wantError(t, err, want); strings.Contains(err.Error(), "hunter2") {
			t.Errorf("error %q shows the password", err)
		}
	}
}

func BenchmarkSQLite(b *testing.B)   { ledgertest.Benchmark(b, newSQLite(b).must(b)) }
func BenchmarkPostgres(b *testing.B) { ledgertest.Benchmark(b, newPostgres(b).must(b)) }

func TestOneBadLedgerDoesNotFailItsGroup(t *testing.T) {
	eachDatabase(t, func(t *testing.T, empty func(testing.TB) opener) {
		s := empty(t).must(t)
		_, err := s.reads.ExecContext(t.Context(), `INSERT INTO ticketd_entries VALUES ('bad', 1, '', 0, '')`) // in the way of the first
		clustertest.Check(t, err)
		var group []*commit
		for _, name := range []string{"a", "bad", "b", "c", "a"} {
			group = append(group, &commit{Request: []ledger.Write{ledgertest.To(name, ledger.Mark{}, "x")}})
		}
		s.writeGroup(t.Context(), group)
		var got []string
		for _, c := range group {
			got = append(got, fmt.Sprint(c.Err == nil, c.Err == nil && c.Answer))
		}
		if want := "[true true false false true true true true true false]"; fmt.Sprint(got) != want {
			t.Errorf("answered and written: %v, want %v", got, want)
		}
	})
}
