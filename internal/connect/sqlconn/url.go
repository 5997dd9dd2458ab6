// Package sqlconn reads database URLs, so that one means the same to the lock
// and to the store. No error quotes a password.
package sqlconn

import (
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
)

const escapeAdvice = "in a user or password, write / ? # @ % as %2F %3F %23 %40 %25"

// errMalformed stands in for a parser's error, which would quote the URL.
var errMalformed = errors.New("it is not of the form user:password@host:port/database; " + escapeAdvice)

// checkEscaping refuses a URL in which part of the password would pass for a
// host, database or parameter, and so turn up in a later error.
func checkEscaping(rawURL string) error {
	_, rest, _ := strings.Cut(rawURL, "://")
	address, query, _ := strings.Cut(rest, "?")
	authority, path, _ := strings.Cut(address, "/")
	stray := strings.Contains(rest, "#") || strings.Contains(path, "@") || strings.Count(authority, "@") > 1
	for pair := range strings.SplitSeq(query, "&") {
		key, _, _ := strings.Cut(pair, "=")
		stray = stray || strings.Contains(pair, "@") && key != "user" && key != "password"
	}
	if stray {
		return errors.New("it has a stray @ or #: " + escapeAdvice)
	}
	return nil
}

// Postgres reads a postgres:// URL and the PG* variables as pgx does. Of several
// hosts, it picks one that takes writes.
func Postgres(rawURL string) (*pgx.ConnConfig, error) {
	if err := checkEscaping(rawURL); err != nil {
		return nil, err
	}
	config, err := pgx.ParseConfig(rawURL)
	if err != nil {
		return nil, withoutURL(err)
	}
	// The server would reject the parameters that are meant for the lock or for a pgxpool.
	maps.DeleteFunc(config.RuntimeParams, func(key, _ string) bool { return key == "max_ttl" || strings.HasPrefix(key, "pool_") })
	config.RuntimeParams["client_encoding"] = "UTF8"
	elsewhere := func(other *pgconn.FallbackConfig) bool { return other.Host != config.Host || other.Port != config.Port }
	if config.ValidateConnect == nil && slices.ContainsFunc(config.Fallbacks, elsewhere) {
		config.ValidateConnect = pgconn.ValidateConnectTargetSessionAttrsReadWrite
	}
	return config, nil
}

// withoutURL keeps the reason of a parser's error, and drops whatever quotes the URL.
func withoutURL(err error) error {
	parsing, ok := errors.AsType[*pgconn.ParseConfigError](err)
	if !ok {
		return errMalformed
	}
	bare := *parsing
	bare.ConnString = ""
	_, reason, _ := strings.Cut(bare.Error(), ": ")
	if strings.Contains(reason, "as URL") {
		return errMalformed
	}
	return errors.New(reason)
}
