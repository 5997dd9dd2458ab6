package sql_test

import (
	"context"
	"database/sql"
	sqldriver "database/sql/driver"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/jackc/pgx/v5/stdlib"
	"golang.org/x/sync/errgroup"

	"github.com/ticketlock/ticketlock/internal/testbed/cluster"
	"github.com/ticketlock/ticketlock/internal/testbed/cluster/clustertest"
	"github.com/ticketlock/ticketlock/lock"
)

// wrapper hides pgx's connections, as a driver that adds tracing does.
type wrapper struct{ sqldriver.Connector }

func (w wrapper) Connect(ctx context.Context) (sqldriver.Conn, error) {
	conn, err := w.Connector.Connect(ctx)
	if direct, ok := conn.(*stdlib.Conn); ok {
		return struct{ *stdlib.Conn }{direct}, nil
	}
	return nil, err
}

func wrappedPool(t *testing.T, d database) *sql.DB {
	t.Helper()
	db := sql.OpenDB(wrapper{stdlib.GetConnector(*must(pgx.ParseConfig(string(d)))(t))})
	t.Cleanup(func() { _ = db.Close() })
	return db
}

func TestClientNeedsOneConnectionOfAPoolOfTwo(t *testing.T) {
	onBoth(t, func(t *testing.T, d database) {
		ctx, db := within(t, time.Minute), d.pool(t)
		db.SetMaxOpenConns(2)
		c, other := open(t, d.borrowing(db)), d.client(t)
		work := must(db.BeginTx(ctx, nil))(t) // has the other connection throughout

		held := must(other.Mutex("name").Lock(ctx))(t)
		var all errgroup.Group
		for i := range 8 {
			all.Go(func() error { return c.Mutex("name").Do(ctx, context.Cause) })
			all.Go(func() error { return c.Event(fmt.Sprint(i)).Set(ctx) })
		}
		eventually(t, "the client to queue", func() bool { return len(must(c.Inspect(ctx, "name"))(t)) == 2 })
		ok(t, errors.Join(held.Unlock(), all.Wait(), c.Close(), work.Commit()))
		if n := count(t, db, "ticketlock_claims"); n != 0 || db.Stats().InUse != 0 { // and the pool is still open
			t.Fatalf("%d claims and %d connections are left", n, db.Stats().InUse)
		}
	})
}

func TestThePoolGetsNoConnectionWithOurSettings(t *testing.T) {
	t.Parallel()
	d := postgres(t)
	inner := must(pgxpool.New(t.Context(), string(d.with("pool_max_conns=1"))))(t)
	t.Cleanup(inner.Close)
	for kind, db := range map[string]*sql.DB{
		"plain":           d.pool(t),
		"pgxpool":         stdlib.OpenDBFromPool(inner),
		"wrapped pgxpool": sql.OpenDB(wrapper{stdlib.GetPoolConnector(inner)}),
	} {
		t.Run(kind, func(t *testing.T) {
			defer db.Close()
			for range 2 { // the second client would find the first's prepared statements
				c := open(t, d.borrowing(db))
				ok(t, errors.Join(c.Mutex("name").Do(t.Context(), context.Cause), c.Close()))
				if count(t, db, "pg_settings WHERE source = 'session'") > 0 {
					t.Error("the program's own queries run with the lock's settings")
				}
			}
			err := d.borrowing(db).QueryTooLate(t.Context())
			if left := count(t, db, "pg_settings WHERE source = 'session'"); left > 0 || !errors.Is(err, context.Canceled) {
				t.Errorf("a cancelled query left %d of the lock's settings, and returned %v", left, err)
			}
		})
	}
}

func TestRenewalPassesACallThatIsStuck(t *testing.T) {
	onBoth(t, func(t *testing.T, d database) {
		db := d.pool(t)
		l := must(d.borrowing(db).Open(t.Context(), time.Minute, nil))(t)
		defer l.Close(t.Context())
		ok(t, l.Swap(t.Context(), "name", 0, []byte("one")))
		version := must(l.Load(t.Context(), "name"))(t).Version
		blocker := must(db.BeginTx(t.Context(), nil))(t)
		must(blocker.Exec("UPDATE ticketlock_values SET data = data WHERE name = 'name'"))(t)

		var stuck errgroup.Group
		stuck.Go(func() error { return l.Swap(t.Context(), "name", version, []byte("two")) })
		blocked := "information_schema.processlist WHERE db = DATABASE() AND info LIKE 'UPDATE ticketlock_values%'"
		if d.isPostgres() {
			blocked = "pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'"
		}
		eventually(t, "the call to block", func() bool { return count(t, db, blocked) == 1 })
		must(l.Renew(within(t, 20*time.Second)))(t)
		ok(t, errors.Join(blocker.Commit(), stuck.Wait()))
	})
}

func TestFullServerIsAnOutage(t *testing.T) {
	onBoth(t, func(t *testing.T, d database) {
		user := "user_" + d.name()
		first := d.client(t)
		if db := d.pool(t); d.isPostgres() {
			execute(t, db, "CREATE USER "+user+" CONNECTION LIMIT 1", "GRANT ALL ON ALL TABLES IN SCHEMA public TO "+user)
		} else {
			execute(t, db, "CREATE USER "+user+" IDENTIFIED BY 'hunter2' WITH MAX_USER_CONNECTIONS 1", "GRANT ALL ON "+d.name()+".* TO "+user)
		}
		last := d.as(user).client(t)
		if _, err := lock.New(t.Context(), d.as(user).backend(t)); !errors.Is(err, lock.ErrUnavailable) || errors.Is(err, lock.ErrRefused) {
			t.Fatalf("error = %v, want ErrUnavailable", err)
		}
		held := must(first.Mutex("name").Lock(t.Context()))(t)
		var waiter errgroup.Group
		waiter.Go(func() error { return last.Mutex("name").Do(within(t, time.Minute), context.Cause) })
		eventually(t, "the client to queue", func() bool { return len(must(last.Inspect(t.Context(), "name"))(t)) == 2 })
		ok(t, errors.Join(held.Unlock(), waiter.Wait()))
	})
}

// commandsEnv names a variable that sets how many commands queue. The server has
// five connections for every six of them, so 120 is a stock PostgreSQL.
const commandsEnv = "TICKETLOCK_TEST_COMMANDS"

func TestMoreCommandsThanConnectionsAllRun(t *testing.T) {
	t.Parallel()
	commands := 24
	if n, err := strconv.Atoi(os.Getenv(commandsEnv)); err == nil {
		commands = n
	}
	server := clustertest.Postgres(t, cluster.PostgresOptions{Settings: []string{fmt.Sprint("max_connections=", commands*5/6)}})
	d, program, log := database(server.URL()), clustertest.Build(t, "cmd/ticketlock"), filepath.Join(t.TempDir(), "log")
	holder, db := d.client(t), d.pool(t)
	held := must(holder.Mutex("job").Lock(t.Context()))(t)
	execute(t, db, "CREATE USER app", "GRANT ALL ON ALL TABLES IN SCHEMA public TO app")

	var all errgroup.Group
	start := func() {
		for range commands / 2 {
			all.Go(func() error {
				run := exec.CommandContext(t.Context(), program, "run", "--backend", string(d.as("app")), "-w", "90", "job", "--",
					"sh", "-c", `echo start >> "$0"; echo end >> "$0"`, log)
				if output, err := run.CombinedOutput(); err != nil {
					return fmt.Errorf("%w: %s", err, output)
				}
				return nil
			})
		}
	}
	start()
	eventually(t, "half of them to wait, on a connection each", func() bool {
		return count(t, db, "ticketlock_claims") == 1+commands/2 && count(t, db, "pg_stat_activity WHERE usename = 'app'") == commands/2
	})
	other := d.as("app").pool(t)
	ok(t, errors.Join(other.Ping(), other.Close()))

	start()
	eventually(t, "the server to be full", func() bool {
		return strings.Contains(server.Output(), "connection slots are reserved") || strings.Contains(server.Output(), "too many clients")
	})
	ok(t, errors.Join(held.Unlock(), all.Wait()))
	if got := string(must(os.ReadFile(log))(t)); got != strings.Repeat("start\nend\n", commands) {
		t.Fatalf("the commands wrote %q", got)
	}
}
