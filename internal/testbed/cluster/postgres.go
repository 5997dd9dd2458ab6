package cluster

import (
	"context"
	"crypto/rand"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"
)

// PostgresOptions changes PostgreSQL's stock, durable configuration.
type PostgresOptions struct {
	Settings []string // such as "synchronous_commit=off"
}

// A Postgres is a PostgreSQL server, or a PgBouncer in front of one. It trusts
// the user "postgres" without a password.
type Postgres struct {
	*Process
	Addr string
}

// Postgres starts PostgreSQL on new data and waits until it answers.
func (c *Cluster) Postgres(ctx context.Context, opts PostgresOptions) (*Postgres, error) {
	return c.startPostgres(ctx, opts, "initdb", "--username=postgres", "--auth=trust", "--encoding=UTF8", "--locale=C")
}

// PostgresStandby starts a read-only, asynchronous copy of primary.
func (c *Cluster) PostgresStandby(ctx context.Context, primary *Postgres) (*Postgres, error) {
	return c.copyPostgres(ctx, primary, nil)
}

func (c *Cluster) copyPostgres(ctx context.Context, primary *Postgres, settings []string) (*Postgres, error) {
	return c.startPostgres(ctx, PostgresOptions{Settings: settings}, "pg_basebackup",
		"--dbname="+primary.URL(), "--write-recovery-conf", "--checkpoint=fast", "--no-manifest")
}

// startPostgres starts a server on the data that the program maker writes.
func (c *Cluster) startPostgres(ctx context.Context, opts PostgresOptions, maker string, makerArgs ...string) (*Postgres, error) {
	path, err := Find("postgres", "postgresql")
	if err != nil {
		return nil, err
	}
	home, err := c.site("postgres")
	if err != nil {
		return nil, err
	}
	maker = filepath.Join(filepath.Dir(path), maker)
	if err := runUnprivileged(ctx, home.dir, maker, append(makerArgs, "--no-sync", "--pgdata=data")...); err != nil {
		return nil, err
	}
	args := []string{"-D", "data", "-h", loopback, "-p", Port(home.addr)}
	ours := []string{"unix_socket_directories=", "max_connections=300", "dynamic_shared_memory_type=mmap"}
	for _, setting := range append(ours, opts.Settings...) {
		args = append(args, "-c", setting)
	}
	p := &Postgres{Addr: home.addr}
	p.Process, err = c.Start(ctx, Command{Path: path, Args: args, Dir: home.dir, Ready: p.ready, unprivileged: true, quits: true})
	return p, err
}

// PgBouncer starts a pooler in transaction mode for every database of server.
// config holds more lines of its [pgbouncer] section.
func (c *Cluster) PgBouncer(ctx context.Context, server *Postgres, config ...string) (*Postgres, error) {
	path, err := Find("pgbouncer", "pgbouncer")
	if err != nil {
		return nil, err
	}
	home, err := c.site("pgbouncer")
	if err != nil {
		return nil, err
	}
	file, err := home.write("pgbouncer.ini", append([]string{
		"[databases]",
		"* = host=" + loopback + " port=" + Port(server.Addr) + " user=postgres",
		"[pgbouncer]",
		"listen_addr = " + loopback,
		"listen_port = " + Port(home.addr),
		"unix_socket_dir =",
		"auth_type = any",
		"pool_mode = transaction",
		"max_client_conn = 1000",
	}, config...)...)
	if err != nil {
		return nil, err
	}
	p := &Postgres{Addr: home.addr}
	p.Process, err = c.Start(ctx, Command{Path: path, Args: []string{file}, Dir: home.dir, Ready: p.ready, unprivileged: true})
	return p, err
}

// URL returns the URL of the database "postgres". It ends in a query, so more
// parameters follow an ampersand.
func (p *Postgres) URL() string { return p.databaseURL("postgres") }

func (p *Postgres) databaseURL(name string) string {
	return "postgres://postgres@" + p.Addr + "/" + name + "?sslmode=disable"
}

// NewDatabase creates an empty database and returns its URL.
func (p *Postgres) NewDatabase(ctx context.Context) (string, error) {
	name := databaseName()
	return p.databaseURL(name), p.Exec(ctx, "CREATE DATABASE "+name)
}

func databaseName() string { return "db_" + strings.ToLower(rand.Text()[:12]) }

// Exec runs statements in the database "postgres", on a connection of its own.
func (p *Postgres) Exec(ctx context.Context, statements string) error {
	_, err := p.Query(ctx, statements)
	return err
}

// Query is like [Postgres.Exec], and returns the first value that the
// statements select, as text. It returns "" if they select none.
func (p *Postgres) Query(ctx context.Context, statements string) (string, error) {
	conn, err := pgconn.Connect(ctx, p.URL())
	if err != nil {
		return "", err
	}
	defer conn.Close(ctx)
	results, err := conn.Exec(ctx, statements).ReadAll()
	for _, result := range results {
		if len(result.Rows) > 0 && len(result.Rows[0]) > 0 {
			return string(result.Rows[0][0]), err
		}
	}
	return "", err
}

// awaitTrue repeats a query until it selects true.
func (p *Postgres) awaitTrue(ctx context.Context, query string) error {
	return p.await(ctx, func(ctx context.Context) error {
		answer, err := p.Query(ctx, query)
		if err == nil && answer != "t" {
			return fmt.Errorf("not yet true: %s", query)
		}
		return err
	})
}

func (p *Postgres) ready(ctx context.Context) error { return p.Exec(ctx, "SELECT 1") }

// Restart is [Process.Restart]. It tries again while the killed server's
// children, which take a moment to die, keep the new one from starting.
func (p *Postgres) Restart(ctx context.Context) error {
	for {
		err := p.Process.Restart(ctx)
		if err == nil || ctx.Err() != nil || !strings.Contains(p.Output(), "is still in use") {
			return err
		}
	}
}
