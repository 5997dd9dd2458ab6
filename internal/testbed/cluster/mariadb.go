package cluster

import (
	"context"
	"database/sql"
	"fmt"
	"path/filepath"
	"slices"

	_ "github.com/go-sql-driver/mysql" // the driver behind sql.Open("mysql")
)

// MariaDBOptions changes MariaDB's stock, durable configuration.
type MariaDBOptions struct {
	Flags []string // such as "--max-connections=10"
}

// A MariaDB is a MariaDB server with the user "root", who has no password, and
// the empty database "test". It is MySQL instead if there is a [Substitute] for mysqld.
type MariaDB struct {
	*Process
	Addr    string
	IsMySQL bool
}

// MariaDB starts MariaDB on new data and waits until it answers.
func (c *Cluster) MariaDB(ctx context.Context, opts MariaDBOptions) (*MariaDB, error) {
	home, err := c.site("mariadb")
	if err != nil {
		return nil, err
	}
	m := &MariaDB{Addr: home.addr}
	install := installMariaDB
	if _, m.IsMySQL = Substitute("mysqld"); m.IsMySQL {
		install = installMySQL
	}
	command, err := install(ctx, home, "--no-defaults", "--datadir="+filepath.Join(home.dir, "data"), "--tmpdir="+home.dir)
	if err != nil {
		return nil, err
	}
	command.Args = slices.Concat(command.Args, []string{
		"--bind-address=" + loopback, "--port=" + Port(home.addr), "--socket=socket", "--server-id=" + Port(home.addr),
		"--max-connections=300", "--character-set-server=utf8mb4",
	}, opts.Flags)
	command.Dir, command.Ready, command.unprivileged = home.dir, m.ready, true
	m.Process, err = c.Start(ctx, command)
	return m, err
}

// installMariaDB writes a new server's data, and returns the start of the command that serves it.
func installMariaDB(ctx context.Context, home site, flags ...string) (Command, error) {
	path, err := Find("mariadbd", "mariadb-server")
	if err != nil {
		return Command{}, err
	}
	install, err := Find("mariadb-install-db", "mariadb-server")
	if err != nil {
		return Command{}, err
	}
	flags = slices.Concat(flags, []string{"--innodb-log-file-size=16M", "--skip-name-resolve"})
	return Command{Path: path, Args: flags},
		runUnprivileged(ctx, home.dir, install, slices.Concat(flags, []string{"--auth-root-authentication-method=normal"})...)
}

// installMySQL is like installMariaDB.
func installMySQL(ctx context.Context, home site, flags ...string) (Command, error) {
	path, _ := Substitute("mysqld")
	script, err := home.write("init.sql", "CREATE DATABASE test;")
	if err != nil {
		return Command{}, err
	}
	// As on MariaDB, the binary log is off unless a later flag turns it on.
	return Command{Path: path, Args: slices.Concat(flags, []string{"--mysqlx=off", "--skip-log-bin"})},
		runUnprivileged(ctx, home.dir, path, slices.Concat(flags, []string{"--initialize-insecure", "--init-file=" + script})...)
}

// Follow makes m an asynchronous replica of primary, which needs the flag --log-bin.
// The statement STOP REPLICA ends that.
func (m *MariaDB) Follow(ctx context.Context, primary *MariaDB) error {
	change := "CHANGE MASTER TO MASTER_HOST = '%s', MASTER_PORT = %s, MASTER_USER = 'root', MASTER_USE_GTID = slave_pos"
	if m.IsMySQL {
		change = "CHANGE REPLICATION SOURCE TO SOURCE_HOST = '%s', SOURCE_PORT = %s, SOURCE_USER = 'root'"
	}
	if err := m.Exec(ctx, fmt.Sprintf(change, loopback, Port(primary.Addr))); err != nil {
		return err
	}
	return m.Exec(ctx, "START REPLICA")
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
