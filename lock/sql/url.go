package sql

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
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
// postgresql:// and mariadb:// mean the same. The parameter max_ttl stands for
// [WithMaxTTL]. PostgreSQL also takes the parameters and PG* variables that pgx takes,
// and MySQL takes socket, tls, tls_ca, tls_cert, tls_key and tls_server_name.
func FromURL(rawURL string) (*Backend, error) {
	scheme, rest, _ := strings.Cut(strings.TrimSpace(rawURL), "://")
	switch strings.ToLower(scheme) {
	case "postgres", "postgresql":
		return withOwnPool(postgresDialect(), openPostgres, "postgres://"+rest)
	case "mysql", "mariadb":
		return withOwnPool(mysqlDialect(), openMySQL, "mysql://"+rest)
	}
	return nil, errors.New("it must start with postgres://, postgresql://, mysql:// or mariadb://")
}

func withOwnPool(d *dialect, open func(string) (*sql.DB, error), rawURL string) (*Backend, error) {
	maxTTL, err := maxTTLOf(rawURL)
	if err != nil {
		return nil, err
	}
	db, err := open(rawURL)
	if err != nil {
		return nil, err
	}
	db.SetMaxOpenConns(maxCalls + 2)
	db.SetMaxIdleConns(maxCalls + 1)
	db.SetConnMaxIdleTime(time.Second) // spares go soon after the burst that needed them
	b := newBackend(db, d, []Option{WithMaxTTL(maxTTL)})
	b.ownsDB = true
	return b, nil
}

func maxTTLOf(rawURL string) (time.Duration, error) {
	_, rawQuery, _ := strings.Cut(rawURL, "?")
	query, _ := url.ParseQuery(rawQuery) // the dialect's parser reports a malformed one
	if !query.Has("max_ttl") {
		return DefaultMaxTTL, nil
	}
	ttl, err := time.ParseDuration(strings.Join(query["max_ttl"], ","))
	if err != nil {
		return 0, errors.New("max_ttl must be a duration with a unit, such as 10s")
	}
	return ttl, checkMaxTTL(ttl)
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
	u, err := connect.Parse(rawURL, "mysql", "mysql", "max_ttl", "socket", "tls") // one scheme, with TLS or without
	if err != nil {
		return nil, err
	}
	config := mysql.NewConfig()
	config.User, config.Passwd, config.DBName = u.User, u.Password, strings.TrimPrefix(u.Path, "/")
	config.Logger = &mysql.NopLogger{}
	config.Params = map[string]string{
		// A statement runs on after its client has given up: these bound for how long.
		"innodb_lock_wait_timeout": "10", "lock_wait_timeout": "10",
		// The server's own defaults for these would break the locks.
		"autocommit": "1", "sql_select_limit": "18446744073709551615", "sql_safe_updates": "0", "sql_big_selects": "1",
	}
	if config.DBName == "" {
		return nil, errors.New("it names no database: write mysql://user:password@host/database")
	}
	if config.Net, config.Addr, err = mysqlAddress(u); err != nil {
		return nil, err
	}
	return config, setMySQLTLS(config, u)
}

func mysqlAddress(u connect.URL) (network, address string, err error) {
	if len(u.Hosts) > 1 || u.Query.Has("socket") != (u.Hosts[0] == "") {
		return "", "", errors.New("it must have either one host or the parameter socket")
	}
	if u.Query.Has("socket") {
		return "unix", u.Query.Get("socket"), nil
	}
	addrs, err := connect.Addresses(u.Hosts, "3306")
	if err != nil {
		return "", "", err
	}
	return "tcp", addrs[0], nil
}

// setMySQLTLS encrypts by default where the server can, as the mysql client does.
func setMySQLTLS(config *mysql.Config, u connect.URL) error {
	mode := strings.ToLower(u.Query.Get("tls"))
	switch {
	case !slices.Contains([]string{"", "true", "false", "skip-verify", "preferred"}, mode):
		return errors.New("parameter tls must be true, false, skip-verify or preferred")
	case u.TLS.RootCAs == nil && u.TLS.Certificates == nil && u.TLS.ServerName == "":
		config.TLSConfig = cmp.Or(mode, "preferred")
	case mode != "" && mode != "true":
		return errors.New("a parameter that starts with tls_ needs tls=true")
	default:
		config.TLS = u.TLS
	}
	return nil
}
