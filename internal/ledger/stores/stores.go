// Package stores opens the ledger store that a URL names.
package stores

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/ticketlock/ticketlock/internal/ledger"
	"github.com/ticketlock/ticketlock/internal/ledger/redisledger"
	"github.com/ticketlock/ticketlock/internal/ledger/sqlledger"
)

// Options are the choices that a URL does not carry.
type Options struct {
	// AcceptLostWrites admits a server that could lose an acknowledged append.
	AcceptLostWrites bool
}

// Open opens sqlite:PATH, a redis:// or rediss:// URL, or a postgres:// or
// postgresql:// URL. ctx bounds only the opening.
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
	scheme, rest, _ := strings.Cut(url, ":")
	switch scheme = strings.ToLower(scheme); scheme {
	case "sqlite":
		if path := strings.TrimPrefix(rest, "//"); path != "" {
			return sqlledger.OpenSQLite(ctx, path)
		}
	case "redis", "rediss":
		return redisledger.Open(ctx, withoutLockParameters(url), opts.AcceptLostWrites)
	case "postgres", "postgresql":
		return sqlledger.OpenPostgres(ctx, withoutLockParameters(scheme+":"+rest), opts.AcceptLostWrites)
	}
	return nil, errors.New("a store's URL is sqlite:PATH, or begins with redis://, rediss:// or postgres://")
}

// withoutLockParameters drops what lock/dial reads, so that one URL can name
// both the store and the lock.
func withoutLockParameters(url string) string {
	base, query, _ := strings.Cut(url, "?")
	kept := slices.DeleteFunc(strings.Split(query, "&"), func(parameter string) bool {
		name, _, _ := strings.Cut(parameter, "=")
		return name == "ttl" || name == "label" || name == "strict"
	})
	return strings.TrimSuffix(base+"?"+strings.Join(kept, "&"), "?")
}
