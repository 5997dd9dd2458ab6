package sql_test

import (
	"context"
	"os/exec"
	"strings"
	"sync"
	"testing"

	"github.com/ticketlock/ticketlock/internal/testbed/cluster/clustertest"
	"github.com/ticketlock/ticketlock/lock"
	locksql "github.com/ticketlock/ticketlock/lock/sql"
)

func TestManyClientsInstallAtOnce(t *testing.T) {
	onBoth(t, func(t *testing.T, d database) {
		var all sync.WaitGroup
		for range 12 {
			backend := d.backend(t)
			all.Go(func() {
				c, err := lock.New(t.Context(), backend)
				if err == nil {
					defer c.Close()
					err = c.Mutex("name").Do(t.Context(), context.Cause)
				}
				if err != nil {
					t.Error(err)
				}
			})
		}
		all.Wait()
	})
}

// runScript feeds the printed schema to the database's own client.
func (d database) runScript(t *testing.T) {
	t.Helper()
	u := d.url()
	var client *exec.Cmd
	if d.isPostgres() {
		client = exec.Command(clustertest.Find(t, "psql", "postgresql"), "--no-psqlrc", "--set=ON_ERROR_STOP=1", string(d))
	} else {
		client = exec.Command(clustertest.Find(t, "mariadb", "mariadb-server"), "--no-defaults", "-uroot", "-h"+u.Hostname(), "-P"+u.Port(), d.name())
	}
	client.Stdin = strings.NewReader(must(locksql.Schema(u.Scheme))(t))
	if output, err := client.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
}

func TestPrintedSchemaServesAUserWhoCannotCreate(t *testing.T) {
	onBoth(t, func(t *testing.T, d database) {
		db, user := d.pool(t), "user_"+d.name()
		grant := "GRANT SELECT, INSERT, UPDATE, DELETE ON ALL TABLES IN SCHEMA public TO " + user
		if d.isPostgres() {
			execute(t, db, "CREATE USER "+user)
		} else {
			grant = "GRANT SELECT, INSERT, UPDATE, DELETE, EXECUTE ON " + d.name() + ".* TO " + user
			execute(t, db, "CREATE USER "+user+" IDENTIFIED BY 'hunter2'", grant)
		}
		refuses(t, d.as(user).backend(t), "tables are missing")
		refuses(t, d.as("nobody").backend(t), "nobody")

		d.runScript(t)
		d.runScript(t)
		execute(t, db, grant)
		c := d.as(user).client(t)
		ok(t, c.Mutex("name").Do(t.Context(), context.Cause))
		ok(t, c.Event("name").Set(t.Context()))
		must(c.Diagnose(t.Context()))(t)
	})
}

func TestTablesOfALaterReleaseAreRefused(t *testing.T) {
	onBoth(t, func(t *testing.T, d database) {
		d.client(t)
		execute(t, d.pool(t), "UPDATE ticketlock_schema SET version = 2")
		refuses(t, d.backend(t), "version 2")
	})
}

func TestSchemaOfAnUnknownDatabase(t *testing.T) {
	if _, err := locksql.Schema("oracle"); err == nil || !strings.Contains(err.Error(), `"oracle"`) {
		t.Fatalf("error = %v, want one that names it", err)
	}
}

func TestUserWhoMayOnlySelectCanListButNotLock(t *testing.T) {
	onBoth(t, func(t *testing.T, d database) {
		db, user := d.pool(t), "user_"+d.name()
		if names := must(d.backend(t).Names(t.Context(), ""))(t); len(names) > 0 {
			t.Fatalf("names = %q before there are tables", names)
		}
		held := must(d.client(t).Mutex("name").Lock(t.Context()))(t)
		tables := "ALL TABLES IN SCHEMA public"
		if d.isPostgres() {
			execute(t, db, "CREATE USER "+user)
		} else {
			tables = d.name() + ".*"
			execute(t, db, "CREATE USER "+user+" IDENTIFIED BY 'hunter2'")
		}
		execute(t, db, "GRANT SELECT ON "+tables+" TO "+user)
		reader := d.as(user).backend(t)
		defer reader.Close()
		names, records := must(reader.Names(t.Context(), ""))(t), must(reader.Inspect(t.Context(), "name"))(t)
		if len(names) != 1 || len(records) != 1 || records[0].Serial != held.Token()>>10 {
			t.Fatalf("names = %q, records = %+v; want the holder", names, records)
		}

		execute(t, db, "GRANT INSERT, UPDATE ON "+tables+" TO "+user)
		if !d.isPostgres() {
			execute(t, db, "GRANT EXECUTE ON "+tables+" TO "+user)
		}
		refuses(t, d.as(user).backend(t), "could not be released")
	})
}
