package sql_test

import (
	"context"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/ticketlock/ticketlock/internal/testbed/cluster"
	"github.com/ticketlock/ticketlock/internal/testbed/cluster/clustertest"
	"github.com/ticketlock/ticketlock/lock"
)

func TestPostgreSQLCrashAndStandby(t *testing.T) {
	t.Parallel()
	// Under these settings, a commit that did not insist on a flush is lost with the process.
	server := clustertest.Postgres(t, cluster.PostgresOptions{Settings: []string{"synchronous_commit=off", "wal_writer_delay=10s"}})
	d := database(server.URL())
	brief := d.client(t, lock.WithTTL(3*time.Second))
	survivesACrash(t, d, func() {
		ok(t, brief.Mutex("released").Do(t.Context(), context.Cause)) // the crash brings this claim back
		server.Kill()
		ok(t, server.Restart(t.Context()))
	})
	ok(t, d.client(t).Mutex("released").Do(within(t, time.Minute), context.Cause))

	ok(t, server.Exec(t.Context(), "ALTER SYSTEM SET fsync = off"))
	ok(t, server.Exec(t.Context(), "SELECT pg_reload_conf()"))
	eventually(t, "the setting", func() bool { return must(server.Query(t.Context(), "SHOW fsync"))(t) == "off" })
	c := d.client(t)
	diagnoses(t, c, "fsync is off", "synchronous_commit is off")
	standby := must(clustertest.New(t).PostgresStandby(t.Context(), server))(t)
	refuses(t, database(standby.URL()).backend(t), "standby")
	db := d.pool(t)
	eventually(t, "the standby to follow", func() bool { return count(t, db, "pg_stat_replication WHERE state = 'streaming'") == 1 })
	diagnoses(t, c, "fsync is off", "synchronous_commit is off", "replica is asynchronous")

	both := d.at(standby.Addr + "," + server.Addr).client(t)
	ok(t, both.Mutex("name").Do(t.Context(), context.Cause))
	refuses(t, (d + "&default_transaction_read_only=on").backend(t), "read-only")
}

func TestMariaDBCrash(t *testing.T) {
	t.Parallel()
	server := clustertest.MariaDB(t, cluster.MariaDBOptions{})
	survivesACrash(t, database(server.URL()), func() {
		server.Kill()
		ok(t, server.Restart(t.Context()))
	})
}

func TestMariaDBTransportsAndReadOnly(t *testing.T) {
	t.Parallel()
	pemFile := selfSigned(t)
	server := clustertest.MariaDB(t, cluster.MariaDBOptions{Flags: []string{"--log-bin=log", "--sync-binlog=1", "--ssl-cert=" + pemFile, "--ssl-key=" + pemFile}})
	d := database(server.URL()).with("max_ttl=10m")
	(d + "&tls_ca=" + database(pemFile)).client(t)
	if _, err := lock.New(t.Context(), (d + "&tls=true").backend(t)); err == nil || !strings.Contains(err.Error(), "certificate") {
		t.Fatalf("error = %v, want an untrusted certificate", err)
	}
	database("mysql://root@/test?socket=" + filepath.Join(server.Dir(), "data", "socket")).client(t)

	c, db := d.client(t), database(server.URL()).pool(t)
	diagnoses(t, c, "binary log is on")
	execute(t, db, "SET GLOBAL innodb_flush_log_at_trx_commit = 2, sync_binlog = 0")
	diagnoses(t, c, "innodb_flush_log_at_trx_commit", "sync_binlog", "binary log is on")
	l := d.lease(t, time.Minute)
	execute(t, db, "SET GLOBAL binlog_format = STATEMENT")
	refuses(t, d.backend(t), "binlog_format")
	execute(t, db, "SET GLOBAL read_only = 1")
	refuses(t, d.backend(t), "read-only")
	if _, err := l.Renew(t.Context()); err == nil {
		t.Fatal("root renewed its lease on a demoted server")
	}
}

// selfSigned writes a certificate for the loopback address, and its key, where a server can read them.
func selfSigned(t *testing.T) (pemFile string) {
	t.Helper()
	donor := httptest.NewTLSServer(nil)
	defer donor.Close()
	key := must(x509.MarshalPKCS8PrivateKey(donor.TLS.Certificates[0].PrivateKey))(t)
	text := append(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: donor.Certificate().Raw}),
		pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})...)
	dir := must(clustertest.New(t).Dir("tls"))(t)
	pemFile = filepath.Join(dir, "server.pem")
	ok(t, errors.Join(os.Chmod(dir, 0o755), os.WriteFile(pemFile, text, 0o644)))
	return pemFile
}

func survivesACrash(t *testing.T, d database, crash func()) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	defer cancel()
	a, b := d.client(t, lock.WithTTL(10*time.Minute)), d.client(t, lock.WithTTL(10*time.Minute))
	ok(t, a.Event("event").Set(ctx))
	first := must(a.Mutex("held").Lock(ctx))(t)
	crash()

	if claims := must(b.Inspect(ctx, "held"))(t); len(claims) != 1 || claims[0].Token != first.Token() {
		t.Fatalf("claims after the crash = %+v, want token %d alone", claims, first.Token())
	}
	ok(t, b.Event("event").Wait(ctx))
	ok(t, context.Cause(first.Context()))
	ok(t, first.Unlock())
	if second := must(b.Mutex("held").Lock(ctx))(t); second.Token() <= first.Token() {
		t.Fatalf("token %d came after %d", second.Token(), first.Token())
	}
}

func diagnoses(t *testing.T, c *lock.Client, problems ...string) {
	t.Helper()
	findings := must(c.Diagnose(t.Context()))(t).Findings
	if len(findings) != len(problems) {
		t.Fatalf("findings = %q, want %q", findings, problems)
	}
	for i, f := range findings {
		if !strings.Contains(f.Problem, problems[i]) || f.Remedy == "" {
			t.Errorf("finding = %q, want %q and a remedy", f, problems[i])
		}
	}
}

func TestStockPostgreSQLHasNoFindings(t *testing.T) {
	t.Parallel()
	diagnoses(t, postgres(t).client(t))
}
