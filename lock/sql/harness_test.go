package sql_test

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/ticketlock/ticketlock/internal/testbed/cluster/clustertest"
	"github.com/ticketlock/ticketlock/lock"
	"github.com/ticketlock/ticketlock/lock/driver"
	"github.com/ticketlock/ticketlock/lock/driver/drivertest"
	locksql "github.com/ticketlock/ticketlock/lock/sql"
)

// database is the URL of a database that belongs to one test.
type database string

func postgres(t testing.TB) database {
	t.Helper()
	return database(clustertest.Database(t, clustertest.SharedPostgres(t)))
}

func mariadb(t testing.TB) database {
	t.Helper()
	return database(clustertest.Database(t, clustertest.SharedMariaDB(t)))
}

// onBoth runs a test on an empty database of each kind.
func onBoth(t *testing.T, test func(*testing.T, database)) {
	t.Helper()
	t.Parallel()
	t.Run("PostgreSQL", func(t *testing.T) { test(t, postgres(t)) })
	t.Run("MariaDB", func(t *testing.T) { test(t, mariadb(t)) })
}

func must[T any](value T, err error) func(testing.TB) T {
	return func(t testing.TB) T {
		t.Helper()
		ok(t, err)
		return value
	}
}

func ok(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (d database) isPostgres() bool { return strings.HasPrefix(string(d), "postgres") }

func (d database) url() *url.URL {
	u, _ := url.Parse(string(d))
	return u
}

func (d database) name() string { return d.url().Path[1:] }

func (d database) at(addr string) database {
	return database(strings.Replace(string(d), d.url().Host, addr, 1))
}

// with adds a parameter such as "max_ttl=1s".
func (d database) with(parameter string) database {
	if strings.Contains(string(d), "?") {
		return d + "&" + database(parameter)
	}
	return d + "?" + database(parameter)
}

func (d database) as(user string) database {
	u := d.url()
	u.User = url.UserPassword(user, "hunter2")
	return database(u.String())
}

// pool connects as a program would that has a *sql.DB of its own.
func (d database) pool(t testing.TB) *sql.DB {
	t.Helper()
	name, dsn := "pgx", string(d)
	if u := d.url(); !d.isPostgres() {
		name, dsn = "mysql", fmt.Sprintf("%s@tcp(%s)%s?%s", u.User, u.Host, u.Path, u.RawQuery)
	}
	db := must(sql.Open(name, dsn))(t)
	t.Cleanup(func() { _ = db.Close() })
	return db
}

func (d database) borrowing(db *sql.DB) *locksql.Backend {
	if d.isPostgres() {
		return locksql.Postgres(db)
	}
	return locksql.MySQL(db)
}

func (d database) backend(t testing.TB) *locksql.Backend {
	t.Helper()
	return must(locksql.FromURL(string(d)))(t)
}

func (d database) client(t testing.TB, options ...lock.Option) *lock.Client {
	t.Helper()
	return open(t, d.backend(t), options...)
}

func open(t testing.TB, backend driver.Backend, options ...lock.Option) *lock.Client {
	t.Helper()
	c := must(lock.New(t.Context(), backend, options...))(t)
	t.Cleanup(func() { ok(t, c.Close()) })
	return c
}

// lease opens a lease that nobody renews, as a client that crashes would leave it.
func (d database) lease(t testing.TB, ttl time.Duration) driver.Lease {
	t.Helper()
	backend := d.backend(t)
	l := must(backend.Open(t.Context(), ttl, nil))(t)
	t.Cleanup(func() {
		ctx, cancel := context.WithTimeout(context.Background(), time.Second)
		defer cancel()
		_ = l.Close(ctx) // the test may have taken its server away
		ok(t, backend.Close())
	})
	return l
}

func newJoin(name string) driver.Change {
	id := fmt.Sprintf("%08x-0000-8000-8000-%012x", rand.Uint32(), rand.Uint64()>>16)
	return driver.Change{Op: driver.Join, Name: name, ID: id, Shape: driver.Mutex.Shape()}
}

func join(t testing.TB, l driver.Lease, name string) driver.Outcome {
	t.Helper()
	outcome := l.Commit(t.Context(), []driver.Change{newJoin(name)})[0]
	ok(t, outcome.Err)
	return outcome
}

// within returns a context that lasts for the given time.
func within(t testing.TB, d time.Duration) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), d)
	t.Cleanup(cancel)
	return ctx
}

func eventually(t testing.TB, what string, met func() bool) {
	t.Helper()
	for start := time.Now(); !met(); time.Sleep(10 * time.Millisecond) {
		if time.Since(start) > 30*time.Second {
			t.Fatalf("timed out waiting for %s", what)
		}
	}
}

// refuses checks that no client opens on the backend, for the reason given.
func refuses(t testing.TB, backend driver.Backend, reason string) {
	t.Helper()
	c, err := lock.New(t.Context(), backend)
	if err == nil {
		_ = c.Close()
	}
	if !errors.Is(err, lock.ErrRefused) || !strings.Contains(err.Error(), reason) || strings.Contains(err.Error(), "hunter2") {
		t.Fatalf("error = %v, want a refusal that says %q and has no password", err, reason)
	}
}

func execute(t testing.TB, db *sql.DB, statements ...string) {
	t.Helper()
	for _, statement := range statements {
		must(db.ExecContext(t.Context(), statement))(t)
	}
}

func count(t testing.TB, db *sql.DB, from string) (n int) {
	t.Helper()
	ok(t, db.QueryRowContext(t.Context(), "SELECT COUNT(*) FROM "+from).Scan(&n))
	return n
}

// harness sends clients to addr, which is the database's own address or its pooler's.
func (d database) harness(t *testing.T, addr string) drivertest.Harness {
	db := d.pool(t)
	d = d.with("max_ttl=1m")            // in case the server has a replica
	ok(t, d.at(addr).client(t).Close()) // else creating the tables uses up the checks' short leases
	return drivertest.Harness{
		Connect: func(t testing.TB, faulty bool) (driver.Backend, drivertest.Link) {
			if !faulty {
				return d.at(addr).backend(t), nil
			}
			link := clustertest.Link(t, addr)
			return d.at(link.Addr).backend(t), link
		},
		Residue: func(t testing.TB, prefix string) int {
			named := " WHERE name LIKE '" + prefix + "%'"
			return count(t, db, "ticketlock_claims"+named) + count(t, db, "ticketlock_values"+named)
		},
	}
}

func TestPostgreSQLConforms(t *testing.T) {
	t.Parallel()
	d := postgres(t)
	drivertest.Run(t, d.harness(t, d.url().Host))
}

func TestMariaDBConforms(t *testing.T) {
	t.Parallel()
	d := mariadb(t)
	drivertest.Run(t, d.harness(t, d.url().Host))
}

func TestPgBouncerConforms(t *testing.T) {
	t.Parallel()
	d, pooler := postgres(t), clustertest.PgBouncer(t, clustertest.SharedPostgres(t))
	drivertest.RunQuick(t, d.harness(t, pooler.Addr))
	if log := pooler.Output(); strings.Contains(log, "when not linked") {
		t.Errorf("a notification reached a pooled connection:\n%s", log)
	}
}
