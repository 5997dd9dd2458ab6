package sql

import (
	"cmp"
	"context"
	"crypto/tls"
	"database/sql"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/go-sql-driver/mysql"
	"github.com/jackc/pgx/v5/stdlib"

	"github.com/ticketlock/ticketlock/internal/connect"
	"github.com/ticketlock/ticketlock/internal/connect/sqlconn"
)

// FromURL returns a backend with a pool of its own. It connects to nothing yet,
// so an error is a fault in the URL. No error shows the password.
//
//	postgres://user:password@host:5432/database?sslmode=verify-full
//	mysql://user:password@host:3306/database?tls=true
//
// postgresql:// and mariadb:// mean the same. PostgreSQL takes the parameters
// and PG* variables that pgx takes; MySQL takes tls, tls_ca and socket.
func FromURL(rawURL string) (*Backend, error) {
	scheme, rest, _ := strings.Cut(strings.TrimSpace(rawURL), "://")
	switch strings.ToLower(scheme) {
	case "postgres", "postgresql":
		return owning(Postgres, openPostgres, "postgres://"+rest)
	case "mysql", "mariadb":
		return owning(MySQL, openMySQL, "mysql://"+rest)
	}
	return nil, errors.New("it must start with postgres://, postgresql://, mysql:// or mariadb://")
}

func owning(backend func(*sql.DB) *Backend, open func(string) (*sql.DB, error), rawURL string) (*Backend, error) {
	db, err := open(rawURL)
	if err != nil {
		return nil, err
	}
	db.SetMaxIdleConns(maxCalls + 1)
	db.SetConnMaxIdleTime(time.Minute)
	b := backend(db)
	b.ownsDB = true
	return b, nil
}

func openPostgres(rawURL string) (*sql.DB, error) {
	config, err := sqlconn.Postgres(rawURL)
	if err != nil {
		return nil, err
	}
	if config.RuntimeParams["application_name"] == "" {
		config.RuntimeParams["application_name"] = "ticketlock"
	}
	never := func(context.Context, stdlib.ShouldPingParams) bool { return false } // a failed call is made again anyway
	return stdlib.OpenDB(*config, stdlib.OptionShouldPing(never)), nil
}

func openMySQL(rawURL string) (*sql.DB, error) {
	config, err := mysqlConfig(rawURL)
	if err != nil {
		return nil, err
	}
	connector, err := mysql.NewConnector(config)
	if err != nil {
		return nil, err
	}
	return sql.OpenDB(connector), nil
}

func mysqlConfig(rawURL string) (*mysql.Config, error) {
	if err := sqlconn.CheckEscaping(rawURL); err != nil {
		return nil, err
	}
	u, err := url.Parse(rawURL)
	if err != nil {
		return nil, sqlconn.ErrMalformed
	}
	query, err := url.ParseQuery(u.RawQuery)
	if err != nil {
		return nil, sqlconn.ErrMalformed
	}
	config := mysql.NewConfig()
	config.User, config.DBName = u.User.Username(), strings.TrimPrefix(u.Path, "/")
	config.Passwd, _ = u.User.Password()
	config.Logger = &mysql.NopLogger{}
	// A statement runs on after its client has given up: this bounds for how long.
	config.Params = map[string]string{"innodb_lock_wait_timeout": "10", "lock_wait_timeout": "10"}
	config.Params["autocommit"], config.Params["sql_select_limit"] = "1", "18446744073709551615"
	if config.DBName == "" {
		return nil, errors.New("it names no database: write mysql://user:password@host/database")
	}
	for key, values := range query {
		if len(values) > 1 {
			return nil, fmt.Errorf("parameter %q is given twice", key)
		}
		if key != "tls" && key != "tls_ca" && key != "socket" {
			return nil, fmt.Errorf("parameter %q is unknown: MySQL takes tls, tls_ca and socket", key)
		}
	}
	if config.Net, config.Addr, err = mysqlAddress(u, query.Get("socket")); err != nil {
		return nil, err
	}
	return config, setMySQLTLS(config, strings.ToLower(query.Get("tls")), query.Get("tls_ca"))
}

func mysqlAddress(u *url.URL, socket string) (network, address string, err error) {
	if (socket == "") == (u.Hostname() == "") {
		return "", "", errors.New("it must have either a host or the parameter socket")
	}
	if socket != "" {
		return "unix", socket, nil
	}
	address, err = connect.Address(u, "3306")
	return "tcp", address, err
}

// setMySQLTLS encrypts by default where the server can, as the mysql client does.
func setMySQLTLS(config *mysql.Config, mode, caFile string) error {
	switch {
	case !slices.Contains([]string{"", "true", "false", "skip-verify", "preferred"}, mode):
		return errors.New("parameter tls must be true, false, skip-verify or preferred")
	case caFile == "":
		config.TLSConfig = cmp.Or(mode, "preferred")
		return nil
	case mode != "" && mode != "true":
		return errors.New("parameter tls_ca needs tls=true")
	}
	authorities, err := connect.LoadAuthorities(caFile)
	if err != nil {
		return fmt.Errorf("parameter tls_ca: %w", err)
	}
	config.TLS = &tls.Config{RootCAs: authorities}
	return nil
}
