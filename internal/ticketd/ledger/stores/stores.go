// Package stores opens the ledger store that a URL names.
package stores

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/ticketlock/ticketlock/internal/connect"
	"github.com/ticketlock/ticketlock/internal/ticketd/ledger"
	"github.com/ticketlock/ticketlock/internal/ticketd/ledger/redisledger"
	"github.com/ticketlock/ticketlock/internal/ticketd/ledger/sqlledger"
)

// Options are the choices that a URL does not carry.
type Options struct {
	// AcceptLostWrites admits a server that could lose an acknowledged append.
	AcceptLostWrites bool
}

// Open opens sqlite:PATH, a redis:// or rediss:// URL, or a postgres:// or
// postgresql:// URL. ctx bounds only the opening. A server that does not answer
// fails it within seconds, but migrating a store of an older format takes as
// long as the store is large.
func Open(ctx context.Context, url string, opts Options) (ledger.Store, error) {
	store, err := open(ctx, strings.TrimSpace(url), opts)
	if errors.Is(err, ledger.ErrLosesWrites) {
		return nil, fmt.Errorf("%w. To run the risk of selling a seat twice instead, pass --accept-lost-writes", err)
	}
	if err != nil {
		return nil, err
	}
	return store, nil
}

func open(ctx context.Context, url string, opts Options) (ledger.Store, error) {
	if path, _ := SQLitePath(url); path != "" {
		return sqlledger.OpenSQLite(ctx, path)
	}
	url, _, err := connect.CutLockParams(url) // so that one URL can name both the store and the lock
	if err != nil {
		return nil, err
	}
	scheme, rest, _ := strings.Cut(url, ":")
	switch scheme = strings.ToLower(scheme); scheme {
	case "redis", "rediss":
		// Ignoring a namespace would let two deployments that seem to be apart share their sales.
		if _, taken, _ := connect.CutRedisLockParams(url); len(taken) > 0 {
			return nil, errors.New("namespace and max_ttl concern only locks, and belong in --lock; to keep two stores apart, give each a database or a server of its own")
		}
		return redisledger.Open(ctx, url, opts.AcceptLostWrites)
	case "postgres", "postgresql":
		withoutLock, taken, err := connect.CutRedisLockParams(scheme + ":" + rest) // the SQL lock has max_ttl too
		if err != nil || taken.Has("namespace") {
			return nil, cmp.Or(err, errors.New("PostgreSQL has no parameter namespace; to keep two stores apart, give each a database or a search_path of its own"))
		}
		return sqlledger.OpenPostgres(ctx, withoutLock, opts.AcceptLostWrites)
	}
	return nil, errors.New("a store's URL is sqlite:PATH, or begins with redis://, rediss:// or postgres://")
}

// SQLitePath returns the file that a sqlite: URL names, and false for any other URL.
func SQLitePath(url string) (path string, ok bool) {
	scheme, rest, _ := strings.Cut(strings.TrimSpace(url), ":")
	if !strings.EqualFold(scheme, "sqlite") {
		return "", false
	}
	return strings.TrimPrefix(rest, "//"), true
}
