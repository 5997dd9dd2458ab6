package cluster

import (
	"context"
	"database/sql"
	"path/filepath"
	"slices"

	_ "github.com/go-sql-driver/mysql" // the driver behind sql.Open("mysql")
)

// MariaDBOptions changes MariaDB's stock, durable configuration.
type MariaDBOptions struct {
	Flags []string // such as "--max-connections=10"
}

// A MariaDB is a MariaDB server with the user "root", who has no password, and
// the empty database "test".
type MariaDB struct {
	*Process
	Addr string
}

// MariaDB starts MariaDB on new data and waits until it answers.
func (c *Cluster) MariaDB(ctx context.Context, opts MariaDBOptions) (*MariaDB, error) {
	path, err := Find("mariadbd", "mariadb-server")
	if err != nil {
		return nil, err
	}
	install, err := Find("mariadb-install-db", "mariadb-server")
	if err != nil {
		return nil, err
	}
	home, err := c.site("mariadb")
	if err != nil {
		return nil, err
	}
	files := []string{"--no-defaults", "--datadir=" + filepath.Join(home.dir, "data"), "--tmpdir=" + home.dir, "--innodb-log-file-size=16M"}
	if err := runUnprivileged(ctx, home.dir, install, append(files, "--auth-root-authentication-method=normal", "--skip-name-resolve")...); err != nil {
		return nil, err
	}
	args := slices.Concat(files, []string{
		"--bind-address=" + loopback, "--port=" + Port(home.addr), "--socket=socket",
		"--skip-name-resolve", "--max-connections=300", "--character-set-server=utf8mb4",
	}, opts.Flags)
	m := &MariaDB{Addr: home.addr}
	m.Process, err = c.Start(ctx, Command{Path: path, Args: args, Dir: home.dir, Ready: m.ready, unprivileged: true})
	return m, err
}

// URL returns the mysql:// URL of the database "test".
func (m *MariaDB) URL() string { return m.databaseURL("test") }

func (m *MariaDB) databaseURL(name string) string { return "mysql://root@" + m.Addr + "/" + name }

// DSN names a database in the form that the Go driver takes.
func (m *MariaDB) DSN(database string) string { return "root@tcp(" + m.Addr + ")/" + database }

// NewDatabase creates an empty database and returns its URL, whose last
// element is its name.
func (m *MariaDB) NewDatabase(ctx context.Context) (string, error) {
	name := databaseName()
	return m.databaseURL(name), m.Exec(ctx, "CREATE DATABASE "+name)
}

// Exec runs a statement in the database "test", on a connection of its own.
func (m *MariaDB) Exec(ctx context.Context, statement string) error {
	db, err := sql.Open("mysql", m.DSN("test"))
	if err != nil {
		return err
	}
	defer db.Close()
	_, err = db.ExecContext(ctx, statement)
	return err
}

func (m *MariaDB) ready(ctx context.Context) error { return m.Exec(ctx, "SELECT 1") }
