// Package dial opens a lock client from a URL. It links every backend: a program
// that wants only one passes that backend to [lock.New] itself.
package dial

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/ticketlock/ticketlock/internal/connect"
	"github.com/ticketlock/ticketlock/lock"
	"github.com/ticketlock/ticketlock/lock/driver"
	"github.com/ticketlock/ticketlock/lock/etcd"
	"github.com/ticketlock/ticketlock/lock/memory"
	"github.com/ticketlock/ticketlock/lock/redis"
	"github.com/ticketlock/ticketlock/lock/sql"
	"github.com/ticketlock/ticketlock/lock/zookeeper"
)

// Open connects to the backend that the URL names. The context bounds only the connecting.
//
//	zk://host:2181,host:2182/optional/root
//	etcd://host:2379,host:2379/optional/root
//	redis://host:6379/0
//	postgres://user:password@host/database
//	mysql://user:password@host/database
//	memory://
//
// Every URL takes the parameters ttl (a duration), label, and strict (true or
// false), which stand for the options of package lock and override them, except that
// strict=false does not undo [lock.WithStrictOrder]. The others are the backend's.
// A bad URL gives an error that wraps [lock.ErrInvalid] and never shows the password.
func Open(ctx context.Context, rawURL string, options ...lock.Option) (*lock.Client, error) {
	backendURL, fromURL, err := splitOptions(strings.TrimSpace(rawURL))
	if err != nil {
		return nil, fmt.Errorf("%w lock URL: %w", lock.ErrInvalid, err)
	}
	backend, err := newBackend(backendURL)
	if err != nil {
		return nil, fmt.Errorf("%w lock URL: %w", lock.ErrInvalid, connect.AlsoKnown(err, "ttl", "label", "strict"))
	}
	return lock.New(ctx, backend, slices.Concat(options, fromURL)...)
}

const schemes = "zk://, etcd://, redis://, postgres://, mysql:// or memory://"

// newBackend does no I/O, so every error is a fault in the URL.
func newBackend(rawURL string) (driver.Backend, error) {
	scheme, rest, found := strings.Cut(rawURL, "://")
	if !found || strings.ContainsAny(scheme, ":@/?= ") { // what stands there may be a password
		return nil, fmt.Errorf("it must start with %s", schemes)
	}
	switch scheme = strings.ToLower(scheme); scheme {
	case "zk", "zks":
		return zookeeper.FromURL(rawURL)
	case "etcd", "etcds":
		return etcd.FromURL(rawURL)
	case "redis", "rediss":
		return redis.FromURL(rawURL)
	case "memory":
		if rest != "" {
			return nil, fmt.Errorf("%s:// takes no address, and no parameters but ttl, label and strict", scheme)
		}
		return memory.New(), nil
	case "postgres", "postgresql", "mysql", "mariadb":
		return sql.FromURL(rawURL)
	}
	return nil, fmt.Errorf("scheme %q is unknown: use %s", scheme, schemes)
}

// splitOptions takes the parameters that every backend has out of a URL, and leaves the rest as written.
func splitOptions(rawURL string) (rest string, options []lock.Option, err error) {
	rest, taken, err := connect.CutLockParams(rawURL)
	for _, key := range slices.Sorted(maps.Keys(taken)) {
		for _, value := range taken[key] {
			option, err := parseOption(key, value)
			if err != nil {
				return "", nil, err
			}
			options = append(options, option...)
		}
	}
	return rest, options, err
}

func parseOption(key, value string) ([]lock.Option, error) {
	switch key {
	case "ttl":
		ttl, err := time.ParseDuration(value)
		if err != nil {
			return nil, fmt.Errorf("parameter %s must be a duration with a unit, such as 10s", key)
		}
		return []lock.Option{lock.WithTTL(ttl)}, nil
	case "label":
		return []lock.Option{lock.WithLabel(value)}, nil
	}
	strict, err := strconv.ParseBool(value)
	if err != nil {
		return nil, fmt.Errorf("parameter %s must be true or false", key)
	}
	if !strict {
		return nil, nil
	}
	return []lock.Option{lock.WithStrictOrder()}, nil
}
